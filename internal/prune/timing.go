package prune

// Moment is what the planner knows of a request besides its messages.
type Moment struct {
	Now      int64 // Unix milliseconds
	Model    Model
	Cache    Cache
	Overhead int     // tokens of system text and tool definitions
	Cold     bool    // the cache has expired, or belongs to another model
	Forced   Trigger // prune whatever the saving
	Calls    int     // when set, only this many of the first calls may be pruned
}

const (
	// A prune must repay its cache write within this many steps. A user's turn is the safer moment, since the model has
	// finished with what it fetched.
	turnHorizon = 10.0
	taskHorizon = 2.0
	// Each step without a prune lengthens the horizon: what waiting has cost is the best guess at what it will cost.
	patience = 0.3

	removableShare = 0.85 // of new tool output, before the judge has seen it
	fadeSteps      = 60   // for what the judge kept to become removable

	// Shares of the size at which the host compacts. The gap above pressure leaves room for one more step's results.
	pressure = 0.85
	relief   = 0.65

	leastSaving = 500
	// A request that still has over maxKeptShare of its unpruned size is pruned once largeSaving of it can go.
	maxKeptShare = 0.55
	largeSaving  = 0.4
)

// trigger says why removing that many tokens would be worth a prune now, if it would.
func (p *Planner) trigger(m Moment, saving int) Trigger {
	size, whole := p.Size(m), p.unpruned(m)
	ceiling := float64(m.Model.Ceiling())
	switch {
	case m.Forced != "":
		return m.Forced
	case p.pressed(m) && (float64(saving) >= 0.04*ceiling || float64(size) > 0.96*ceiling && saving > 0):
		return Window
	case whole < p.options.ThresholdTokens || saving < leastSaving:
		return ""
	case m.Cold:
		return Cold
	}

	horizon := taskHorizon
	if p.conv.BetweenTurns() {
		horizon = turnHorizon
	}
	horizon += patience * float64(len(p.conv.Steps)-p.lastPrune())
	cache := m.Cache
	rewrite := (cache.Write - cache.Read) * float64(size-m.Overhead-saving)
	// Even with no cache to lose, a prune costs an endpoint request and perhaps the model's reasoning.
	if saving*10 >= size && cache.Read*float64(saving)*horizon >= rewrite {
		return Saving
	}
	// However the sums come out, a long conversation is not left nearly whole while much of it could go.
	if 2*whole >= 3*p.options.ThresholdTokens && float64(size) > maxKeptShare*float64(whole) && float64(saving) >= largeSaving*float64(size) {
		return Saving
	}
	return ""
}

// unpruned gives the tokens of the request with its view and no prune.
func (p *Planner) unpruned(m Moment) int { return m.Overhead + p.conv.Tokens - p.view.Saved }

// Size gives the tokens of the request as it would be sent now.
func (p *Planner) Size(m Moment) int { return p.unpruned(m) - p.request.Saved }

func (p *Planner) pressed(m Moment) bool {
	return m.Model.Window > 0 && float64(p.Size(m)) > pressure*float64(m.Model.Ceiling())
}

func (p *Planner) lastPrune() int {
	for i := len(p.applied) - 1; i >= 0; i-- {
		if h := p.applied[i]; p.prunes[h.prune].Trigger != "" {
			return h.step
		}
	}
	return p.firstStep()
}

// removable guesses what a judge would remove, cheaply enough for every step and rather too high than too low.
func (p *Planner) removable(m Moment) int {
	if p.pressed(m) {
		return p.Size(m) // what a judge has kept can go too
	}
	newest := len(p.conv.Steps) - 1
	seen, spare, steps := 0, 0, 0
	if n := len(p.applied); n > 0 {
		last := p.applied[n-1]
		if steps = newest - last.step; steps == 0 && p.prunes[last.prune].Anchor.equal(anchorAt(p.conv)) {
			return 0
		}
		end := len(p.conv.Messages)
		if steps > 0 {
			end = p.conv.Steps[last.step+1].Message
		}
		seen, spare = len(p.prunable(last.step, end)), p.prunes[last.prune].Spare
	}
	var judged, fresh int
	for i, call := range p.prunable(newest, len(p.conv.Messages)) {
		tokens := call.ResultTokens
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
	kept := max(0, judged-p.request.Saved-spare)
	return spare + int(removableShare*float64(fresh)) + kept*min(steps, fadeSteps/2)/fadeSteps
}

func (a Anchor) equal(b Anchor) bool {
	return a.Step.Key == b.Step.Key && (a.Prompt == nil) == (b.Prompt == nil)
}
