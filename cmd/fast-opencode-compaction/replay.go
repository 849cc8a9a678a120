package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"

	"github.com/sourcegraph/conc/pool"
	"github.com/spf13/cobra"

	"fast-opencode-compaction/internal/config"
	"fast-opencode-compaction/internal/importer/source"
	"fast-opencode-compaction/internal/prune"
	"fast-opencode-compaction/internal/redact"
	"fast-opencode-compaction/internal/textutil"
	"fast-opencode-compaction/internal/tool/replay"
)

func newReplayCommand() *cobra.Command {
	var given settings
	var asJSON bool
	var agents []string
	var prices []float64
	cmd := &cobra.Command{
		Use:   "replay [FILE|FOLDER]...",
		Short: "Estimate what pruning would have saved in past conversations",
		Long: `Run the planner over recorded conversations, one model step at a time, and compare
the requests with those of no pruning. With no argument it reads every agent's own
history; otherwise anything that import reads, or {"messages": […]}, gzipped or not.

Both sides start afresh wherever the host compacted. Money is at the list prices of
the common Claude and GPT models, unless --prices gives others.

It writes no state. It asks an endpoint only if --set names a provider.`,
		Example:           "  " + name + " replay\n  " + name + " replay --agent claude --window 200000\n  " + name + " replay --set keepThreshold=0.7 --json",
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
			if len(prices) > 0 {
				if len(prices) != 3 || !(prices[0] > 0 && slices.Min(prices) >= 0 && slices.Max(prices) < 1e6) {
					return errors.New("--prices takes three amounts: input, cache read and cache write, such as 3,0.3,3.75")
				}
				setup.Model.Prices = prune.Prices{Input: prices[0], CacheRead: prices[1], CacheWrite: prices[2]}
			}
			if options.Provider != config.Local {
				scratch, err := os.MkdirTemp("", name) // for the count of the daily cap
				if err != nil {
					return err
				}
				defer os.RemoveAll(scratch)
				setup.Endpoint = replay.Endpoint(cmd.Context(), options, scratch, func(message string) { cmd.PrintErrln(message) })
			}
			searches, err := searchesOf(paths, agents)
			if err != nil {
				return err
			}
			score, unread := replayAll(cmd, searches, setup)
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
	addAgentsFlag(cmd, &agents)
	cmd.Flags().Float64SliceVar(&prices, "prices", nil, "dollars for a million tokens, as `input,read,write`, for every conversation")
	cmd.Flags().Lookup("prices").DefValue = ""
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the figures as JSON")
	return cmd
}

// searchesOf gives a search for each path or, with none, for each agent.
func searchesOf(paths, names []string) (searches []source.Search, _ error) {
	if len(paths) > 0 && len(names) > 0 {
		return nil, errors.New("name either files or --agent")
	}
	for _, path := range paths {
		if path == "" {
			return nil, errors.New("a file's name cannot be empty")
		}
		searches = append(searches, source.Search{Path: path})
	}
	if len(searches) > 0 {
		return searches, nil
	}
	here, _ := os.Getwd() // only Pi's project settings need it
	agents, err := source.Choose(names)
	for _, agent := range agents {
		searches = append(searches, source.Search{Agents: []source.Agent{agent}, Folders: []string{here}})
	}
	return searches, err
}

// replayAll names what it cannot read, and goes on.
func replayAll(cmd *cobra.Command, searches []source.Search, setup replay.Setup) (_ replay.Summary, unread int) {
	workers := pool.NewWithResults[replay.Row]().WithMaxGoroutines(runtime.GOMAXPROCS(0))
	for _, search := range searches {
		found := 0
		for t, err := range source.Each(search) {
			if err != nil {
				cmd.PrintErrln(textutil.Printable(err.Error()))
				unread++
				continue
			}
			found++
			setup := setup
			setup.Model = replay.ModelOf(t.Model, setup.Model)
			workers.Go(func() replay.Row {
				title := cmp.Or(t.Title, textutil.Line(redact.Text(t.Opening()), 80))
				return replay.Row{Session: t.Session, Title: title, Model: t.Model, Score: replay.Run(setup, t.Stretches()...)}
			})
		}
		for _, agent := range search.Agents {
			cmd.PrintErrf("%s: %d found.\n", agent.Title, found)
		}
	}
	return replay.Sum(workers.Wait()), unread
}
