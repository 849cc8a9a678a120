package prune

import (
	"slices"

	"fast-opencode-compaction/internal/conversation"
)

// The horizons, the patience and the weight of mistakes were tuned together on recorded conversations; see docs/performance.md.
const (
	// A prune must repay its cache write within this many steps. The start of a turn is the safer moment, since the model
	// has finished with what it fetched.
	turnHorizon, taskHorizon = 8.0, 2.0
	// Each step without a prune lengthens the horizon: what waiting has cost is the best guess at what it will cost.
	patience = 0.3
	// An edit in mid-task costs the newest models their reasoning. This is 1,600 tokens of it written again, at output prices.
	reasoningPrice = 8000
	// A long request is also slower and read less well, so a cache that reads for less than this counts for up to twice its price.
	usualRead = 0.1
	// Over this many steps, half of what the judge kept is taken to have become removable, and the risk that it saw to have passed.
	fadeSteps = 30
	// In mid-task, a judge that found too little is not asked again for this many steps.
	restSteps = 3

	// Shares of the provider's limits. The gap above pressure leaves room for one more step's results.
	pressure = 0.85
	relief   = 0.65
	// Below the brink, a prune must make room for a large step. With less, a small window has its cache rewritten every few steps.
	brink, leastRelief = 0.96, 0.15

	leastSaving = 500 // tokens; less is not worth a notice
)

// trigger says why removing that much would be worth a prune now, if it would. Missed is the price of the mistakes that it
// risks, in tokens that would have to stay in the request to avoid them.
func (p *Planner) trigger(m Moment, removed conversation.Size, missed int) Trigger {
	size, saving := p.Size(m), removed.Tokens
	full, relieved := p.fullness(m, p.request.Saved), p.fullness(m, p.request.Saved.Plus(removed))
	switch {
	case m.Forced != "" && !m.NoRecall && (m.Forced == Manual || !p.Resting()):
		return m.Forced
	case full > pressure && (full-relieved >= leastRelief || full > brink && relieved < full):
		return Window
	case m.NoRecall || p.Resting():
		return ""
	case p.unpruned(m).Tokens+m.Counted(size)-size < p.options.Threshold(m.Model.Window) || saving < leastSaving:
		return ""
	}

	cache, after := m.Cache, size-saving
	horizon, lostReasoning := turnHorizon, 0.0
	if !p.conv.BetweenTurns() {
		horizon, lostReasoning = taskHorizon, reasoningPrice
	}
	horizon += patience * float64(len(p.conv.Steps)-p.lastPrune())
	perStep := cache.cost(size, size) - cache.cost(after, after)
	read := cache.Rates(size).Read
	gain := horizon*(perStep-read*float64(missed))*max(1, min(2, usualRead/read)) - lostReasoning
	rewrite := cache.cost(after, m.Overhead) - cache.cost(after, after)
	switch {
	case m.Cold && gain+cache.cost(size, 0)-cache.cost(after, 0) >= 0:
		return Cold
	case !m.Cold && gain >= rewrite && saving*10 >= size:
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
	size.Tokens = m.Counted(size.Tokens)
	return fullness(size, m.Model.Limits())
}

// Pressed reports whether the request is so near a limit of the provider that a prune overrules the user.
func (p *Planner) Pressed(m Moment) bool { return p.fullness(m, p.request.Saved) > pressure }

func (p *Planner) lastPrune() int {
	for i := len(p.applied) - 1; i >= 0; i-- {
		if h := p.applied[i]; p.prunes[h.prune].Trigger != "" {
			return h.step
		}
	}
	return p.firstStep()
}

// removable guesses what a judge would remove, and at what risk, cheaply enough for every step and rather too high than too low.
func (p *Planner) removable(m Moment) (_ conversation.Size, missed int) {
	if p.Pressed(m) {
		return p.unpruned(m).Minus(p.request.Saved), 0 // what a judge has kept can go too
	}
	newest := len(p.conv.Steps) - 1
	from, to := p.prunable(newest, len(p.conv.Messages))
	seen, spare, steps := from, 0, 0
	for _, a := range slices.Backward(p.applied) {
		last := &p.prunes[a.prune]
		if last.invalidatesOnly() || last.Trigger.Restores() || p.undone(last) {
			continue
		}
		steps = newest - a.step
		declined := last.Trigger == "" && steps < restSteps && !m.Cold && !p.conv.BetweenTurns()
		if declined || steps == 0 && last.Anchor.equal(anchorAt(p.conv)) {
			return conversation.Size{}, 0
		}
		end := len(p.conv.Messages)
		if steps > 0 {
			end = p.conv.Steps[a.step+1].Message
		}
		_, seen = p.prunable(a.step, end)
		spare, missed = last.Spare, last.Missed*max(0, fadeSteps-steps)/fadeSteps
		break
	}
	fresh, kept := p.tokensBefore(to)-p.tokensBefore(seen), max(0, p.tokensBefore(seen)-p.tokensBefore(from)-p.pruned.Saved.Tokens-spare)
	return conversation.Size{Tokens: spare + fresh + kept*min(steps, fadeSteps)/(2*fadeSteps)}, missed
}

func (a Anchor) equal(b Anchor) bool {
	return a.Step.Key == b.Step.Key && (a.Prompt == nil) == (b.Prompt == nil)
}
