package prune

import (
	"slices"
	"strconv"

	"fast-opencode-compaction/internal/conversation"
)

// HoldSteps is how long pruning rests after an undo, so that the model can use what came back.
const HoldSteps = 20

// Steering is what the user has asked for in a conversation. Unlike a prune it has no anchor, so it outlasts an undo in the
// host. It is stored, and snapshots share its slices.
type Steering struct {
	Time   int64              `json:"time"` // of the last command; 0 for none
	Pins   []Pin              `json:"pins,omitempty"`
	Undone []conversation.Ref `json:"undone,omitempty"` // the IDs of prunes
	Paused bool               `json:"paused,omitempty"`
}

// Newer gives whichever has the later command.
func (s Steering) Newer(other Steering) Steering {
	if other.Time > s.Time {
		return other
	}
	return s
}

// At gives s as changed by a command at that time. It is newer than s, whatever the clock has done.
func (s Steering) At(now int64) Steering {
	s.Time = max(s.Time+1, now)
	return s
}

// ID names a prune in a fork too.
func (p *Prune) ID() conversation.Ref {
	return conversation.NewRef(strconv.FormatInt(p.Time, 10), p.Anchor.Step.Key.String(), string(p.Trigger))
}

// Restores reports whether the trigger is the user's wish to have text back.
func (t Trigger) Restores() bool { return t == Pinned || t == Undo }

// Steer brings back what the user has pinned or undone, and gives the cause if there was any. That is recorded as a prune,
// so the request stays a function of the messages and the prunes. Call it after Update.
func (p *Planner) Steer(s Steering, m Moment) (cause Trigger) {
	changed := !slices.EqualFunc(s.Pins, p.steering.Pins, func(a, b Pin) bool { return a.Time == b.Time })
	if p.steering = s; changed {
		p.pins = p.newPinSet(s.Pins)
		for i, call := range p.conv.Calls {
			p.calls[i].pin = p.pins.newest(call)
		}
	}
	if undoes := p.awaitingUndo(); len(undoes) > 0 {
		cause = Undo
		p.Add(Prune{Time: m.Now, Trigger: Undo, Anchor: anchorAt(p.conv), Undoes: undoes, Decisions: p.changesTo(p.decisionsWithout(s.Undone))})
	}
	if changes := p.pinnedBack(m); len(changes) > 0 {
		cause = Pinned
		p.Add(Prune{Time: m.Now, Trigger: Pinned, Anchor: anchorAt(p.conv), Decisions: changes})
	}
	return cause
}

func (p *Planner) undone(prune *Prune) bool {
	return len(p.steering.Undone) > 0 && slices.Contains(p.steering.Undone, prune.ID())
}

// awaitingUndo names the applied prunes that the user has undone, and that no applied undo has taken back.
func (p *Planner) awaitingUndo() (ids []conversation.Ref) {
	for _, a := range p.applied {
		prune := &p.prunes[a.prune]
		if ids = slices.DeleteFunc(ids, func(id conversation.Ref) bool { return slices.Contains(prune.Undoes, id) }); p.undone(prune) {
			ids = append(ids, prune.ID())
		}
	}
	return ids
}

// decisionsWithout gives each call's decision had those prunes, which must include all that are undone, never happened.
func (p *Planner) decisionsWithout(ids []conversation.Ref) []*Decision {
	decisions := make([]*Decision, len(p.calls))
	for _, a := range p.applied {
		if prune := &p.prunes[a.prune]; prune.Trigger != Undo && !slices.Contains(ids, prune.ID()) {
			for index, decision := range p.decided(a) {
				decisions[index] = decision
			}
		}
	}
	return decisions
}

func (p *Planner) changesTo(decisions []*Decision) (changes []Decision) {
	for i, wanted := range decisions {
		switch current := p.calls[i].decision; {
		case current == nil || current.sameAs(wanted):
		case wanted == nil:
			changes = append(changes, current.whole())
		default:
			changes = append(changes, *wanted)
		}
	}
	return changes
}

func (d *Decision) whole() Decision {
	return Decision{Key: d.Key, Ref: d.Ref, Action: Keep, Score: d.Score, Answer: d.Answer}
}

// pinnedBack keeps each pinned call that is not whole. Those that the window has taken wait until all of them fit with room
// to spare, or they would go and come at every step. A newer pin gets a try of its own.
func (p *Planner) pinnedBack(m Moment) (changes []Decision) {
	if len(p.steering.Pins) == 0 {
		return nil
	}
	var overruled []Decision
	saved := p.request.Saved
	for _, call := range p.conv.Calls[p.conv.CallsBefore(p.view.Start):] {
		s := &p.calls[call.Index]
		if s.pin == 0 || s.decision == nil || s.decision.Action == Keep {
			continue
		}
		if saved = saved.Minus(call.ResultSize).Minus(conversation.TextSize(len(call.Input))); s.decision.Overruled >= s.pin {
			overruled = append(overruled, s.decision.whole())
		} else {
			changes = append(changes, s.decision.whole())
		}
	}
	if p.fullness(m, saved) <= relief {
		changes = append(changes, overruled...)
	}
	return changes
}

// Held gives the steps for which an undo still holds new prunes back. A prune that happens all the same ends that.
func (p *Planner) Held() int {
	for _, a := range slices.Backward(p.applied) {
		if trigger := p.prunes[a.prune].Trigger; trigger == Undo {
			return max(0, a.step+HoldSteps-(len(p.conv.Steps)-1))
		} else if trigger != "" && trigger != Pinned {
			break
		}
	}
	return 0
}

// Resting reports whether the user has stopped the prunes that only save money.
func (p *Planner) Resting() bool { return p.steering.Paused || p.Held() > 0 }

// Last gives the newest prune that an undo could take back, or nil. With no messages to go by, it is the newest stored.
func (p *Planner) Last() *Prune {
	for i := len(p.prunes) - 1; i >= 0; i-- {
		prune := &p.prunes[i]
		holds := len(p.conv.Messages) == 0 || slices.ContainsFunc(p.applied, func(a applied) bool { return a.prune == i })
		if holds && prune.Edited && prune.Trigger != "" && !prune.Trigger.Restores() && !p.undone(prune) {
			return prune
		}
	}
	return nil
}

// Removed gives the calls that would be whole but for a prune, and the tokens that the request would gain without it.
func (p *Planner) Removed(prune *Prune) (calls []*conversation.Call, tokens int) {
	decisions := p.decisionsWithout(append(slices.Clip(p.steering.Undone), prune.ID()))
	without := p.render(decisions)
	for _, call := range p.conv.Calls {
		if p.request.Action(call) != Keep && without.Action(call) == Keep {
			calls = append(calls, call)
		}
	}
	return calls, p.pruned.Saved.Tokens - without.Saved.Tokens
}

// Copy gives a planner on which a change can be tried. Its conversation must reach the end of the view.
func (p *Planner) Copy(c *conversation.Conversation) *Planner {
	twin := NewPlanner(p.options, p.judge, slices.Clone(p.prunes))
	twin.Update(c, p.view, p.binding, false)
	return twin
}
