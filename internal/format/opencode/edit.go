package opencode

import "fast-opencode-compaction/internal/conversation"

type textPart struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

type result struct {
	Type  string `json:"type"`
	Value any    `json:"value"`
}

type failure struct {
	Error struct {
		Type    string `json:"type"`
		Message string `json:"message"`
	} `json:"error"`
	Content []textPart `json:"content"`
}

type userMessage struct {
	Role    string     `json:"role"`
	Content []textPart `json:"content"`
}

// Rewrite implements conversation.Host. A failure stays a failure, and a note alone leaves the result's own bytes as they are.
func (Host) Rewrite(part *conversation.Part, edit conversation.Edit) conversation.Patch {
	patch := func(op string, value any, path ...any) conversation.Patch {
		return conversation.Patch{Op: op, Value: value, Path: append([]any{"content", part.Slot, "result"}, path...)}
	}
	if edit.Stub == "" {
		switch part.Form {
		case textForm:
			return patch(conversation.AppendOp, "\n"+edit.Note, "value")
		case contentForm:
			return patch(conversation.AppendOp, textPart{"text", edit.Note}, "value")
		case errorForm:
			return patch(conversation.AppendOp, "\n"+edit.Note, "value", "error", "message")
		}
	}

	text := edit.Stub
	if text == "" {
		text = part.Text
	}
	if edit.Note != "" {
		text += "\n" + edit.Note
	}
	switch {
	case part.Form == contentForm:
		return patch(conversation.SetOp, []textPart{{"text", text}}, "value")
	case part.Form == errorForm:
		value := failure{Content: []textPart{}}
		value.Error.Type, value.Error.Message = "tool.execution", text
		return patch(conversation.SetOp, value, "value")
	case part.Form == valueForm && !part.Failed:
		return patch(conversation.SetOp, result{"text", text})
	}
	return patch(conversation.SetOp, text, "value")
}

// PathOf implements conversation.Format.
func (Host) PathOf(part *conversation.Part) []any { return []any{"content", part.Slot} }

// UserMessage implements conversation.Host.
func (Host) UserMessage(text string) any { return userMessage{"user", []textPart{{"text", text}}} }
