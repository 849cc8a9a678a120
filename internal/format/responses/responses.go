// Package responses translates OpenAI's Responses API to a conversation, and edits back. Each item of a request's input is one
// message, so a step is a run of the model's items.
package responses

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/format/wire"
	"fast-opencode-compaction/internal/textutil"
)

const inputText wire.TextType = "input_text"

// summaryOpening is how Codex begins the message that holds its own summary.
const summaryOpening = "Another language model started to solve this problem"

// Format implements wire.API.
type Format struct{}

// Decode implements conversation.Format.
func (Format) Decode(raw string) conversation.Message {
	item := wire.Read(gjson.Parse(raw))
	message := conversation.Message{ID: item.Get("id").Str, Role: conversation.Assistant}
	part := item.Opaque()
	switch kind := item.Get("type").Str; {
	case kind == "message", kind == "" && item.Get("role").Exists():
		message.Parts, message.Cache = wire.Content(item.Get("content"), decodeBlock)
		switch item.Get("role").Str {
		case "assistant":
			message.Fragment = true
		case "user":
			message.Role, message.Synthetic = conversation.User, onlyContext(message.Parts)
			if len(message.Parts) > 0 && strings.HasPrefix(message.Parts[0].Text, summaryOpening) {
				message.Synthetic, message.Checkpoint = true, true
			}
		default:
			message.Role = conversation.System
		}
		return message
	case kind == "additional_tools", kind == "compaction_trigger": // the request's, and no part of the history
		return conversation.Message{Role: conversation.System}
	case kind == "compaction": // only the provider can read it, so a hash is enough to tell one from the next
		message.Role, message.Synthetic, message.Checkpoint = conversation.User, true, true
		part = conversation.Part{Text: "An encrypted summary, " + conversation.NewRef(item.Get("encrypted_content").Str).String()}
	case kind == "reasoning":
		part = decodeReasoning(item)
	case kind == "function_call", kind == "custom_tool_call":
		part = decodeCall(item)
	case kind == "function_call_output", kind == "custom_tool_call_output":
		part = wire.Result(item.Get("output"), decodeBlock)
		part.CallID, message.Role, message.Cache = item.Get("call_id").Str, conversation.Tool, part.Cache
	case strings.HasSuffix(kind, "_output"), strings.HasSuffix(kind, "_response"):
		message.Role = conversation.Tool
	case strings.HasSuffix(kind, "_call"), strings.HasPrefix(kind, "mcp_"): // a built-in tool's, which keeps its step whole
	default:
		message.Role = conversation.System
	}
	message.Parts, message.Fragment = []conversation.Part{part}, message.Role == conversation.Assistant
	return message
}

// decodeReasoning gives what can be read of it, which is often nothing.
func decodeReasoning(item wire.Object) conversation.Part {
	var texts []string
	for _, block := range append(item.Get("summary").Array(), item.Get("content").Array()...) {
		if text := block.Get("text").Str; text != "" {
			texts = append(texts, text)
		}
	}
	return conversation.Part{Kind: conversation.Reasoning, Text: strings.Join(texts, "\n\n")}
}

func decodeCall(item wire.Object) conversation.Part {
	part := conversation.Part{Kind: conversation.ToolCall, CallID: item.Get("call_id").Str, Tool: item.Get("name").Str, Text: item.Get("arguments").String()}
	if server := item.Get("namespace").Str; strings.HasPrefix(server, "mcp__") {
		part.Tool = strings.TrimSuffix(server, "__") + "__" + part.Tool
	}
	// A custom tool takes any text, and a model can write broken arguments.
	if input := item.Get("input"); input.Exists() || !gjson.Valid(part.Text) {
		key := "input"
		if part.Tool == "exec" { // Codex's, which takes JavaScript
			key = "code"
		}
		part.Text = string(textutil.JSON(map[string]string{key: cmp.Or(input.Str, part.Text)}))
	}
	return part
}

func decodeBlock(block wire.Object) conversation.Part {
	var file conversation.File
	switch block.Get("type").Str {
	case "input_text", "output_text":
		return conversation.Part{Kind: conversation.Text, Text: block.Get("text").Str}
	case "input_image":
		file = conversation.File{Mime: "image/*", URI: block.Get("image_url").Str}
	case "input_file":
		file = conversation.File{Mime: "application/pdf", Name: block.Get("filename").Str, URI: cmp.Or(block.Get("file_data").Str, block.Get("file_url").Str)}
	}
	return block.Media(file)
}

// Rewrite implements conversation.Format.
func (Format) Rewrite(result *conversation.Part, edit conversation.Edit) conversation.Patch {
	return inputText.Rewrite(result, edit, "output")
}

// PathOf implements conversation.Format. Only reasoning is ever left out, and that is a whole item.
func (Format) PathOf(*conversation.Part) []any { return nil }

// UserMessage implements conversation.Format.
func (Format) UserMessage(text string) any {
	return inputText.UserMessage(text, conversation.CacheMark{})
}

// Mend implements conversation.Mender.
func (Format) Mend(c *conversation.Conversation, edits []conversation.Edit, patches []conversation.Patch) []conversation.Patch {
	return inputText.Mend(c, edits, patches, func(result *conversation.Part, edit conversation.Edit, mark conversation.CacheMark) []conversation.Patch {
		return []conversation.Patch{inputText.RewriteMarked(result, edit, mark, "output")}
	})
}

type tool struct {
	Type        string          `json:"type"`
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Input       json.RawMessage `json:"parameters"`
	Strict      bool            `json:"strict"` // the default would make every parameter required
}

// Offer implements wire.API. Our text follows the instructions or, where a client sends those as items, the list of tools.
func (Format) Offer(request wire.Request, system string, tools []wire.Tool) []conversation.Patch {
	patches := wire.OfferTools(request, "name", tools, func(t wire.Tool) any { return tool{"function", t.Name, t.Description, t.Input, false} })
	switch {
	case system == "":
		return patches
	case gjson.Get(request.Head, "instructions").Str != "":
		return append(patches, conversation.Patch{Message: wire.Outside, Op: conversation.AppendOp, Path: []any{"instructions"}, Value: "\n\n" + system})
	}
	ours := conversation.Patch{Op: conversation.InsertOp, Value: wire.Message{Role: "developer", Content: []any{inputText.Block(system, conversation.CacheMark{})}}}
	if request.ListedTools() != "" {
		ours.Message = 1
	}
	return append(patches, ours)
}

// ReadUsage implements wire.API.
func (Format) ReadUsage(data string, usage *conversation.Usage) bool {
	counts := gjson.Get(data, "usage")
	if !counts.IsObject() {
		counts = gjson.Get(data, "response.usage")
	}
	count := func(path string) int { return int(counts.Get(path).Int()) }
	if count("input_tokens") == 0 {
		return false
	}
	usage.CacheRead, usage.CacheWrite = count("input_tokens_details.cached_tokens"), count("input_tokens_details.cache_write_tokens")
	usage.Input, usage.Output = max(0, count("input_tokens")-usage.CacheRead-usage.CacheWrite), count("output_tokens")
	return true
}
