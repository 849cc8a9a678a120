package replay

import (
	"cmp"
	"slices"
	"strings"

	"fast-opencode-compaction/internal/prune"
)

// largestWindow stands in where a model's is not known, since no host lets a conversation grow past it.
const largestWindow = 1_000_000

// listed has the list prices of January 2027, in dollars per million tokens, because recordings name a model but not its
// prices. The first id that a name holds counts, so the longer ones come first.
var listed = []struct {
	ids                          string
	input, cacheRead, cacheWrite float64
	window                       int
}{
	{"fable-5-2", 8, 0.2, 10, 0},
	{"fable-5-1", 10, 0.25, 12.5, 0},
	{"fable-5", 10, 1, 12.5, 0},
	{"opus-5-5 opus-5-6", 4, 0.2, 5, 0},
	{"opus-4-6 opus-4-7 opus-4-8 opus-5", 5, 0.5, 6.25, 0},
	{"opus-4-5", 5, 0.5, 6.25, 200_000},
	{"sonnet-5-5 sonnet-5-6", 2, 0.1, 2.5, 0},
	{"sonnet-5", 2, 0.2, 2.5, 0},
	{"sonnet-4", 3, 0.3, 3.75, 0},
	{"haiku-5-5", 0.1, 0.01, 0.125, 0},
	{"haiku-4-5", 1, 0.1, 1.25, 200_000},
	{"gpt-6-2-astra gpt-6-3-astra", 8, 0.4, 10, 272_000},
	{"gpt-6-1-sol gpt-6-2-sol", 2, 0.1, 2.5, 272_000},
	{"gpt-5-6-sol", 4, 0.4, 5, 272_000},
	{"gpt-5-6-terra gpt-6-sol", 2, 0.2, 2.5, 272_000},
	{"gpt-5-5", 5, 0.5, 0, 272_000},
	{"gpt-5-4-mini", 0.75, 0.075, 0, 272_000},
	{"gpt-5-4-nano", 0.2, 0.02, 0, 272_000},
	{"gpt-5-4", 2.5, 0.25, 0, 272_000},
	{"gpt-5-2 gpt-5-3-codex", 1.75, 0.175, 0, 400_000},
}

// ModelOf describes a recording's model. What the user has given overrules the list, and with their prices goes a cache of five minutes.
func ModelOf(name string, given prune.Model) prune.Model {
	model, plain := given, strings.ReplaceAll(strings.ToLower(name), ".", "-")
	if given.Prices.Input == 0 {
		model.ID = name
		for _, m := range listed {
			if slices.ContainsFunc(strings.Fields(m.ids), func(id string) bool { return strings.Contains(plain, id) }) {
				model.Prices, model.Window = prune.Prices{Input: m.input, CacheRead: m.cacheRead, CacheWrite: m.cacheWrite}, cmp.Or(given.Window, m.window)
				break
			}
		}
	}
	model.Window = cmp.Or(model.Window, largestWindow)
	return model
}
