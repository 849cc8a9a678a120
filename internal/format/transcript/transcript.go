// Package transcript is what the readers of stored conversations share: their result, and the reading of text files.
package transcript

import (
	"cmp"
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
	Codex      = "codex"
	Gemini     = "gemini-cli"
)

// ErrNotFound means that the host's storage has no such conversation, or no such message in it.
var ErrNotFound = errors.New("not in the host's storage")

// Info describes a stored conversation.
type Info struct {
	Session, Parent                      string
	Host, Directory, Title, Agent, Model string
	ProjectID, Branch                    string // the host's own id for the project, and git's branch, if it records them
	Remote, Commit                       string // likewise git's, when it began
	Created, Used                        int64  // in Unix milliseconds
	Stamp                                string // differs once the stored conversation has changed
}

// Item is a stored session or a file, listed but not yet read.
type Item struct {
	Info          // what is known without reading: for a file, only the Stamp
	Origin string // for messages to the user
	// Read gives the item's conversations. Of a damaged item it gives what could be read, with an error.
	Read func(Options) ([]*Transcript, error)
	// FewerPrompts, if set, reports without reading the item that it has fewer than n messages from the user.
	FewerPrompts func(n int) bool
}

// FailedItem stands for something that could not be listed.
func FailedItem(origin string, err error) Item {
	return Item{Origin: origin, Read: func(Options) ([]*Transcript, error) { return nil, err }}
}

// Options say how to read. The zero value gives, in Transcript.Messages, what the model was sent.
type Options struct {
	// Sink takes the messages as they are read, in whole steps, so that a long transcript need not fit in memory. It must not
	// keep the slice. The transcript's Info is not complete yet.
	Sink func(*Transcript, []conversation.Message)
	// WholeResults replaces the preview of a large result with the file in which the host saved it.
	WholeResults bool
	// Folders are the user's known projects, to try where a host records only a hash of the directory.
	Folders []string
	// Skips, if set, reports that a conversation with this session and directory is not wanted. A reader that knows those from
	// the first lines may then give it with no messages.
	Skips func(Info) bool
}

// Transcript is a stored conversation, with the ids and parts that the host's requests give it.
//
// Its history is continuous: it has what came before each compaction, and no summary. Results are Tool messages after their
// step, and a call that never got one is left out.
type Transcript struct {
	Info
	Messages []conversation.Message // empty if a sink took them
	Length   int                    // in messages
	Prompts  int                    // messages with words that the user wrote to the model
	Partial  bool                   // a fuller copy may exist, which this one must not replace
	Undone   string                 // the id of the first message that the user has undone, and that the host keeps for a redo

	// Unwrap, if set, gives the user's own words out of a text to which the host may have added.
	Unwrap func(text string) string

	options     Options
	pending     []conversation.Message // not yet delivered: the newest step and what followed it
	compactions []int                  // the indexes of the messages before which the host compacted
	marks       map[conversation.Ref]Mark
}

// New begins a transcript. A reader adds the messages in order, and then calls Finish.
func New(info Info, options Options) *Transcript {
	return &Transcript{Info: info, options: options, marks: map[conversation.Ref]Mark{}}
}

// Mark says what a text in the user's role is, where its message does not.
type Mark int

// The marks.
const (
	Unmarked Mark = iota
	Injected      // written by the host, as the content of an attached file is
	Command       // no prompt, yet part of the dialogue: a command that the user ran, or a subagent's task
)

// Mark marks one text of a message or, for a message with no id, that text anywhere.
func (t *Transcript) Mark(message, text string, mark Mark) {
	t.marks[conversation.NewRef(message, text)] = mark
}

// MarkOf gives the mark of a record's text.
func (t *Transcript) MarkOf(record conversation.Record) Mark {
	if len(t.marks) == 0 || record.Kind != conversation.UserRecord && record.Kind != conversation.ContextRecord {
		return Unmarked
	}
	message, _, _ := strings.Cut(record.Source, "#")
	return cmp.Or(t.marks[conversation.NewRef(message, record.Text)], t.marks[conversation.NewRef("", record.Text)])
}

// Typed gives what the user wrote of a text in a prompt.
func (t *Transcript) Typed(text string) string {
	if t.Unwrap == nil {
		return text
	}
	return t.Unwrap(text)
}

// Compaction is added where the host compacted. It is not delivered.
var Compaction = conversation.Message{Checkpoint: true}

// Stretches cuts the messages where the host compacted, so that none is longer than what a model was sent.
func (t *Transcript) Stretches() (stretches [][]conversation.Message) {
	from := 0
	for _, to := range t.compactions {
		stretches, from = append(stretches, t.Messages[from:to]), to
	}
	return append(stretches, t.Messages[from:])
}

// Current is Stretches without what has been undone.
func (t *Transcript) Current() [][]conversation.Message {
	stretches := t.Stretches()
	for i, stretch := range stretches {
		if at := slices.IndexFunc(stretch, func(m conversation.Message) bool { return m.ID == t.Undone }); at >= 0 && t.Undone != "" {
			return append(stretches[:i], stretch[:at])
		}
	}
	return stretches
}

// Add appends messages.
func (t *Transcript) Add(messages ...conversation.Message) {
	for _, message := range messages {
		// A step's results can come at any time before the next step.
		if t.Step() == nil || message.Role == conversation.Assistant && !(message.Fragment && t.Last().Role == conversation.Assistant) {
			t.deliver()
		}
		t.pending = append(t.pending, message)
	}
}

// Step gives the newest step, which a reader may still extend, or nil.
func (t *Transcript) Step() *conversation.Message {
	if len(t.pending) == 0 || t.pending[0].Role != conversation.Assistant {
		return nil
	}
	return &t.pending[0]
}

// Last gives the newest message, which a reader may still change, or nil.
func (t *Transcript) Last() *conversation.Message {
	if len(t.pending) == 0 {
		return nil
	}
	return &t.pending[len(t.pending)-1]
}

// Finish delivers the last messages.
func (t *Transcript) Finish() *Transcript {
	t.deliver()
	return t
}

// deliver leaves out unanswered calls and empty messages, and takes the times that the host did not give from the messages.
func (t *Transcript) deliver() {
	if t.Step() != nil {
		answered := map[string]bool{}
		for _, message := range t.pending[1:] {
			for _, part := range message.Parts {
				answered[part.CallID] = answered[part.CallID] || message.Role == conversation.Tool
			}
		}
		for i := range t.pending {
			t.pending[i].Parts = slices.DeleteFunc(t.pending[i].Parts, func(part conversation.Part) bool {
				return part.Kind == conversation.ToolCall && !answered[part.CallID]
			})
		}
	}
	ready := t.pending[:0]
	for _, message := range t.pending {
		if message.Checkpoint {
			t.compactions = append(t.compactions, t.Length)
		}
		if len(message.Parts) == 0 || message.Checkpoint {
			continue
		}
		if ready, t.Length = append(ready, message), t.Length+1; t.promptIn(message) != "" {
			t.Prompts++
		}
		if t.Created == 0 {
			t.Created = message.Time
		}
		t.Used = max(t.Used, message.Time)
	}
	if t.options.Sink == nil {
		t.Messages = append(t.Messages, ready...)
	} else if len(ready) > 0 {
		t.options.Sink(t, ready)
	}
	clear(t.pending)
	t.pending = t.pending[:0]
}

// promptIn gives the first text of a message that the user wrote to the model, or "".
func (t *Transcript) promptIn(message conversation.Message) string {
	if message.Role == conversation.User && !message.Synthetic {
		for _, part := range message.Parts {
			if typed := t.Typed(part.Text); typed != "" && t.marks[conversation.NewRef(message.ID, part.Text)] != Injected {
				return typed
			}
		}
	}
	return ""
}

// Opening gives the first prompt in Messages, which can stand for a title.
func (t *Transcript) Opening() string {
	for _, message := range t.Messages {
		if typed := t.promptIn(message); typed != "" {
			return typed
		}
	}
	return ""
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
