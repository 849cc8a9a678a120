package store

import (
	"cmp"

	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/format/transcript"
)

// addV1 adds a message of OpenCode 1.x, whose JSON is the same in the database, the storage folder and an export.
func addV1(t *transcript.Transcript, id string, info gjson.Result, parts []gjson.Result) {
	message := conversation.Message{ID: id, Role: conversation.User, Time: info.Get("time.created").Int()}
	if info.Get("role").Str == "assistant" {
		if info.Get("summary").Type == gjson.True {
			t.Add(transcript.Compaction)
			return
		}
		message.Role = conversation.Assistant
		t.Agent = cmp.Or(info.Get("agent").Str, info.Get("mode").Str, t.Agent)
		t.Model = cmp.Or(transcript.ModelName(info.Get("providerID").Str, info.Get("modelID").Str), t.Model)
	}
	var results []conversation.Message
	injected := 0
	for _, part := range parts {
		switch part.Get("type").Str {
		case "text":
			if part.Get("ignored").Bool() {
				continue
			}
			text := part.Get("text").Str
			message.Parts = append(message.Parts, transcript.TextPart(conversation.Text, text))
			if message.Role == conversation.User && part.Get("synthetic").Bool() {
				t.Mark(id, text, transcript.Injected)
				injected++
			}
		case "reasoning":
			message.Parts = append(message.Parts, transcript.TextPart(conversation.Reasoning, part.Get("text").Str))
		case "file":
			// The content of these two is in a synthetic text.
			if file := v1File(part); file.Mime != "text/plain" && file.Mime != "application/x-directory" {
				message.Parts = append(message.Parts, conversation.Part{Kind: conversation.Media, Files: []conversation.File{file}})
			}
		case "tool":
			state := part.Get("state")
			call := transcript.CallPart(part.Get("callID").Str, part.Get("tool").Str, state.Get("input"))
			if result, finished := v1Result(call, state); finished {
				message.Parts = append(message.Parts, call)
				results = append(results, transcript.ResultMessage(result, cmp.Or(state.Get("time.end").Int(), message.Time)))
			}
		}
	}
	message.Synthetic = injected > 0 && injected == len(message.Parts)
	t.Add(message)
	t.Add(results...)
}

func v1Result(call conversation.Part, state gjson.Result) (result conversation.Part, finished bool) {
	result = conversation.Part{Kind: conversation.ToolResult, CallID: call.CallID, Tool: call.Tool}
	switch state.Get("status").Str {
	case "completed":
		result.Text = state.Get("output").Str
		for _, attachment := range state.Get("attachments").Array() {
			result.Files = append(result.Files, v1File(attachment))
		}
	case "error":
		result.Text, result.Failed = state.Get("error").String(), true
	default:
		return result, false
	}
	return result, true
}

func v1File(part gjson.Result) conversation.File {
	return conversation.File{Mime: part.Get("mime").Str, Name: part.Get("filename").Str, URI: part.Get("url").Str}
}
