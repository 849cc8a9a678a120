package prune

import (
	"math"
	"slices"
	"sort"

	"fast-opencode-compaction/internal/conversation"
)

// DefaultCutoff is the need per token below which text leaves. It trades the bill against blind steps; see docs/performance.md.
const DefaultCutoff = 1.05e-4

const (
	refetchSteps = 20  // what the model fetched again stays this long
	answerSteps  = 5   // an endpoint's answer holds this long
	wantedScore  = 0.5 // with keepThreshold "auto", a call that the endpoint scores this high stays
	answerWeight = 1.5 // how far other answers move a call's needs, as an exponent
)

// Proposal is a prune that is due, before the endpoint has had its say.
type Proposal struct {
	Trigger Trigger // empty when the judge found too little to remove

	planner     *Planner
	moment      Moment
	candidates  []Candidate
	assessments []Assessment
	local       plan
}

// plan is a decision for each candidate, with the tokens that they would save.
type plan struct {
	decisions []Decision
	saved     conversation.Size
}

// Due reports whether a prune may be worth it now, which on most steps it is not. It asks no judge.
func (p *Planner) Due(m Moment) bool {
	return len(p.conv.Steps)-p.firstStep() >= 2 && p.trigger(m, p.removable(m)) != ""
}

// Propose asks the built-in judge about a prune that is Due. The caller passes the result of Decide to Add.
func (p *Planner) Propose(m Moment) *Proposal {
	proposal := &Proposal{planner: p, moment: m, candidates: p.candidates(m)}
	proposal.assessments = p.judge.Assess(p.conv, p.view.Start, proposal.candidates)
	proposal.local = proposal.fit(func(cutoff float64, _ bool) plan { return proposal.choose(cutoff, nil) })
	saved := proposal.local.saved
	if proposal.endpointDecides() {
		saved = proposal.choose(math.Inf(1), nil).saved
	}
	proposal.Trigger = p.trigger(m, saved.Minus(p.pruned.Saved))
	return proposal
}

func (p *Planner) candidates(m Moment) []Candidate {
	newest := len(p.conv.Steps) - 1
	calls := p.prunable(newest, len(p.conv.Messages))
	pressed := p.pressed(m)
	if m.Calls > 0 && !pressed {
		calls = calls[:sort.Search(len(calls), func(i int) bool { return calls[i].Index >= m.Calls })]
	}
	candidates := make([]Candidate, 0, len(calls))
	prunedAt := map[[2]string]int{}
	for _, call := range calls {
		signature := [2]string{call.Tool, call.Input}
		since, pruned := prunedAt[signature]
		refetched := call.Kind == conversation.RecallTool || pruned && since < call.Step
		if s := p.states[call.Key]; s != nil && s.since >= 0 {
			refetched = false // the window has already taken it
			if !pruned {
				prunedAt[signature] = s.since
			}
		}
		if p.protected(call) || call.At.Message == 0 || refetched && !pressed && newest-call.Step < refetchSteps {
			continue
		}
		candidates = append(candidates, Candidate{Call: call})
	}
	for from, to := range steps(candidates) {
		step := p.conv.Steps[candidates[from].Step]
		droppable := to-from == len(step.Calls) && p.droppable(candidates[from].Step)
		for i := from; i < to; i++ {
			candidates[i].Droppable = droppable
		}
	}
	return candidates
}

// Questions lists the calls to ask the endpoint about: those that are still whole and could shrink, unless it has lately answered.
func (q *Proposal) Questions() []*conversation.Call {
	if q.Trigger == "" {
		return nil
	}
	var calls []*conversation.Call
	for _, candidate := range q.candidates {
		_, pruned := q.planner.request.Actions[candidate.Index]
		s := q.planner.states[candidate.Key]
		answered := s != nil && s.Answer != nil && (pruned || len(q.planner.conv.Steps)-s.step < answerSteps)
		if !pruned && !answered && (candidate.Droppable || shrinks(candidate.Call, join(ends(candidate.Call)))) {
			calls = append(calls, candidate.Call)
		}
	}
	return calls
}

// Decide gives the prune, from the built-in judge and the endpoint's answers, which may be few or none.
func (q *Proposal) Decide(fresh map[conversation.Ref]Answer) Prune {
	p := q.planner
	prune := Prune{Time: q.moment.Now, Trigger: q.Trigger, Anchor: anchorAt(p.conv)}
	if q.Trigger == "" {
		prune.Spare = max(0, q.local.saved.Tokens-p.pruned.Saved.Tokens)
		return prune
	}

	answers := make([]*Answer, len(q.candidates))
	for i, candidate := range q.candidates {
		if answer, ok := fresh[candidate.Key]; ok {
			answers[i] = &answer
		} else if s := p.states[candidate.Key]; s != nil {
			answers[i] = s.Answer
		}
	}
	chosen := q.local
	prune.Judge = "local"
	if slices.ContainsFunc(answers, func(a *Answer) bool { return a != nil }) {
		chosen = q.fit(func(cutoff float64, pressed bool) plan { return q.advised(cutoff, answers, pressed) })
		if len(fresh) > 0 {
			prune.Judge = q.advisedBy()
		}
	}

	// The endpoint may have saved so many calls that the rest is not worth the cache. Its answers are kept all the same.
	saving := chosen.saved.Minus(p.pruned.Saved)
	worthwhile := p.trigger(q.moment, saving.Plus(saving)) != ""
	for i, decision := range chosen.decisions {
		before := p.decisionOf(q.candidates[i].Call)
		if !worthwhile {
			decision.Action, decision.Shows = Keep, nil
			if before != nil {
				decision.Action, decision.Shows = before.Action, before.Shows
			}
		}
		decision.Answer = answers[i]
		_, asked := fresh[decision.Key]
		if asked || before == nil || before.Action != decision.Action || !slices.Equal(before.Shows, decision.Shows) {
			prune.Decisions = append(prune.Decisions, decision)
		}
	}
	return prune
}

// fit raises the cut-off until the request is well inside the provider's limits, when it is near one.
func (q *Proposal) fit(choose func(cutoff float64, pressed bool) plan) plan {
	cutoff := DefaultCutoff
	if threshold := q.planner.options.KeepThreshold; threshold != nil && !q.endpointDecides() {
		cutoff *= math.Pow(*threshold/(1-*threshold), 2)
	}
	chosen := choose(cutoff, false)
	over := func(share float64) bool { return q.planner.fullness(q.moment, chosen.saved) > share }
	if !over(relief) {
		return chosen
	}
	// The endpoint's wishes give way only to the window's edge itself.
	for _, pressed := range []bool{false, true} {
		for raised := max(cutoff, DefaultCutoff); over(relief) && !math.IsInf(raised, 1); raised *= 2 {
			chosen = choose(raised, pressed)
			if raised > 100*DefaultCutoff {
				chosen = choose(math.Inf(1), pressed)
				break
			}
		}
		if !over(pressure) {
			break
		}
	}
	return chosen
}
