package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/config"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/opencode"
	"fast-opencode-compaction/internal/session"
	"fast-opencode-compaction/internal/sidecar"
)

func init() { commands = append(commands, newPruneCommand) }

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
		Example:           "  " + name + " demo --json | " + name + " prune >pruned.json\n  " + name + " prune --window 200000 <request.json",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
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
			messages := conversation.DecodeAll(opencode.Host{}, request.messages)
			if len(messages) == 0 || !options.Enabled {
				return request.write(cmd.OutOrStdout(), nil)
			}
			id = cmp.Or(id, request.session, "prune-"+conversation.New(messages[0]).Messages[0].Key.String())

			service := startService(cmd, options, dir)
			defer service.Close()
			step := session.Request{Session: id, Hook: session.StepHook, Now: time.Now().UnixMilli(), Model: given.model()}
			service.Request(step, messages, func(reply session.Reply) { err = request.write(cmd.OutOrStdout(), reply.Patches) })
			return err
		},
	}
	given.addFlags(cmd)
	cmd.Flags().StringVar(&id, "session", "", "the conversation's `id`; by default the request's sessionID, or a hash of its first message")
	return cmd
}

// startService runs the plugin's core with no host, and passes its warnings to standard error.
func startService(cmd *cobra.Command, options config.Options, stateDir string) *session.Service {
	directory, _ := os.Getwd() // without one, the conversation belongs to no project
	return session.New(session.Config{Options: options, Host: opencode.Host{}, HostName: "opencode", Directory: directory, StateDir: stateDir,
		Notify: func(notice session.Notice) {
			if !notice.Quiet {
				cmd.PrintErrln(notice.Message)
			}
		}})
}

// wholeRequest is a request in JSON, cut around its messages.
type wholeRequest struct {
	before, after string
	messages      []string
	session       string
}

func readRequest(in io.Reader) (wholeRequest, error) {
	var buffer strings.Builder
	if _, err := io.Copy(&buffer, io.LimitReader(in, sidecar.MaxRequestBytes+1)); err != nil {
		return wholeRequest{}, err
	}
	text := strings.TrimLeft(buffer.String(), "\uFEFF \t\r\n")
	if buffer.Len() > sidecar.MaxRequestBytes {
		return wholeRequest{}, fmt.Errorf("the request is larger than %d MB", sidecar.MaxRequestBytes>>20)
	}
	if !gjson.Valid(text) {
		return wholeRequest{}, errors.New("standard input is not JSON")
	}
	var request wholeRequest
	gjson.Parse(text).ForEach(func(key, value gjson.Result) bool {
		if key.Str == "sessionID" {
			request.session = value.Str
		} else if key.Str == "messages" && value.IsArray() {
			request.before, request.after, request.messages = text[:value.Index], text[value.Index+len(value.Raw):], conversation.Split(value)
		}
		return true
	})
	if request.before == "" {
		return request, errors.New(`the request has no "messages" array`)
	}
	return request, nil
}

func (r wholeRequest) write(out io.Writer, patches []conversation.Patch) error {
	messages, err := conversation.Apply(r.messages, patches)
	if err != nil {
		return err
	}
	_, err = io.WriteString(out, r.before+"["+strings.Join(messages, ",")+"]"+r.after)
	return err
}
