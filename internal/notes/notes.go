// Package notes manages a project's notes. The command line, /memory, the model's tool and MCP all come here.
package notes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/redact"
	"fast-opencode-compaction/internal/textutil"
)

// The limits of one note. Its text fits in one page of recall.
const (
	MaxBytes     = 24_000
	maxNameRunes = 80
)

// ErrUnknown means that an id or a name stands for no note.
var ErrUnknown = errors.New("this project has no note with the id or name")

// Note is something to remember. Its id is a hash of its name and text, so an edit gives it a new one.
type Note struct {
	ID     conversation.Ref `json:"id"`
	Name   string           `json:"name"`
	Pinned bool             `json:"pinned"`
	Time   int64            `json:"time"`
	Text   string           `json:"text"`
	Shared bool             `json:"shared,omitempty"` // with a team

	follows conversation.Ref // the shared note that it replaces
}

func (n Note) record() conversation.Record {
	record := conversation.NewNote(n.Name, n.Text)
	record.Time = n.Time
	return record
}

// checked gives the note as it would be stored now, or says why it cannot be.
func (n Note) checked() (Note, error) {
	n.Name = cleanName(n.Name)
	switch {
	case strings.TrimSpace(n.Text) == "":
		return n, errors.New("the note is empty")
	case len(n.Text) > MaxBytes:
		return n, fmt.Errorf("the note has %d bytes, and the limit is %d", len(n.Text), MaxBytes)
	case !utf8.ValidString(n.Name) || !utf8.ValidString(n.Text):
		return n, errors.New("the note is not UTF-8 text")
	case utf8.RuneCountInString(n.Name) > maxNameRunes || textutil.Printable(n.Name) != n.Name:
		return n, fmt.Errorf("a name has at most %d characters, all printable", maxNameRunes)
	case n.Name == unnamedMark || strings.HasSuffix(n.Name, pinnedMark):
		return n, fmt.Errorf("a name cannot be %q or end in %q, which an export uses", unnamedMark, pinnedMark)
	}
	n.ID, n.Time = n.record().Ref, time.Now().UnixMilli()
	return n, nil
}

func cleanName(name string) string { return norm.NFC.String(strings.Join(strings.Fields(name), " ")) }

func (n Note) isNamed(name string) bool { return name != "" && strings.EqualFold(n.Name, name) }

// redacted removes secrets.
func (n Note) redacted() Note {
	n.Name, n.Text = redact.Named(n.Name, n.Text)
	return n
}

// Label names the note in a message.
func (n Note) Label() string {
	if n.Name == "" {
		return "id=" + n.ID.String()
	}
	return fmt.Sprintf("id=%s (%s)", n.ID, n.Name)
}

// Book is one project's notes.
type Book struct {
	Archive *archive.Archive
	Project string // its key
	Tree    string // the work tree in use. Its notes go with it, should it become a project of its own
	ByModel bool   // a model is at work, which can neither pin a note nor change a pinned or shared one
}

// List gives the notes: those with a name first, in an order that is the same on every machine.
func (b Book) List() ([]Note, error) { return fromArchive(b.Archive.Notes(b.Project)) }

func fromArchive(stored []archive.Note, err error) ([]Note, error) {
	list := make([]Note, len(stored))
	for i, n := range stored {
		list[i] = Note{ID: n.Ref, Name: n.NoteName(), Pinned: n.Pinned, Shared: n.Shared, Time: n.Time, Text: n.Text}
	}
	slices.SortFunc(list, compare)
	return list, err
}

func compare(a, b Note) int {
	if (a.Name == "") != (b.Name == "") {
		return cmp.Compare(b.Name, a.Name)
	}
	return cmp.Or(cmp.Compare(strings.ToLower(a.Name), strings.ToLower(b.Name)), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Text, b.Text))
}

// find gives the note that has an id, or else a name.
func find(list []Note, key string) (Note, error) {
	if id, err := conversation.ParseRef(strings.TrimPrefix(strings.TrimSpace(key), "id=")); err == nil {
		if at := slices.IndexFunc(list, func(n Note) bool { return n.ID == id }); at >= 0 {
			return list[at], nil
		}
	}
	name := cleanName(key)
	switch named := slices.DeleteFunc(slices.Clone(list), func(n Note) bool { return !n.isNamed(name) }); len(named) {
	case 0:
		return Note{}, fmt.Errorf("%w %q", ErrUnknown, textutil.Clip(key, maxNameRunes))
	case 1:
		return named[0], nil
	default: // after a merge of projects, or of exports
		return Note{}, fmt.Errorf("both %s and %s have that name; give an id", named[0].Label(), named[1].Label())
	}
}

// Find gives the note that has an id or a name.
func (b Book) Find(key string) (Note, error) {
	list, err := b.List()
	if err != nil {
		return Note{}, err
	}
	return find(list, key)
}

// Add saves a note. It replaces any of the same name, whose pin and sharing it keeps. The same text is stored once.
func (b Book) Add(ctx context.Context, note Note) (Note, error) { return b.replace(ctx, "", note) }

// replace is Add in place of the note that has an id or a name. That one's name is kept unless note has one.
func (b Book) replace(ctx context.Context, key string, note Note) (Note, error) {
	err := b.change(ctx, func(list []Note) (_ []Note, err error) {
		var old Note
		if key != "" {
			if old, err = find(list, key); err != nil {
				return nil, err
			}
		}
		note.Name = cmp.Or(cleanName(note.Name), old.Name)
		if note, err = note.checked(); err != nil {
			return nil, err
		}
		list = slices.DeleteFunc(list, func(n Note) bool {
			replaced := n.ID == old.ID || n.ID == note.ID || n.isNamed(note.Name)
			note.Pinned = note.Pinned || replaced && n.Pinned
			if replaced && n.Shared {
				note.Shared, note.follows = true, n.ID
			}
			return replaced
		})
		return append(list, note), nil
	})
	return note, err
}

// Edit replaces the text of the note that has an id or a name.
func (b Book) Edit(ctx context.Context, key, text string) (Note, error) {
	if key == "" { // as an unset shell variable gives
		return Note{}, fmt.Errorf(`%w ""`, ErrUnknown)
	}
	return b.replace(ctx, key, Note{Text: text})
}

// Pin pins or unpins the note that has an id or a name.
func (b Book) Pin(ctx context.Context, key string, pinned bool) (note Note, _ error) {
	err := b.change(ctx, func(list []Note) (_ []Note, err error) {
		if note, err = find(list, key); err == nil {
			at := slices.Index(list, note)
			note.Pinned = pinned
			list[at] = note
		}
		return list, err
	})
	return note, err
}

// Remove deletes the note that has an id or a name. Its traces stay on disk until the archive is purged.
func (b Book) Remove(ctx context.Context, key string) (note Note, _ error) {
	err := b.change(ctx, func(list []Note) (_ []Note, err error) {
		note, err = find(list, key)
		return slices.DeleteFunc(list, func(n Note) bool { return n == note }), err
	})
	return note, err
}

// change stores what edit makes of the notes, all or nothing. Every write comes here, and so the rules for pins are here.
func (b Book) change(ctx context.Context, edit func([]Note) ([]Note, error)) error {
	return b.Archive.Update(ctx, func(tx *archive.Tx) error {
		before, err := fromArchive(tx.Notes(b.Project))
		if err != nil {
			return err
		}
		after, err := edit(slices.Clone(before))
		if err != nil {
			return err
		}
		if size := pinnedSize(after); size > PinnedBytes && size > pinnedSize(before) && !b.ByModel {
			return fmt.Errorf("the pinned notes would take %d bytes, and the budget is %d; shorten or unpin one", size, PinnedBytes)
		}
		was, now := pinsByID(before), pinsByID(after)
		for _, n := range before {
			if _, stays := now[n.ID]; b.ByModel && n.Pinned && !now[n.ID] {
				return fmt.Errorf("the note id=%s is pinned, so only the user can change or delete it", n.ID)
			} else if b.ByModel && n.Shared && !stays {
				return fmt.Errorf("the note id=%s is shared with the team, so only the user can change or delete it", n.ID)
			}
		}
		for _, n := range after {
			if pinned, known := was[n.ID]; b.ByModel && n.Pinned && !pinned {
				return errors.New("only the user can pin a note")
			} else if !known || pinned != n.Pinned {
				err = cmp.Or(err, tx.PutNote(b.Project, archive.Note{Record: n.record(), Pinned: n.Pinned, Tree: b.Tree}))
			}
			if n.follows != 0 {
				err = cmp.Or(err, tx.ShareNoteLike(b.Project, n.ID, n.follows))
			}
		}
		for _, n := range before {
			if _, stays := now[n.ID]; !stays {
				err = cmp.Or(err, tx.RemoveNote(b.Project, n.ID))
			}
		}
		return err
	})
}

func pinsByID(list []Note) map[conversation.Ref]bool {
	pins := make(map[conversation.Ref]bool, len(list))
	for _, n := range list {
		pins[n.ID] = n.Pinned
	}
	return pins
}
