package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/textutil"
)

type forgetOptions struct {
	project  string
	all, yes bool
}

func newForgetCommand() *cobra.Command {
	var options forgetOptions
	cmd := &cobra.Command{
		Use:   "forget {SESSION | --project FOLDER | --all}",
		Short: "Remove a conversation, a project or everything from the archive",
		Long: `Remove conversations from the archive for good; import does not bring them back.
A project's notes and commits go with it. The host's own history is not touched,
so a conversation that you continue there is stored again.

On a terminal the command asks first. Elsewhere, --project and --all need --yes.`,
		Example: "  " + name + " forget ses_4f2a9c\n  " + name + " forget --project .\n  " + name + " forget --all --yes",
		Args:    takes(0, 1),
		RunE:    reading(options.run),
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
		err = errors.New("name one thing to forget: a session id, --project FOLDER or --all")
	case !wide:
		scope.Session = args[0]
	case !o.all:
		var p archive.Project
		p, err = wholeProject(ctx, a, o.project)
		scope.Project, path = p.Key, p.Path
	}
	return scope, path, err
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
	if len(chosen) == 0 {
		_, err := fmt.Fprintf(cmd.OutOrStdout(), "Nothing to forget: the archive has nothing of %s.\n", textutil.Printable(cmp.Or(scope.Session, path, "any project")))
		return err
	}

	what := textutil.Printable(describeForgotten(scope, path, chosen))
	switch {
	case o.yes:
	case isTerminalStream(cmd.InOrStdin()):
		if !confirm(cmd, "Forget "+what) {
			return errors.New("nothing was forgotten")
		}
	case scope.Session == "":
		return fmt.Errorf("this would forget %s; pass --yes to go ahead", what)
	}
	if _, err := a.Forget(cmd.Context(), scope); err != nil {
		return err
	}
	if _, err = fmt.Fprintf(cmd.OutOrStdout(), "Forgot %s.\n", what); err != nil || scope.Session == "" {
		return err
	}
	// Conversations that began from the forgotten one may repeat its text.
	all, err := a.Conversations()
	for _, c := range all {
		if c.Parent == scope.Session && err == nil {
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "Its fork or subagent %s stays until you forget that too.\n", textutil.Printable(c.Session))
		}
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
	if scope.Session != "" {
		return fmt.Sprintf("%s, %q (%s)", scope.Session, textutil.Line(cmp.Or(chosen[0].Title, chosen[0].Opening), 60), size)
	}
	if kept > 0 {
		size += "; " + english.Plural(kept, "conversation", "") + " may exist nowhere else"
	}
	return fmt.Sprintf("%s of %s (%s)", english.Plural(len(chosen), "conversation", ""), cmp.Or(path, "every project"), size)
}
