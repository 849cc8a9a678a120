package main

import (
	"fmt"
	"os"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	"fast-opencode-compaction/internal/serve/mcp"
)

func init() { commands = append(commands, newMCPCommand) }

type mcpOptions struct {
	project   string
	notesOnly bool
}

func newMCPCommand() *cobra.Command {
	var options mcpOptions
	cmd := &cobra.Command{
		Use:   "mcp",
		Short: "Serve a project's archive to an MCP client, on standard input and output",
		Long: `Offer the tools search, get, zoom and save_note for the project in the working
folder. Nothing of another project is served, and secrets are removed.`,
		Example: "  " + name + " mcp\n  " + name + " mcp --project ~/code/shop --notes-only",
		Args:    takes(0, 0),
		RunE:    func(cmd *cobra.Command, _ []string) error { return runMCP(cmd, options) },
	}
	cmd.Flags().StringVar(&options.project, "project", "", "serve the project in this `folder`, not the current one")
	cmd.Flags().BoolVar(&options.notesOnly, "notes-only", false, "offer save_note alone, beside the plugin's recall tool")
	cobra.CheckErr(cmd.MarkFlagDirname("project"))
	return cmd
}

func runMCP(cmd *cobra.Command, options mcpOptions) error {
	root, err := projectOf(options.project)
	if err != nil {
		return err
	}
	if _, err := os.Stat(root); err != nil { // notes would go to a project that no search covers
		return fmt.Errorf("--project: %w", err)
	}
	server := mcp.NewServer(mcp.Config{Name: name, Version: version, Project: root, NotesOnly: options.notesOnly, Read: readArchive, Write: openArchive})
	return server.Run(cmd.Context(), &sdk.StdioTransport{})
}
