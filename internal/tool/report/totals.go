package report

import (
	"time"

	"fast-opencode-compaction/internal/telemetry"
)

// Totals add up ledger lines. Tokens before and saved, and money, are estimates; the rest is counted.
type Totals struct {
	First time.Time `json:"first,omitzero"`
	Last  time.Time `json:"last,omitzero"`

	Requests     int   `json:"requests"` // model requests that were changed
	TokensBefore int64 `json:"tokensBefore"`
	TokensSaved  int64 `json:"tokensSaved"`

	Unpriced         int      `json:"unpriced"` // requests that the money leaves out
	CostBefore       float64  `json:"costBefore"`
	CostAfter        float64  `json:"costAfter"`
	EndpointRequests int      `json:"endpointRequests"`
	EndpointCost     float64  `json:"endpointCost"`
	MoneySaved       *float64 `json:"moneySaved"` // USD, net; nil when no request had prices

	CacheBreaks  int      `json:"cacheBreaks"`
	CacheRead    int64    `json:"cacheRead"`
	CacheWrite   int64    `json:"cacheWrite"`
	InputTokens  int64    `json:"inputTokens"`
	CacheHitRate *float64 `json:"cacheHitRate"` // nil when the provider reported nothing

	telemetry.Counts
	RerunRatio  *float64 `json:"rerunRatio"` // of Removed; nil when that is zero
	RecallRatio *float64 `json:"recallRatio"`
}

// Removed counts the calls that were dropped or truncated.
func (t *Totals) Removed() int { return t.Dropped + t.Truncated }

// Reruns counts the removed calls that the model ran again.
func (t *Totals) Reruns() int { return t.RerunAfterDrop + t.RerunAfterTruncate }

// Recalls counts the removed calls that the model recalled.
func (t *Totals) Recalls() int { return t.RecallAfterDrop + t.RecallAfterTruncate }

// addSpending adds what is paid even for a dry run.
func (t *Totals) addSpending(l *line) {
	if t.First.IsZero() || l.At.Before(t.First) {
		t.First = l.At
	}
	if l.At.After(t.Last) {
		t.Last = l.At
	}
	t.EndpointRequests += l.Requests
	t.EndpointCost += l.EndpointCost
}

// addEffects adds what pruning did. changed is false for a line of the overhead log.
func (t *Totals) addEffects(l *line, changed bool) {
	t.CostBefore += l.CostBefore
	t.CostAfter += l.CostAfter
	if l.New != nil {
		t.Counts.Add(*l.New)
	}
	if !changed {
		return
	}
	t.Requests++
	before, saved := telemetry.Saving(l.TokensBefore, *l.TokensSaved, l.Baseline)
	t.TokensBefore += int64(before)
	t.TokensSaved += int64(saved)
	t.CacheRead += int64(l.CacheRead)
	t.CacheWrite += int64(l.CacheWrite)
	t.InputTokens += int64(l.InputTokens)
	if l.CostBefore == 0 && l.CostAfter == 0 {
		t.Unpriced++
	}
	if l.CacheBroken {
		t.CacheBreaks++
	}
}

// finish works out the figures that are not sums.
func (t *Totals) finish() {
	if t.Unpriced == 0 || t.Unpriced < t.Requests {
		t.MoneySaved = new(t.CostBefore - t.CostAfter - t.EndpointCost)
	}
	t.CacheHitRate = ratio(t.CacheRead, t.CacheRead+t.CacheWrite+t.InputTokens)
	t.RerunRatio, t.RecallRatio = ratio(t.Reruns(), t.Removed()), ratio(t.Recalls(), t.Removed())
}

func ratio[N int | int64](part, whole N) *float64 {
	if whole == 0 {
		return nil
	}
	return new(float64(part) / float64(whole))
}

// peak works out what is new in the TypeScript plugin's lines, which have only cumulative counts.
//
// Only a count above the conversation's highest so far is new: that plugin forgets its decisions on a restart and makes
// them again. Fewer calls than before mean that the host compacted or undid history, so the highest counts start afresh.
type peak struct {
	calls   int
	highest telemetry.Counts
}

func (p *peak) advance(l *line) *telemetry.Counts {
	shrank := l.Calls < p.calls
	p.calls = l.Calls
	rise := func(highest *int, count int) int {
		fresh := max(0, count-*highest)
		if fresh > 0 || shrank {
			*highest = count
		}
		return fresh
	}
	return &telemetry.Counts{
		Dropped:            rise(&p.highest.Dropped, l.Dropped),
		Truncated:          rise(&p.highest.Truncated, l.Truncated),
		RerunAfterDrop:     rise(&p.highest.RerunAfterDrop, l.RerunAfterDrop),
		RerunAfterTruncate: rise(&p.highest.RerunAfterTruncate, l.RerunAfterTruncate),
	}
}
