// Package openaichat translates OpenAI's Chat Completions, as gateways and local servers also speak it, to a conversation, and
// edits back.
package openaichat

import (
	"cmp"
	"slices"

	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/format/wire"
	"fast-opencode-compaction/internal/textutil"
)

// Format implements wire.API.
type Format struct{}

// Decode implements conversation.Format.
func (Format) Decode(raw string) conversation.Message {
	object := wire.Read(gjson.Parse(raw))
	message := conversation.Message{Role: conversation.System}
	role, content := object.Get("role").Str, object.Get("content")
	if role == "tool" || role == "function" {
		result := wire.Result(content, decodeBlock)
		if result.CallID = object.Get("tool_call_id").Str; role == "function" { // the old form, which has no ids
			result.Kind = conversation.Opaque
		}
		message.Role, message.Parts, message.Cache = conversation.Tool, []conversation.Part{result}, result.Cache
	} else {
		message.Parts, message.Cache = wire.Content(content, decodeBlock)
	}
	switch role {
	case "user":
		message.Role = conversation.User
	case "assistant":
		message.Role, message.Parts = conversation.Assistant, append(decodeReasoning(object), message.Parts...)
		for _, item := range object.Get("tool_calls").Array() {
			call := wire.Read(item)
			message.Parts, message.Cache = append(message.Parts, decodeCall(call)), cmp.Or(call.Mark, message.Cache)
		}
		for _, key := range []string{"refusal", "audio", "function_call"} {
			if value := object.Get(key).String(); value != "" {
				message.Parts = append(message.Parts, conversation.Part{Text: value})
			}
		}
	}
	message.Cache = cmp.Or(object.Mark, message.Cache)
	return message
}

// decodeReasoning gives a part for each field in which some server returns reasoning, with the field's name as its Form.
// A gateway fills several with the same text, and they stand or fall together.
func decodeReasoning(message wire.Object) (parts []conversation.Part) {
	signed := conversation.SignedDetails(message.Get("reasoning_details").Raw) || len(message.Get("thinking_blocks").Array()) > 0
	for _, key := range []string{"reasoning_content", "reasoning", "reasoning_details", "thinking_blocks"} {
		value := message.Get(key)
		text := value.Str
		if value.IsArray() {
			for _, item := range value.Array() {
				text += cmp.Or(item.Get("text").Str, item.Get("thinking").Str, item.Get("summary").Str)
			}
		} else if text == "" {
			continue
		}
		if slices.ContainsFunc(parts, func(part conversation.Part) bool { return part.Text == text }) {
			text = ""
		}
		parts = append(parts, conversation.Part{Kind: conversation.Reasoning, Text: text, Signed: signed, Form: key})
	}
	return parts
}

func decodeCall(call wire.Object) conversation.Part {
	part := conversation.Part{Kind: conversation.ToolCall, CallID: call.Get("id").Str}
	if function := wire.Read(call.Get("function")); function.Get("name").Exists() {
		part.Tool, part.Text = function.Get("name").Str, function.Get("arguments").String()
	} else if custom := wire.Read(call.Get("custom")); custom.Get("name").Exists() {
		part.Tool, part.Text = custom.Get("name").Str, custom.Get("input").Str
	} else {
		return call.Opaque()
	}
	if !gjson.Valid(part.Text) { // a custom tool takes any text, and a model can write broken arguments
		part.Text = string(textutil.JSON(map[string]string{"input": part.Text}))
	}
	return part
}

func decodeBlock(block wire.Object) conversation.Part {
	var file conversation.File
	switch block.Get("type").Str {
	case "image_url":
		file = conversation.File{Mime: "image/*", URI: block.Get("image_url").Get("url").Str}
	case "file":
		given := wire.Read(block.Get("file"))
		file = conversation.File{Mime: "application/pdf", Name: given.Get("filename").Str, URI: given.Get("file_data").Str}
	case "input_audio":
		given := wire.Read(block.Get("input_audio"))
		file.URI = "data:audio/" + given.Get("format").Str + ";base64," + given.Get("data").Str
	}
	return block.Media(file)
}

// Rewrite implements conversation.Format.
func (Format) Rewrite(result *conversation.Part, edit conversation.Edit) conversation.Patch {
	return wire.Text.Rewrite(result, edit, "content")
}

// PathOf implements conversation.Format. Only reasoning is ever left out, and that has a field of its own.
func (Format) PathOf(part *conversation.Part) []any { return []any{part.Form} }

// UserMessage implements conversation.Format. Not every server takes a list of blocks.
func (Format) UserMessage(text string) any { return wire.Message{Role: "user", Content: text} }

// Mend implements conversation.Mender.
func (Format) Mend(c *conversation.Conversation, edits []conversation.Edit, patches []conversation.Patch) []conversation.Patch {
	return wire.Text.Mend(c, edits, patches, func(result *conversation.Part, edit conversation.Edit, mark conversation.CacheMark) []conversation.Patch {
		return []conversation.Patch{wire.Text.RewriteMarked(result, edit, mark, "content")}
	})
}

// ReadUsage implements wire.API. A stream has usage only if the request's stream_options ask for it.
func (Format) ReadUsage(data string, usage *conversation.Usage) bool {
	counts := gjson.Get(data, "usage")
	count := func(path string) int { return int(counts.Get(path).Int()) }
	if count("prompt_tokens") == 0 {
		return false
	}
	usage.CacheRead = cmp.Or(count("prompt_tokens_details.cached_tokens"), count("prompt_cache_hit_tokens"))
	usage.CacheWrite = cmp.Or(count("prompt_tokens_details.cache_write_tokens"), count("cache_creation_input_tokens"))
	usage.Input, usage.Output = max(0, count("prompt_tokens")-usage.CacheRead-usage.CacheWrite), count("completion_tokens")
	return true
}
