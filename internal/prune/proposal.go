package prune

import (
	"cmp"
	"iter"
	"math"
	"slices"

	"fast-opencode-compaction/internal/conversation"
)

const (
	// DefaultCutoff is the need per token below which text leaves. It trades the bill against blind steps, and is set where
	// those are half of batched clearing's; see docs/performance.md.
	DefaultCutoff = 1.65e-4
	// maxQuoted bounds the tokens that a prune keeps of old calls. More saves few mistakes, and delays the first prune.
	maxQuoted = 23_000
	// A prune waits while much of what would go is nearly worth keeping, as it is between reading and editing. That need
	// counts double, but only up to a share of thresholdTokens, so that a request that keeps growing is pruned in the end.
	missedWeight, maxMissed = 2, 0.75

	// A call is judged for settledSteps, for keptSteps while anything of it is shown, and whenever its file has come up in
	// the last activeSteps. Judging older ones too saved no mistakes.
	settledSteps, keptSteps, activeSteps = 60, 240, 10
)

// Proposal is a prune that is due, before the endpoint has had its say.
type Proposal struct {
	Trigger Trigger // empty when the judge found too little to remove

	planner     *Planner
	moment      Moment
	candidates  []Candidate
	assessments []Assessment
	working     []*conversation.Call // the working set and then each pin's calls, the oldest pin and the largest first
	pinned      int                  // how many are the latter
	cutoff      float64              // the usual one, before any limit of the provider raises it
	local       plan
	missed      int // what the local plan risks, in tokens
}

// plan is a decision for each call that a proposal covers, with what the request would then lack.
type plan struct {
	decisions []Decision
	calls     []*conversation.Call
	saved     conversation.Size
	missed    float64 // the need of what goes from calls that are still whole
}

// Due reports whether a prune may be worth it now, which on most steps it is not. It asks no judge.
func (p *Planner) Due(m Moment) bool {
	if len(p.conv.Steps)-p.firstStep() < 2 {
		return false
	}
	removable, missed := p.removable(m)
	return p.trigger(m, removable, missed) != ""
}

// Propose asks the built-in judge about a prune that is Due. The caller passes the result of Decide to Add.
func (p *Planner) Propose(m Moment) *Proposal {
	q := &Proposal{planner: p, moment: m}
	scene := q.gather()
	q.assessments = p.judge.Assess(p.conv, scene)
	q.cutoff = cutoffFor(q.assessments, DefaultCutoff, maxQuoted) * q.boldness()
	q.local = q.fit(nil)
	saved := q.local.saved
	if q.endpointDecides() {
		saved = q.choose(math.Inf(1), nil, 0).saved
	} else if q.local.missed > 0 {
		q.missed = int(min(maxMissed*float64(p.options.ThresholdTokens), missedWeight*q.local.missed/(DefaultCutoff*q.boldness())))
	}
	q.Trigger = p.trigger(m, saved.Minus(p.pruned.Saved), q.missed)
	return q
}

// gather sorts the calls that are old enough to prune. A step that is long gone, and whose files have not come up again,
// is not judged anew, so that a prune's work does not grow with the conversation.
func (q *Proposal) gather() Scene {
	p, c := q.planner, q.planner.conv
	newest := len(c.Steps) - 1
	from, to := p.prunable(newest, len(c.Messages))
	working := p.workingSet(from, to)
	for index := from; index < to; index++ {
		if p.calls[index].pin > 0 {
			working[index] = true
		}
	}
	if limit := q.moment.Calls; limit > 0 && !p.Pressed(q.moment) {
		to = max(from, min(to, limit))
	}
	active := map[string]bool{}
	for _, call := range c.Calls[c.CallsBefore(c.Steps[max(0, newest-activeSteps)].Message):] {
		for _, name := range call.Paths {
			active[FileKey(name)] = true
		}
	}
	matters := func(call *conversation.Call) bool {
		if age := newest - call.Step; age < settledSteps || age < keptSteps && p.shows(call) {
			return true
		}
		return slices.ContainsFunc(call.Paths, func(name string) bool { return active[FileKey(name)] })
	}

	scene := Scene{Start: p.view.Start, Folded: make([]bool, len(c.Steps))}
	old := c.Calls[from:to]
	for start, end := range byStep(old, func(call *conversation.Call) int { return call.Step }) {
		calls := old[start:end]
		index := calls[0].Step
		whole, judged := len(calls) == len(c.Steps[index].Calls), slices.ContainsFunc(calls, matters)
		if !judged && whole && p.pruned.Action(calls[0]) == Drop && !slices.ContainsFunc(calls, func(call *conversation.Call) bool { return working[call.Index] || p.shows(call) }) {
			scene.Folded[index] = true
			continue
		}
		var free []Candidate
		for _, call := range calls {
			switch {
			case p.calls[call.Index].protected:
			case working[call.Index]:
				q.working = append(q.working, call)
			case call.At.Message > 0:
				free = append(free, Candidate{Call: call})
			}
		}
		droppable := whole && len(free) == len(calls) && p.droppable(index)
		for _, candidate := range free {
			candidate.Droppable, candidate.Settled = droppable, !judged
			q.candidates = append(q.candidates, candidate)
		}
	}
	pin := func(call *conversation.Call) int64 { return p.calls[call.Index].pin }
	slices.SortStableFunc(q.working, func(a, b *conversation.Call) int {
		return cmp.Or(cmp.Compare(pin(a), pin(b)), b.ResultSize.Bytes+len(b.Input)-a.ResultSize.Bytes-len(a.Input))
	})
	if first := slices.IndexFunc(q.working, func(call *conversation.Call) bool { return pin(call) > 0 }); first >= 0 {
		q.pinned = len(q.working) - first
	}
	scene.Candidates = q.candidates
	return scene
}

// shows reports whether an earlier prune has left anything of a call.
func (p *Planner) shows(call *conversation.Call) bool {
	decision := p.calls[call.Index].decision
	return decision != nil && (decision.Action != Drop || !decision.Quotes.empty())
}

// byStep yields the range of each step's calls.
func byStep[T any](calls []T, stepOf func(T) int) iter.Seq2[int, int] {
	return func(yield func(from, to int) bool) {
		for from, to := 0, 0; from < len(calls); from = to {
			for to < len(calls) && stepOf(calls[to]) == stepOf(calls[from]) {
				to++
			}
			if !yield(from, to) {
				return
			}
		}
	}
}

// Decide gives the prune, from the built-in judge and the endpoint's answers, which may be few or none.
func (q *Proposal) Decide(fresh map[conversation.Ref]Answer) Prune {
	p := q.planner
	prune := Prune{Time: q.moment.Now, Trigger: q.Trigger, Anchor: anchorAt(p.conv)}
	if q.Trigger == "" {
		prune.Spare, prune.Missed = max(0, q.local.saved.Tokens-p.pruned.Saved.Tokens), q.missed
		return prune
	}
	answers := q.answers(fresh)
	chosen := q.local
	if prune.Judge = "local"; len(answers) > 0 {
		if chosen = q.fit(answers); len(fresh) > 0 {
			prune.Judge = q.advisedBy()
		}
	}

	// The endpoint may have saved so many calls that the rest is not worth the cache. Its answers are kept all the same.
	saving := chosen.saved.Minus(p.pruned.Saved)
	worthwhile := len(answers) == 0 || p.trigger(q.moment, saving.Plus(saving), 0) != ""
	for i, decision := range chosen.decisions {
		before := p.calls[chosen.calls[i].Index].decision
		if !worthwhile {
			decision.Action, decision.Shows, decision.Quotes = Keep, nil, Quotes{}
			if before != nil {
				decision = *before
			}
		}
		if answer, answered := answers[chosen.calls[i].Index]; answered {
			decision.Answer = &answer
		}
		if _, asked := fresh[decision.Key]; asked || before == nil || !decision.sameAs(before) {
			prune.Decisions = append(prune.Decisions, decision)
		}
	}
	return prune
}

// boldness is what keepThreshold multiplies the built-in judge's cut-off by.
func (q *Proposal) boldness() float64 {
	if threshold := q.planner.options.KeepThreshold; threshold != nil && !q.endpointDecides() {
		return math.Pow(*threshold/(1-*threshold), 2)
	}
	return 1
}

// fit chooses at the usual cut-off. Near a limit of the provider it gives up, in turn, what the judge would keep, what the
// endpoint would, the working set, and what is pinned.
func (q *Proposal) fit(answers map[int]Answer) plan {
	advised := q.advise(answers)
	chosen := q.choose(q.cutoff, advised, 0)
	over := func(share float64) bool { return q.planner.fullness(q.moment, chosen.saved) > share }
	raise := func(advised map[int]advice) {
		for _, factor := range []float64{1, 2, 4, 8, 32, math.Inf(1)} {
			if over(relief) {
				chosen = q.choose(factor*max(q.cutoff, DefaultCutoff), advised, 0)
			}
		}
	}
	if raise(advised); over(pressure) && len(advised) > 0 {
		raise(nil)
	}
	release := func(from, count int) {
		for released := 1; over(pressure) && released < 2*count; released *= 2 {
			chosen = q.choose(math.Inf(1), nil, from+min(released, count))
		}
	}
	release(0, len(q.working)-q.pinned)
	release(len(q.working)-q.pinned, q.pinned)
	return chosen
}
