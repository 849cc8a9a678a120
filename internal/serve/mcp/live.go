package mcp

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/keeper"
	"fast-opencode-compaction/internal/notes"
	"fast-opencode-compaction/internal/recall"
)

// NewLiveServer gives a server with the plugin's own tools, for the conversations that k prunes. Caller says whose call it
// is; for "" the model gets only what another conversation would.
func NewLiveServer(name, version string, k *keeper.Keeper, caller func(*sdk.CallToolRequest, recall.Request) string) *sdk.Server {
	server := sdk.NewServer(&sdk.Implementation{Name: name, Version: version}, nil)
	tool := &sdk.Tool{Name: recall.ToolName, Description: recall.ToolDescription, InputSchema: recall.ToolInput,
		Annotations: &sdk.ToolAnnotations{ReadOnlyHint: true, OpenWorldHint: new(false)}}
	addLive(server, k, tool, func(call *sdk.CallToolRequest, request recall.Request) (recall.Reply, error) {
		return k.Recall(caller(call, request), request)
	})
	if k.Options.Archive && !k.Options.DryRun {
		tool := &sdk.Tool{Name: notes.ToolName, Description: notes.ToolDescription, InputSchema: notes.ToolInput,
			Annotations: &sdk.ToolAnnotations{IdempotentHint: true, OpenWorldHint: new(false)}}
		addLive(server, k, tool, func(_ *sdk.CallToolRequest, request notes.Request) (recall.Reply, error) {
			text, err := k.Note(request)
			return recall.Reply{Text: text}, err
		})
	}
	return server
}

func addLive[In any](server *sdk.Server, k *keeper.Keeper, tool *sdk.Tool, answer func(*sdk.CallToolRequest, In) (recall.Reply, error)) {
	server.AddTool(tool, func(_ context.Context, call *sdk.CallToolRequest) (result *sdk.CallToolResult, _ error) {
		result = &sdk.CallToolResult{}
		defer func() { // a panic here would end the proxy, and the agent's turn with it
			if cause := recover(); cause != nil {
				k.Panicked(cause)
				result.SetError(fmt.Errorf("%s failed with an internal error", tool.Name))
			}
		}()
		var in In
		var reply recall.Reply
		err := json.Unmarshal(call.Params.Arguments, &in)
		if err == nil {
			reply, err = answer(call, in)
		}
		if err != nil {
			result.SetError(err)
			return result, nil
		}
		result.Content = []sdk.Content{&sdk.TextContent{Text: reply.Text}}
		for _, file := range reply.Files {
			result.Content = append(result.Content, attachment(file))
		}
		return result, nil
	})
}

func attachment(file conversation.File) sdk.Content {
	_, encoded, inline := strings.Cut(file.URI, ";base64,")
	data, err := base64.StdEncoding.DecodeString(encoded)
	switch {
	case !inline || err != nil:
		return &sdk.TextContent{Text: "Attached: " + file.URI}
	case strings.HasPrefix(file.Mime, "image/"):
		return &sdk.ImageContent{MIMEType: file.Mime, Data: data}
	}
	return &sdk.EmbeddedResource{Resource: &sdk.ResourceContents{URI: "attachment:" + conversation.NewRef(file.URI).String(), MIMEType: file.Mime, Blob: data}}
}
