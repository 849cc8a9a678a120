// Package transcript is what the readers of stored conversations share: their result, and the reading of text files.
package transcript

import (
	"errors"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/conversation"
)

// The values of Info.Host.
const (
	OpenCode   = "opencode"
	Pi         = "pi"
	ClaudeCode = "claude-code"
)

// ErrNotFound means that the host's storage has no such conversation, or no such message in it.
var ErrNotFound = errors.New("not in the host's storage")

// Info describes a stored conversation.
type Info struct {
	Session, Parent                      string
	Host, Directory, Title, Agent, Model string
	Created, Used                        int64  // in Unix milliseconds
	Stamp                                string // differs once the stored conversation has changed
}

// Transcript is a stored conversation, with the ids and parts that the host's live adapter gives it.
//
// Its history is continuous: it has what came before each compaction, and no summary. Results are Tool messages after their
// step, and a call that never got one is left out.
type Transcript struct {
	Info
	Messages []conversation.Message

	compactions []int // the indexes in Messages before which the host compacted
	injected    map[userText]bool
}

// Compaction is added where the host compacted. Finish takes it out.
var Compaction = conversation.Message{Checkpoint: true}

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

// Inject marks a text in a user's message as written by the host.
func (t *Transcript) Inject(message, text string) {
	if t.injected == nil {
		t.injected = map[userText]bool{}
	}
	t.injected[userText{message, text}] = true
}

// Add appends messages.
func (t *Transcript) Add(more ...conversation.Message) { t.Messages = append(t.Messages, more...) }

// Finish leaves out unanswered calls and empty messages, and takes the times that the host did not give from the messages.
func (t *Transcript) Finish() *Transcript {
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
		t.Add(message)
		if t.Created == 0 {
			t.Created = message.Time
		}
		t.Used = max(t.Used, message.Time)
	}
	return t
}

// TextPart makes a part of text or reasoning.
func TextPart(kind conversation.PartKind, text string) conversation.Part {
	return conversation.Part{Kind: kind, Text: text}
}

// CallPart takes the white space out of the input, which an export has indented.
func CallPart(id, tool string, input gjson.Result) conversation.Part {
	return conversation.Part{Kind: conversation.ToolCall, CallID: id, Tool: tool, Text: input.Get("@ugly").Raw}
}

// ResultMessage makes the message that holds one result.
func ResultMessage(result conversation.Part, time int64) conversation.Message {
	return conversation.Message{Role: conversation.Tool, Time: time, Parts: []conversation.Part{result}}
}

// ModelName gives provider/id, or as much of it as is known.
func ModelName(provider, id string) string {
	if provider == "" || id == "" {
		return id
	}
	return provider + "/" + id
}

// Time gives an RFC 3339 time in Unix milliseconds, or 0 for anything else.
func Time(value gjson.Result) int64 { return max(0, value.Time().UnixMilli()) }
