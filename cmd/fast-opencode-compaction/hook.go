package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/format/transcript"
	"fast-opencode-compaction/internal/importer"
	"fast-opencode-compaction/internal/importer/source"
	"fast-opencode-compaction/internal/textutil"
	"fast-opencode-compaction/internal/tool/setup"
)

func newHookCommand() *cobra.Command {
	var event, session string
	var full bool
	logged := func(cmd *cobra.Command, err error) error {
		if err != nil {
			cmd.PrintErrf("%s: hook: %s\n", name, textutil.Printable(err.Error()))
			noteFailure("hook", err)
		}
		return nil
	}
	cmd := &cobra.Command{
		Use:   "hook --event idle|deleted --session ID",
		Short: "Capture or remove one OpenCode conversation, for a script of your own",
		Long: `On idle, import one conversation from OpenCode's database. On deleted, remove it
from the archive; with the keepDeleted option, capture it and keep it instead.
The plugin does both by itself.

The exit status is always 0. A failure goes to standard error, and doctor shows
the last one.`,
		Example: "  " + name + " hook --event idle --session ses_4f2a9c",
		RunE: func(cmd *cobra.Command, args []string) error {
			return logged(cmd, runHook(cmd.Context(), event, session, full, args))
		},
	}
	cmd.SetFlagErrorFunc(logged)
	cmd.Flags().StringVar(&event, "event", "", "what happened: idle or deleted")
	cmd.Flags().StringVar(&session, "session", "", "the conversation's `id`")
	addFullTranscriptFlag(cmd, &full)
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("event", cobra.FixedCompletions([]string{"idle", "deleted"}, cobra.ShellCompDirectiveNoFileComp)))
	return cmd
}

func runHook(ctx context.Context, event, session string, full bool, args []string) error {
	switch {
	case len(args) > 0:
		return fmt.Errorf("unexpected argument %q", args[0])
	case event != "idle" && event != "deleted":
		return fmt.Errorf("--event %q: use idle or deleted", event)
	case session == "":
		return errors.New("--session is missing")
	}
	a, err := openArchive()
	if err != nil {
		return err
	}
	defer a.Close()
	stored, _, err := a.Conversation(session)
	if err != nil {
		return err
	}
	t, unread := source.Read(source.Location{Session: session}, "")
	if t != nil {
		stored.Directory = t.Directory
	}
	// The conversation's own project says what becomes of it, wherever the script runs.
	settings, err := setup.Options(transcript.OpenCode, stored.Directory)
	if err != nil {
		return err
	}

	deleted := event == "deleted"
	if deleted && !settings.KeepDeleted {
		_, err := a.Forget(ctx, archive.Scope{Session: session})
		return err
	}
	if t != nil && settings.Enabled && setup.MayArchive(stored.Directory) == nil {
		if err = importer.One(ctx, a, t, detailOf(full)); errors.Is(err, importer.ErrForgotten) {
			err = nil
		}
		err = errors.Join(err, importer.Track(ctx, a, t.Host, source.Location{Session: session}, settings.KeepDeleted))
	}
	if deleted {
		err = errors.Join(err, a.Keep(ctx, session))
	}
	if unread != nil && !(deleted && errors.Is(unread, transcript.ErrNotFound)) {
		err = errors.Join(err, fmt.Errorf("%s: %w", session, unread))
	}
	return err
}
