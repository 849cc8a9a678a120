package main

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/signal"
	"syscall"

	"github.com/pkg/browser"
	"github.com/spf13/cobra"

	"fast-opencode-compaction/internal/serve/web"
)

// pageOptions are the flags of a command that serves the local page.
type pageOptions struct {
	noOpen bool
	port   uint16
}

func (o *pageOptions) addFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&o.noOpen, "no-open", false, "print the page's address without opening a browser")
	cmd.Flags().Uint16Var(&o.port, "port", 0, "serve the page on this `port`, not on a free one")
}

func newUICommand() *cobra.Command {
	var options pageOptions
	cmd := &cobra.Command{
		Use:   "ui",
		Short: "See in a browser what was pruned, and search the archive",
		Long: `Serve a read-only page on 127.0.0.1 until interrupted. The printed address holds
a token, and whoever has it can read the whole archive.`,
		Example: "  " + name + " ui\n  " + name + " ui --no-open --port 7777",
		Args:    takes(0, 0),
		RunE:    func(cmd *cobra.Command, _ []string) error { return servePage(cmd, web.Page(readArchive), options) },
	}
	options.addFlags(cmd)
	return cmd
}

// servePage prints the address of the local page, and serves it until the command is interrupted.
func servePage(cmd *cobra.Command, page http.Handler, options pageOptions) error {
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return web.Serve(ctx, page, options.port, func(address string) {
		fmt.Fprintln(cmd.OutOrStdout(), address)
		cmd.PrintErrln("Press Ctrl+C to stop.")
		if options.noOpen {
			return
		}
		go func() { // an opener may last as long as its browser
			browser.Stdout, browser.Stderr = io.Discard, io.Discard
			if err := browser.OpenURL(address); err != nil {
				cmd.PrintErrf("No browser opened (%v). Open the address yourself.\n", err)
			}
		}()
	})
}
