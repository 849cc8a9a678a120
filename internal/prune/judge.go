package prune

import "fast-opencode-compaction/internal/conversation"

// Judge says how likely each piece of a call is to be needed soon.
type Judge interface {
	// Assess gives one assessment for each of the candidates, in order.
	Assess(c *conversation.Conversation, s Scene) []Assessment
}

// Scene says what may leave a request. The model sees everything else from Start on, but for the steps that are Folded.
type Scene struct {
	Start      int
	Folded     []bool // by step
	Candidates []Candidate
}

// Candidate is a call that may be pruned.
type Candidate struct {
	*conversation.Call
	Droppable bool // its step may go, and its input and narration with it
	Settled   bool // it is too old to be worth judging, so nothing of it is needed
}

// Assessment lists what could stay of a call. Passages may overlap.
type Assessment []Passage

// Passage is a piece of a call, with the expected number of later steps that would miss it.
type Passage struct {
	Source Source
	Span
	Need float64
	Word bool // a name or a path, not whole lines
}

// Source says what a passage is a piece of.
type Source uint8

// The built-in judge's weights depend on these values.
const (
	Result Source = iota
	Input
	Narration // of the call's step; only its first call has such passages
	Label     // what the fold's account would call it
	sources
)

// tokens is what keeping the passage costs, with the gap after it.
func (p Passage) tokens() float64 { return float64(p.Len()+2) / conversation.BytesPerToken }
