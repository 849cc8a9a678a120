package main

import (
	"encoding/json"
	"io"
	"time"

	"github.com/spf13/cobra"

	"fast-opencode-compaction/internal/config"
	"fast-opencode-compaction/internal/tool/report"
)

const statsFollowInterval = 500 * time.Millisecond

func newStatsCommand() *cobra.Command {
	var by string
	var asJSON, follow bool
	cmd := &cobra.Command{
		Use:   "stats",
		Short: "Show what pruning has saved, and what the model asked for again",
		Long: `Add up the ledger: tokens saved, money saved net of cache rewrites and of the
endpoint's cost, the provider's cache hit rate, re-runs and recalls.

Tokens and money are estimates. The command only reads.`,
		Example: "  " + name + " stats\n  " + name + " stats --by conversation --follow\n  " +
			name + " stats --json | jq .total.moneySaved",
		Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			dir, err := config.StateDir()
			if err != nil {
				return err
			}
			show := statsPrinter(cmd.OutOrStdout(), asJSON, follow)
			if follow {
				return report.Follow(cmd.Context(), dir, report.Grouping(by), statsFollowInterval, show)
			}
			r, err := report.Build(dir, report.Grouping(by))
			if err != nil {
				return err
			}
			return show(r)
		},
	}
	cmd.Flags().StringVar(&by, "by", string(report.ByDay), "one row for each day, provider or conversation")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON; with --follow, one report a line")
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "print again whenever the ledger changes")
	groupings := []string{string(report.ByDay), string(report.ByProvider), string(report.ByConversation)}
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("by", cobra.FixedCompletions(groupings, cobra.ShellCompDirectiveNoFileComp)))
	return cmd
}

func statsPrinter(out io.Writer, asJSON, follow bool) func(*report.Report) error {
	if asJSON {
		encoder := json.NewEncoder(out)
		if !follow {
			encoder.SetIndent("", "  ")
		}
		return func(r *report.Report) error { return encoder.Encode(r) }
	}
	before, between := "", "\n"
	if follow && isTerminalStream(out) {
		const clearScreen = "\x1b[H\x1b[2J"
		before, between = clearScreen, clearScreen
	}
	return func(r *report.Report) error {
		_, err := io.WriteString(out, before+r.Text())
		before = between
		return err
	}
}
