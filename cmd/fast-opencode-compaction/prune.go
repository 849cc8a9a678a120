package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"fast-opencode-compaction/internal/config"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/engine"
	"fast-opencode-compaction/internal/format/opencode"
	"fast-opencode-compaction/internal/keeper"
	"fast-opencode-compaction/internal/serve/sidecar"
)

func newPruneCommand() *cobra.Command {
	var given settings
	var id string
	cmd := &cobra.Command{
		Use:   "prune",
		Short: "Prune a whole request, from standard input to standard output",
		Long: `Do the plugin's job on one request: a JSON object whose "messages" are OpenCode V2's.
All else in it passes through. Originals and decisions go to the archive, so show
returns what left, and the conversation's next request extends this one.

It asks an endpoint only if --set names a provider.`,
		Example: "  " + name + " demo --json | " + name + " prune >pruned.json\n  " + name + " prune --window 200000 <request.json",
		Args:    takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			options, err := given.options()
			if err != nil {
				return err
			}
			dir, err := config.StateDir()
			if err != nil {
				return err
			}
			if isTerminalStream(cmd.InOrStdin()) {
				return errors.New("prune reads a request from standard input: redirect a file or a pipe to it")
			}
			request, err := readRequest(cmd.InOrStdin())
			if err != nil {
				return err
			}
			messages := conversation.DecodeAll(opencode.Host{}, request.Messages)
			if len(messages) == 0 || !options.Enabled {
				return writeRequest(cmd.OutOrStdout(), request, nil)
			}
			id = cmp.Or(id, request.Session, "prune-"+conversation.New(messages[0]).Messages[0].Key.String())

			project, _ := os.Getwd() // without one, the conversation belongs to no project
			k := startKeeper(cmd, options, project, dir)
			defer k.Close()
			step := keeper.Request{Session: id, Hook: engine.StepHook, Now: time.Now().UnixMilli(), Model: given.model()}
			return writeRequest(cmd.OutOrStdout(), request, k.Request(step, messages).Patches)
		},
	}
	given.addFlags(cmd)
	cmd.Flags().StringVar(&id, "session", "", "the conversation's `id`; by default the request's sessionID, or a hash of its first message")
	return cmd
}

// startKeeper runs the plugin's core with no host, and passes its warnings to standard error.
func startKeeper(cmd *cobra.Command, options config.Options, directory, stateDir string) *keeper.Keeper {
	return keeper.New(keeper.Config{Options: options, Format: opencode.Host{}, Host: "opencode", Directory: directory, StateDir: stateDir,
		Notify: func(notice keeper.Notice) {
			if !notice.Quiet {
				cmd.PrintErrln(notice.Message)
			}
		}})
}

func readRequest(in io.Reader) (opencode.Request, error) {
	data, err := io.ReadAll(io.LimitReader(in, sidecar.MaxRequestBytes+1))
	if err == nil && len(data) > sidecar.MaxRequestBytes {
		err = fmt.Errorf("the request is larger than %d MB", sidecar.MaxRequestBytes>>20)
	}
	if err != nil {
		return opencode.Request{}, err
	}
	return opencode.ParseRequest(data, sidecar.MaxDepth)
}

func writeRequest(out io.Writer, request opencode.Request, patches []conversation.Patch) error {
	text, err := request.Patched(patches)
	if err == nil {
		_, err = io.WriteString(out, text)
	}
	return err
}
