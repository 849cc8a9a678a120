package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/notes"
	"fast-opencode-compaction/internal/project"
	"fast-opencode-compaction/internal/textutil"
)

type noteOptions struct {
	project, name                          string
	pin, share, dryRun, json, secrets, yes bool
}

// noteAction gives what to tell the user.
type noteAction func(*cobra.Command, notes.Book, []string) (string, error)

func newNoteCommand() *cobra.Command {
	var o noteOptions
	note := &cobra.Command{
		Use:     "note",
		Short:   "Manage this project's notes",
		Long:    "Searches find notes, and new conversations get the pinned ones unasked.\nWherever an ID is asked for, a note's name will do.",
		Example: "  " + name + " note add 'Deploys need the VPN.'\n  " + name + " note list",
		Args:    takes(0, 0),
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	note.PersistentFlags().StringVar(&o.project, "project", "", "use the project in this `folder`, or with this id, not the current one")
	cobra.CheckErr(note.MarkPersistentFlagDirname("project"))
	add := func(use, short, example string, args cobra.PositionalArgs, stores bool, action noteAction) *cobra.Command {
		cmd := &cobra.Command{Use: use, Short: short, Example: "  " + name + " note " + example, Args: args, RunE: o.run(stores, action)}
		note.AddCommand(cmd)
		return cmd
	}

	flags := add("add TEXT", "Save a note; a TEXT of - is standard input", "add --name tests --pin 'Run make test, never go test.'", takes(1, 1), true, o.add).Flags()
	flags.StringVar(&o.name, "name", "", "give it this `name`, and replace any note that has it")
	flags.BoolVar(&o.pin, "pin", false, "send it to each new conversation")
	flags.BoolVar(&o.share, "share", false, "share it with your team, with secrets removed")
	flags.BoolVar(&o.dryRun, "dry-run", false, "print what --share would send, and save nothing")
	add("list", "List the notes", "list --json", takes(0, 0), false, o.list).Flags().BoolVar(&o.json, "json", false, "print every note whole")
	add("edit ID TEXT", "Replace a note's text, which gives it a new id", "edit tests 'Run make check.'", takes(2, 2), true, o.edit)
	add("pin ID", "Send a note to each new conversation", "pin tests", takes(1, 1), false, pinNote(true))
	add("unpin ID", "Stop sending a note to new conversations", "unpin tests", takes(1, 1), false, pinNote(false))
	remove := add("rm ID", "Erase a note, as forget does", "rm 3k9f0c2m7q", takes(1, 1), false, nil)
	remove.RunE = o.remove
	remove.Flags().BoolVarP(&o.yes, "yes", "y", false, "do not ask")
	export := add("export [FILE]", "Write the notes as Markdown, to standard output by default", "export NOTES.md", takes(0, 1), false, o.export)
	export.Flags().BoolVar(&o.secrets, "secrets", false, "keep secrets in")
	read := add("import [FILE]", "Add the notes in a Markdown file, or in standard input", "import NOTES.md", takes(0, 1), true, o.read)
	read.Flags().BoolVar(&o.pin, "pin", false, "let the file pin notes, and replace pinned ones")
	export.ValidArgsFunction, read.ValidArgsFunction = completeFiles, completeFiles
	return note
}

// run gives a command's RunE. One that stores text needs the options' leave, and may create the archive and the project.
func (o *noteOptions) run(stores bool, action noteAction) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		return archive.Opener(readArchive).With(func(a *archive.Archive) error {
			p, err := projectOf(cmd.Context(), a, o.project, project.Follow)
			if err != nil {
				return err
			}
			act := func(a *archive.Archive) error {
				report, err := action(cmd, notes.Book{Archive: a, Project: p.Key, Tree: project.Locate(cmp.Or(o.project, ".")).Tree}, args)
				if err == nil && report != "" {
					_, err = fmt.Fprintln(cmd.OutOrStdout(), textutil.Printable(report))
				}
				return err
			}
			if !stores {
				return act(a)
			}
			dir := o.project
			if p.ID != "" && p.ID == o.project {
				dir = p.Path
			} else if _, err := os.Stat(cmp.Or(dir, ".")); err != nil { // notes would go to a project that no search covers
				return fmt.Errorf("--project: %w", err)
			}
			if err := mayArchive(dir); err != nil {
				return fmt.Errorf("nothing is saved: %w", err)
			}
			return archive.Opener(openArchive).With(func(a *archive.Archive) (err error) {
				if p, err = projectOf(cmd.Context(), a, o.project, project.Register); err != nil {
					return err
				}
				if err = act(a); err == nil && !o.dryRun {
					sendSoon(cmd, a)
				}
				return err
			})
		})
	}
}

func noteText(cmd *cobra.Command, argument string) (string, error) {
	if argument != "-" {
		return argument, nil
	}
	text, err := io.ReadAll(io.LimitReader(textutil.Reader(cmd.InOrStdin()), 2*notes.MaxBytes))
	if len(text) == 2*notes.MaxBytes {
		err = fmt.Errorf("the note is longer than the limit of %d bytes", notes.MaxBytes)
	}
	return strings.TrimRight(string(text), "\r\n"), err
}

func (o *noteOptions) add(cmd *cobra.Command, book notes.Book, args []string) (string, error) {
	text, err := noteText(cmd, args[0])
	if err != nil {
		return "", err
	}
	if o.dryRun {
		return "", printOutgoing(cmd, archive.Hit{Record: conversation.NewNote(o.name, text)})
	}
	var to archive.Destination
	if o.share {
		if to, err = destination(cmd.Context()); err != nil {
			return "", fmt.Errorf("nothing is saved: %w", err)
		}
	}
	note, err := book.Add(cmd.Context(), notes.Note{Name: o.name, Text: text, Pinned: o.pin})
	if err == nil && o.share {
		note.Shared, err = true, book.Archive.ShareNote(cmd.Context(), to, book.Project, note.ID)
	}
	return notes.Saved(note), err
}

func (o *noteOptions) edit(cmd *cobra.Command, book notes.Book, args []string) (string, error) {
	text, err := noteText(cmd, args[1])
	if err != nil {
		return "", err
	}
	note, err := book.Edit(cmd.Context(), args[0], text)
	return notes.Saved(note), err
}

func pinNote(pinned bool) noteAction {
	return func(cmd *cobra.Command, book notes.Book, args []string) (string, error) {
		note, err := book.Pin(cmd.Context(), args[0], pinned)
		return notes.Saved(note), err
	}
}

func (o *noteOptions) list(cmd *cobra.Command, book notes.Book, _ []string) (string, error) {
	list, err := book.List()
	if o.json && err == nil {
		return "", printStoredJSON(cmd.OutOrStdout(), list)
	}
	return notes.Table(list), err
}

func (o *noteOptions) remove(cmd *cobra.Command, args []string) error {
	forget := forgetOptions{yes: o.yes}
	return forget.open(cmd, func(a *archive.Archive) error {
		p, err := projectOf(cmd.Context(), a, o.project, project.Follow)
		if err != nil {
			return err
		}
		return forget.note(cmd, notes.Book{Archive: a, Project: p.Key}, args[0])
	})
}

func (o *noteOptions) export(cmd *cobra.Command, book notes.Book, args []string) (string, error) {
	if len(args) == 1 && args[0] != "-" {
		return book.ExportTo(args[0], o.secrets)
	}
	file, report, err := book.Export(o.secrets)
	if err == nil {
		_, err = io.WriteString(cmd.OutOrStdout(), file)
		cmd.PrintErrln(report)
	}
	return "", err
}

func (o *noteOptions) read(cmd *cobra.Command, book notes.Book, args []string) (string, error) {
	if len(args) == 1 && args[0] != "-" {
		return book.ImportFrom(cmd.Context(), args[0], o.pin)
	}
	return book.Import(cmd.Context(), cmd.InOrStdin(), o.pin)
}
