package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/config"
	"fast-opencode-compaction/internal/importer"
	"fast-opencode-compaction/internal/project"
	"fast-opencode-compaction/internal/serve/mcp"
)

func newMCPCommand() *cobra.Command {
	var folder string
	var notesOnly bool
	cmd := &cobra.Command{
		Use:   "mcp",
		Short: "Serve a project's archive to an MCP client, on standard input and output",
		Long: `Offer the tools search, get, zoom, save_note and delete_note for the project in
the working folder. Nothing of another project is served, and secrets are removed.`,
		Example: "  " + name + " mcp\n  " + name + " mcp --project ~/code/shop --notes-only",
		Args:    takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			dir, err := filepath.Abs(folder)
			if err != nil {
				return err
			}
			if _, err := os.Stat(dir); err != nil { // notes would go to a project that no search covers
				return fmt.Errorf("--project: %w", err)
			}
			if !notesOnly { // a fault of the archive is for the first call to report
				_ = archive.Opener(readArchive).With(func(a *archive.Archive) error {
					return cmp.Or(importer.Locate(cmd.Context(), a), project.Pin(cmd.Context(), a))
				})
			}
			read := func() (*archive.Archive, error) { return servedArchive(cmd.Context()) }
			write := func() (*archive.Archive, error) {
				if err := mayArchive(folder); err != nil {
					return nil, fmt.Errorf("nothing is saved: %w", err)
				}
				return openArchive()
			}
			if !notesOnly {
				go keepEmbedding(cmd.Context())
			}
			stateDir, _ := config.StateDir() // every call reports that fault
			server := mcp.NewServer(mcp.Config{Name: name, Version: version, Directory: dir, StateDir: stateDir, NotesOnly: notesOnly, Read: read, Write: write})
			return server.Run(cmd.Context(), &sdk.StdioTransport{})
		},
	}
	cmd.Flags().StringVar(&folder, "project", "", "serve the project in this `folder`, not the current one")
	cmd.Flags().BoolVar(&notesOnly, "notes-only", false, "offer only the tools for notes, beside the plugin's recall tool")
	cobra.CheckErr(cmd.MarkFlagDirname("project"))
	return cmd
}
