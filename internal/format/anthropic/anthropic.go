// Package anthropic translates Anthropic's Messages API to a conversation, and edits back.
package anthropic

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/format/wire"
)

// Format implements wire.API.
type Format struct{}

// Decode implements conversation.Format.
func (Format) Decode(raw string) conversation.Message {
	object := wire.Read(gjson.Parse(raw))
	message := conversation.Message{Role: conversation.System}
	message.Parts, message.Cache = wire.Content(object.Get("content"), decodeBlock)
	switch object.Get("role").Str {
	case "assistant":
		message.Role, message.Fragment = conversation.Assistant, true // the API joins messages of one role
	case "user":
		message.Role = userOrTool(&message)
	}
	return message
}

// userOrTool tells results from prompts, which share a role. A result that cannot be edited must not pass for a prompt either,
// or a view could replace its call.
func userOrTool(message *conversation.Message) conversation.Role {
	for _, part := range message.Parts {
		if part.Kind == conversation.Opaque && part.CallID != "" {
			return conversation.Tool
		}
	}
	if len(message.Parts) > 0 && message.HoldsOnly(conversation.ToolResult) {
		return conversation.Tool
	}
	return conversation.User
}

func decodeBlock(block wire.Object) conversation.Part {
	switch block.Get("type").Str {
	case "thinking":
		return conversation.Part{Kind: conversation.Reasoning, Text: block.Get("thinking").Str, Signed: block.Get("signature").Str != ""}
	case "redacted_thinking":
		return conversation.Part{Kind: conversation.Reasoning, Signed: true}
	case "tool_use":
		input := block.Get("input")
		if strings.Contains(input.Raw, "\n") { // indentation must not change the ids of calls
			input = input.Get("@ugly")
		}
		return conversation.Part{Kind: conversation.ToolCall, CallID: block.Get("id").Str, Tool: block.Get("name").Str, Text: input.Raw}
	case "tool_result":
		cited := false
		result := wire.Result(block.Get("content"), func(file wire.Object) conversation.Part {
			cited = cited || file.Get("citations").Get("enabled").Bool()
			return decodeFile(file)
		})
		if cited { // replies cite a document by its place in the request, so none may leave
			result.Kind = conversation.Opaque
		}
		result.CallID, result.Failed = block.Get("tool_use_id").Str, block.Get("is_error").Bool()
		return result
	}
	return decodeFile(block)
}

func decodeFile(block wire.Object) conversation.Part {
	kind, source := block.Get("type").Str, wire.Read(block.Get("source"))
	file := conversation.File{Mime: source.Get("media_type").Str, Name: block.Get("title").Str}
	switch source.Get("type").Str {
	case "base64":
		file.URI = conversation.DataURI(file.Mime, source.Get("data").Str)
	case "url":
		file.URI = source.Get("url").Str
	}
	usual := map[string]string{"image": "image/*", "document": "application/pdf"}[kind]
	if file.Mime = cmp.Or(file.Mime, usual); usual == "" || file.URI == "" {
		return block.Opaque()
	}
	return conversation.Part{Kind: conversation.Media, Files: []conversation.File{file}}
}

// Rewrite implements conversation.Format. Only the content changes, so a failure stays a failure and a mark stays in its place.
func (Format) Rewrite(result *conversation.Part, edit conversation.Edit) conversation.Patch {
	return wire.Text.Rewrite(result, edit, "content", result.Slot, "content")
}

// PathOf implements conversation.Format.
func (Format) PathOf(part *conversation.Part) []any { return []any{"content", part.Slot} }

// UserMessage implements conversation.Format.
func (Format) UserMessage(text string) any {
	return wire.Text.UserMessage(text, conversation.CacheMark{})
}

// Mend implements conversation.Mender.
func (f Format) Mend(c *conversation.Conversation, edits []conversation.Edit, patches []conversation.Patch) []conversation.Patch {
	return wire.Text.Mend(c, edits, patches, func(result *conversation.Part, edit conversation.Edit, mark conversation.CacheMark) []conversation.Patch {
		return []conversation.Patch{
			f.Rewrite(result, edit),
			{Op: conversation.SetOp, Path: append(f.PathOf(result), mark.Field), Value: json.RawMessage(mark.Value)},
		}
	})
}

type tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Input       json.RawMessage `json:"input_schema"`
}

// Offer implements wire.API. Our text is a last block of its own.
func (Format) Offer(request wire.Request, system string, tools []wire.Tool) []conversation.Patch {
	patches := wire.OfferTools(request, "name", tools, func(t wire.Tool) any { return tool(t) })
	if system == "" {
		return patches
	}
	ours := wire.Text.Block(system, conversation.CacheMark{})
	patch := conversation.Patch{Message: wire.Outside, Op: conversation.SetOp, Path: []any{"system"}, Value: []any{ours}}
	if theirs := gjson.Get(request.Head, "system"); theirs.IsArray() {
		patch.Op, patch.Value = conversation.AppendOp, ours
	} else if strings.TrimSpace(theirs.Str) != "" { // the API refuses a blank block
		patch.Value = []any{json.RawMessage(`{"type":"text","text":` + theirs.Raw + `}`), ours}
	}
	return append(patches, patch)
}

// ReadUsage implements wire.API. A stream's counts are totals so far, and its last event may leave some out.
func (Format) ReadUsage(data string, usage *conversation.Usage) bool {
	counts := gjson.Get(data, "usage")
	if !counts.IsObject() {
		counts = gjson.Get(data, "message.usage")
	}
	for key, count := range map[string]*int{
		"input_tokens": &usage.Input, "cache_read_input_tokens": &usage.CacheRead, "cache_creation_input_tokens": &usage.CacheWrite, "output_tokens": &usage.Output,
	} {
		*count = cmp.Or(int(counts.Get(key).Int()), *count)
	}
	usage.LongCache = usage.LongCache || counts.Get("cache_creation.ephemeral_1h_input_tokens").Int() > 0
	return counts.IsObject()
}
