package prune

import "fast-opencode-compaction/internal/conversation"

// Judge says how likely each piece of a call is to be needed soon.
type Judge interface {
	// Assess gives one assessment for each candidate, in order. The model sees everything else from the message at start on.
	Assess(c *conversation.Conversation, start int, candidates []Candidate) []Assessment
}

// Candidate is a call that may be pruned.
type Candidate struct {
	*conversation.Call
	Droppable bool // its step may go, and its input with it
}

// Assessment gives needs as the expected number of later steps that would miss something.
type Assessment struct {
	Input    float64
	Passages []Passage // of the result; they may overlap
}

// Passage is a part of a result that could stay in its stub.
type Passage struct {
	Span
	Need float64
}

// Tokens is what keeping the passage costs, with the gap after it.
func (p Passage) Tokens() int { return conversation.Tokens(p.Span[1] - p.Span[0] + len(gap) + 2) }
