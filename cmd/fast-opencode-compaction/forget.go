package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/config"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/notes"
	"fast-opencode-compaction/internal/project"
	"fast-opencode-compaction/internal/team"
	"fast-opencode-compaction/internal/telemetry"
	"fast-opencode-compaction/internal/textutil"
)

type forgetOptions struct {
	project  string
	all, yes bool
	dir      string // the state folder
}

var errOneThing = errors.New("name one thing to forget: a session id, a note's id, --project FOLDER or --all")

func newForgetCommand() *cobra.Command {
	var options forgetOptions
	cmd := &cobra.Command{
		Use:   "forget {SESSION | NOTE_ID | --project FOLDER | --all}",
		Short: "Remove a conversation, a note, a project or everything from the archive",
		Long: `Remove conversations from the archive for good; import does not bring them back.
A project's notes and commits go with it. The host's own history is not touched,
so a conversation that you continue there is stored again. The exit status is 1
if the text may still be in the state folder; the message then says where.

On a terminal the command asks first. Elsewhere, --project and --all need --yes.`,
		Example: "  " + name + " forget ses_4f2a9c\n  " + name + " forget --project .\n  " + name + " forget --all --yes",
		Args:    takes(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if options.all && len(args) == 1 {
				return errOneThing
			}
			return options.open(cmd, func(a *archive.Archive) error { return options.run(cmd, a, args) })
		},
	}
	cmd.Flags().StringVar(&options.project, "project", "", "forget the project whose top is this `folder`, or that has this id")
	cmd.Flags().BoolVar(&options.all, "all", false, "forget every project")
	cmd.Flags().BoolVarP(&options.yes, "yes", "y", false, "do not ask")
	cmd.MarkFlagsMutuallyExclusive("project", "all")
	cobra.CheckErr(cmd.MarkFlagDirname("project"))
	return cmd
}

// scope refuses an empty name, as an unset shell variable gives: to the archive that would mean everything.
func (o *forgetOptions) scope(ctx context.Context, a *archive.Archive, args []string) (scope archive.Scope, path string, err error) {
	wide := o.all || o.project != ""
	switch {
	case wide == (len(args) == 1), !wide && args[0] == "":
		err = errOneThing
	case !wide:
		scope.Session = args[0]
	case !o.all:
		var p archive.Project
		p, err = wholeProject(ctx, a, o.project)
		scope.Project, path = p.Key, p.Path
	}
	return scope, path, err
}

// open gets at the archive in whatever state it is, since a full disk and a damaged file are reasons to forget.
func (o *forgetOptions) open(cmd *cobra.Command, run func(*archive.Archive) error) (err error) {
	if o.dir, err = config.StateDir(); err != nil {
		return err
	}
	a, err := readArchive()
	if err == nil && archive.IsFull(a.ReadOnly()) {
		a.Close()
		archive.ReleaseReserve(o.dir)
		a, err = readArchive()
	}
	if err == nil {
		defer a.Close()
		if err = run(a); a.ReadOnly() == nil && (err == nil || errors.Is(err, archive.ErrStillRead)) {
			sendSoon(cmd, a)
		}
	}
	switch full := archive.IsFull(err); {
	case o.all && (full || archive.IsCorrupt(err)):
		return o.discard(cmd, a)
	case full:
		return fmt.Errorf("%w; forgetting needs a few MB to work in, so free that much and run it again", err)
	}
	return err
}

// discard forgets everything without writing to the archive, which is nil if it could not be opened.
func (o *forgetOptions) discard(cmd *cobra.Command, a *archive.Archive) error {
	if err := o.confirm(cmd, "all that the damaged archive holds", true); err != nil {
		return err
	}
	var sessions []string
	if a != nil { // as many as can still be read
		forgotten, _ := a.Forgotten()
		stored, _ := a.Conversations()
		sessions = slices.Collect(maps.Keys(forgotten))
		for _, c := range stored {
			sessions = append(sessions, c.Session)
		}
		a.Close()
	}
	if err := errors.Join(archive.Discard(cmd.Context(), o.dir, sessions), o.removeCopies()); err != nil {
		return err
	}
	// The outbox went with the archive, so only the server knows what was shared.
	if err := removeFromServer(cmd, team.Removal{All: true}); err != nil && !errors.Is(err, team.ErrNoLogin) {
		return fmt.Errorf("the archive is deleted, but what you shared is not: %w; run `%s team unshare --all`", err, name)
	}
	_, err := fmt.Fprintln(cmd.OutOrStdout(), "Forgot everything, and started a new archive.")
	return err
}

func (o *forgetOptions) confirm(cmd *cobra.Command, what string, wide bool) error {
	switch {
	case o.yes:
	case isTerminalStream(cmd.InOrStdin()):
		if o.yes = confirm(cmd, "Forget "+what); !o.yes {
			return errors.New("nothing was forgotten")
		}
	case wide:
		return fmt.Errorf("this would forget %s; pass --yes to go ahead", what)
	}
	return nil
}

// removeCopies deletes the other files that may quote a conversation. An archive that was set aside goes only with --all.
func (o *forgetOptions) removeCopies() error {
	err := telemetry.ForgetErrors(o.dir)
	entries, _ := os.ReadDir(o.dir)
	for _, entry := range entries {
		// On Windows, a restore or an import that was killed leaves its copy of the input.
		if strings.HasPrefix(entry.Name(), "scratch-") || strings.HasPrefix(entry.Name(), "restore-") {
			err = errors.Join(err, os.Remove(filepath.Join(o.dir, entry.Name())))
		}
	}
	for _, path := range archive.SetAsideFiles(o.dir) {
		if o.all {
			err = errors.Join(err, os.Remove(path))
		}
	}
	return err
}

func (o *forgetOptions) checkSetAside(traces archive.Traces) error {
	if paths := archive.SetAsideHolding(o.dir, traces); len(paths) > 0 {
		return fmt.Errorf("the text may still be in a damaged archive that was set aside, which may also be the last copy of other "+
			"conversations; if you can do without those, delete %s", strings.Join(paths, " and "))
	}
	return nil
}

func (o *forgetOptions) run(cmd *cobra.Command, a *archive.Archive, args []string) error {
	scope, path, err := o.scope(cmd.Context(), a, args)
	if err != nil {
		return err
	}
	chosen, err := a.Overviews(scope)
	if err != nil {
		return err
	}
	if id, err := conversation.ParseRef(strings.TrimPrefix(scope.Session, "id=")); err == nil && len(chosen) == 0 {
		if projects, err := a.NoteProjects(id); err != nil || len(projects) > 0 {
			for _, key := range projects { // the same text has the same id in each
				err = cmp.Or(err, o.note(cmd, notes.Book{Archive: a, Project: key}, id.String()))
			}
			return err
		}
	}
	if len(chosen) == 0 && scope.Session != "" {
		here, _ := projectOf(cmd.Context(), a, ".", project.Peek)
		if _, err := (notes.Book{Archive: a, Project: here.Key}).Find(scope.Session); here.Key != "" && err == nil {
			return fmt.Errorf("%q names a note, not a conversation; `%s note rm` erases it", scope.Session, name)
		}
	}
	traces, err := a.Traces(scope)
	if err != nil {
		return err
	}
	what := textutil.Printable(describeForgotten(scope, path, chosen))
	setAside := o.all && len(archive.SetAsideFiles(o.dir)) > 0
	if setAside {
		what += ", and the damaged archives that were set aside"
	}
	shared := a.HasShared(scope) // eviction leaves it on the server
	if shared {
		what += ", on the team's server too"
	}
	if len(chosen) == 0 && !setAside && !shared {
		// An earlier run may have left work, and a sidecar may hold in memory what the disk never took.
		if (o.yes || scope.Session != "") && a.ReadOnly() == nil {
			err = forget(cmd, a, scope)
		}
		if o.all && o.yes {
			err = errors.Join(err, o.removeCopies())
		}
		fmt.Fprintf(cmd.OutOrStdout(), "Nothing to forget: the archive has nothing of %s.\n", textutil.Printable(cmp.Or(scope.Session, path, "any project")))
		return errors.Join(err, o.checkSetAside(traces))
	}

	if err := o.confirm(cmd, what, scope.Session == ""); err != nil {
		return err
	}
	if err := errors.Join(o.removeCopies(), forget(cmd, a, scope)); err != nil {
		return err
	}
	fmt.Fprintf(cmd.OutOrStdout(), "Forgot %s.\n", what)
	// Conversations that began from the forgotten one may repeat its text.
	all, err := a.Conversations()
	for _, c := range all {
		if c.Parent == scope.Session && scope.Session != "" && err == nil {
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "Its fork or subagent %s stays until you forget that too.\n", textutil.Printable(c.Session))
		}
	}
	return errors.Join(err, o.checkSetAside(traces))
}

// note forgets the note that has an id or a name.
func (o *forgetOptions) note(cmd *cobra.Command, book notes.Book, key string) error {
	note, err := book.Find(key)
	if errors.Is(err, notes.ErrUnknown) && book.Archive.ReadOnly() == nil { // an earlier run may have left work
		return cmp.Or(explainStillRead(book.Archive.Erase(cmd.Context(), func() error { return nil })), err)
	} else if err != nil {
		return err
	}
	if err := o.confirm(cmd, fmt.Sprintf("the note %q", textutil.Line(note.Text, 60)), false); err != nil {
		return err
	}
	err = book.Archive.Erase(cmd.Context(), func() error {
		_, err := book.Remove(cmd.Context(), note.ID.String())
		return err
	})
	if err := errors.Join(o.removeCopies(), explainStillRead(err)); err != nil {
		return err
	}
	report, err := book.Removed(note)
	fmt.Fprintln(cmd.OutOrStdout(), textutil.Printable(report))
	return errors.Join(err, o.checkSetAside(archive.Traces{Texts: []string{note.ID.String()}}))
}

func forget(cmd *cobra.Command, a *archive.Archive, scopes ...archive.Scope) error {
	_, err := a.Forget(cmd.Context(), scopes...)
	return explainStillRead(err)
}

func explainStillRead(err error) error {
	if errors.Is(err, archive.ErrStillRead) {
		return fmt.Errorf("it is out of the archive, but its text is still on disk, because %w, as an export does; "+
			"the text is overwritten when that ends, and running this again says whether it has been", err)
	}
	return err
}

func describeForgotten(scope archive.Scope, path string, chosen []archive.Overview) string {
	records, kept := 0, 0
	for _, c := range chosen {
		if records += c.Records; c.Kept {
			kept++
		}
	}
	size := english.Plural(records, "record", "")
	if scope.Session != "" && len(chosen) > 0 {
		return fmt.Sprintf("%s, %q (%s)", scope.Session, titleOf(chosen[0]), size)
	}
	if kept > 0 {
		size += "; " + english.Plural(kept, "conversation", "") + " may exist nowhere else"
	}
	return fmt.Sprintf("%s of %s (%s)", english.Plural(len(chosen), "conversation", ""), cmp.Or(path, "every project"), size)
}

func titleOf(c archive.Overview) string { return textutil.Line(cmp.Or(c.Title, c.Opening), 60) }
