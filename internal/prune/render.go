package prune

import (
	"slices"

	"github.com/cespare/xxhash/v2"

	"fast-opencode-compaction/internal/conversation"
)

// Request is the outgoing request, as edits to the whole one.
type Request struct {
	Edits   []conversation.Edit // in the order of their messages
	Digest  uint64              // of the edits but those that remove stale reasoning; 0 for none
	Stale   int                 // parts of reasoning that it lacks for being stale
	Saved   conversation.Size   // by all but the view
	Actions map[int]Action      // by index, for each call that the request lacks in part or whole
}

// render applies decisions. It checks every rule of structure again, so stored decisions cannot spoil a request whatever
// has happened to its messages since.
func (p *Planner) render() Request {
	c := p.conv
	request := Request{Edits: slices.Clip(p.view.Edits), Actions: map[int]Action{}}
	for index := p.firstStep(); index < len(c.Steps)-1; index++ {
		step := c.Steps[index]
		end := index + 1
		for end < len(c.Steps)-1 && p.dropped(end) {
			end++
		}
		needs := [2]int{step.Message, c.Steps[end].Message} // the next step proves that the model has read the results

		for i, call := range step.Calls {
			edit := conversation.Edit{Place: call.Result, Needs: needs}
			if decision := p.decisionOf(call); decision != nil && decision.Action != Keep {
				edit.Stub = stub(call, decision.Shows)
			}
			if edit.Stub != "" {
				request.Actions[call.Index] = Truncate
				request.Saved = request.Saved.Plus(call.ResultSize).Minus(conversation.TextSize(len(edit.Stub)))
			}
			if i == len(step.Calls)-1 && end > index+1 {
				edit.Note = request.recordDrops(c.Steps[index+1 : end])
			}
			if edit.Stub != "" || edit.Note != "" {
				request.Edits = append(request.Edits, edit)
			}
		}
		for _, gone := range c.Steps[index+1 : end] {
			for message := gone.Message; message <= gone.Last(); message++ {
				request.Edits = append(request.Edits, conversation.Edit{Place: conversation.Place{Message: message}, Remove: true, Needs: needs})
				request.Saved = request.Saved.Plus(c.Messages[message].Size)
			}
		}
		index = end - 1
	}
	request.Digest = digest(request.Edits)
	return request
}

func digest(edits []conversation.Edit) (sum uint64) {
	for _, edit := range edits {
		for _, field := range []uint64{uint64(edit.Message), uint64(edit.Part), xxhash.Sum64String(edit.Stub), xxhash.Sum64String(edit.Note), xxhash.Sum64String(edit.Insert)} {
			sum = (sum ^ field) * 0x100000001b3 // FNV's prime
		}
	}
	return sum
}

func (r *Request) recordDrops(steps []*conversation.Step) string {
	var records []string
	for _, step := range steps {
		for _, call := range step.Calls {
			r.Actions[call.Index] = Drop
			records = append(records, record(call))
		}
	}
	text := note(records)
	r.Saved = r.Saved.Minus(conversation.Size{Tokens: conversation.Tokens(len(text)), Bytes: len(text)})
	return text
}

func (p *Planner) dropped(index int) bool {
	for _, call := range p.conv.Steps[index].Calls {
		if decision := p.decisionOf(call); decision == nil || decision.Action != Drop {
			return false
		}
	}
	return p.droppable(index)
}

// droppable reports whether a step can be absent for every provider: it holds nothing but reasoning and answered calls,
// and follows a tool result that can carry its record.
func (p *Planner) droppable(index int) bool {
	c := p.conv
	if index == 0 {
		return false
	}
	step, before := c.Steps[index], c.Steps[index-1]
	if len(step.Calls) == 0 || step.Open > 0 || len(before.Calls) == 0 || before.Last() != step.Message-1 {
		return false
	}
	if p.protected(before.Calls[len(before.Calls)-1]) {
		return false
	}
	results := 0
	for i := step.Message; i <= step.Last(); i++ {
		switch message := &c.Messages[i]; {
		case i < step.End && message.HoldsOnly(conversation.Reasoning, conversation.ToolCall):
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
