package endpoint

import (
	"slices"

	"fast-opencode-compaction/internal/textutil"
)

// entryTokens is the most that an entry costs besides its text and calls.
var entryTokens = estimate([]byte(`{"i":999999,"role":"assistant","text":"","tool_calls":[]}`)) + 1

// view is a state being filled. Its token count is never below the estimate of the state that it gives.
type view struct {
	history *history
	detail  detail
	goal    string
	tokens  int
	items   []*item
	has     map[*item]bool
	opened  map[int]bool // the messages that have an entry
}

func (h *history) newView(goal string, d detail) *view {
	empty := state{Context: stateContext, Goal: goal, History: []entry{}}
	return &view{history: h, detail: d, goal: goal, tokens: weigh(textutil.JSON(empty)), has: map[*item]bool{}, opened: map[int]bool{}}
}

// add shows all the items if the state then stays within limit, and otherwise none.
func (v *view) add(limit int, items ...*item) bool {
	var fresh []*item
	tokens := v.tokens
	for _, it := range items {
		if it == nil || v.has[it] || slices.Contains(fresh, it) {
			continue
		}
		if !v.opened[it.message] && !slices.ContainsFunc(fresh, func(other *item) bool { return other.message == it.message }) {
			tokens += entryTokens
		}
		tokens += v.history.show(it, v.detail).tokens
		fresh = append(fresh, it)
	}
	if tokens > limit {
		return false
	}
	for _, it := range fresh {
		v.has[it], v.opened[it.message] = true, true
	}
	v.items, v.tokens = append(v.items, fresh...), tokens
	return true
}

// extend adds items from a position on, in the given direction, until one does not fit.
func (v *view) extend(limit, from, direction int) {
	for it := v.history.at(from); it != nil && v.add(limit, it); {
		it = v.history.at(it.position + direction)
	}
}

func (v *view) state() state {
	return state{stateContext, v.goal, v.history.entries(v.items, v.detail)}
}

func (h *history) at(position int) *item {
	if position < 0 || position >= len(h.items) {
		return nil
	}
	return h.items[position]
}
