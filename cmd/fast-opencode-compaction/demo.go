package main

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/config"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/engine"
	"fast-opencode-compaction/internal/format/opencode"
	"fast-opencode-compaction/internal/keeper"
	"fast-opencode-compaction/internal/prune"
	"fast-opencode-compaction/internal/recall"
	"fast-opencode-compaction/internal/serve/web"
	"fast-opencode-compaction/internal/tool/sample"
)

const (
	demoSession   = "demo"
	demoOverhead  = 30_000 // characters of system text and tool definitions
	maxDemoTokens = 20_000_000
)

var demoModel = prune.Model{Provider: "demo", ID: "model", Window: 1_000_000, Prices: prune.Prices{Input: 3, CacheRead: 0.3, CacheWrite: 3.75}}

func newDemoCommand() *cobra.Command {
	var page pageOptions
	var showPage, asJSON bool
	var tokens uint
	var seed uint64
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Prune a made-up conversation, and show before and after",
		Long: `Play a made-up coding conversation through the plugin's core, one step at a time.
It needs no key and no host, and keeps its state in a temporary folder.`,
		Example: "  " + name + " demo\n  " + name + " demo --ui\n  " + name + " demo --json --tokens 1000000 >request.json",
		Args:    takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if tokens == 0 || tokens > maxDemoTokens {
				return fmt.Errorf("--tokens must be from 1 to %d", maxDemoTokens)
			}
			request := sample.New(seed, int(tokens)).JSON()
			if asJSON {
				_, err := fmt.Fprintf(cmd.OutOrStdout(), "%s\n", request)
				return err
			}
			dir, err := os.MkdirTemp("", name)
			if err != nil {
				return err
			}
			defer os.RemoveAll(dir)
			messages := conversation.Decode(opencode.Host{}, gjson.GetBytes(request, "messages"))
			out := cmd.OutOrStdout()
			if showPage {
				out = io.Discard
			}
			k := startKeeper(cmd, config.Default(), "shop", dir)
			err = play(out, k, messages)
			if k.Close(); err != nil || !showPage {
				return err
			}
			return servePage(cmd, web.Page(func() (*archive.Archive, error) { return archive.Open(dir) }), page)
		},
	}
	page.addFlags(cmd)
	cmd.Flags().BoolVar(&showPage, "ui", false, "show the result on the local page")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the conversation, unpruned, as prune and replay read it")
	cmd.Flags().UintVar(&tokens, "tokens", 200_000, "the conversation's size")
	cmd.Flags().Uint64Var(&seed, "seed", 1, "make up another conversation")
	cmd.MarkFlagsMutuallyExclusive("ui", "json")
	return cmd
}

// play sends the request of each step, as a host would, and describes the last.
func play(out io.Writer, k *keeper.Keeper, messages []conversation.Message) error {
	step := keeper.Request{Session: demoSession, Hook: engine.StepHook, Model: demoModel, Overhead: demoOverhead}
	var patches []conversation.Patch
	for index := range conversation.Requests(messages) {
		step.Now = messages[index].Time
		reply := k.Request(step, messages[step.Keep:index])
		if step.Revision, step.Keep = reply.Revision, index; reply.Patches != nil {
			patches = reply.Patches
		}
	}

	c := conversation.New(messages...)
	fmt.Fprintf(out, "A made-up conversation of %s and %d tool calls, at $%g a million input tokens.\n\n%s\n",
		english.Plural(c.Turns, "turn", ""), len(c.Calls), demoModel.Prices.Input, k.Status(demoSession))
	call, stub := exampleStub(c, patches)
	if call == nil {
		return nil
	}
	original, err := k.Recall(demoSession, recall.Request{ID: call.Ref.String()})
	if err != nil {
		return err
	}
	if !strings.Contains(original.Text, call.Output) {
		return fmt.Errorf("recall of %s did not return the original", call.Ref)
	}
	_, err = fmt.Fprintf(out, "\nBefore, `%s %s` gave %d characters. After, the model sees:\n\n    %s\n\nrecall {\"id\": %q} returned all %[3]d, exactly.\n",
		call.Tool, call.Subject, len(call.Output), strings.ReplaceAll(strings.TrimSpace(stub), "\n", "\n    "), call.Ref)
	return err
}

// exampleStub finds a result that became a stub of a few lines.
func exampleStub(c *conversation.Conversation, patches []conversation.Patch) (*conversation.Call, string) {
	for _, patch := range patches {
		stub, _ := patch.Value.(string)
		if patch.Op != conversation.SetOp || strings.Count(stub, "\n") > 16 {
			continue
		}
		for _, call := range c.Calls {
			if call.Result.Message == patch.Message {
				return call, stub
			}
		}
	}
	return nil, ""
}
