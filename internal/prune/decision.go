// Package prune decides when a request is pruned and what it then lacks. It does no I/O.
//
// A [Planner] follows one conversation. Its state is a function of the messages and of the stored [Prune]
// values alone, which is why a restart, a fork and an undo need no code of their own.
package prune

import (
	"slices"

	"fast-opencode-compaction/internal/conversation"
)

// Action is what becomes of a call.
type Action string

// A dropped call leaves with its whole step; where the step must stay, the call is truncated instead.
const (
	Keep     Action = "keep"
	Truncate Action = "truncate"
	Drop     Action = "drop"
)

// Span is a range of bytes.
type Span = conversation.Span

// Answer is the endpoint's view of a call: whether the call still matters, and whether its result is needed whole.
type Answer struct {
	Call   float64 `json:"call"`
	Result float64 `json:"result"`
}

// Decision is stored. It holds positions and no text, so that `archive: false` can store it too.
type Decision struct {
	Key    conversation.Ref `json:"key"`
	Ref    conversation.Ref `json:"id"`
	Action Action           `json:"action"`
	Shows  []Span           `json:"shows,omitempty"` // what the stub keeps
	Quotes Quotes           `json:"quotes,omitzero"` // what the fold keeps
	Score  float32          `json:"score"`           // the built-in judge's chance that the call is needed soon
	Answer *Answer          `json:"answer,omitempty"`

	Overruled int64 `json:"overruled,omitempty"` // the Time of a pin for which the window had no room
}

// Quotes is what a fold keeps of a dropped call.
type Quotes struct {
	Result   []Span    `json:"result,omitempty"`
	Input    []Span    `json:"input,omitempty"`
	Said     []Span    `json:"said,omitempty"`     // of the step's narration
	Mentions []Mention `json:"mentions,omitempty"` // a stub keeps these too
	Named    bool      `json:"named,omitempty"`    // the account names the call, however many newer ones there are
}

// Mention is a name or a path that stays without its line.
type Mention struct {
	Source Source `json:"in,omitempty"`
	Span   Span   `json:"at"`
}

func (q *Quotes) empty() bool {
	return len(q.Result)+len(q.Input)+len(q.Said)+len(q.Mentions) == 0 && !q.Named
}

// sameAs reports whether two decisions give the same request. No decision is a Keep.
func (d *Decision) sameAs(o *Decision) bool {
	if o == nil {
		return d.Action == Keep
	}
	return d.Action == o.Action && slices.Equal(d.Shows, o.Shows) && d.Quotes.Named == o.Quotes.Named && slices.Equal(d.Quotes.Mentions, o.Quotes.Mentions) &&
		slices.Equal(d.Quotes.Result, o.Quotes.Result) && slices.Equal(d.Quotes.Input, o.Quotes.Input) && slices.Equal(d.Quotes.Said, o.Quotes.Said)
}

// Trigger says why a prune happened.
type Trigger string

// The reasons to prune.
const (
	Cold    Trigger = "cold"    // the cache is lost anyway
	Saving  Trigger = "saving"  // the saving repays the cache write
	Window  Trigger = "window"  // the request nears the window, or another of the provider's limits
	Manual  Trigger = "manual"  // the user asked
	Answers Trigger = "answers" // the endpoint answered late

	// These bring text back.
	Pinned Trigger = "pin"
	Undo   Trigger = "undo"
)

// Prune is one batch of changed decisions, and is stored. With no Trigger it records that the judge found too little to
// remove, so that it is next asked at the same step after a restart.
type Prune struct {
	Time      int64      `json:"time"`
	Trigger   Trigger    `json:"trigger,omitempty"`
	Judge     string     `json:"judge,omitempty"`
	Spare     int        `json:"spare,omitempty"`  // tokens that the judge would have removed
	Missed    int        `json:"missed,omitempty"` // and the price of the mistakes that this risked
	Edited    bool       `json:"edited,omitempty"` // the request changed here, which makes all earlier reasoning stale
	Anchor    Anchor     `json:"anchor"`
	Decisions []Decision `json:"decisions,omitempty"`

	Undoes []conversation.Ref `json:"undoes,omitempty"` // the IDs of the prunes that an Undo takes back
}

func (p *Prune) invalidatesOnly() bool { return p.Edited && p.Trigger == "" }

// Anchor is the point in a conversation at which a prune happened. The prune holds while that point exists.
type Anchor struct {
	Step   conversation.Mark  `json:"step"`             // the newest assistant message
	Prompt *conversation.Mark `json:"prompt,omitempty"` // the user message after it, if any
	Chain  conversation.Ref   `json:"chain"`            // all content up to Step, by which a fork knows its parent's prunes
}

func anchorAt(c *conversation.Conversation) Anchor {
	step := c.Steps[len(c.Steps)-1].End - 1
	anchor := Anchor{Step: c.Mark(step), Chain: c.Messages[step].Chain}
	if next := nextSpeaker(c, step); next >= 0 {
		mark := c.Mark(next)
		anchor.Prompt = &mark
	}
	return anchor
}

// locate gives the index of the anchor's step, or false when an undo or a compaction has removed the point.
func (a Anchor) locate(c *conversation.Conversation) (int, bool) {
	step, ok := c.Find(a.Step)
	if !ok || a.Prompt == nil {
		return step, ok
	}
	next := nextSpeaker(c, step)
	if next < 0 {
		return 0, false
	}
	// If the model spoke next, the prompt was a passing one from another plugin, and nothing was undone.
	prompt, found := c.Find(*a.Prompt)
	return step, c.Messages[next].Role == conversation.Assistant || found && prompt == next
}

// nextSpeaker gives the first message after index that the user or the model wrote, or -1.
func nextSpeaker(c *conversation.Conversation, index int) int {
	for index++; index < len(c.Messages); index++ {
		if m := &c.Messages[index]; m.Role == conversation.Assistant || m.IsPrompt() {
			return index
		}
	}
	return -1
}

// Inherited gives those of another conversation's prunes that happened in a history which c shares.
func Inherited(c *conversation.Conversation, prunes []Prune) []Prune {
	var shared []Prune
	for _, prune := range prunes {
		anchor := prune.Anchor
		// A compaction that keeps the step changes its chain, but neither its content nor its id.
		if step, ok := anchor.locate(c); ok && (c.Messages[step].Chain == anchor.Chain || anchor.Step.ID != "" && c.Mark(step) == anchor.Step) {
			shared = append(shared, prune)
		}
	}
	return shared
}
