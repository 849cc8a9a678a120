// Package conversation models messages, steps and tool calls, independent of any host.
//
// A host adapter turns its own messages into [Message] values. A [Conversation] pairs their calls and
// results, and names each by its content, so that decisions survive a fork that renames every message.
package conversation

import (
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

// Message is one of the host's messages. Its parts have the same indexes as the host's.
type Message struct {
	ID         string // the host's name for it; may be empty
	Role       Role
	Time       int64 // Unix milliseconds; 0 when unknown
	Synthetic  bool  // in the user's role, but written by the host or a plugin
	Checkpoint bool  // the summary that a host compaction left in place of the history
	Parts      []Part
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
	Files  []File
	Form   string // the host's variant of a result, which its adapter needs to write an edit
}

// File is an image or another attachment.
type File struct {
	Mime string `json:"mime"`
	Name string `json:"name,omitempty"`
	URI  string `json:"uri"` // usually a data: URI
}

// BytesPerToken is an estimate. Providers report 2.5 to 4.2 on coding sessions.
const BytesPerToken = 3

const (
	partTokens = 8 // role and framing
	fileTokens = 1500
)

// Tokens estimates what a provider counts for that many bytes of text.
func Tokens(bytes int) int { return (bytes + BytesPerToken - 1) / BytesPerToken }

// Tokens estimates the part's size. A file counts the same whatever its encoded length.
func (p *Part) Tokens() int { return partTokens + Tokens(len(p.Text)) + fileTokens*len(p.Files) }
