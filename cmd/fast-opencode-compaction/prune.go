package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"fast-opencode-compaction/internal/archive"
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
			var patches []conversation.Patch
			if messages := conversation.DecodeAll(opencode.Host{}, request.Messages); len(messages) > 0 && options.Enabled {
				project, _ := os.Getwd() // without one, the conversation belongs to no project
				if id = cmp.Or(id, request.Session); id == "" {
					id = nameConversation(cmd.Context(), conversation.New(messages...), project)
				}
				if !slices.Contains(given.assignments, "archive=true") && mayArchive(project) != nil {
					options.Archive = false
				}
				k := startKeeper(cmd, options, project, dir)
				defer k.Close()
				patches = k.Request(keeper.Request{Session: id, Hook: engine.StepHook, Now: time.Now().UnixMilli(), Model: given.model()}, messages).Patches
			}
			text, err := request.Patched(patches)
			if err == nil {
				_, err = io.WriteString(cmd.OutOrStdout(), text)
			}
			return err
		},
	}
	given.addFlags(cmd)
	cmd.Flags().StringVar(&id, "session", "", "the conversation's `id`; by default the request's sessionID, or that of the request which this one extends")
	return cmd
}

// nameConversation gives a request that has no id the id of the conversation whose last request it extends, or a new one.
// The conversation's stamp holds that request's hash, since its text may not be stored.
func nameConversation(ctx context.Context, c *conversation.Conversation, directory string) string {
	const prefix = "prune-"
	stamp := func(length int) string { return prefix + c.Messages[length-1].Chain.String() }
	id := prefix + strings.ToLower(rand.Text()[:10])
	// An archive that cannot be used has no conversation to extend, and the keeper says why.
	_ = archive.Opener(openArchive).With(func(a *archive.Archive) error {
		return a.Update(ctx, func(tx *archive.Tx) error { // two requests at once must not extend the same one
			stored, err := a.Conversations()
			if err != nil {
				return err
			}
			byStamp := map[string]string{}
			for _, other := range stored {
				if other.Directory == directory {
					byStamp[other.Stamp] = other.Session
				}
			}
			for length := range c.Messages {
				id = cmp.Or(byStamp[stamp(length+1)], id)
			}
			_, err = tx.Touch(archive.Conversation{Session: id, Directory: directory, Stamp: stamp(len(c.Messages))})
			return err
		})
	})
	return id
}

// startKeeper runs the plugin's core with no host, and passes its warnings to standard error.
func startKeeper(cmd *cobra.Command, options config.Options, directory, stateDir string) *keeper.Keeper {
	return keeper.New(keeper.Config{Options: options, Format: opencode.Host{}, Host: "opencode", Directory: directory, StateDir: stateDir,
		Notify: printNotices(cmd)})
}

func printNotices(cmd *cobra.Command) func(keeper.Notice) {
	return func(notice keeper.Notice) {
		if !notice.Quiet {
			cmd.PrintErrln(notice.Message)
		}
	}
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
