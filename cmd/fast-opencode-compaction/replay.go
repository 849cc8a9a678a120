package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime"

	"github.com/sourcegraph/conc/pool"
	"github.com/spf13/cobra"

	"fast-opencode-compaction/internal/config"
	"fast-opencode-compaction/internal/importer/source"
	"fast-opencode-compaction/internal/textutil"
	"fast-opencode-compaction/internal/tool/replay"
)

func newReplayCommand() *cobra.Command {
	var given settings
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "replay [FILE|FOLDER]...",
		Short: "Estimate what pruning would have saved in past conversations",
		Long: `Run the planner over recorded conversations, one model step at a time, and compare
the requests with those of no pruning. With no argument it reads your own OpenCode
history; otherwise anything that import reads, or {"messages": […]}, gzipped or not.

Both sides start afresh wherever the host compacted.

It writes no state. It asks an endpoint only if --set names a provider.`,
		Example:           "  " + name + " replay\n  " + name + " replay ~/.claude/projects --window 200000\n  " + name + " replay --set keepThreshold=0.7 --json",
		ValidArgsFunction: completeFiles,
		RunE: func(cmd *cobra.Command, paths []string) error {
			options, err := given.options()
			if err != nil {
				return err
			}
			if options.Memory == "always" {
				return errors.New(`replay covers pruning, and cannot estimate memory "always"`)
			}
			setup := replay.Setup{Options: options, Model: given.model()}
			if options.Provider != config.Local {
				scratch, err := os.MkdirTemp("", name) // for the count of the daily cap
				if err != nil {
					return err
				}
				defer os.RemoveAll(scratch)
				setup.Endpoint = replay.Endpoint(cmd.Context(), options, scratch, func(message string) { cmd.PrintErrln(message) })
			}
			score, unread := replayAll(cmd, paths, setup)
			switch {
			case score.Steps == 0 && unread > 0:
				return errors.New("no conversation could be read")
			case asJSON:
				err = json.NewEncoder(cmd.OutOrStdout()).Encode(score)
			case score.Steps == 0:
				_, err = fmt.Fprintf(cmd.OutOrStdout(), "No conversation to replay. Name a file or a folder, or try `%s demo`.\n", name)
			default:
				_, err = fmt.Fprint(cmd.OutOrStdout(), score.Report())
			}
			if err == nil && unread > 0 {
				err = fmt.Errorf("%d of the sources could not be read whole", unread)
			}
			return err
		},
	}
	given.addFlags(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the figures as JSON")
	return cmd
}

// replayAll names what it cannot read, and goes on.
func replayAll(cmd *cobra.Command, paths []string, setup replay.Setup) (score replay.Score, unread int) {
	if len(paths) == 0 {
		paths = []string{""}
	}
	workers := pool.NewWithResults[replay.Score]().WithMaxGoroutines(runtime.GOMAXPROCS(0))
	for _, path := range paths {
		for t, err := range source.Each(path) {
			if err != nil {
				cmd.PrintErrln(textutil.Printable(err.Error()))
				unread++
				continue
			}
			workers.Go(func() replay.Score { return replay.Run(setup, t.Stretches()...) })
		}
	}
	for _, one := range workers.Wait() {
		score.Add(one)
	}
	return score, unread
}
