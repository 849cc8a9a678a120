package transcript

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/conversation"
)

// claudeNotices start the texts that Claude Code writes in the user's name.
var claudeNotices = []string{"<system-reminder>", "<local-command-", "<task-notification>", "<ide_", "[Request interrupted by user"}

func isClaudeEntry(entry gjson.Result) bool {
	kind := entry.Get("type").Str
	return kind != "" && entry.Get("sessionId").Str != "" || kind == "summary" && entry.Get("leafUuid").Exists() || kind == "file-history-snapshot"
}

// readClaude gives each subagent's conversation, and then the main one.
func readClaude(entries []gjson.Result) []*Transcript {
	main := &Transcript{}
	var subagents []*Transcript
	byAgent, byEntry := map[string]*Transcript{}, map[string]*Transcript{}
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
				t = &Transcript{}
				t.Session, byAgent[agent], subagents = agent, t, append(subagents, t)
			}
		}
		byEntry[uuid] = t
		if entry.Get("isCompactSummary").Bool() {
			t.add(compaction)
		} else if kind == "user" || kind == "assistant" {
			t.addClaude(kind, uuid, entry)
		}
	}
	main.Title = cmp.Or(title, summary)
	for _, t := range subagents {
		t.Session, t.Parent = main.Session+":"+t.Session, main.Session
	}
	return slices.DeleteFunc(append(subagents, main), func(t *Transcript) bool {
		t.Host = ClaudeCode
		return len(t.finish().Messages) == 0
	})
}

func (t *Transcript) addClaude(kind, uuid string, entry gjson.Result) {
	t.Directory = cmp.Or(t.Directory, entry.Get("cwd").Str)
	data, time := entry.Get("message"), isoTime(entry.Get("timestamp"))
	parts := claudeParts(data.Get("content"))
	if kind == "assistant" {
		if model := data.Get("model").Str; model != "<synthetic>" { // which marks an error of the host's
			t.Model = cmp.Or(model, t.Model)
			t.addClaudeStep(cmp.Or(data.Get("id").Str, uuid), time, parts)
		}
		return
	}
	message := conversation.Message{ID: uuid, Role: conversation.User, Time: time, Synthetic: true}
	for _, part := range parts {
		if part.Kind == conversation.ToolResult {
			t.add(resultMessage(part, time))
			continue
		}
		message.Parts = append(message.Parts, part)
		if entry.Get("isMeta").Bool() || slices.ContainsFunc(claudeNotices, func(start string) bool { return strings.HasPrefix(part.Text, start) }) {
			t.inject(uuid, part.Text)
		} else {
			message.Synthetic = false
		}
	}
	if len(message.Parts) > 0 {
		t.add(message)
	}
}

// addClaudeStep joins the lines of one step. Each block has its own, and results can come between them.
func (t *Transcript) addClaudeStep(id string, time int64, parts []conversation.Part) {
	for i := len(t.Messages) - 1; i >= 0; i-- {
		if step := &t.Messages[i]; step.ID == id {
			step.Parts = append(step.Parts, parts...)
			return
		} else if step.Role == conversation.Assistant {
			break
		}
	}
	t.add(conversation.Message{ID: id, Role: conversation.Assistant, Time: time, Parts: parts})
}

func claudeParts(content gjson.Result) []conversation.Part {
	if content.Type == gjson.String {
		return []conversation.Part{textPart(conversation.Text, content.Str)}
	}
	var parts []conversation.Part
	for _, block := range content.Array() {
		switch block.Get("type").Str {
		case "text":
			parts = append(parts, textPart(conversation.Text, block.Get("text").Str))
		case "thinking":
			parts = append(parts, textPart(conversation.Reasoning, block.Get("thinking").Str))
		case "image", "document":
			mime := block.Get("source.media_type").Str
			uri := cmp.Or(block.Get("source.url").Str, "data:"+mime+";base64,"+block.Get("source.data").Str)
			parts = append(parts, conversation.Part{Kind: conversation.Media, Files: []conversation.File{{Mime: mime, URI: uri}}})
		case "tool_use":
			parts = append(parts, callPart(block.Get("id").Str, block.Get("name").Str, block.Get("input")))
		case "tool_result":
			parts = append(parts, claudeResult(block))
		}
	}
	return parts
}

func claudeResult(block gjson.Result) conversation.Part {
	result := conversation.Part{Kind: conversation.ToolResult, CallID: block.Get("tool_use_id").Str, Failed: block.Get("is_error").Bool()}
	var texts []string
	for _, part := range claudeParts(block.Get("content")) {
		if result.Files = append(result.Files, part.Files...); part.Kind == conversation.Text {
			texts = append(texts, part.Text)
		}
	}
	result.Text = strings.Join(texts, "\n")
	return result
}
