package judge

import (
	"slices"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/prune"
)

const (
	blockLines = 16
	blockBytes = 1100
)

// survey prepares one assessment of a conversation. Each fact that only candidates show gets one home among them, the place where it
// is judged, so that what several results repeat is kept once.
type survey struct {
	*history
	conv       *conversation.Conversation
	candidates []prune.Candidate
	topics     *topics
	homes      []home // by fact
	mood       mood
}

// home is a line of a candidate's result or input.
type home struct {
	text *text // nil for a fact without one
	line int32
}

// inView is the home of the facts that stay in the request whatever is decided.
var inView = &text{}

func newSurvey(h *history, c *conversation.Conversation, start int, candidates []prune.Candidate) *survey {
	h.follow(c, start)
	s := &survey{history: h, conv: c, candidates: candidates, topics: newTopics(c), mood: moodOf(c)}
	mayGo := make(map[*text]bool, 2*len(candidates))
	var subjects []fact
	for _, call := range candidates {
		mayGo[h.at(call.Result)] = true
		if call.Droppable {
			step := c.Steps[call.Step]
			for _, texts := range h.texts[step.Message-start : step.End-start] {
				for i := range texts {
					mayGo[&texts[i]] = true
				}
			}
			subjects = h.appendNames(subjects, prune.Subject(call.Call))
		}
	}
	h.grow()
	s.homes = make([]home, len(h.facts))
	stays := func(f fact) { s.homes[f].text = inView }
	for _, f := range subjects {
		stays(f)
	}
	for _, texts := range h.texts {
		for i := range texts {
			if !mayGo[&texts[i]] {
				texts[i].each(stays)
			}
		}
	}

	// The newest copy of a line is the one that still matches the file. A name is cheaper to keep in a result, by the line.
	for _, call := range slices.Backward(candidates) {
		s.houseLines(h.at(call.Result))
		s.houseNames(h.at(call.Result), true)
		if call.Droppable {
			s.houseLines(h.at(call.At))
		}
	}
	for _, call := range slices.Backward(candidates) {
		if call.Droppable {
			s.houseNames(h.at(call.At), false)
		}
	}
	return s
}

func (s *survey) houseLines(t *text) {
	for i := range t.lines {
		if f := t.lines[i].fact; f != noFact && s.homes[f].text == nil {
			s.homes[f] = home{t, int32(i)}
		}
	}
}

// houseNames gives names without a home one in t. With move, it also takes those for which t has a better line.
func (s *survey) houseNames(t *text, move bool) {
	for i := range t.lines {
		for _, name := range t.namesOf(i) {
			if at := &s.homes[name]; at.text == nil || move && at.text != inView && t.lines[i].betterThan(&at.text.lines[at.line]) {
				*at = home{t, int32(i)}
			}
		}
	}
}

// betterThan prefers the declaration of a name to its uses, and then the shorter line.
func (l *line) betterThan(other *line) bool {
	if l.declaration != other.declaration {
		return l.declaration
	}
	return l.end-l.start < other.end-other.start
}

// item is a name, or a block of lines, whose need is to be predicted.
type item struct {
	inInput  bool
	block    bool
	span     prune.Span
	facts    []fact // those at home in it
	features *row
}

// each visits every item but those of skimmed calls.
func (s *survey) each(visit func(*item)) {
	for _, call := range s.candidates {
		if !s.skimmed(call.Call) {
			s.eachOf(call, visit)
		}
	}
}

// eachOf visits a candidate's items, and changes nothing in the survey. What it passes is valid only until visit returns.
func (s *survey) eachOf(call prune.Candidate, visit func(*item)) {
	it := item{features: &row{}}
	s.callFeatures(it.features, call.Call)
	s.eachIn(s.at(call.Result), &it, visit)
	if call.Droppable {
		it.inInput, it.features[inInput] = true, 1
		s.eachIn(s.at(call.At), &it, visit)
	}
}

func (s *survey) eachIn(t *text, it *item, visit func(*item)) {
	heat := s.heatOf(t)
	for from, to := 0, 0; from < len(t.lines); from = to {
		for to < len(t.lines) && to-from < blockLines && t.lines[to].start-t.lines[from].start < blockBytes {
			to++
		}
		s.blockFeatures(it.features, t, from, to, heat)
		it.block, it.facts = true, it.facts[:0]
		for i := from; i < to; i++ {
			if f := t.lines[i].fact; s.homes[f].text == t {
				it.facts = append(it.facts, f)
			}
		}
		it.features[homeLines] = float32(len(it.facts))
		if it.span = (prune.Span{int(t.lines[from].start), int(t.lines[to-1].end)}); len(it.facts) > 0 {
			visit(it)
		}

		it.block = false
		for i := from; i < to; i++ {
			for place, name := range t.namesOf(i) {
				if s.homes[name] != (home{t, int32(i)}) || slices.Index(t.namesOf(i), name) < place {
					continue
				}
				s.nameFeatures(it.features, name, t, i, place)
				it.span, it.facts = prune.Span{int(t.lines[i].start), int(t.lines[i].end)}, append(it.facts[:0], name)
				visit(it)
			}
		}
	}
}
