package prune

import (
	"math"
	"slices"

	"fast-opencode-compaction/internal/conversation"
)

// choose keeps each passage whose need per token is above the cut-off. The first calls of the working set, up to released,
// are pruned like any other.
func (q *Proposal) choose(cutoff float64, advised map[int]advice, released int) plan {
	p := q.planner
	var chosen plan
	add := func(call *conversation.Call, decision Decision) {
		decision.Key, decision.Ref = call.Key, call.Ref
		chosen.calls, chosen.decisions = append(chosen.calls, call), append(chosen.decisions, decision)
	}
	for from, to := range byStep(q.candidates, func(call Candidate) int { return call.Step }) {
		decisions, missed := q.chooseStep(from, to, cutoff, advised)
		chosen.missed += missed
		for i, decision := range decisions {
			add(q.candidates[from+i].Call, decision)
		}
	}
	for i, call := range q.working {
		if i < released {
			add(call, Decision{Action: Drop, Overruled: p.calls[call.Index].pin})
		} else {
			add(call, Decision{Action: Keep})
		}
	}
	decisions := p.decisions()
	for i, call := range chosen.calls {
		decisions[call.Index] = &chosen.decisions[i]
	}
	chosen.saved = p.render(decisions).Saved
	return chosen
}

// chooseStep decides about the candidates of one step, and gives the need of what would leave their results for the first
// time. A step that can be folded is, since its fold can quote all that the judge wants of it.
func (q *Proposal) chooseStep(from, to int, cutoff float64, advised map[int]advice) (decisions []Decision, missed float64) {
	droppable := q.candidates[from].Droppable && cutoff > 0
	for _, call := range q.candidates[from:to] {
		a := advised[call.Index]
		droppable = droppable && a.action != Keep && a.action != Truncate && !a.keepStep
	}
	for i, call := range q.candidates[from:to] {
		a, assessment := advised[call.Index], q.assessments[from+i]
		quotes := pick(assessment, cutoff/math.Exp(a.weight))
		for limit := cutoff; (a.action == Truncate || a.action == Drop) && spanBytes(quotes.Result) > len(call.Output)/4; limit *= 2 {
			quotes = pick(assessment, limit+DefaultCutoff) // the endpoint has ruled against the whole result
		}
		d := Decision{Action: Drop, Quotes: quotes, Score: assessment.score()}
		if !droppable {
			d.Action, d.Shows = Truncate, join(append(q.planner.ends(call.Call), quotes.Result...))
			d.Quotes = Quotes{Mentions: slices.DeleteFunc(slices.Clone(quotes.Mentions), func(m Mention) bool { return m.Source != Result })}
		}
		if !droppable && (a.action == Keep || cutoff == 0 || !shrinks(call.Call, d.Shows)) {
			d = Decision{Action: Keep, Score: d.Score}
		} else if q.planner.pruned.Action(call.Call) == Keep {
			missed += quotes.miss(assessment)
		}
		decisions = append(decisions, d)
	}
	return decisions, missed
}
