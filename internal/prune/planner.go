package prune

import (
	"slices"
	"sort"

	"fast-opencode-compaction/internal/config"
	"fast-opencode-compaction/internal/conversation"
)

// Planner holds one conversation's decisions. It is not safe for concurrent use.
type Planner struct {
	options config.Options
	judge   Judge
	conv    *conversation.Conversation

	prunes  []Prune // every one stored, including those of undone branches
	holding []held
	states  map[conversation.Ref]*state // by Call.Key
	request Request
	stale   bool
}

// held is a prune whose anchor the conversation has.
type held struct{ prune, step int }

// state is what the prunes that hold have made of one call.
type state struct {
	*Decision
	step  int // of the newest decision
	since int // the step at which it was first pruned; -1 until then

	firstPrune, firstDrop int // indexes in Planner.prunes; a later prune can bring a call back
}

// NewPlanner follows conv, which its caller changes and then reports with Update.
func NewPlanner(options config.Options, judge Judge, conv *conversation.Conversation, stored []Prune) *Planner {
	return &Planner{options: options, judge: judge, conv: conv, prunes: stored, stale: true}
}

// Update follows a change to the conversation; rewound says that it did not only grow.
func (p *Planner) Update(rewound bool) {
	var holding []held
	for i := range p.prunes {
		if message, ok := p.prunes[i].Anchor.locate(p.conv); ok {
			holding = append(holding, held{i, p.stepAt(message)})
		}
	}
	if !rewound && !p.stale && slices.Equal(holding, p.holding) {
		return
	}
	p.holding, p.stale = holding, false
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
	p.request = p.render(p.decisionOf)
}

// Add puts a prune, or a look, into force.
func (p *Planner) Add(prune Prune) {
	p.prunes = append(p.prunes, prune)
	p.Update(false)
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

// Request gives the request under the decisions that hold.
func (p *Planner) Request() Request { return p.request }

// Judge names who made the newest decisions.
func (p *Planner) Judge() string {
	for _, h := range slices.Backward(p.holding) {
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

func (p *Planner) stepAt(message int) int {
	return sort.Search(len(p.conv.Steps), func(i int) bool { return p.conv.Steps[i].Message >= message })
}

func (p *Planner) protected(call *conversation.Call) bool {
	return p.options.Protects(call.Tool)
}

// prunable counts the calls that were old enough to prune when the given step was the newest, and the request had the
// given number of messages. The newest step's results are unread.
func (p *Planner) prunable(step, messages int) int {
	recent := messages - p.options.PreserveRecent
	return sort.Search(len(p.conv.Calls), func(i int) bool {
		call := p.conv.Calls[i]
		return call.Step >= step || call.Result.Message >= recent
	})
}
