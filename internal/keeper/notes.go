package keeper

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"fast-opencode-compaction/internal/notes"
	"fast-opencode-compaction/internal/project"
)

// withNotes hands use the project's notes. One that stores text needs the options' leave.
func (k *Keeper) withNotes(stores bool, use func(context.Context, notes.Book) (string, error)) (string, error) {
	mode := project.Follow
	if stores {
		mode = project.Register
		if err := k.mayStore(); err != nil {
			return "", err
		}
	}
	disk, err := k.archives.disk()
	if err != nil {
		return "", err
	}
	key, err := project.Identify(k.ctx, disk, k.Directory, mode)
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(k.ctx, replyTime)
	defer cancel()
	defer k.wakeUpkeep() // which indexes what is new, and overwrites what has gone
	return use(ctx, notes.Book{Archive: disk, Project: key, Tree: project.Locate(k.Directory).Tree})
}

// mayStore gives an error if the options forbid storing text.
func (k *Keeper) mayStore() error {
	if !k.Options.Archive {
		return errors.New(`nothing is saved: the options have "archive": false`)
	}
	if k.MayArchive != nil {
		if err := k.MayArchive(k.Directory); err != nil {
			return fmt.Errorf("nothing is saved: %w", err)
		}
	}
	return nil
}

// Note answers the model's note tool.
func (k *Keeper) Note(request notes.Request) (string, error) {
	return k.withNotes(!request.Delete, func(ctx context.Context, book notes.Book) (string, error) { return book.Answer(ctx, request) })
}

// A word is one argument of a command, in quotes if it has spaces.
const word = `("[^"]*"|'[^']*'|\S+)`

var (
	leadingFlag = regexp.MustCompile(`^--(?:name(?:=|\s+)` + word + `|(\S*))\s*`)
	leadingWord = regexp.MustCompile(`(?s)^` + word + `?\s*(.*)$`)
)

func unquote(text string) string {
	if len(text) > 1 && strings.ContainsAny(text[:1], `"'`) && strings.IndexByte(text[1:], text[0]) == len(text)-2 {
		return text[1 : len(text)-1]
	}
	return text
}

// noteVerbs gives the flags of each verb of the memory command that is about notes.
var noteVerbs = map[string]string{"add": "name pin", "list": "", "edit": "", "rm": "", "pin": "", "unpin": "", "export": "secrets", "import": "pin"}

// noteCommand does for the memory command what the command line's note does. Flags come first, and the rest is taken as it is.
func (k *Keeper) noteCommand(verb, rest string) (string, error) {
	flags, name := map[string]bool{}, ""
	for match := leadingFlag.FindStringSubmatch(rest); match != nil; match = leadingFlag.FindStringSubmatch(rest) {
		flag := match[2]
		if rest = rest[len(match[0]):]; match[1] != "" {
			flag, name = "name", unquote(match[1])
		} else if flag == "" { // "--" ends the flags
			break
		}
		if flags[flag] = true; !slices.Contains(strings.Fields(noteVerbs[verb]), flag) {
			return "", fmt.Errorf("/memory %s has no flag --%s", verb, flag)
		}
	}
	subject := unquote(rest)
	if subject == "" && verb != "list" {
		return memoryUsage, nil
	}
	path := subject
	if !filepath.IsAbs(path) {
		path = filepath.Join(k.Directory, path)
	}
	return k.withNotes(verb == "add" || verb == "edit" || verb == "import", func(ctx context.Context, book notes.Book) (_ string, err error) {
		var note notes.Note
		switch verb {
		case "add":
			note, err = book.Add(ctx, notes.Note{Name: name, Text: subject, Pinned: flags["pin"]})
		case "edit":
			words := leadingWord.FindStringSubmatch(rest)
			note, err = book.Edit(ctx, unquote(words[1]), unquote(words[2]))
		case "pin", "unpin":
			note, err = book.Pin(ctx, subject, verb == "pin")
		case "rm":
			if note, err = book.Remove(ctx, subject); err == nil {
				return book.Removed(note)
			}
		case "export":
			return book.ExportTo(path, flags["secrets"])
		case "import":
			return book.ImportFrom(ctx, path, flags["pin"])
		default:
			list, err := book.List()
			return notes.Table(list), err
		}
		return notes.Saved(note), err
	})
}
