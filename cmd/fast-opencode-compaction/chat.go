package main

import (
	"errors"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"fast-opencode-compaction/internal/config"
	"fast-opencode-compaction/internal/keeper"
	"fast-opencode-compaction/internal/serve/chat"
	"fast-opencode-compaction/internal/tool/setup"
)

func newChatCommand() *cobra.Command {
	var page pageOptions
	var demo bool
	var baseURL, model, keyVariable string
	var window uint32
	cmd := &cobra.Command{
		Use:   "chat",
		Short: "Hold one endless conversation in a browser",
		Long: `Serve this project's chat on 127.0.0.1 until interrupted. The model is any behind
an OpenAI-compatible server, and can recall all that was said.`,
		Example: "  " + name + " chat --demo\n  " + name + " chat --base-url http://127.0.0.1:11434/v1 --model qwen3",
		Args:    takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			cfg := chat.Config{Window: int(window), Keeper: keeper.Config{OptionsOf: setup.Options, MayArchive: setup.MayArchive, Notify: printNotices(cmd)}}
			switch key := os.Getenv(keyVariable); {
			case demo:
			case baseURL == "" || model == "":
				return errors.New("give --base-url and --model, or try --demo")
			case cmd.Flags().Changed("api-key-env") && strings.TrimSpace(key) == "": // not quoted, since it may be the key itself
				return errors.New("the variable that --api-key-env names is empty; give its name, not the key")
			default:
				if cfg.Endpoint, err = chat.NewEndpoint(baseURL, model, key); err != nil {
					return err
				}
			}
			if cfg.Keeper.StateDir, err = config.StateDir(); err != nil {
				return err
			}
			if cfg.Keeper.Directory, err = os.Getwd(); err != nil {
				return err
			}
			c, err := chat.Open(cfg)
			if err != nil {
				return err
			}
			defer c.Close()
			return servePage(cmd, c.Handler(), page)
		},
	}
	page.addFlags(cmd)
	cmd.Flags().BoolVar(&demo, "demo", false, "simulate the replies, with no model and no account")
	cmd.Flags().StringVar(&baseURL, "base-url", "", "the server's `URL`, up to /chat/completions")
	cmd.Flags().StringVar(&model, "model", "", "the model's `id`")
	cmd.Flags().StringVar(&keyVariable, "api-key-env", "", "send the key in this environment `variable`; by default none is sent")
	cmd.Flags().Uint32Var(&window, "window", 0, "the model's context in `tokens` (default: ask the server)")
	for _, flag := range []string{"base-url", "model", "api-key-env"} {
		cmd.MarkFlagsMutuallyExclusive("demo", flag)
	}
	return cmd
}
