package endpoint

import (
	"slices"

	"fast-opencode-compaction/internal/textutil"
)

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
