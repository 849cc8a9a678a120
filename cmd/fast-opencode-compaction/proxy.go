package main

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"fast-opencode-compaction/internal/config"
	"fast-opencode-compaction/internal/format/transcript"
	"fast-opencode-compaction/internal/keeper"
	"fast-opencode-compaction/internal/serve/proxy"
	"fast-opencode-compaction/internal/textutil"
	"fast-opencode-compaction/internal/tool/launch"
	"fast-opencode-compaction/internal/tool/setup"
)

func newProxyCommand() *cobra.Command {
	var flags settings
	var address string
	var port uint16
	cmd := &cobra.Command{
		Use:   "proxy --upstream URL",
		Short: "Prune the requests of any client that takes a base URL",
		Long: `Pass requests from 127.0.0.1 on to the upstream until interrupted, and prune those
of Anthropic Messages, OpenAI Chat Completions and OpenAI Responses. Use the printed
address in place of the upstream's. Only a model that has the recall tool is pruned.`,
		Example: "  " + name + " proxy --upstream https://api.openai.com/v1 --port 8787",
		Args:    takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			upstream, err := launch.ParseUpstream(address)
			if err != nil {
				return fmt.Errorf("--upstream: %w", err)
			}
			listener, err := proxy.Listen(port)
			if err != nil {
				return err
			}
			defer listener.Close()
			own := listener.Addr().String()
			if config.IsLoopback(upstream) && strings.HasSuffix(own, ":"+upstream.Port()) {
				return errors.New("--upstream is this proxy's own address")
			}
			dir, err := os.Getwd()
			if err != nil {
				return err
			}
			k, err := flags.keeper(dir, func(notice keeper.Notice) { cmd.PrintErrf("%s: %s\n", name, textutil.Printable(notice.Message)) })
			if err != nil {
				return err
			}
			defer k.Close()
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()

			fmt.Fprintln(cmd.OutOrStdout(), "http://"+own)
			tokenFile := filepath.Join(k.StateDir, "proxy-token")
			token, err := lastingToken(tokenFile)
			if err != nil {
				cmd.PrintErrf("%s: recall is not served: %v\n", name, err)
			} else {
				cmd.PrintErrf("For recall, add the MCP server http://%s%s with the bearer token in %s\n", own, proxy.ToolsPath, tokenFile)
			}
			cfg := proxy.Config{Upstream: proxy.Under(upstream), Token: token, Version: version, Window: int(flags.window)}
			return proxy.New(cfg, k).Serve(ctx, listener)
		},
	}
	cmd.Flags().StringVar(&address, "upstream", "", "the provider's or gateway's base `URL`")
	cmd.Flags().Uint16Var(&port, "port", 0, "listen on this `port`, not on a free one")
	cobra.CheckErr(cmd.MarkFlagRequired("upstream"))
	flags.addFlags(cmd)
	return cmd
}

// lastingToken gives the same token at each start, so that a client's settings stay good.
func lastingToken(path string) (string, error) {
	data, err := os.ReadFile(path)
	if token := strings.TrimSpace(string(data)); token != "" || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return token, err
	}
	token := rand.Text()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	return token, os.WriteFile(path, []byte(token+"\n"), 0o600)
}

// keeper starts one for a proxy, with the user's own options. Of the plugin's it takes only what guards the archive: a project's
// file could name an endpoint or a command, and no host has asked the user to trust it.
func (s *settings) keeper(directory string, notify func(keeper.Notice)) (*keeper.Keeper, error) {
	options, err := s.options(setup.ProxyFiles()...)
	if err != nil {
		return nil, err
	}
	stateDir, err := config.StateDir()
	if err != nil {
		return nil, err
	}
	if err := setup.MayArchive(directory); err != nil {
		if options.Archive = false; !errors.Is(err, setup.ErrArchiveOff) {
			notify(keeper.Notice{Message: "No text is archived: " + err.Error()})
		}
	}
	if options.SummaryModel != "" {
		notify(keeper.Notice{Message: "summaryModel is not used, since a proxy has no login of its own. Summaries are extracts."})
	}
	if options.ArchiveMaxMB == config.Default().ArchiveMaxMB {
		for _, host := range []string{transcript.OpenCode, transcript.Pi} { // or the default would evict what those keep
			theirs, _ := setup.Options(host, directory)
			options.ArchiveMaxMB = max(options.ArchiveMaxMB, theirs.ArchiveMaxMB)
		}
	}
	return keeper.New(keeper.Config{
		Options: options, Host: proxy.Host, Directory: directory, StateDir: stateDir, Notify: notify, OptionsOf: setup.Options, MayArchive: setup.MayArchive,
	}), nil
}
