package judge

import (
	"slices"
	"strings"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/prune"
)

const (
	// A block is about what one edit quotes.
	blockLines, blockBytes = 12, 1100
	sources                = prune.Label + 1
	pathBytes              = 60 // of a path that is mentioned
)

// survey prepares one assessment of a conversation. Each fact that only candidates show gets one home among them, the line
// where it is judged, so that what several results repeat is kept once.
type survey struct {
	*history
	conv   *conversation.Conversation
	topics *topics
	common row // the conversation's features
}

// home is a line of a candidate. It holds only for the survey that has its round.
type home struct {
	text        *text
	line, round int32
}

// inView is the home of the facts that stay in the request whatever is decided.
var inView = &text{}

func newSurvey(h *history, c *conversation.Conversation, scene prune.Scene) *survey {
	h.follow(c, scene.Start)
	h.round++
	s := &survey{history: h, conv: c, topics: newTopics(c)}
	s.common = s.conversationFeatures()
	stays := func(f fact) { s.facts[f].home = home{inView, 0, s.round} }
	mayGo, droppable := make(map[conversation.Place]bool, len(scene.Candidates)), slices.Clone(scene.Folded)
	for _, call := range scene.Candidates {
		mayGo[call.Result], droppable[call.Step] = true, call.Droppable
		if call.Droppable && call.Changes() && !call.Settled { // a fold names every changed file
			s.label(call.Call).each(stays)
		}
	}
	for index := scene.Start; index < len(c.Messages); index++ {
		if step := c.Messages[index].Step; step >= 0 && droppable[step] && index <= c.Steps[step].Last() {
			continue
		}
		for part := range c.Messages[index].Parts {
			if at := (conversation.Place{Message: index, Part: part}); !mayGo[at] {
				s.at(at).each(stays)
			}
		}
	}
	// The newest copy of a line is the one that still matches the file.
	for _, call := range slices.Backward(scene.Candidates) {
		for _, t := range s.textsOf(call) {
			if t != nil {
				s.house(t)
			}
		}
	}
	return s
}

// textsOf gives the texts that a candidate could lose, by prune.Source.
func (s *survey) textsOf(call prune.Candidate) (texts [sources]*text) {
	if call.Settled {
		return texts
	}
	if texts[prune.Result] = s.at(call.Result); call.Droppable {
		texts[prune.Input], texts[prune.Label] = s.at(call.At), s.label(call.Call)
		if step := s.conv.Steps[call.Step]; step.Calls[0] == call.Call {
			if narration, at := s.conv.Narration(step); narration != "" {
				texts[prune.Narration] = s.at(at)
			}
		}
	}
	return texts
}

// house gives a home in t to the facts that have none, and to the names for which t has a better line.
func (s *survey) house(t *text) {
	for i := range t.lines {
		l, here := &t.lines[i], home{t, int32(i), s.round}
		if l.unquotable {
			continue
		}
		for _, f := range [...]fact{l.fact, l.pair} {
			if at := &s.facts[f].home; f != noFact && at.round != s.round {
				*at = here
			}
		}
		for _, name := range t.namesOf(i) {
			if at := &s.facts[name].home; at.round != s.round || at.text != inView && l.betterThan(&at.text.lines[at.line]) {
				*at = here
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
	source   prune.Source
	block    bool
	word     bool
	span     prune.Span
	facts    []fact // those at home in it
	features *row
}

// eachOf visits a candidate's items, and changes nothing in the survey. What it passes is valid only until visit returns.
func (s *survey) eachOf(call prune.Candidate, visit func(*item)) {
	if call.Settled {
		return
	}
	it := item{features: new(s.common)}
	s.callFeatures(it.features, call.Call)
	for from, t := range s.textsOf(call) {
		if t != nil {
			it.source, it.features[source] = prune.Source(from), float32(from)
			s.fileFeatures(it.features, int32(call.Step), call.Paths)
			s.eachIn(t, int32(call.Step), &it, visit)
		}
	}
}

func (s *survey) eachIn(t *text, step int32, it *item, visit func(*item)) {
	heat, sections := s.heatOf(t), t.sections
	for from, to := 0, 0; from < len(t.lines); from = to {
		for ; len(sections) > 0 && sections[0].line <= from; sections = sections[1:] {
			s.fileFeatures(it.features, step, []string{sections[0].file})
			it.features[inDiff] = 1
		}
		if to++; t.lines[from].unquotable {
			continue
		}
		for to < len(t.lines) && to-from < blockLines && t.lines[to].start-t.lines[from].start < blockBytes && !t.lines[to].unquotable && (len(sections) == 0 || to < sections[0].line) {
			to++
		}
		it.block, it.word, it.facts = true, false, it.facts[:0]
		for i := from; i < to; i++ {
			for _, f := range [...]fact{t.lines[i].fact, t.lines[i].pair} {
				if f != noFact && s.facts[f].home.text == t {
					it.facts = append(it.facts, f)
				}
			}
		}
		// The next block's first pair needs this block's last line.
		for next := to; next < min(len(t.lines), to+8) && len(it.facts) > 0; next++ {
			if l := &t.lines[next]; l.fact != noFact {
				if l.pair != noFact && s.facts[l.pair].home.text == t {
					it.facts = append(it.facts, l.pair)
				}
				break
			}
		}
		described := false
		describe := func() {
			if !described {
				s.blockFeatures(it.features, t, from, to, heat)
			}
			described = true
		}
		it.features[homeLines] = float32(len(it.facts))
		if it.span = (prune.Span{int(t.lines[from].start), int(t.lines[to-1].end)}); len(it.facts) > 0 && it.source <= prune.Input {
			describe()
			visit(it)
		}

		it.block = false
		for i := from; i < to; i++ {
			for place, name := range t.namesOf(i) {
				if s.facts[name].home != (home{t, int32(i), s.round}) || slices.Index(t.namesOf(i), name) < place {
					continue
				}
				describe()
				s.nameFeatures(it.features, name, t, i, place)
				it.span, it.facts = prune.Span{int(t.lines[i].start), int(t.lines[i].end)}, append(it.facts[:0], name)
				if it.word = it.source != prune.Label; it.word {
					it.span = wordAround(t.source, it.span, s.spellings[name])
				}
				visit(it)
			}
		}
	}
}

// wordAround finds a name in its line, with the folders before it if it is part of a path.
func wordAround(source string, line prune.Span, name string) prune.Span {
	start := line[0] + max(0, strings.Index(source[line[0]:line[1]], name))
	end := min(line[1], start+len(name))
	for at := start - 1; at >= line[0] && source[at] == '/'; {
		for at--; at >= line[0] && class[source[at]]&^slash != 0; {
			at--
		}
		if end-at > pathBytes || at >= line[0] && source[at] == '\\' {
			break
		}
		start = at + 1
	}
	return prune.Span{start, end}
}
