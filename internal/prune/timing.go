package prune

import (
	"slices"

	"fast-opencode-compaction/internal/conversation"
)

const (
	// A prune must repay its cache write within this many steps. A user's turn is the safer moment, since the model has
	// finished with what it fetched.
	turnHorizon = 10.0
	taskHorizon = 2.0
	// Each step without a prune lengthens the horizon: what waiting has cost is the best guess at what it will cost.
	patience = 0.3

	removableShare = 0.85 // of new tool output, before the judge has seen it
	fadeSteps      = 60   // for what the judge kept to become removable

	// Shares of the provider's limits. The gap above pressure leaves room for one more step's results.
	pressure = 0.85
	relief   = 0.65

	leastSaving = 500
	// A request that still has over maxKeptShare of its unpruned size is pruned once largeSaving of it can go.
	maxKeptShare = 0.55
	largeSaving  = 0.4
)

// trigger says why removing that much would be worth a prune now, if it would.
func (p *Planner) trigger(m Moment, removed conversation.Size) Trigger {
	size, whole, saving := p.Size(m), p.unpruned(m).Tokens, removed.Tokens
	full, relieved := p.fullness(m, p.request.Saved), p.fullness(m, p.request.Saved.Plus(removed))
	switch {
	case m.Forced != "":
		return m.Forced
	case full > pressure && (full-relieved >= 0.04 || full > 0.96 && relieved < full):
		return Window
	case whole+m.counted(size)-size < p.options.ThresholdTokens || saving < leastSaving:
		return ""
	case m.Cold:
		return Cold
	}

	horizon := taskHorizon
	if p.conv.BetweenTurns() {
		horizon = turnHorizon
	}
	horizon += patience * float64(len(p.conv.Steps)-p.lastPrune())
	after := size - saving
	rewrite := m.Cache.cost(after, m.Overhead) - m.Cache.cost(after, after)
	// Even with no cache to lose, a prune costs an endpoint request and perhaps the model's reasoning.
	if saving*10 >= size && (m.Cache.cost(size, size)-m.Cache.cost(after, after))*horizon >= rewrite {
		return Saving
	}
	// However the sums come out, a long conversation is not left nearly whole while much of it could go.
	if 2*whole >= 3*p.options.ThresholdTokens && float64(size) > maxKeptShare*float64(whole) && float64(saving) >= largeSaving*float64(size) {
		return Saving
	}
	return ""
}

// unpruned measures the request with its view and no prune.
func (p *Planner) unpruned(m Moment) conversation.Size {
	return p.conv.Minus(p.view.Saved).Plus(conversation.Size{Tokens: m.Overhead, Bytes: m.Overhead * conversation.BytesPerToken})
}

// Size estimates the tokens of the request as it would be sent now.
func (p *Planner) Size(m Moment) int { return p.unpruned(m).Tokens - p.request.Saved.Tokens }

// fullness gives the largest share of any limit that the request would take with that much removed.
func (p *Planner) fullness(m Moment, saved conversation.Size) float64 {
	size := p.unpruned(m).Minus(saved)
	size.Tokens = m.counted(size.Tokens)
	return fullness(size, m.Model.Limits())
}

func (p *Planner) pressed(m Moment) bool { return p.fullness(m, p.request.Saved) > pressure }

func (p *Planner) lastPrune() int {
	for i := len(p.applied) - 1; i >= 0; i-- {
		if h := p.applied[i]; p.prunes[h.prune].Trigger != "" {
			return h.step
		}
	}
	return p.firstStep()
}

// removable guesses what a judge would remove, cheaply enough for every step and rather too high than too low.
func (p *Planner) removable(m Moment) conversation.Size {
	if p.pressed(m) {
		return p.unpruned(m).Minus(p.request.Saved) // what a judge has kept can go too
	}
	newest := len(p.conv.Steps) - 1
	seen, spare, steps := 0, 0, 0
	for _, last := range slices.Backward(p.applied) {
		if p.prunes[last.prune].invalidatesOnly() {
			continue
		}
		if steps = newest - last.step; steps == 0 && p.prunes[last.prune].Anchor.equal(anchorAt(p.conv)) {
			return conversation.Size{}
		}
		end := len(p.conv.Messages)
		if steps > 0 {
			end = p.conv.Steps[last.step+1].Message
		}
		seen, spare = len(p.prunable(last.step, end)), p.prunes[last.prune].Spare
		break
	}
	var judged, fresh int
	for i, call := range p.prunable(newest, len(p.conv.Messages)) {
		tokens := call.ResultSize.Tokens
		if p.protected(call) {
			continue
		}
		if p.droppable(call.Step) {
			tokens += p.conv.Messages[call.At.Message].Tokens / len(p.conv.Steps[call.Step].Calls)
		}
		if i < seen {
			judged += tokens
		} else {
			fresh += tokens
		}
	}
	kept := max(0, judged-p.pruned.Saved.Tokens-spare)
	return conversation.Size{Tokens: spare + int(removableShare*float64(fresh)) + kept*min(steps, fadeSteps/2)/fadeSteps}
}

func (a Anchor) equal(b Anchor) bool {
	return a.Step.Key == b.Step.Key && (a.Prompt == nil) == (b.Prompt == nil)
}
