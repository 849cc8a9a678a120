package prune

import (
	"iter"
	"math"
	"slices"

	"fast-opencode-compaction/internal/conversation"
)

// advice is what the endpoint's answer makes of one call.
type advice struct {
	input, result float64 // multiply the judge's needs
	action        Action  // when set, it overrules them
	keepCall      bool
}

var noAdvice = advice{input: 1, result: 1}

// choose keeps each passage, and each step, whose need per token is above the cut-off.
func (q *Proposal) choose(cutoff float64, advised []advice) plan {
	chosen := plan{decisions: make([]Decision, len(q.candidates))}
	for from, to := range steps(q.candidates) {
		var truncated, dropped conversation.Size
		need, records := 0.0, 0
		droppable, ordered := q.candidates[from].Droppable, true
		for i := from; i < to; i++ {
			a := noAdvice
			if advised != nil {
				a = advised[i]
			}
			call := q.candidates[i].Call
			decision, shown := decide(call, q.assessments[i], cutoff, a)
			if decision.Action == Truncate {
				truncated = truncated.Plus(call.ResultSize).Minus(stubSize(decision.Shows))
			}
			chosen.decisions[i] = decision
			need += shown + a.input*q.assessments[i].Input
			records += conversation.Tokens(len(call.Tool) + min(len(call.Subject), subjectBytes) + recordBytes)
			droppable = droppable && !a.keepCall && a.action != Keep && a.action != Truncate
			ordered = ordered && a.action == Drop
		}

		if droppable {
			step := q.planner.conv.Steps[q.candidates[from].Step]
			for _, message := range q.planner.conv.Messages[step.Message : step.Last()+1] {
				dropped = dropped.Plus(message.Size)
			}
			dropped.Tokens -= records
			if from == 0 || chosen.decisions[from-1].Action != Drop {
				dropped.Tokens -= conversation.Tokens(noteBytes)
			}
		}
		if gain := dropped.Tokens - truncated.Tokens; gain > 0 && (ordered || need < cutoff*float64(gain)) {
			for i := from; i < to; i++ {
				chosen.decisions[i].Action, chosen.decisions[i].Shows = Drop, join(ends(q.candidates[i].Call))
			}
			truncated = dropped
		}
		chosen.saved = chosen.saved.Plus(truncated)
	}
	return chosen
}

const (
	recordBytes = 24
	noteBytes   = 50
)

// decide keeps or truncates one result, and gives the need of what then stays in view.
func decide(call *conversation.Call, assessment Assessment, cutoff float64, a advice) (Decision, float64) {
	decision := Decision{Key: call.Key, Ref: call.Ref, Action: Keep}
	shows, total, shown := ends(call), 0.0, 0.0
	room := len(call.Output)
	if a.action != "" {
		room /= 4 // the endpoint has ruled against the whole result
	}
	for _, passage := range assessment.Passages {
		total += passage.Need
		size := passage.Span[1] - passage.Span[0]
		if need := a.result * passage.Need; need/float64(passage.Tokens()) >= cutoff && (a.action == "" || size <= room) {
			shows, shown, room = append(shows, passage.Span), shown+need, room-size
		}
	}
	decision.Score = float32(math.Round(1000*(1-math.Exp(-total-assessment.Input))) / 1000)
	if shows = join(shows); a.action == Keep || cutoff == 0 || !shrinks(call, shows) {
		return decision, a.result * total
	}
	decision.Action, decision.Shows = Truncate, shows
	return decision, shown
}

// shrinks reports whether a stub is enough smaller to be worth its gaps.
func shrinks(call *conversation.Call, shows []Span) bool {
	return stubSize(shows).Tokens*10 < call.ResultSize.Tokens*9
}

// advised applies the endpoint's answers. With a numeric keepThreshold they decide; otherwise they move calls up and down
// the built-in judge's ranking, and that judge sets how much goes.
func (q *Proposal) advised(cutoff float64, answers []*Answer, pressed bool) plan {
	var calls, results []float64
	for _, answer := range answers {
		if answer != nil {
			calls, results = append(calls, answer.Call), append(results, answer.Result)
		}
	}
	typical := Answer{median(calls), median(results)}
	advised := make([]advice, len(answers))
	for i, answer := range answers {
		a := noAdvice
		switch {
		case answer == nil:
		case q.endpointDecides() && !pressed:
			a.action = answer.rule(*q.planner.options.KeepThreshold)
		default:
			a.input = math.Exp(answerWeight * (answer.Call - typical.Call))
			a.result = math.Exp(answerWeight * (answer.Result - typical.Result))
			a.keepCall = !pressed && answer.Call >= wantedScore
			if !pressed && answer.Result >= wantedScore {
				a.action = Keep
			}
		}
		advised[i] = a
	}
	chosen := q.choose(cutoff, advised)
	if !q.endpointDecides() {
		// Make up for what the endpoint kept, but not at any price.
		target := q.choose(cutoff, nil).saved.Tokens
		for raised := cutoff * 1.25; chosen.saved.Tokens < target-target/100 && raised < 4*cutoff; raised *= 1.25 {
			chosen = q.choose(raised, advised)
		}
	}
	return chosen
}

func (a Answer) rule(threshold float64) Action {
	switch {
	case a.Result >= threshold:
		return Keep
	case a.Call >= threshold:
		return Truncate
	}
	return Drop
}

func (q *Proposal) endpointDecides() bool {
	return q.planner.options.KeepThreshold != nil && q.planner.options.For(q.moment.Model.Name()).Provider != "local"
}

func (q *Proposal) advisedBy() string {
	if q.endpointDecides() {
		return "endpoint"
	}
	return "blend"
}

// Overrules reports whether answers that came after a prune would undo part of it.
func (p *Planner) Overrules(answers map[conversation.Ref]Answer) bool {
	for _, call := range p.conv.Calls {
		answer, ok := answers[call.Key]
		action, pruned := p.request.Actions[call.Index]
		if !ok {
			continue
		}
		if threshold := p.options.KeepThreshold; threshold != nil && pruned == (answer.rule(*threshold) == Keep) {
			return true
		}
		if wanted := answer.rule(wantedScore); p.options.KeepThreshold == nil && (pruned && wanted == Keep || action == Drop && wanted != Drop) {
			return true
		}
	}
	return false
}

// steps yields the range of each step's candidates.
func steps(candidates []Candidate) iter.Seq2[int, int] {
	return func(yield func(from, to int) bool) {
		for from, to := 0, 0; from < len(candidates); from = to {
			for to < len(candidates) && candidates[to].Step == candidates[from].Step {
				to++
			}
			if !yield(from, to) {
				return
			}
		}
	}
}

func median(values []float64) float64 {
	slices.Sort(values)
	return values[len(values)/2]
}
