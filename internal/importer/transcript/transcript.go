// Package transcript reads the conversations that coding agents have stored. It writes nothing.
//
// [Each] visits every conversation of a source. [Open] lists a source first, for a caller that may not need to read it all,
// and [Read] fetches one conversation of a running host.
package transcript

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/conversation"
)

// The values of Conversation.Host.
const (
	OpenCode   = "opencode"
	Pi         = "pi"
	ClaudeCode = "claude-code"
)

// Transcript is a stored conversation, with the ids and parts that the host's live adapter gives it.
//
// Its history is continuous: it has what came before each compaction, and no summary. Results are Tool messages after their
// step, and a call that never got one is left out. Project is not set.
type Transcript struct {
	archive.Conversation
	Messages []conversation.Message

	compactions []int // the indexes in Messages before which the host compacted
	injected    map[userText]bool
}

// compaction stands where the host compacted, until finish takes it out.
var compaction = conversation.Message{Checkpoint: true}

// Stretches cuts the messages where the host compacted, so that none is longer than what a model was sent.
func (t *Transcript) Stretches() (stretches [][]conversation.Message) {
	from := 0
	for _, to := range t.compactions {
		stretches, from = append(stretches, t.Messages[from:to]), to
	}
	return append(stretches, t.Messages[from:])
}

type userText struct{ message, text string }

// Injected reports whether a record in the user's name was written by the host, as the content of an attached file is.
func (t *Transcript) Injected(record conversation.Record) bool {
	message, _, _ := strings.Cut(record.Source, "#")
	return t.injected[userText{message, record.Text}]
}

// Prompts counts the messages with text that the user wrote.
func (t *Transcript) Prompts() (n int) {
	for _, message := range t.Messages {
		typed := func(part conversation.Part) bool {
			return part.Text != "" && !t.injected[userText{message.ID, part.Text}]
		}
		if message.Role == conversation.User && !message.Synthetic && slices.ContainsFunc(message.Parts, typed) {
			n++
		}
	}
	return n
}

func (t *Transcript) inject(message, text string) {
	if t.injected == nil {
		t.injected = map[userText]bool{}
	}
	t.injected[userText{message, text}] = true
}

func (t *Transcript) add(messages ...conversation.Message) {
	t.Messages = append(t.Messages, messages...)
}

// finish leaves out unanswered calls and empty messages, and takes the times that the host did not give from the messages.
func (t *Transcript) finish() *Transcript {
	answered := map[string]bool{}
	for i := len(t.Messages) - 1; i >= 0; i-- {
		message := &t.Messages[i]
		switch message.Role {
		case conversation.Tool:
			for _, part := range message.Parts {
				answered[part.CallID] = true
			}
		case conversation.Assistant:
			message.Parts = slices.DeleteFunc(message.Parts, func(part conversation.Part) bool {
				return part.Kind == conversation.ToolCall && !answered[part.CallID]
			})
			clear(answered)
		}
	}
	all := t.Messages
	t.Messages = all[:0]
	for _, message := range all {
		if message.Checkpoint {
			t.compactions = append(t.compactions, len(t.Messages))
		}
		if len(message.Parts) == 0 || message.Checkpoint {
			continue
		}
		t.add(message)
		if t.Created == 0 {
			t.Created = message.Time
		}
		t.Used = max(t.Used, message.Time)
	}
	return t
}

func textPart(kind conversation.PartKind, text string) conversation.Part {
	return conversation.Part{Kind: kind, Text: text}
}

// callPart takes the white space out of the input, which an export has indented.
func callPart(id, tool string, input gjson.Result) conversation.Part {
	return conversation.Part{Kind: conversation.ToolCall, CallID: id, Tool: tool, Text: input.Get("@ugly").Raw}
}

func resultMessage(result conversation.Part, time int64) conversation.Message {
	return conversation.Message{Role: conversation.Tool, Time: time, Parts: []conversation.Part{result}}
}

func modelName(provider, id string) string {
	if provider == "" || id == "" {
		return id
	}
	return provider + "/" + id
}
