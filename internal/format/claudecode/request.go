package claudecode

import (
	"slices"
	"strings"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/format/anthropic"
)

// How Claude Code begins its request for a summary, and the message that then holds it.
const (
	summaryRequest = "CRITICAL: Respond with TEXT ONLY"
	summaryOpening = "This session is being continued from a previous conversation"
)

// Format reads the messages of Claude Code's requests, so that they give the records that its session files do.
type Format struct {
	anthropic.Format
	Subagent bool // whose prompts are a model's words
}

// Decode implements conversation.Format.
func (f Format) Decode(raw string) conversation.Message {
	message := f.Format.Decode(raw)
	if message.Role != conversation.User {
		return message
	}
	for i := range message.Parts {
		part := &message.Parts[i]
		if part.Kind != conversation.Text {
			continue
		}
		typed := unwrap(part.Text)
		command, hasWords := readCommand(typed)
		if command != "" {
			part.Text = command
		}
		if typed == "" { // a file that the git status lists is not one that the user has named
			part.Quoted = len(part.Text)
		}
		if typed == "" || f.Subagent || command != "" && !hasWords {
			part.Kind = conversation.Opaque
		}
		if strings.HasPrefix(typed, summaryOpening) && !message.Holds(conversation.ToolResult) { // a fork is found by its first record
			message.Checkpoint, message.Parts[0], message.Parts[i] = true, *part, message.Parts[0]
		}
	}
	message.Synthetic = message.Checkpoint || message.HoldsOnly(conversation.Opaque, conversation.ToolResult)
	return message
}

// AsksForSummary reports whether the last message of a request makes it a compaction.
func AsksForSummary(last string) bool {
	return strings.Contains(last, summaryRequest) && slices.ContainsFunc(anthropic.Format{}.Decode(last).Parts, func(part conversation.Part) bool {
		return part.Kind == conversation.Text && strings.HasPrefix(part.Text, summaryRequest)
	})
}
