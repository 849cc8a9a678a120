package prune

import (
	"cmp"

	"github.com/cespare/xxhash/v2"

	"fast-opencode-compaction/internal/conversation"
)

// Request is the outgoing request, as edits to the whole one.
type Request struct {
	Edits   []conversation.Edit   // in the order of their messages
	Lists   []conversation.Record // what the ids of its folds stand for
	Digest  uint64                // of the edits but those that remove stale reasoning; 0 for none
	Stale   int                   // parts of reasoning that it lacks for being stale
	Saved   conversation.Size     // by all but the view
	Actions []Action              // by Call.Index; empty for a call that is whole
}

// Action gives what has become of a call.
func (r *Request) Action(call *conversation.Call) Action {
	if call.Index >= len(r.Actions) {
		return Keep
	}
	return cmp.Or(r.Actions[call.Index], Keep)
}

// render applies decisions, given by call. It checks every rule of structure again, so stored decisions cannot spoil a
// request whatever has happened to its messages since.
func (p *Planner) render(decisions []*Decision) Request {
	c := p.conv
	r := Request{Edits: append(make([]conversation.Edit, 0, len(p.pruned.Edits)), p.view.Edits...), Actions: make([]Action, len(decisions))}
	lastDropped := len(c.Steps) - 2
	for lastDropped > 0 && !p.dropped(lastDropped, decisions) {
		lastDropped--
	}
	for index := p.firstStep(); index < len(c.Steps)-1; index++ {
		step := c.Steps[index]
		end := index + 1
		for end < len(c.Steps)-1 && p.dropped(end, decisions) {
			end++
		}
		gone := c.Steps[index+1 : end]
		needs := [2]int{step.Message, c.Steps[end].Message} // the next step proves that the model has read the results

		for i, call := range step.Calls {
			edit := conversation.Edit{Place: call.Result, Needs: needs}
			if decision := decisions[call.Index]; decision != nil && decision.Action != Keep {
				edit.Stub = p.stub(call, decision)
			}
			if edit.Stub != "" {
				r.Actions[call.Index] = Truncate
				r.Saved = r.Saved.Plus(call.ResultSize).Minus(conversation.TextSize(len(edit.Stub)))
			}
			if i == len(step.Calls)-1 && len(gone) > 0 {
				r.Lists = p.appendLists(r.Lists, gone)
				edit.Note = p.fold(gone, decisions, r.Lists[len(r.Lists)-1].Ref, end > lastDropped)
				r.Saved = r.Saved.Minus(conversation.Size{Tokens: conversation.Tokens(len(edit.Note)), Bytes: len(edit.Note)})
			}
			if edit.Stub != "" || edit.Note != "" {
				r.Edits = append(r.Edits, edit)
			}
		}
		for _, step := range gone {
			for message := step.Message; message <= step.Last(); message++ {
				r.Edits = append(r.Edits, conversation.Edit{Place: conversation.Place{Message: message}, Remove: true, Needs: needs})
				r.Saved = r.Saved.Plus(c.Messages[message].Size)
			}
			for _, call := range step.Calls {
				r.Actions[call.Index] = Drop
			}
		}
		index = end - 1
	}
	r.Digest = digest(r.Edits)
	return r
}

func digest(edits []conversation.Edit) (sum uint64) {
	const prime = 0x100000001b3 // FNV's
	for i := range edits {
		edit := &edits[i]
		sum = (sum ^ uint64(edit.Message<<16+edit.Part+1)) * prime
		for _, text := range [...]string{edit.Stub, edit.Note, edit.Insert} {
			if text != "" {
				sum = (sum ^ xxhash.Sum64String(text)) * prime
			}
		}
	}
	return sum
}

func (p *Planner) dropped(index int, decisions []*Decision) bool {
	for _, call := range p.conv.Steps[index].Calls {
		if decision := decisions[call.Index]; decision == nil || decision.Action != Drop {
			return false
		}
	}
	return p.droppable(index)
}

// hasCarrier reports whether a step directly follows a tool result that could carry its fold. The first of a turn does not.
func (p *Planner) hasCarrier(index int) bool {
	if index == 0 {
		return false
	}
	before := p.conv.Steps[index-1]
	return len(before.Calls) > 0 && before.Last() == p.conv.Steps[index].Message-1 && !p.calls[before.Calls[len(before.Calls)-1].Index].protected
}

// droppable reports whether a step can be absent for every provider: it has a carrier, and holds nothing but answered
// calls with their narration and reasoning.
func (p *Planner) droppable(index int) bool {
	c := p.conv
	step := c.Steps[index]
	if len(step.Calls) == 0 || step.Open > 0 || !p.hasCarrier(index) {
		return false
	}
	results := 0
	for i := step.Message; i <= step.Last(); i++ {
		switch message := &c.Messages[i]; {
		case i < step.End && message.HoldsOnly(conversation.ToolCall, conversation.Reasoning, conversation.Text):
		case i >= step.End && len(message.Parts) > 0 && message.HoldsOnly(conversation.ToolResult):
			results += len(message.Parts)
		default:
			return false
		}
	}
	// Removing a step from before a stray result would hand that result to another step.
	next := &c.Messages[step.Last()+1]
	return results == len(step.Calls) && next.Role != conversation.Tool && !next.Holds(conversation.ToolResult)
}
