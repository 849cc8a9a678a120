package prune

import (
	"cmp"
	"time"

	"fast-opencode-compaction/internal/conversation"
)

// Meter remembers the last request and what the provider has reported, from which the next one's size and cache are estimated.
type Meter struct {
	Time   int64  `json:"time"`
	Model  string `json:"model"`
	Before int    `json:"before"` // tokens, as the host gave it
	After  int    `json:"after"`

	// Compacted is what the host's own compactions would have taken off Before, had nothing been pruned.
	Compacted int `json:"compacted,omitempty"`
	Observed  `json:"observed,omitzero"`
}

// Observed is what the provider's reports have shown about the current model.
type Observed struct {
	Estimated int `json:"estimated"` // a request's tokens, by our estimate
	Reported  int `json:"reported"`  // and by the provider's count

	WarmMs    int64 `json:"warmMs"` // the longest idle time that the cache has outlasted
	ColdMs    int64 `json:"coldMs"` // the shortest, beyond its lifetime, that it has not
	LongCache bool  `json:"longCache"`
}

// Moment is what the planner knows of a request besides its messages.
type Moment struct {
	Now      int64 // Unix milliseconds
	Model    Model
	Cache    Cache
	Overhead int     // tokens of system text and tool definitions
	IdleMs   int64   // since the last request
	Cold     bool    // the cache has expired, or belongs to another model
	Forced   Trigger // prune whatever the saving
	NoRecall bool    // the model could not get back what leaves, so only a limit of the provider may prune
	Calls    int     // when set, only this many of the first calls may be pruned
	observed Observed
}

// Moment describes a request that follows the one that last remembers.
func (p *Planner) Moment(last Meter, now int64, model Model, overhead int) Moment {
	// A prune is stored before its reply and the meter after, so after a crash or in a fork only the prune may be known.
	if n := len(p.prunes); n > 0 {
		last.Time = max(last.Time, p.prunes[n-1].Time)
	}
	m := Moment{Now: now, Model: model, Overhead: overhead, IdleMs: now - last.Time}
	switched := last.Model != "" && last.Model != model.Name()
	if !switched {
		m.observed = last.Observed
	}
	lifetime := time.Duration(p.options.CacheTTLMs) * time.Millisecond
	if lifetime == 0 && m.observed.LongCache {
		lifetime = time.Hour
	}
	m.Cache = model.Cache(lifetime)
	expiry := max(m.Cache.Lifetime.Milliseconds(), m.observed.WarmMs)
	if m.Cache.AtLeast {
		expiry = cmp.Or(m.observed.ColdMs, longestCache.Milliseconds()) - 1
	}
	m.Cold = last.Time == 0 || switched || m.IdleMs > expiry
	return m
}

// Counted corrects an estimate by the provider's last report. What the estimate missed, such as hidden reasoning, is taken
// to be spread over the request as it then was: it shrinks with a prune, and does not grow with a new result.
func (o Observed) Counted(estimate int) int {
	if o.Estimated == 0 {
		return estimate
	}
	return estimate + (o.Reported-o.Estimated)*min(estimate, o.Estimated)/o.Estimated
}

// Counted corrects an estimate of this request.
func (m Moment) Counted(estimate int) int { return m.observed.Counted(estimate) }

// Sent describes a request for the report that follows it.
type Sent struct {
	Moment
	Messages, Tokens int
	Cached           int // tokens that the cache had of it, unless it had expired
}

// Learn takes in the provider's count for a request and its reply, which is that many tokens by our estimate.
func (o *Observed) Learn(sent Sent, reply int, usage conversation.Usage) {
	request := usage.Input + usage.CacheRead + usage.CacheWrite
	// No tokenizer halves our estimate. A server that reports less leaves out what it cached or cut off.
	if 2*request >= sent.Tokens {
		o.Estimated, o.Reported = sent.Tokens+reply, request+max(reply, usage.Output)
	}
	if usage.CacheWrite > 0 {
		o.LongCache = usage.LongCache
	}
	// The system text may be warm from another conversation, so only the messages tell.
	if idle := sent.IdleMs; idle > sent.Cache.Lifetime.Milliseconds() && sent.Cached > 2*sent.Overhead {
		if 2*usage.CacheRead*sent.Tokens > request*sent.Cached {
			if o.WarmMs = max(o.WarmMs, idle); o.ColdMs <= idle {
				o.ColdMs = 0
			}
		} else if o.ColdMs = min(cmp.Or(o.ColdMs, idle), idle); o.WarmMs >= idle {
			o.WarmMs = 0
		}
	}
}

// What a host's compaction leaves: a summary, and the newest messages up to Pi's default.
const summaryTokens, recentTokens = 2000, 20_000

// Baseline gives the tokens that the host would have sent in the last request, had nothing been pruned.
func (last Meter) Baseline() int { return last.Before - last.Compacted }

// Gain estimates what pruning saves on each further request that the cache serves, in uncached input tokens.
func (last Meter) Gain(cache Cache) float64 {
	return cache.cost(last.Baseline(), last.Baseline()) - cache.cost(last.After, last.After)
}

// Charge estimates what a request costs without and with pruning, in uncached input tokens, and remembers it. Rewound says
// that the host changed the history, and edited that we did. Either is taken to lose all of the cache but the overhead.
//
// Without pruning, the host would have compacted each time that the window filled, so that is what the request is compared with.
func (last *Meter) Charge(m Moment, before, after int, rewound, edited bool) (unpruned, pruned float64) {
	cost := func(size, previous int, broken bool) float64 {
		cached := min(size, previous)
		switch {
		case m.Cold:
			cached = 0
		case broken || size < previous:
			cached = min(cached, m.Overhead)
		}
		return m.Cache.cost(size, cached)
	}
	ceiling := m.Model.Ceiling()
	left := m.Overhead + summaryTokens + min(recentTokens, ceiling/4)
	next := Meter{Time: m.Now, Model: m.Model.Name(), Before: before, After: after, Observed: m.observed}
	next.Compacted = max(0, min(last.Compacted, before-left)) // less after an undo, and none after a real compaction
	if size := next.Baseline(); ceiling == 0 || m.Counted(size) <= ceiling || size <= left || before == after && next.Compacted == 0 {
		unpruned = cost(size, last.Baseline(), rewound)
	} else { // one request to write the summary, and then this one afresh
		next.Compacted = before - left
		unpruned = cost(min(size, m.Model.Window), min(last.Baseline(), ceiling), rewound) + m.Cache.Rates(size).Output*summaryTokens + m.Cache.cost(left, m.Overhead)
	}
	pruned = cost(after, last.After, rewound || edited)
	*last = next
	return unpruned, pruned
}
