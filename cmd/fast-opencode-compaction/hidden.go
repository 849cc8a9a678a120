package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/config"
	"fast-opencode-compaction/internal/importer"
	"fast-opencode-compaction/internal/textutil"
)

func newHiddenCommand() *cobra.Command {
	var restore, erase, yes bool
	cmd := &cobra.Command{
		Use:   "hidden [SESSION...]",
		Short: "List, restore or forget the conversations that have left their host",
		Long: `A conversation that leaves its host's store with no word from the host may have
been deleted, or lost to a backup or a move. It is hidden from models, and its
text stays until you decide. With no SESSION, the command takes them all.`,
		Example: "  " + name + " hidden\n  " + name + " hidden --restore ses_4f2a9c\n  " + name + " hidden --forget --yes",
		RunE: reading(func(cmd *cobra.Command, a *archive.Archive, sessions []string) error {
			chosen, err := hiddenConversations(cmd.Context(), a, sessions)
			count := english.Plural(len(chosen), "hidden conversation", "")
			switch {
			case err != nil:
				return err
			case len(chosen) == 0:
				cmd.PrintErrln("No conversation is hidden.")
				return nil
			case restore:
				for _, c := range chosen {
					if err := a.Keep(cmd.Context(), c.Session); err != nil {
						return err
					}
				}
				_, err = fmt.Fprintf(cmd.OutOrStdout(), "Restored %s.\n", count)
				return err
			case erase:
				return forgetHidden(cmd, a, chosen, count, yes)
			}
			table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
			fmt.Fprintln(table, "SESSION\tUSED\tFOLDER\tTITLE")
			cell := func(text string) string { return textutil.Printable(textutil.Line(text, 200)) }
			for _, c := range chosen {
				fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", cell(c.Session), time.UnixMilli(c.Used).Format(time.DateOnly), cell(c.Directory), cell(titleOf(c)))
			}
			return table.Flush()
		}),
	}
	cmd.Flags().BoolVar(&restore, "restore", false, "serve them to models again, and spare them from eviction")
	cmd.Flags().BoolVar(&erase, "forget", false, "remove them for good, as forget does")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	cmd.MarkFlagsMutuallyExclusive("restore", "forget")
	return cmd
}

// hiddenConversations gives those of the sessions, or all for none.
func hiddenConversations(ctx context.Context, a *archive.Archive, sessions []string) ([]archive.Overview, error) {
	if a.ReadOnly() == nil {
		if err := importer.Locate(ctx, a); err != nil { // some may be back in their host
			return nil, err
		}
	}
	all, err := a.Overviews(archive.Scope{})
	if err != nil {
		return nil, err
	}
	chosen := slices.DeleteFunc(all, func(c archive.Overview) bool {
		return !c.Hidden || len(sessions) > 0 && !slices.Contains(sessions, c.Session)
	})
	for _, session := range sessions {
		if !slices.ContainsFunc(chosen, func(c archive.Overview) bool { return c.Session == session }) {
			return nil, fmt.Errorf("%q is not a hidden conversation", session)
		}
	}
	return chosen, nil
}

func forgetHidden(cmd *cobra.Command, a *archive.Archive, chosen []archive.Overview, count string, yes bool) (err error) {
	o := forgetOptions{yes: yes}
	if o.dir, err = config.StateDir(); err != nil {
		return err
	}
	if err := o.confirm(cmd, count+", which may exist nowhere else", true); err != nil {
		return err
	}
	scopes := make([]archive.Scope, len(chosen))
	for i, c := range chosen {
		scopes[i].Session = c.Session
	}
	if err := errors.Join(o.removeCopies(), forget(cmd, a, scopes...)); err != nil {
		return err
	}
	fmt.Fprintf(cmd.OutOrStdout(), "Forgot %s.\n", count)
	return o.checkSetAside(archive.TracesOf(chosen))
}
