package main

import (
	"fmt"
	"os"
	"os/signal"
	"syscall"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	"fast-opencode-compaction/internal/serve/mcp"
	"fast-opencode-compaction/internal/serve/sidecar"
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
			root, err := projectOf(project)
			if err != nil {
				return err
			}
			if _, err := os.Stat(root); err != nil { // notes would go to a project that no search covers
				return fmt.Errorf("--project: %w", err)
			}
			server := mcp.NewServer(mcp.Config{Name: name, Version: version, Project: root, NotesOnly: notesOnly, Read: readArchive, Write: openArchive})
			return server.Run(cmd.Context(), &sdk.StdioTransport{})
		},
	}
	cmd.Flags().StringVar(&project, "project", "", "serve the project in this `folder`, not the current one")
	cmd.Flags().BoolVar(&notesOnly, "notes-only", false, "offer save_note alone, beside the plugin's recall tool")
	cobra.CheckErr(cmd.MarkFlagDirname("project"))
	return cmd
}
