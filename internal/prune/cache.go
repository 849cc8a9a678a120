package prune

import (
	"cmp"
	"time"
)

// longestCache is the longest that any provider promises to keep a prompt.
const longestCache = 24 * time.Hour

// Cache describes a prompt cache and its prices.
type Cache struct {
	Lifetime time.Duration
	AtLeast  bool // it often lasts longer, so an idle time beyond the lifetime proves nothing
	prices   Prices
}

// Rates are multiples of the model's basic input price.
type Rates struct{ Read, Write, Output float64 }

// Cache works out the model's cache. A lifetime above zero overrules the host's, and without either it goes by the model's family.
func (m Model) Cache(lifetime time.Duration) Cache {
	cache := Cache{Lifetime: cmp.Or(lifetime, time.Duration(m.CacheSeconds)*time.Second), prices: m.Prices}
	switch {
	case cache.Lifetime > 0:
	case m.is("deepseek"):
		cache.Lifetime, cache.AtLeast = 2*time.Hour, true
	case m.is("gpt-", "codex"):
		cache.Lifetime, cache.AtLeast = 30*time.Minute, true
	default:
		cache.Lifetime = 5 * time.Minute
	}
	return cache
}

// Rates gives the prices for a request of that size.
func (c Cache) Rates(tokens int) Rates {
	basic := c.prices
	if basic.Input == 0 { // subscriptions and local models list no prices
		basic = Prices{Input: 1, CacheRead: 0.1, CacheWrite: 1.25}
	}
	tier := basic
	for _, other := range basic.Tiers {
		if tokens > other.Above && other.Above > tier.Above && other.Input > 0 {
			tier = other
		}
	}
	read, write := min(tier.Input, cmp.Or(tier.CacheRead, tier.Input)), max(tier.Input, tier.CacheWrite)
	if write > tier.Input && c.Lifetime >= time.Hour { // the listed price is that of the short lifetime
		write = max(write, 2*tier.Input)
	}
	return Rates{read / basic.Input, write / basic.Input, cmp.Or(tier.Output, 5*tier.Input) / basic.Input}
}

// cost gives the price of a request of which the cache has that many tokens, in uncached input tokens.
func (c Cache) cost(tokens, cached int) float64 {
	rates := c.Rates(tokens)
	return rates.Read*float64(cached) + rates.Write*float64(tokens-cached)
}
