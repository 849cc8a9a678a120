// Package pi translates Pi's messages to a conversation, and edits back.
package pi

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/conversation"
)

// Host implements conversation.Host.
type Host struct{}

// blocksForm is a result whose content is a list. Pi also lets an extension's tool give a string, or nothing.
const blocksForm = "blocks"

// MessageID names a message by the only identity that both a context event and the session file give it.
func MessageID(role string, timestamp int64) string {
	return role + "-" + strconv.FormatInt(timestamp, 10)
}

// Decode implements conversation.Host. A tool result is one part, however many blocks it holds.
func (Host) Decode(raw string) conversation.Message {
	value := gjson.Parse(raw)
	return decode(value.Get("role").Str, value.Get("timestamp").Int(), value)
}

// DecodeEntry gives the message that an entry of a session file puts in the context, as Decode would give it.
// A compaction's summary is not one: the file still has the messages that it stands for.
func DecodeEntry(entry gjson.Result) (conversation.Message, bool) {
	switch entry.Get("type").Str {
	case "message":
		return Host{}.Decode(entry.Get("message").Raw), true
	case "custom_message":
		return decode("custom", entry.Get("timestamp").Time().UnixMilli(), entry), true
	case "branch_summary":
		return decode("branchSummary", entry.Get("timestamp").Time().UnixMilli(), entry), true
	}
	return conversation.Message{}, false
}

func decode(role string, timestamp int64, value gjson.Result) conversation.Message {
	message := conversation.Message{Role: conversation.User, Time: timestamp}
	if timestamp != 0 {
		message.ID = MessageID(role, timestamp)
	}
	switch role {
	case "user":
		message.Parts = decodeContent(value.Get("content"))
	case "assistant":
		message.Role, message.Parts = conversation.Assistant, decodeContent(value.Get("content"))
		markSigned(message.Parts, value)
		if reason := value.Get("stopReason").Str; reason == "error" || reason == "aborted" {
			// Pi keeps a broken reply but never sends it, so it is no step, and no proof that the results before it were read.
			message.Role = conversation.System
			message.Parts = slices.DeleteFunc(message.Parts, func(part conversation.Part) bool { return part.Kind != conversation.Text })
		}
	case "system": // the prompt and the tools, which the request counts as overhead
		message.Role = conversation.System
	case "toolResult":
		// The results of one step can share a millisecond. Their records are named after the step, as in OpenCode.
		message.ID, message.Role, message.Parts = "", conversation.Tool, []conversation.Part{decodeResult(value)}
	case "custom":
		message.Synthetic, message.Parts = true, decodeContent(value.Get("content"))
	case "bashExecution":
		message.Synthetic = true
		if !value.Get("excludeFromContext").Bool() {
			message.Parts = []conversation.Part{{Kind: conversation.Text, Text: "$ " + value.Get("command").Str + "\n" + value.Get("output").Str}}
		}
	case "branchSummary", "compactionSummary":
		message.Synthetic, message.Checkpoint = true, role == "compactionSummary"
		message.Parts = []conversation.Part{{Kind: conversation.Text, Text: value.Get("summary").Str}}
	default:
		message.Role, message.Parts = conversation.System, decodeContent(value.Get("content"))
	}
	return message
}

func decodeContent(content gjson.Result) []conversation.Part {
	if content.Type == gjson.String {
		return []conversation.Part{{Kind: conversation.Text, Text: content.Str}}
	}
	var parts []conversation.Part
	for slot, block := range content.Array() {
		parts = append(parts, decodeBlock(block))
		parts[slot].Slot = slot
	}
	return parts
}

// markSigned goes by the message's protocol, since Pi keeps every provider's opaque state in the same field.
func markSigned(parts []conversation.Part, message gjson.Result) {
	for i := range parts {
		if parts[i].Kind != conversation.Reasoning {
			continue
		}
		signature, api := message.Get("content."+strconv.Itoa(i)+".thinkingSignature").Str, message.Get("api").Str
		native := strings.Contains(api, "anthropic") || strings.Contains(api, "bedrock")
		parts[i].Signed = native && signature != "" || conversation.SignedDetails(signature)
	}
}

func decodeBlock(block gjson.Result) conversation.Part {
	switch block.Get("type").Str {
	case "text":
		return conversation.Part{Kind: conversation.Text, Text: block.Get("text").Str}
	case "thinking":
		return conversation.Part{Kind: conversation.Reasoning, Text: block.Get("thinking").Str}
	case "image":
		mime := block.Get("mimeType").Str
		return conversation.Part{Kind: conversation.Media, Files: []conversation.File{{Mime: mime, URI: conversation.DataURI(mime, block.Get("data").Str)}}}
	case "toolCall":
		return conversation.Part{Kind: conversation.ToolCall, CallID: block.Get("id").Str, Tool: toolOf(block), Text: block.Get("arguments").Raw}
	}
	return conversation.Part{}
}

// toolOf gives a call's tool. Pi's model loads a skill by reading its file, which protectTools must know for what it is.
func toolOf(call gjson.Result) string {
	name := call.Get("name").Str
	if name == "read" && strings.HasSuffix(call.Get("arguments.path").Str, "SKILL.md") {
		return "skill"
	}
	return name
}

// decodeResult leaves the part Opaque unless all that the result holds could be recalled.
func decodeResult(value gjson.Result) conversation.Part {
	result := conversation.Part{
		Kind: conversation.ToolResult, CallID: value.Get("toolCallId").Str, Tool: value.Get("toolName").Str, Failed: value.Get("isError").Bool(),
	}
	content := value.Get("content")
	if content.IsArray() {
		result.Form = blocksForm
	}
	var texts []string
	for _, part := range decodeContent(content) {
		switch part.Kind {
		case conversation.Text:
			texts = append(texts, part.Text)
		case conversation.Media:
			result.Files = append(result.Files, part.Files...)
		default:
			result.Kind = conversation.Opaque
		}
	}
	result.Text = strings.Join(texts, "\n")
	return result
}
