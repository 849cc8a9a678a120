package prune

import (
	"cmp"
	"maps"
	"slices"

	"fast-opencode-compaction/internal/conversation"
)

const (
	answerSteps  = 5   // an answer about a call that is still whole holds this long
	wantedScore  = 0.5 // with keepThreshold "auto", the endpoint wants a call that it scores this high
	wantedShare  = 0.1 // of the tokens that it has answered for, at most this much stays for being wanted
	answerWeight = 0.4 // how far other answers move a call's needs, as an exponent; at this, random answers do no harm
)

// advice is what the endpoint's answer makes of one call. The zero value changes nothing.
type advice struct {
	weight   float64 // the logarithm of what multiplies the judge's needs
	action   Action  // when set, it overrules them
	keepStep bool
}

// Questions lists the calls to ask the endpoint about: those that are still whole and could shrink, unless it has lately answered.
func (q *Proposal) Questions() (calls []*conversation.Call) {
	p := q.planner
	for _, candidate := range q.candidates {
		h := &p.calls[candidate.Index].history
		answered := h.decision != nil && h.decision.Answer != nil && len(p.conv.Steps)-h.step < answerSteps
		if q.Trigger != "" && p.request.Action(candidate.Call) == Keep && !answered && (candidate.Droppable || shrinks(candidate.Call, p.ends(candidate.Call))) {
			calls = append(calls, candidate.Call)
		}
	}
	return calls
}

// answers gives the fresh answers, and the stored ones where there is none, by call.
func (q *Proposal) answers(fresh map[conversation.Ref]Answer) map[int]Answer {
	answers := map[int]Answer{}
	for _, candidate := range q.candidates {
		if answer, ok := fresh[candidate.Key]; ok {
			answers[candidate.Index] = answer
		} else if stored := q.planner.calls[candidate.Index].decision; stored != nil && stored.Answer != nil {
			answers[candidate.Index] = *stored.Answer
		}
	}
	return answers
}

// advise applies the endpoint's answers. With a numeric keepThreshold they decide. Otherwise they move calls up and down the
// built-in judge's ranking, and keep the few that stand out.
func (q *Proposal) advise(answers map[int]Answer) map[int]advice {
	advised := make(map[int]advice, len(answers))
	mean := 0.0
	for _, index := range slices.Sorted(maps.Keys(answers)) {
		mean += answers[index].Result / float64(len(answers))
	}
	for index, answer := range answers {
		if q.endpointDecides() {
			advised[index] = advice{action: answer.rule(*q.planner.options.KeepThreshold)}
		} else {
			advised[index] = advice{weight: answerWeight * (answer.Result - mean)}
		}
	}
	if !q.endpointDecides() {
		for _, index := range q.planner.wanted(answers) {
			a := advised[index]
			if a.keepStep = true; answers[index].Result >= wantedScore {
				a.action = Keep
			}
			advised[index] = a
		}
	}
	return advised
}

// wanted gives the calls that stay because the endpoint says so: its best, up to a small share of the tokens that it has
// answered for. Its scores are not calibrated, so one that wants a large part of the calls is taken to want none.
func (p *Planner) wanted(answers map[int]Answer) (calls []int) {
	score := func(index int) float64 { return max(answers[index].Call, answers[index].Result) }
	room := 0
	for index := range answers {
		if room += p.conv.Calls[index].ResultSize.Tokens; score(index) >= wantedScore {
			calls = append(calls, index)
		}
	}
	if 4*len(calls) > max(4, len(answers)) {
		return nil
	}
	slices.SortFunc(calls, func(a, b int) int { return cmp.Or(cmp.Compare(score(b), score(a)), b-a) })
	room = int(wantedShare * float64(room))
	for i, index := range calls {
		if room -= p.conv.Calls[index].ResultSize.Tokens; room < 0 {
			return calls[:max(1, i)]
		}
	}
	return calls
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
func (p *Planner) Overrules(late map[conversation.Ref]Answer) bool {
	answers := map[int]Answer{}
	for key, answer := range late {
		if index, found := p.byKey[key]; found {
			answers[index] = answer
		}
	}
	if threshold := p.options.KeepThreshold; threshold != nil {
		return slices.ContainsFunc(slices.Collect(maps.Keys(answers)), func(index int) bool {
			return (p.request.Action(p.conv.Calls[index]) == Keep) != (answers[index].rule(*threshold) == Keep)
		})
	}
	return slices.ContainsFunc(p.wanted(answers), func(index int) bool {
		action := p.request.Action(p.conv.Calls[index])
		return action == Drop || action == Truncate && answers[index].Result >= wantedScore
	})
}
