package prune

import (
	"cmp"
	"math"
	"slices"

	"fast-opencode-compaction/internal/conversation"
)

const (
	// A text with more gaps than this is hard to read, and a longer list of names says little about its source.
	maxPassages, maxMentions = 8, 24
	// What introduces a call's passages, and half that its mentions.
	headingTokens = 20
)

// score gives the chance that a later step needs anything of the call.
func (a Assessment) score() float32 {
	return float32(math.Round(1000*(1-math.Exp(-new(Quotes).miss(a)))) / 1000)
}

// miss gives the need of all that the quotes leave out.
func (q *Quotes) miss(a Assessment) (need float64) {
	for _, passage := range a {
		if !q.holds(passage) {
			need += passage.Need
		}
	}
	return need
}

func (q *Quotes) holds(p Passage) bool {
	return p.Source == Label && q.Named || p.Word && slices.Contains(q.Mentions, Mention{p.Source, p.Span}) ||
		slices.ContainsFunc([sources][]Span{q.Result, q.Input, q.Said}[p.Source], func(s Span) bool { return s[0] <= p.Span[0] && p.Span[1] <= s[1] })
}

// worth gives by how much a passage's need exceeds its cost.
func (p Passage) worth(cutoff float64) float64 { return p.Need - cutoff*p.tokens() }

func inOrder(a, b Passage) int { return cmp.Or(cmp.Compare(a.Source, b.Source), a.Span[0]-b.Span[0]) }

// pick gives the lines that are worth their tokens, and then the names in the other lines that are.
func pick(assessment Assessment, cutoff float64) (q Quotes) {
	words := slices.DeleteFunc(slices.Clone(assessment), func(p Passage) bool { return !p.Word })
	slices.SortStableFunc(words, inOrder)
	var lines [sources][]Passage
	for _, passage := range assessment {
		if passage.Word {
			continue
		}
		// Lines that stay spare the mentions of their names.
		at, _ := slices.BinarySearchFunc(words, passage, inOrder)
		for ; at < len(words) && words[at].Source == passage.Source && words[at].Span[1] <= passage.Span[1]; at++ {
			passage.Need += min(words[at].Need, cutoff*words[at].tokens())
		}
		if passage.worth(cutoff) >= 0 {
			lines[passage.Source] = append(lines[passage.Source], passage)
		}
	}
	for source, spans := range map[Source]*[]Span{Result: &q.Result, Input: &q.Input, Narration: &q.Said} {
		for _, passage := range best(joined(lines[source]), maxPassages, cutoff, headingTokens) {
			*spans = append(*spans, passage.Span)
		}
	}
	q.Named = len(lines[Label]) > 0
	words = slices.DeleteFunc(words, func(p Passage) bool { return p.worth(cutoff) < 0 || q.holds(p) })
	for _, word := range best(words, maxMentions, cutoff, headingTokens/2) {
		q.Mentions = append(q.Mentions, Mention{word.Source, word.Span})
	}
	return q
}

// joined merges the passages that touch or nearly do.
func joined(passages []Passage) (merged []Passage) {
	slices.SortStableFunc(passages, inOrder)
	for _, passage := range passages {
		if last := len(merged) - 1; last >= 0 && passage.Span[0] <= merged[last].Span[1]+joinBytes {
			merged[last].Span[1], merged[last].Need = max(merged[last].Span[1], passage.Span[1]), merged[last].Need+passage.Need
		} else {
			merged = append(merged, passage)
		}
	}
	return merged
}

// best gives the most worthwhile passages in their order, or none unless together they are worth their heading too.
func best(passages []Passage, most int, cutoff, heading float64) []Passage {
	slices.SortStableFunc(passages, func(a, b Passage) int { return cmp.Compare(b.worth(cutoff), a.worth(cutoff)) })
	passages = passages[:min(len(passages), most)]
	total := -cutoff * heading
	for _, passage := range passages {
		total += passage.worth(cutoff)
	}
	if total < 0 {
		return nil
	}
	slices.SortFunc(passages, inOrder)
	return passages
}

// cutoffFor raises a cut-off until the quotes take no more than that many tokens.
func cutoffFor(assessments []Assessment, cutoff, budget float64) float64 {
	for ; ; cutoff *= 1.2 {
		size := 0
		for _, assessment := range assessments {
			q := pick(assessment, cutoff)
			size += spanBytes(q.Result) + spanBytes(q.Input) + spanBytes(q.Said)
			for _, mention := range q.Mentions {
				size += mention.Span.Len()
			}
		}
		if float64(conversation.Tokens(size)) <= budget {
			return cutoff
		}
	}
}
