// Package aisdk translates the prompt that Vercel's AI SDK gives a language model, in versions 3 and 4 of its specification, to
// a conversation, and edits back. A request is {model, messages, tools}, with bytes in base 64.
package aisdk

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

// valueForm is an output that must change its type to hold our text.
const valueForm = "value"

// Decode implements conversation.Format.
func (Format) Decode(raw string) conversation.Message {
	object := wire.Read(gjson.Parse(raw))
	message, decode := conversation.Message{Role: conversation.System}, decodeFile
	switch object.Get("role").Str {
	case "user":
		message.Role = conversation.User
	case "assistant": // a result here is one that the provider made
		message.Role, decode = conversation.Assistant, decodeWritten
	case "tool":
		message.Role, decode = conversation.Tool, decodeResult
	}
	message.Parts, message.Cache = wire.Content(object.Get("content"), decode)
	message.Cache = cmp.Or(object.Mark, message.Cache)
	return message
}

func decodeWritten(block wire.Object) conversation.Part {
	switch kind := block.Get("type").Str; {
	case kind == "reasoning":
		part := conversation.Part{Kind: conversation.Reasoning, Text: block.Get("text").Str}
		for _, own := range block.Get("providerOptions").Map() {
			part.Signed = part.Signed || own.Get("signature").Str != "" || own.Get("redactedData").Exists() || conversation.SignedDetails(own.Get("reasoning_details").Raw)
		}
		return part
	case kind == "tool-call" && !block.Get("providerExecuted").Bool():
		return conversation.Part{Kind: conversation.ToolCall, CallID: block.Get("toolCallId").Str, Tool: block.Get("toolName").Str, Text: block.Get("input").Raw}
	}
	return decodeFile(block)
}

func decodeResult(block wire.Object) conversation.Part {
	output := wire.Read(block.Get("output"))
	kind, value := output.Get("type").Str, output.Get("value")
	result := conversation.Part{Kind: conversation.ToolResult, Form: valueForm}
	switch kind {
	case "json", "error-json":
		result.Text = value.Raw
	case "text", "error-text", "content":
		if value.Raw != "[]" {
			result = wire.Result(value, decodeFile)
		}
	default:
		return block.Opaque()
	}
	result.CallID, result.Failed, result.Cache = block.Get("toolCallId").Str, strings.HasPrefix(kind, "error"), cmp.Or(result.Cache, output.Mark)
	if kind == "content" && result.Text == "" && len(result.Files) == 0 {
		result.Form = valueForm
	}
	return result
}

func decodeFile(block wire.Object) conversation.Part {
	kind, data := block.Get("type").Str, block.Get("data")
	if data.IsObject() {
		data = data.Get("[data,url].0")
	}
	file := conversation.File{Mime: block.Get("mediaType").Str, Name: block.Get("filename").Str, URI: data.Str}
	if file.URI == "" || kind != "file" && kind != "file-data" && kind != "image-data" {
		return block.Opaque()
	}
	if !strings.Contains(file.URI, ":") {
		file.URI = conversation.DataURI(file.Mime, file.URI)
	}
	return conversation.Part{Kind: conversation.Media, Files: []conversation.File{file}}
}

type output struct {
	Type    string          `json:"type"`
	Value   string          `json:"value"`
	Options json.RawMessage `json:"providerOptions,omitempty"`
}

// Rewrite implements conversation.Format. A failure stays a failure.
func (Format) Rewrite(result *conversation.Part, edit conversation.Edit) conversation.Patch {
	if result.Form != valueForm {
		return wire.Text.Rewrite(result, edit, "content", result.Slot, "output", "value")
	}
	value := output{"text", wire.Edited(result, edit), json.RawMessage(result.Cache.Value)}
	if result.Failed {
		value.Type = "error-text"
	}
	return conversation.Patch{Op: conversation.SetOp, Path: []any{"content", result.Slot, "output"}, Value: value}
}

// PathOf implements conversation.Format.
func (Format) PathOf(part *conversation.Part) []any { return []any{"content", part.Slot} }

// UserMessage implements conversation.Format.
func (Format) UserMessage(text string) any {
	return wire.Text.UserMessage(text, conversation.CacheMark{})
}

// Mend implements conversation.Mender. A mark goes on the message, since the result's own options can hold a provider's state.
func (f Format) Mend(c *conversation.Conversation, edits []conversation.Edit, patches []conversation.Patch) []conversation.Patch {
	return wire.Text.Mend(c, edits, patches, func(result *conversation.Part, edit conversation.Edit, mark conversation.CacheMark) []conversation.Patch {
		return []conversation.Patch{f.Rewrite(result, edit), {Op: conversation.SetOp, Path: []any{mark.Field}, Value: json.RawMessage(mark.Value)}}
	})
}

type tool struct {
	Type        string          `json:"type"`
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Input       json.RawMessage `json:"inputSchema"`
}

// Offer implements wire.API.
func (Format) Offer(request wire.Request, system string, tools []wire.Tool) []conversation.Patch {
	patches := wire.OfferTools(request, "name", tools, func(t wire.Tool) any { return tool{"function", t.Name, t.Description, t.Input} })
	return append(patches, wire.OfferSystemMessage(request, system)...)
}

// ReadUsage implements wire.API.
func (Format) ReadUsage(data string, usage *conversation.Usage) bool {
	count := func(path string) int { return int(gjson.Get(data, "usage."+path).Int()) }
	if count("inputTokens.total") == 0 {
		return false
	}
	usage.CacheRead, usage.CacheWrite, usage.Output = count("inputTokens.cacheRead"), count("inputTokens.cacheWrite"), count("outputTokens.total")
	usage.Input, usage.LongCache = max(0, count("inputTokens.total")-usage.CacheRead-usage.CacheWrite), count("raw.cache_creation.ephemeral_1h_input_tokens") > 0
	return true
}
