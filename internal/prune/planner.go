package prune

import (
	"cmp"
	"slices"

	"fast-opencode-compaction/internal/config"
	"fast-opencode-compaction/internal/conversation"
)

// Planner holds one conversation's decisions. It is not safe for concurrent use.
type Planner struct {
	options config.Options
	judge   Judge
	conv    *conversation.Conversation
	view    *View
	binding Binding

	prunes    []Prune // every one stored, including those of undone branches
	applied   []applied
	states    map[conversation.Ref]*state // by Call.Key
	pruned    Request                     // with its stale reasoning
	request   Request
	refetches refetches
}

// View is what a memory view does to the request, before anything is pruned.
type View struct {
	Start int // the first message that it leaves to the planner
	Edits []conversation.Edit
	Saved conversation.Size // below zero for a view that replaces nothing
}

var noView View

// applied is a prune whose anchor is in the conversation.
type applied struct{ prune, step int }

// state is the outcome of the applied prunes for one call.
type state struct {
	*Decision
	step  int // of the newest decision
	since int // the step at which it was first pruned; -1 until then

	firstPrune, firstDrop int // indexes in Planner.prunes; a later prune can bring a call back
}

// NewPlanner starts from the stored prunes. Call Update before anything else.
func NewPlanner(options config.Options, judge Judge, stored []Prune) *Planner {
	return &Planner{options: options, judge: judge, prunes: stored}
}

// Update gives the planner the next request's conversation and its view, which may be nil. Rewound says that earlier
// messages have changed.
func (p *Planner) Update(c *conversation.Conversation, view *View, binding Binding, rewound bool) {
	view = cmp.Or(view, &noView)
	var holding []applied
	for i := range p.prunes {
		if message, ok := p.prunes[i].Anchor.locate(c); ok && message >= view.Start {
			holding = append(holding, applied{i, c.Messages[message].Step})
		}
	}
	if p.conv = c; !rewound && view == p.view && binding == p.binding && slices.Equal(holding, p.applied) {
		return
	}
	p.applied, p.view, p.binding, p.refetches = holding, view, binding, refetches{}
	p.states = map[conversation.Ref]*state{}
	for _, h := range holding {
		for i := range p.prunes[h.prune].Decisions {
			decision := &p.prunes[h.prune].Decisions[i]
			s := p.states[decision.Key]
			if s == nil {
				s = &state{since: -1, firstDrop: -1}
				p.states[decision.Key] = s
			}
			s.Decision, s.step = decision, h.step
			if decision.Action != Keep && s.since < 0 {
				s.since, s.firstPrune = h.step, h.prune
			}
			if decision.Action == Drop && s.firstDrop < 0 {
				s.firstDrop = h.prune
			}
		}
	}
	p.pruned = p.render()
	p.request = p.withoutStaleReasoning(p.pruned)
}

// Add applies what a proposal has decided.
func (p *Planner) Add(prune Prune) {
	digest := p.pruned.Digest
	p.prunes = append(p.prunes, prune)
	p.Update(p.conv, p.view, p.binding, false)
	if p.pruned.Digest != digest {
		p.prunes[len(p.prunes)-1].Edited = true
		p.request = p.withoutStaleReasoning(p.pruned)
	}
}

// Firsts counts the calls that the newest prune dropped, and truncated, for the first time.
func (p *Planner) Firsts() (dropped, truncated int) {
	newest := len(p.prunes) - 1
	for index, action := range p.request.Actions {
		switch s := p.states[p.conv.Calls[index].Key]; {
		case action == Drop && s.firstDrop == newest:
			dropped++
		case action == Truncate && s.firstPrune == newest:
			truncated++
		}
	}
	return dropped, truncated
}

// Prunes gives every prune that was stored or added. Adding another leaves these as they are.
func (p *Planner) Prunes() []Prune { return p.prunes }

// Request gives the request as the view and the applied prunes leave it.
func (p *Planner) Request() Request { return p.request }

// Judge names who made the newest decisions.
func (p *Planner) Judge() string {
	for _, h := range slices.Backward(p.applied) {
		if judge := p.prunes[h.prune].Judge; judge != "" {
			return judge
		}
	}
	return ""
}

// decisionOf ignores a decision on a call that came after it, which equal content on another branch could cause.
func (p *Planner) decisionOf(call *conversation.Call) *Decision {
	if s := p.states[call.Key]; s != nil && call.Step < s.step && !p.protected(call) {
		return s.Decision
	}
	return nil
}

// firstStep gives the first step that the view leaves in the request.
func (p *Planner) firstStep() int {
	if p.view.Start == 0 {
		return 0
	}
	return p.conv.Messages[p.view.Start-1].Step + 1
}

func (p *Planner) protected(call *conversation.Call) bool {
	return p.options.Protects(call.Tool)
}

// prunable gives the calls that were old enough to prune when the given step was the newest, and the request had the
// given number of messages. The newest step's results are unread.
func (p *Planner) prunable(step, messages int) []*conversation.Call {
	c := p.conv
	from := c.CallsBefore(p.view.Start)
	return c.Calls[from:max(from, c.CallsBefore(min(c.Steps[step].Message, messages-p.options.PreserveRecent)))]
}
