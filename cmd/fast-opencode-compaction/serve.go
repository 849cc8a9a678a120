package main

import (
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/pkg/browser"
	"github.com/spf13/cobra"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/importer"
	"fast-opencode-compaction/internal/serve/mcp"
	"fast-opencode-compaction/internal/serve/sidecar"
	"fast-opencode-compaction/internal/serve/web"
)

func newServeCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "serve",
		Short:   "Run as the plugin's sidecar, on standard input and output",
		Long:    "Run as the plugin's sidecar. The shim starts this command; it ends when its standard input does.",
		Example: "  " + name + " serve </dev/null",
		Args:    takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			// A terminal signals the host and its children alike. The end of the input is what says that the host has gone,
			// and pending writes should finish first. Notify, unlike Ignore, is not inherited by apiKeyCommand.
			signal.Notify(make(chan os.Signal, 1), os.Interrupt, syscall.SIGHUP, syscall.SIGPIPE)
			return sidecar.Serve(cmd.InOrStdin(), cmd.OutOrStdout(), version)
		},
	}
}

func newMCPCommand() *cobra.Command {
	var project string
	var notesOnly bool
	cmd := &cobra.Command{
		Use:   "mcp",
		Short: "Serve a project's archive to an MCP client, on standard input and output",
		Long: `Offer the tools search, get, zoom and save_note for the project in the working
folder. Nothing of another project is served, and secrets are removed.`,
		Example: "  " + name + " mcp\n  " + name + " mcp --project ~/code/shop --notes-only",
		Args:    takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			dir, err := filepath.Abs(project)
			if err != nil {
				return err
			}
			if _, err := os.Stat(dir); err != nil { // notes would go to a project that no search covers
				return fmt.Errorf("--project: %w", err)
			}
			if !notesOnly { // a fault of the archive is for the first call to report
				_ = archive.Opener(readArchive).With(func(a *archive.Archive) error { return importer.Locate(cmd.Context(), a) })
			}
			read := func() (*archive.Archive, error) { return servedArchive(cmd.Context()) }
			write := func() (*archive.Archive, error) {
				if err := mayArchive(project); err != nil {
					return nil, fmt.Errorf("nothing is saved: %w", err)
				}
				return openArchive()
			}
			server := mcp.NewServer(mcp.Config{Name: name, Version: version, Directory: dir, NotesOnly: notesOnly, Read: read, Write: write})
			return server.Run(cmd.Context(), &sdk.StdioTransport{})
		},
	}
	cmd.Flags().StringVar(&project, "project", "", "serve the project in this `folder`, not the current one")
	cmd.Flags().BoolVar(&notesOnly, "notes-only", false, "offer save_note alone, beside the plugin's recall tool")
	cobra.CheckErr(cmd.MarkFlagDirname("project"))
	return cmd
}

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
		RunE:    func(cmd *cobra.Command, _ []string) error { return servePage(cmd, readArchive, options) },
	}
	options.addFlags(cmd)
	return cmd
}

// servePage prints the address of the local page, and serves it until the command is interrupted.
func servePage(cmd *cobra.Command, open archive.Opener, options pageOptions) error {
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return web.Serve(ctx, open, options.port, func(address string) {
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
