package prune

import (
	"strings"
	"time"
)

// Model is what the planner needs to know of the language model in use.
type Model struct {
	Provider string `json:"provider"`
	ID       string `json:"id"`
	Window   int    `json:"window"` // tokens; 0 when unknown
	Prices   Prices `json:"prices"`
}

// Prices are in dollars per million tokens.
type Prices struct {
	Input      float64 `json:"input"`
	CacheRead  float64 `json:"cacheRead"`
	CacheWrite float64 `json:"cacheWrite"`
}

// Name gives "provider/model".
func (m Model) Name() string { return m.Provider + "/" + m.ID }

// Cache describes a prompt cache. Its prices are multiples of the input price.
type Cache struct {
	Read, Write float64
	Lifetime    time.Duration
}

// Cache works out the model's cache from its prices. No host reports a lifetime, so that goes by the model's family.
func (m Model) Cache() Cache {
	cache := Cache{Read: 0.1, Write: 1.25, Lifetime: 5 * time.Minute} // also for subscriptions and local models, which list no prices
	if prices := m.Prices; prices.Input > 0 {
		cache.Read, cache.Write = min(1, prices.CacheRead/prices.Input), max(1, prices.CacheWrite/prices.Input)
		if prices.CacheRead == 0 {
			cache.Read = 1
		}
	}
	switch id := strings.ToLower(m.ID); {
	case strings.Contains(id, "deepseek"):
		cache.Lifetime = 2 * time.Hour
	case strings.Contains(id, "gpt-"):
		cache.Lifetime = 30 * time.Minute
	}
	return cache
}

// Ceiling gives the size at which the host compacts, or 0 when the window is unknown.
func (m Model) Ceiling() int {
	reserve := m.Window * 15 / 100
	if m.Window >= 32_000 {
		reserve = max(reserve, 16_384)
	}
	return m.Window - reserve
}
