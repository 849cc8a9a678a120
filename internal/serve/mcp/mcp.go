// Package mcp offers one project's archive to any client of the Model Context Protocol.
package mcp

import (
	"context"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/project"
	"fast-opencode-compaction/internal/recall"
)

// Config says what a server offers.
type Config struct {
	Name, Version string
	Directory     string // its project is looked up for each call, since the repository in it can change
	StateDir      string // which may have a login to a team
	NotesOnly     bool   // for a host whose model has the recall tool, which does the rest

	Read, Write archive.Opener
}

type searchInput struct {
	Query  string `json:"query" jsonschema:"Words, a question or exact text"`
	Offset int    `json:"offset,omitempty" jsonschema:"As the previous page said"`
}

type getInput struct {
	ID     string `json:"id"`
	Around int    `json:"around,omitempty" jsonschema:"This many messages on each side too"`
	Offset int    `json:"offset,omitempty" jsonschema:"As the previous page said"`
}

type zoomInput struct {
	ID string `json:"id"`
}

// NewServer gives a server that has yet to be connected.
func NewServer(c Config) *sdk.Server {
	server := sdk.NewServer(&sdk.Implementation{Name: c.Name, Version: c.Version}, nil)
	addNoteTools(server, c)
	if c.NotesOnly {
		return server
	}
	addReader(server, c, "search", "Search this project's past conversations, notes and commits, by words or by meaning. Gives ids and matching lines, the best first.",
		func(in searchInput) recall.Request {
			return recall.Request{Query: in.Query, Scope: recall.ProjectScope, Offset: in.Offset}
		})
	addReader(server, c, "get", "Get the message, tool call, note or commit that has an id, with secrets removed.",
		func(in getInput) recall.Request {
			return recall.Request{ID: in.ID, Around: in.Around, Offset: in.Offset}
		})
	addReader(server, c, "zoom", "Open the summary that has an id into its two halves, each with an id of its own.",
		func(in zoomInput) recall.Request { return recall.Request{ID: in.ID} })
	return server
}

// addReader adds a tool that recall answers. The caller's conversation is not known, so all that it gets is redacted.
func addReader[In any](server *sdk.Server, c Config, name, description string, request func(In) recall.Request) {
	tool := &sdk.Tool{Name: name, Description: description, Annotations: &sdk.ToolAnnotations{ReadOnlyHint: true, OpenWorldHint: new(false)}}
	addTool(server, c.Read, tool, func(ctx context.Context, a *archive.Archive, in In) (string, error) {
		key, err := project.Identify(ctx, a, c.Directory, project.Follow)
		if err != nil {
			return "", err
		}
		reply, err := recall.Reader{Archives: []*archive.Archive{a}, Project: key, StateDir: c.StateDir, Directory: c.Directory}.Recall(ctx, request(in))
		return reply.Text, err
	})
}

func addTool[In any](server *sdk.Server, open archive.Opener, tool *sdk.Tool, answer func(context.Context, *archive.Archive, In) (string, error)) {
	sdk.AddTool(server, tool, func(ctx context.Context, _ *sdk.CallToolRequest, in In) (*sdk.CallToolResult, any, error) {
		var text string
		err := open.With(func(a *archive.Archive) (err error) { text, err = answer(ctx, a, in); return err })
		return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: text}}}, nil, err
	})
}
