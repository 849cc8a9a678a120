package prune

import (
	"cmp"
	"iter"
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

	steering Steering
	pins     pinSet

	prunes  []Prune // every one stored, including those of undone branches
	applied []applied
	calls   []state // by Call.Index
	byKey   map[conversation.Ref]int
	named   namedFiles
	lists   map[[2]conversation.Ref]conversation.Record // by the keys of their first and last calls

	pruned    Request // with its stale reasoning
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

// state is what the planner holds for one call.
type state struct {
	history
	wording
	protected bool
	pin       int64 // the Time of the newest pin that matches it, or 0
	upTo      int   // the tokens that could leave with this call and all before it
}

// history is the outcome of the applied prunes for one call.
type history struct {
	decision *Decision
	step     int // of that decision
	since    int // the step at which it was first pruned; 0 until then

	firstPrune, firstDrop int // counts of Planner.prunes, or 0; a later prune can bring a call back
}

// NewPlanner starts from the stored prunes. Call Update before anything else.
func NewPlanner(options config.Options, judge Judge, stored []Prune) *Planner {
	return &Planner{options: options, judge: judge, prunes: stored}
}

// Configure sets the options for the next request's model. Call Update after it.
func (p *Planner) Configure(options config.Options) {
	if options.Protection() != p.options.Protection() {
		p.byKey = nil // so that every call is tracked again
	}
	p.options = options
}

// Update gives the planner the next request's conversation and its view, which may be nil. Rewound says that earlier
// messages have changed.
func (p *Planner) Update(c *conversation.Conversation, view *View, binding Binding, rewound bool) {
	view = cmp.Or(view, &noView)
	if p.conv = c; rewound || p.byKey == nil {
		p.calls, p.applied, p.view, p.named = make([]state, 0, len(c.Calls)), nil, nil, namedFiles{}
		p.byKey, p.lists = make(map[conversation.Ref]int, len(c.Calls)), map[[2]conversation.Ref]conversation.Record{}
	}
	for _, call := range c.Calls[len(p.calls):] {
		p.track(call)
	}
	found := make([]applied, 0, len(p.applied)+1)
	for i := range p.prunes {
		if message, ok := p.prunes[i].Anchor.locate(c); ok && message >= view.Start {
			found = append(found, applied{i, c.Messages[message].Step})
		}
	}
	if view == p.view && binding == p.binding && slices.Equal(found, p.applied) {
		return
	}
	if len(found) < len(p.applied) || !slices.Equal(found[:len(p.applied)], p.applied) {
		for i := range p.calls {
			p.calls[i].history = history{}
		}
		p.applied = nil
	}
	for _, a := range found[len(p.applied):] {
		p.apply(a)
	}
	p.applied, p.view, p.binding, p.refetches = found, view, binding, refetches{}
	p.pruned = p.render(p.decisions())
	p.request = p.withoutStaleReasoning(p.pruned)
}

func (p *Planner) track(call *conversation.Call) {
	protected := p.options.Protects(call.Tool) || slices.ContainsFunc(call.Paths, p.options.ProtectsPath)
	s := state{protected: protected, pin: p.pins.newest(call), upTo: p.tokensBefore(call.Index)}
	if !s.protected {
		s.upTo += call.ResultSize.Tokens
	}
	if step := p.conv.Steps[call.Step]; !s.protected && call == step.Calls[0] && p.hasCarrier(call.Step) {
		for _, message := range p.conv.Messages[step.Message:step.End] {
			s.upTo += message.Tokens
		}
	}
	p.calls, p.byKey[call.Key] = append(p.calls, s), call.Index
}

// tokensBefore gives the tokens that could leave with the calls before the one at index.
func (p *Planner) tokensBefore(index int) int {
	if index == 0 {
		return 0
	}
	return p.calls[index-1].upTo
}

// decided yields a prune's decisions, by Call.Index. It leaves out any on a call that came after it, which equal content on
// another branch could cause.
func (p *Planner) decided(a applied) iter.Seq2[int, *Decision] {
	return func(yield func(int, *Decision) bool) {
		for i := range p.prunes[a.prune].Decisions {
			decision := &p.prunes[a.prune].Decisions[i]
			index, found := p.byKey[decision.Key]
			if found && p.conv.Calls[index].Step < a.step && !p.calls[index].protected && !yield(index, decision) {
				return
			}
		}
	}
}

func (p *Planner) apply(a applied) {
	for index, decision := range p.decided(a) {
		h := &p.calls[index].history
		h.decision, h.step = p.fitted(decision, p.conv.Calls[index]), a.step
		if decision.Action != Keep && h.since == 0 {
			h.since, h.firstPrune = a.step, a.prune+1
		}
		if decision.Action == Drop && h.firstDrop == 0 {
			h.firstDrop = a.prune + 1
		}
	}
}

// decisions gives the newest decision on each call, or nil.
func (p *Planner) decisions() []*Decision {
	decisions := make([]*Decision, len(p.calls))
	for i := range p.calls {
		decisions[i] = p.calls[i].decision
	}
	return decisions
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
	for index, action := range p.request.Actions {
		switch h := &p.calls[index].history; {
		case action == Drop && h.firstDrop == len(p.prunes):
			dropped++
		case action == Truncate && h.firstPrune == len(p.prunes):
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
	for _, a := range slices.Backward(p.applied) {
		if judge := p.prunes[a.prune].Judge; judge != "" {
			return judge
		}
	}
	return ""
}

// firstStep gives the first step that the view leaves in the request.
func (p *Planner) firstStep() int {
	if p.view.Start == 0 {
		return 0
	}
	return p.conv.Messages[p.view.Start-1].Step + 1
}

// prunable gives the range of calls that were old enough to prune when the given step was the newest, and the request had
// the given number of messages. The newest step's results are unread.
func (p *Planner) prunable(step, messages int) (from, to int) {
	c := p.conv
	from = c.CallsBefore(p.view.Start)
	return from, max(from, min(c.CallsBefore(c.Steps[step].Message), c.CallsBeforeLast(p.options.PreserveRecent, messages)))
}
