package mcp

import (
	"context"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/notes"
	"fast-opencode-compaction/internal/project"
)

type saveInput struct {
	Text string `json:"text"`
	Name string `json:"name,omitempty"`
	ID   string `json:"id,omitempty"`
}

type deleteInput struct {
	ID string `json:"id" jsonschema:"Or its name"`
}

// addNoteTools offers deleting as a tool of its own, since a client grants its leave by the tool.
func addNoteTools(server *sdk.Server, c Config) {
	answer := func(ctx context.Context, a *archive.Archive, mode project.Mode, request notes.Request) (string, error) {
		key, err := project.Identify(ctx, a, c.Directory, mode)
		if err != nil {
			return "", err
		}
		return notes.Book{Archive: a, Project: key, Tree: project.Locate(c.Directory).Tree}.Answer(ctx, request)
	}
	hints := &sdk.ToolAnnotations{IdempotentHint: true, OpenWorldHint: new(false)}
	addTool(server, c.Write, &sdk.Tool{Name: "save_note", Description: notes.ToolDescription, Annotations: hints},
		func(ctx context.Context, a *archive.Archive, in saveInput) (string, error) {
			return answer(ctx, a, project.Register, notes.Request{Text: in.Text, Name: in.Name, ID: in.ID})
		})
	addTool(server, c.Read, &sdk.Tool{Name: "delete_note", Description: "Delete a note that no longer holds.", Annotations: hints},
		func(ctx context.Context, a *archive.Archive, in deleteInput) (string, error) {
			return answer(ctx, a, project.Follow, notes.Request{ID: in.ID, Delete: true})
		})
}
