// Package claudecode reads Claude Code's session files.
package claudecode

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/format/transcript"
)

// notices start the texts that Claude Code writes in the user's name.
var notices = []string{"<system-reminder>", "<local-command-", "<task-notification>", "<ide_", "[Request interrupted by user"}

// IsEntry reports whether a line belongs in a session file.
func IsEntry(entry gjson.Result) bool {
	kind := entry.Get("type").Str
	return kind != "" && entry.Get("sessionId").Str != "" || kind == "summary" && entry.Get("leafUuid").Exists() || kind == "file-history-snapshot"
}

// Read gives each subagent's conversation, and then the main one.
func Read(entries []gjson.Result) []*transcript.Transcript {
	main := &transcript.Transcript{}
	var subagents []*transcript.Transcript
	byAgent, byEntry := map[string]*transcript.Transcript{}, map[string]*transcript.Transcript{}
	var summary, title string
	for _, entry := range entries {
		kind, uuid := entry.Get("type").Str, entry.Get("uuid").Str
		switch kind {
		case "summary":
			summary = entry.Get("summary").Str
		case "ai-title":
			summary = entry.Get("aiTitle").Str
		case "custom-title":
			title = entry.Get("customTitle").Str
		}
		if uuid == "" || byEntry[uuid] != nil {
			continue
		}
		main.Session = cmp.Or(entry.Get("sessionId").Str, main.Session) // a resumed session starts with its ancestor's lines
		t := main
		if entry.Get("isSidechain").Bool() {
			agent := cmp.Or(entry.Get("agentId").Str, uuid)
			if t = cmp.Or(byAgent[agent], byEntry[entry.Get("parentUuid").Str]); t == nil || t == main {
				t = &transcript.Transcript{}
				t.Session, byAgent[agent], subagents = agent, t, append(subagents, t)
			}
		}
		byEntry[uuid] = t
		if entry.Get("isCompactSummary").Bool() {
			t.Add(transcript.Compaction)
		} else if kind == "user" || kind == "assistant" {
			addEntry(t, kind, uuid, entry)
		}
	}
	main.Title = cmp.Or(title, summary)
	for _, t := range subagents {
		t.Session, t.Parent = main.Session+":"+t.Session, main.Session
	}
	return slices.DeleteFunc(append(subagents, main), func(t *transcript.Transcript) bool {
		t.Host = transcript.ClaudeCode
		return len(t.Finish().Messages) == 0
	})
}

func addEntry(t *transcript.Transcript, kind, uuid string, entry gjson.Result) {
	t.Directory = cmp.Or(t.Directory, entry.Get("cwd").Str)
	data, time := entry.Get("message"), transcript.Time(entry.Get("timestamp"))
	parts := readParts(data.Get("content"))
	if kind == "assistant" {
		if model := data.Get("model").Str; model != "<synthetic>" { // which marks an error of the host's
			t.Model = cmp.Or(model, t.Model)
			addStep(t, cmp.Or(data.Get("id").Str, uuid), time, parts)
		}
		return
	}
	message := conversation.Message{ID: uuid, Role: conversation.User, Time: time, Synthetic: true}
	for _, part := range parts {
		if part.Kind == conversation.ToolResult {
			t.Add(transcript.ResultMessage(part, time))
			continue
		}
		message.Parts = append(message.Parts, part)
		if entry.Get("isMeta").Bool() || slices.ContainsFunc(notices, func(start string) bool { return strings.HasPrefix(part.Text, start) }) {
			t.Inject(uuid, part.Text)
		} else {
			message.Synthetic = false
		}
	}
	t.Add(message)
}

// addStep joins the lines of one step. Each block has its own, and results can come between them.
func addStep(t *transcript.Transcript, id string, time int64, parts []conversation.Part) {
	for i := len(t.Messages) - 1; i >= 0; i-- {
		if step := &t.Messages[i]; step.ID == id {
			step.Parts = append(step.Parts, parts...)
			return
		} else if step.Role == conversation.Assistant {
			break
		}
	}
	t.Add(conversation.Message{ID: id, Role: conversation.Assistant, Time: time, Parts: parts})
}

func readParts(content gjson.Result) []conversation.Part {
	if content.Type == gjson.String {
		return []conversation.Part{transcript.TextPart(conversation.Text, content.Str)}
	}
	var parts []conversation.Part
	for _, block := range content.Array() {
		switch block.Get("type").Str {
		case "text":
			parts = append(parts, transcript.TextPart(conversation.Text, block.Get("text").Str))
		case "thinking":
			parts = append(parts, transcript.TextPart(conversation.Reasoning, block.Get("thinking").Str))
		case "image", "document":
			mime := block.Get("source.media_type").Str
			uri := cmp.Or(block.Get("source.url").Str, "data:"+mime+";base64,"+block.Get("source.data").Str)
			parts = append(parts, conversation.Part{Kind: conversation.Media, Files: []conversation.File{{Mime: mime, URI: uri}}})
		case "tool_use":
			parts = append(parts, transcript.CallPart(block.Get("id").Str, block.Get("name").Str, block.Get("input")))
		case "tool_result":
			parts = append(parts, readResult(block))
		}
	}
	return parts
}

func readResult(block gjson.Result) conversation.Part {
	result := conversation.Part{Kind: conversation.ToolResult, CallID: block.Get("tool_use_id").Str, Failed: block.Get("is_error").Bool()}
	var texts []string
	for _, part := range readParts(block.Get("content")) {
		if result.Files = append(result.Files, part.Files...); part.Kind == conversation.Text {
			texts = append(texts, part.Text)
		}
	}
	result.Text = strings.Join(texts, "\n")
	return result
}
