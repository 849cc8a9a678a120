package prune

import "time"

// Meter remembers the last request, from which the state of the provider's cache is estimated.
type Meter struct {
	Time   int64  `json:"time"`
	Model  string `json:"model"`
	Before int    `json:"before"` // tokens, had nothing been pruned
	After  int    `json:"after"`
}

// Moment describes a request that follows the one that last remembers.
func (p *Planner) Moment(last Meter, now int64, model Model, overhead int) Moment {
	m := Moment{Now: now, Model: model, Cache: model.Cache(), Overhead: overhead}
	if ttl := p.options.CacheTTLMs; ttl > 0 {
		m.Cache.Lifetime = time.Duration(ttl) * time.Millisecond
	}
	// A prune is stored before its reply and the meter after, so after a crash or in a fork only the prune may be known.
	if n := len(p.prunes); n > 0 {
		last.Time = max(last.Time, p.prunes[n-1].Time)
	}
	m.Cold = last.Time == 0 || now-last.Time > m.Cache.Lifetime.Milliseconds() || last.Model != "" && last.Model != model.Name()
	return m
}

// Charge estimates what a request costs without and with pruning, in uncached input tokens, and remembers it. Rewound says
// that the host changed the history, and edited that we did. Either is taken to lose all of the cache but the overhead.
func (last *Meter) Charge(m Moment, before, after int, rewound, edited bool) (unpruned, pruned float64) {
	cost := func(size, previous int, broken bool) float64 {
		cached := min(size, previous)
		switch {
		case m.Cold:
			cached = 0
		case broken || size < previous:
			cached = min(cached, m.Overhead)
		}
		return m.Cache.Read*float64(cached) + m.Cache.Write*float64(size-cached)
	}
	unpruned, pruned = cost(before, last.Before, rewound), cost(after, last.After, rewound || edited)
	*last = Meter{Time: m.Now, Model: m.Model.Name(), Before: before, After: after}
	return unpruned, pruned
}
