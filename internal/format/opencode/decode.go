// Package opencode translates OpenCode V2's request messages to a conversation, and edits back.
package opencode

import (
	"strings"

	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/conversation"
)

// Host implements conversation.Host.
type Host struct{}

// The variants of a tool result.
const (
	textForm    = "text"
	contentForm = "content"
	errorForm   = "error" // {error: {message}, content}
	valueForm   = "value" // a json result, or an error that is a string or has another shape
)

// Decode implements conversation.Host.
func (Host) Decode(raw string) conversation.Message {
	message := conversation.Message{Role: conversation.System}
	gjson.Parse(raw).ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "id":
			message.ID = value.Str
		case "time": // only recordings have it
			message.Time = value.Int()
		case "role":
			message.Role = roleOf(value.Str)
		case "content":
			if value.IsArray() {
				value.ForEach(func(_, part gjson.Result) bool {
					message.Parts = append(message.Parts, decodePart(part, len(message.Parts)))
					return true
				})
			}
		}
		return true
	})
	if message.Role == conversation.User && len(message.Parts) > 0 {
		text := message.Parts[0].Text
		message.Checkpoint = strings.HasPrefix(text, "<conversation-checkpoint>")
		message.Synthetic = message.Checkpoint || strings.HasPrefix(text, "Instructions from: ") ||
			strings.HasPrefix(text, "The following shell command was executed by the user:")
		if at := strings.Index(text, "<recent-context>"); message.Checkpoint && at >= 0 {
			message.Parts[0].Quoted = len(text) - at
		}
	}
	for i := range message.Parts {
		// A result outside a tool message is the provider's own state.
		if part := &message.Parts[i]; part.Kind == conversation.ToolResult && message.Role != conversation.Tool {
			part.Kind = conversation.Opaque
		}
	}
	return message
}

func roleOf(name string) conversation.Role {
	switch name {
	case "user":
		return conversation.User
	case "assistant":
		return conversation.Assistant
	case "tool":
		return conversation.Tool
	}
	return conversation.System
}

func decodePart(raw gjson.Result, slot int) conversation.Part {
	part := conversation.Part{Slot: slot}
	var kind, filename string
	var input, result, media, provider gjson.Result
	var providerRan, attached bool
	raw.ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "type":
			kind = value.Str
		case "text":
			part.Text = value.Str
		case "id":
			part.CallID = value.Str
		case "name":
			part.Tool = value.Str
		case "input":
			input = value
		case "result":
			result = value
		case "media":
			media = value
		case "filename":
			filename = value.Str
		case "metadata":
			attached = value.Get("attachment").Exists()
		case "providerMetadata":
			provider = value
		case "providerExecuted":
			providerRan = value.Bool()
		}
		return true
	})

	switch kind {
	case "text":
		if part.Kind = conversation.Text; attached {
			part.Quoted = len(part.Text)
		}
	case "reasoning":
		part.Kind, part.Signed = conversation.Reasoning, signed(provider)
	case "media":
		part.Kind, part.Files = conversation.Media, []conversation.File{mediaFile(media.Get("source"), filename)}
	case "tool-call":
		part.Kind, part.Text = conversation.ToolCall, input.Raw
	case "tool-result":
		decodeResult(&part, result)
	}
	if providerRan {
		part.Kind = conversation.Opaque
	}
	return part
}

// signed reads a reasoning part's metadata, which is filed under the name of a protocol or of the user's provider.
func signed(metadata gjson.Result) (found bool) {
	metadata.ForEach(func(_, own gjson.Result) bool {
		found = own.Get("signature").Str != "" || own.Get("redactedData").Exists() || conversation.SignedDetails(own.Get("reasoningDetails").Raw)
		return !found
	})
	return found
}

func mediaFile(source gjson.Result, name string) conversation.File {
	file := conversation.File{Mime: source.Get("mediaType").Str, Name: name, URI: source.Get("url").Str}
	if data := source.Get("data").Str; data != "" {
		file.URI = conversation.DataURI(file.Mime, data)
	}
	return file
}

// decodeResult leaves the part Opaque unless all that the result holds could be recalled.
func decodeResult(part *conversation.Part, result gjson.Result) {
	kind, value := result.Get("type").Str, result.Get("value")
	known := true
	part.Failed = kind == "error"
	switch {
	case kind == "text" && value.Type == gjson.String:
		part.Form, part.Text = textForm, value.Str
	case kind == "content" && value.IsArray():
		part.Form = contentForm
		known = ReadContent(part, value)
	case kind == "error" && value.Get("error.message").Type == gjson.String:
		part.Form, part.Text = errorForm, value.Get("error.message").Str
		known = ReadContent(part, value.Get("content"))
	case kind == "text" || kind == "json" || kind == "error":
		part.Form, part.Text = valueForm, value.String()
	default:
		known = false
	}
	if known {
		part.Kind = conversation.ToolResult
	}
}

// ReadContent adds a list of text and file items to a result, and reports whether it knew them all.
func ReadContent(part *conversation.Part, items gjson.Result) bool {
	var texts []string
	if part.Text != "" {
		texts = append(texts, part.Text)
	}
	known := true
	items.ForEach(func(_, item gjson.Result) bool {
		switch item.Get("type").Str {
		case "text":
			texts = append(texts, item.Get("text").Str)
		case "file":
			part.Files = append(part.Files, conversation.File{Mime: item.Get("mime").Str, Name: item.Get("name").Str, URI: item.Get("uri").Str})
		default:
			known = false
		}
		return true
	})
	part.Text = strings.Join(texts, "\n")
	return known
}
