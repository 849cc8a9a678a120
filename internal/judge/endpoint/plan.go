package endpoint

import (
	"iter"
	"maps"
	"math"
	"slices"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/textutil"
)

const (
	maxCandidates  = 32 // two questions each; Laya refuses more than 64
	envelopeTokens = 20 // the request around its state and questions
	maxTokenBytes  = 8  // a text with more bytes than this for each token of the budget is not worth counting
	wideWindow     = 8000
	whole          = math.MaxInt
	windowsStage   = "windows"
)

// stages show the whole history, from the most detail to the least.
var stages = [...]struct {
	name string
	detail
}{
	{"full", detail{1000, whole}},
	{"inputs<=200", detail{200, whole}},
	{"inputs<=60", detail{60, whole}},
	{"texts abridged", detail{60, 590}},
}

// budget is in tokens.
type budget struct{ state, request int }

// room gives the tokens left for the state in a request whose questions take that many.
func (b budget) room(questions int) int { return min(b.state, b.request-envelopeTokens-questions) }

// batch is one request.
type batch struct {
	draft      *draft
	candidates []candidate
	tokens     int
}

type candidate struct {
	*item
	questions map[string]question
	tokens    int // of the questions
}

func (b batch) body(model string) []byte {
	all := map[string]question{}
	for _, c := range b.candidates {
		maps.Copy(all, c.questions)
	}
	return textutil.JSON(request{model, b.draft.state(), all})
}

// plan shows the whole history if it fits with its text, at the stage that needs the fewest requests. Otherwise
// it gives windows, each built only when it is asked for.
func (h *history) plan(calls []*conversation.Call, limits budget) (stage string, batches iter.Seq[batch]) {
	var candidates []candidate
	for _, call := range calls {
		if it := h.byKey[call.Key]; it != nil && it.lead != nil {
			pair := questions(it.id(), h.tool(it))
			candidates = append(candidates, candidate{it, pair, countTokens(textutil.JSON(pair))})
		}
	}
	goal := h.goal(limits.room(0) / 5)

	var best []batch
	for _, s := range stages {
		if found := h.wholeHistory(goal, s.detail, candidates, limits); found != nil && (best == nil || len(found) < len(best)) {
			stage, best = s.name, found
		}
		if best != nil && len(best) == (len(candidates)+maxCandidates-1)/maxCandidates {
			break
		}
	}
	if best != nil {
		return stage, slices.Values(best)
	}
	return windowsStage, func(yield func(batch) bool) {
		for len(candidates) > 0 {
			b := h.window(goal, candidates, limits)
			candidates = candidates[max(1, len(b.candidates)):] // one that fits no window stays unanswered
			if len(b.candidates) > 0 && !yield(b) {
				return
			}
		}
	}
}

// wholeHistory gives batches that all carry the whole history, or nil. It stops reading once the budget is spent.
func (h *history) wholeHistory(goal string, d detail, candidates []candidate, limits budget) []batch {
	v := h.newDraft(goal, d)
	for _, it := range h.items {
		if d.text == whole && it.textBytes()/maxTokenBytes > limits.state || !v.add(limits.room(0), it) {
			return nil
		}
	}
	var batches []batch
	for _, c := range candidates {
		last := len(batches) - 1
		if last < 0 || len(batches[last].candidates) == maxCandidates || batches[last].tokens+c.tokens > limits.request {
			batches, last = append(batches, batch{draft: v, tokens: v.tokens + envelopeTokens}), last+1
		}
		b := &batches[last]
		if b.candidates, b.tokens = append(b.candidates, c), b.tokens+c.tokens; b.tokens > limits.request {
			return nil
		}
	}
	return batches
}

// window takes as many of the first candidates as fit, each with its surroundings: the text of its own message,
// its neighbours, and the user's message that it follows. The newest messages show where the work stands, and what
// room is left goes to what came after the candidates, which tells whether they were superseded.
func (h *history) window(goal string, candidates []candidate, limits budget) batch {
	d := detail{200, 590}
	if limits.room(0) < wideWindow {
		d = detail{100, 160}
	}
	b := batch{draft: h.newDraft(goal, d)}
	asked := 0
	for _, c := range candidates[:min(len(candidates), maxCandidates)] {
		room := limits.room(asked + c.tokens)
		before := h.at(c.position - 1)
		if before == c.lead && before.call == nil {
			before = h.at(c.position - 2)
		}
		first := len(b.candidates) == 0
		if !b.draft.add(room, c.item, c.lead, c.turn, before, h.at(c.position+1)) && (!first || !b.draft.add(room, c.item, c.lead)) {
			break
		}
		b.candidates, asked = append(b.candidates, c), asked+c.tokens
		if first {
			b.draft.extend(min(room, b.draft.tokens+room/6), len(h.items)-1, -1)
		}
	}
	if len(b.candidates) > 0 {
		room, start := limits.room(asked), b.candidates[0].position
		b.draft.add(room, h.items[0])
		b.draft.extend(room, start, 1)
		b.draft.extend(room, start, -1)
		b.tokens = b.draft.tokens + envelopeTokens + asked
	}
	return b
}

// entryTokens is the most that an entry costs besides its text and calls.
var entryTokens = estimate([]byte(`{"i":999999,"role":"assistant","text":"","tool_calls":[]}`)) + 1

// draft is a request's state while items are being added to it. Its token count is never below the estimate of the state that it gives.
type draft struct {
	history *history
	detail  detail
	goal    string
	tokens  int
	items   []*item
	has     map[*item]bool
	opened  map[int]bool // the messages that have an entry
}

func (h *history) newDraft(goal string, d detail) *draft {
	empty := state{Context: stateContext, Goal: goal, History: []entry{}}
	return &draft{history: h, detail: d, goal: goal, tokens: countTokens(textutil.JSON(empty)), has: map[*item]bool{}, opened: map[int]bool{}}
}

// add shows all the items if the state then stays within limit, and otherwise none.
func (s *draft) add(limit int, items ...*item) bool {
	var fresh []*item
	tokens := s.tokens
	for _, it := range items {
		if it == nil || s.has[it] || slices.Contains(fresh, it) {
			continue
		}
		if !s.opened[it.message] && !slices.ContainsFunc(fresh, func(other *item) bool { return other.message == it.message }) {
			tokens += entryTokens
		}
		tokens += s.history.show(it, s.detail).tokens
		fresh = append(fresh, it)
	}
	if tokens > limit {
		return false
	}
	for _, it := range fresh {
		s.has[it], s.opened[it.message] = true, true
	}
	s.items, s.tokens = append(s.items, fresh...), tokens
	return true
}

// extend adds items from a position on, in the given direction, until one does not fit.
func (s *draft) extend(limit, from, direction int) {
	for it := s.history.at(from); it != nil && s.add(limit, it); {
		it = s.history.at(it.position + direction)
	}
}

func (s *draft) state() state {
	return state{stateContext, s.goal, s.history.entries(s.items, s.detail)}
}

func (h *history) at(position int) *item {
	if position < 0 || position >= len(h.items) {
		return nil
	}
	return h.items[position]
}
