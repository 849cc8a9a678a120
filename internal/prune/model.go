package prune

import (
	"cmp"
	"slices"
	"strings"

	"fast-opencode-compaction/internal/conversation"
)

// Model is what the planner needs to know of the language model in use. The host may leave out any of it.
type Model struct {
	Provider string `json:"provider"`
	ID       string `json:"id"`
	Upstream string `json:"providerModel"` // the provider's own id, where the user has given the model another
	Window   int    `json:"window"`        // tokens
	Prices   Prices `json:"prices"`

	CacheSeconds int `json:"cacheSeconds"` // how long the prompt cache lasts
	MaxBytes     int `json:"maxBytes"`     // of a request
	MaxImages    int `json:"maxImages"`    // in a request
}

// Prices are in dollars per million tokens.
type Prices struct {
	Input      float64 `json:"input"`
	Output     float64 `json:"output"`
	CacheRead  float64 `json:"cacheRead"`
	CacheWrite float64 `json:"cacheWrite"`

	Above int      `json:"inputTokensAbove"` // for a tier, the size of request from which it holds
	Tiers []Prices `json:"tiers"`
}

// Name gives "provider/model".
func (m Model) Name() string { return m.Provider + "/" + m.ID }

// is reports whether the name of the model or of its provider holds any of the words.
func (m Model) is(words ...string) bool {
	name := strings.ToLower(m.Name() + " " + m.Upstream)
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(name, word) })
}

// Ceiling gives the size at which the host compacts, or 0 when the window is unknown.
func (m Model) Ceiling() int {
	reserve := m.Window * 15 / 100
	if m.Window >= 32_000 {
		reserve = max(reserve, 16_384)
	}
	return m.Window - reserve
}

// Limits gives the largest request that the provider takes without the host compacting; 0 means no limit. Where the host
// names none, it is the lowest that the large providers document, since a gateway could lead to any of them.
func (m Model) Limits() conversation.Size {
	limits := conversation.Size{Tokens: m.Ceiling(), Bytes: 20_000_000, Images: 100, Items: 16_384}
	switch {
	case m.is("bedrock"):
		limits.Images, limits.Documents = 20, 5
	case m.is("azure"):
		limits.Images = 50
	case m.is("mistral/"):
		limits.Images = 8
	case m.is("groq/"):
		limits.Images = 5
	}
	limits.Bytes, limits.Images = cmp.Or(m.MaxBytes, limits.Bytes), cmp.Or(m.MaxImages, limits.Images)
	return limits
}

// fullness gives the largest share of any limit that a request takes.
func fullness(size, limits conversation.Size) (most float64) {
	for _, pair := range [][2]int{
		{size.Tokens, limits.Tokens}, {size.Bytes, limits.Bytes}, {size.Images, limits.Images}, {size.Documents, limits.Documents}, {size.Items, limits.Items},
	} {
		if pair[1] > 0 {
			most = max(most, float64(pair[0])/float64(pair[1]))
		}
	}
	return most
}
