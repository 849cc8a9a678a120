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

	Dropped             int      `json:"dropped"`
	Truncated           int      `json:"truncated"`
	RerunAfterDrop      int      `json:"rerunAfterDrop"`
	RerunAfterTruncate  int      `json:"rerunAfterTruncate"`
	RecallAfterDrop     int      `json:"recallAfterDrop"`
	RecallAfterTruncate int      `json:"recallAfterTruncate"`
	RerunRatio          *float64 `json:"rerunRatio"` // of Removed; nil when that is zero
	RecallRatio         *float64 `json:"recallRatio"`
}

// Removed counts the calls that were dropped or truncated.
func (t *Totals) Removed() int { return t.Dropped + t.Truncated }

// Reruns counts the removed calls that the model ran again.
func (t *Totals) Reruns() int { return t.RerunAfterDrop + t.RerunAfterTruncate }

// Recalls counts the removed calls that the model recalled.
func (t *Totals) Recalls() int { return t.RecallAfterDrop + t.RecallAfterTruncate }

// addSpending adds what is paid even for a dry run.
func (t *Totals) addSpending(l *line) {
	if t.First.IsZero() || l.at.Before(t.First) {
		t.First = l.at
	}
	if l.at.After(t.Last) {
		t.Last = l.at
	}
	t.EndpointRequests += l.requests
	t.EndpointCost += l.endpointCost
}

func (t *Totals) addEffects(l *line, changed bool) {
	t.CostBefore += l.costBefore
	t.CostAfter += l.costAfter
	t.Dropped += l.fresh.Dropped
	t.Truncated += l.fresh.Truncated
	t.RerunAfterDrop += l.fresh.RerunAfterDrop
	t.RerunAfterTruncate += l.fresh.RerunAfterTruncate
	t.RecallAfterDrop += l.fresh.RecallAfterDrop
	t.RecallAfterTruncate += l.fresh.RecallAfterTruncate
	if !changed {
		return
	}
	t.Requests++
	t.TokensBefore += int64(l.tokensBefore)
	t.TokensSaved += int64(l.tokensSaved)
	t.CacheRead += int64(l.usage.CacheRead)
	t.CacheWrite += int64(l.usage.CacheWrite)
	t.InputTokens += int64(l.usage.InputTokens)
	if l.costBefore == 0 && l.costAfter == 0 {
		t.Unpriced++
	}
	if l.cacheBroken {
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

// peak turns a conversation's levels into counts, for the reference plugin's lines, which carry no increments.
//
// Only a level above the highest so far is new: that plugin forgets its decisions on a restart and makes them again,
// and repeats each re-run on every later line. Fewer calls than before mean that the host compacted or undid history,
// so what the levels lost then is gone for good.
type peak struct {
	calls  int
	levels telemetry.Counts
}

func (p *peak) advance(l *line) telemetry.Counts {
	shrank := l.calls < p.calls
	p.calls = l.calls
	rise := func(highest *int, level int) int {
		fresh := max(0, level-*highest)
		if fresh > 0 || shrank {
			*highest = level
		}
		return fresh
	}
	return telemetry.Counts{
		Dropped:            rise(&p.levels.Dropped, l.levels.Dropped),
		Truncated:          rise(&p.levels.Truncated, l.levels.Truncated),
		RerunAfterDrop:     rise(&p.levels.RerunAfterDrop, l.levels.RerunAfterDrop),
		RerunAfterTruncate: rise(&p.levels.RerunAfterTruncate, l.levels.RerunAfterTruncate),
	}
}
