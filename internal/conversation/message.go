// Package conversation models messages, steps and tool calls, independent of any host.
//
// A [Format] turns one wire shape's messages into [Message] values. A [Conversation] pairs their calls and
// results, and names each by its content, so that decisions survive a fork that renames every message.
package conversation

import (
	"cmp"
	"time"

	"github.com/tidwall/gjson"

	"iter"
	"reflect"
	"slices"
	"strings"
)

// Role says who a message is from.
type Role uint8

// The roles that every host has in some spelling.
const (
	User Role = iota
	Assistant
	Tool
	System
)

// Message is one item of a request's list of messages.
type Message struct {
	ID         string // the host's name for it; may be empty
	Role       Role
	Time       int64 // Unix milliseconds; 0 when unknown
	Synthetic  bool  // in the user's role, but written by the host or a plugin
	Checkpoint bool  // the summary that a host compaction left in place of the history
	Fragment   bool  // one of several assistant messages in a row that together make a step, as in OpenAI's Responses
	Parts      []Part
	Cache      CacheMark // the last in it
}

// CacheMark is a field with which a caller asks for a prompt cache entry up to that place. Callers move their marks with each
// request, so one is no part of a message's content. The zero value stands for none.
type CacheMark struct {
	Field, Value string // the latter in JSON
}

// Seconds gives how long the entry lasts, or 0 if the mark does not say.
func (m CacheMark) Seconds() int {
	if m.Field == "" || m.Field == "prompt_cache_breakpoint" {
		return 0
	}
	ttl, _ := time.ParseDuration(gjson.Get(m.Value, "@dig:ttl|0").Str)
	return int(cmp.Or(ttl, 5*time.Minute).Seconds())
}

// IsPrompt reports whether the user wrote the message. Some formats put tool results in the user's role too.
func (m *Message) IsPrompt() bool {
	return m.Role == User && !m.Synthetic && (len(m.Parts) == 0 || !m.HoldsOnly(ToolResult))
}

// Holds reports whether any part is of that kind.
func (m *Message) Holds(kind PartKind) bool {
	return slices.ContainsFunc(m.Parts, func(part Part) bool { return part.Kind == kind })
}

// HoldsOnly reports whether every part is of one of those kinds.
func (m *Message) HoldsOnly(kinds ...PartKind) bool {
	for i := range m.Parts {
		if !slices.Contains(kinds, m.Parts[i].Kind) {
			return false
		}
	}
	return true
}

// SameContent reports whether two messages differ only in their cache marks and shapes.
func (m *Message) SameContent(other Message) bool {
	parts := other.Parts
	other.Parts, other.Cache = m.Parts, m.Cache
	return slices.EqualFunc(m.Parts, parts, func(a, b Part) bool {
		b.Slot, b.Form, b.Cache = a.Slot, a.Form, a.Cache
		return reflect.DeepEqual(a, b)
	}) && reflect.DeepEqual(*m, other)
}

func (m *Message) beginsStep(previous Role) bool {
	return m.Role == Assistant && !(m.Fragment && previous == Assistant)
}

// Requests yields the length of each request that led to a recorded conversation: the index at which each step begins.
func Requests(messages []Message) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := 1; i < len(messages); i++ {
			if messages[i].beginsStep(messages[i-1].Role) && !yield(i) {
				return
			}
		}
	}
}

// SummaryViewTag opens a view that we gave the host in place of its own compaction summary.
const SummaryViewTag = `<history-view as="summary">` + "\n"

// HoldsView reports whether the message is a checkpoint that holds such a view.
func (m *Message) HoldsView() bool {
	return m.Checkpoint && slices.ContainsFunc(m.Parts, func(part Part) bool { return strings.Contains(part.Text, SummaryViewTag) })
}

// PartKind says what a part holds.
type PartKind uint8

// Opaque stands for every part that must pass through untouched, such as a call that the provider ran.
const (
	Opaque PartKind = iota
	Text
	Reasoning
	Media
	ToolCall
	ToolResult
)

// Part is one piece of a message.
type Part struct {
	Kind   PartKind
	Text   string // for a ToolCall, its input as JSON
	Quoted int    // how many bytes at the end of Text are a file or tool output that the host has put there
	CallID string
	Tool   string
	Failed bool
	Signed bool // reasoning that carries a signature of the kind that Anthropic checks
	Files  []File

	// Where the part lives in its message. Only its format reads these, to write an edit.
	Slot  int       // its index in the message's own list of parts
	Form  string    // which of the format's shapes it has
	Cache CacheMark // the last within a result's content, which a stub must keep
}

// File is an image or another attachment.
type File struct {
	Mime string `json:"mime"`
	Name string `json:"name,omitempty"`
	URI  string `json:"uri"` // usually a data: URI
}

// DataURI gives the URI of content that is in base64.
func DataURI(mime, data string) string { return "data:" + mime + ";base64," + data }

// SignedDetails reports whether the reasoning_details of Chat Completions, in which gateways pass on any provider's
// reasoning, hold Anthropic's.
func SignedDetails(details string) bool {
	return strings.Contains(details, "anthropic-claude") || strings.Contains(details, `"signature":"`) && !strings.Contains(details, "google-gemini")
}
