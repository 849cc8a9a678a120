package pi

import (
	"cmp"

	"fast-opencode-compaction/internal/conversation"
)

type textBlock struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

type userMessage struct {
	Role      string      `json:"role"`
	Content   []textBlock `json:"content"`
	Timestamp int64       `json:"timestamp"` // required, and sent to no provider
}

// Rewrite implements conversation.Host. Only the content changes, so a failure stays a failure, and a note alone leaves the
// result's own blocks as they are.
func (Host) Rewrite(part *conversation.Part, edit conversation.Edit) conversation.Patch {
	path := []any{"content"}
	if edit.Stub == "" && part.Form == blocksForm {
		return conversation.Patch{Op: conversation.AppendOp, Path: path, Value: textBlock{"text", edit.Note}}
	}
	var blocks []textBlock
	for _, text := range []string{cmp.Or(edit.Stub, part.Text), edit.Note} {
		if text != "" { // Anthropic refuses an empty block
			blocks = append(blocks, textBlock{"text", text})
		}
	}
	return conversation.Patch{Op: conversation.SetOp, Path: path, Value: blocks}
}

// PathOf implements conversation.Format.
func (Host) PathOf(part *conversation.Part) []any { return []any{"content", part.Slot} }

// UserMessage implements conversation.Host.
func (Host) UserMessage(text string) any {
	return userMessage{Role: "user", Content: []textBlock{{"text", text}}}
}
