package endpoint

import (
	"sync"
	"time"
)

const (
	transientPause  = 30 * time.Second // after a fault that may pass by itself
	persistentPause = 5 * time.Minute  // after one that needs the user
	maxPause        = time.Hour
	shrinkPeriod    = time.Hour // one dense conversation must not narrow every later request

	minRequestTokens = 500
)

// health is the back-off and the reduced request size, which all conversations share.
type health struct {
	mu          sync.Mutex
	answered    bool
	failures    int // in a row
	last        *failure
	pausedUntil time.Time
	shrunkTo    int
	shrunkUntil time.Time
}

// paused gives the failure that the client is backing off from, if any.
func (h *health) paused(now time.Time) *failure {
	h.mu.Lock()
	defer h.mu.Unlock()
	if now.Before(h.pausedUntil) {
		return h.last
	}
	return nil
}

func (h *health) lastSucceeded() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.answered
}

// succeed leaves a pause in force: the answer may be to a request that was sent before the failure.
func (h *health) succeed() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.answered, h.failures = true, 0
}

// fail starts a pause that doubles with each failure in a row. The first Retry-After is obeyed exactly; later
// ones can only lengthen the pause, or a server that always says "1" would use up the daily cap.
func (h *health) fail(f *failure, now time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	pause := f.retryAfter
	if !now.Before(h.pausedUntil) { // requests that fail together count once
		if h.failures > 0 || pause == 0 {
			pause = max(pause, min(f.firstPause()<<min(h.failures, 10), maxPause))
		}
		h.failures++
	}
	h.answered = false
	if until := now.Add(pause); f != h.last && until.After(h.pausedUntil) {
		h.last, h.pausedUntil = f, until
	}
}

// shrink halves the budget after a request of that many tokens was refused as too large.
func (h *health) shrink(refused int, now time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	tokens := max(refused/2, minRequestTokens)
	if now.Before(h.shrunkUntil) {
		tokens = min(tokens, h.shrunkTo)
	}
	h.answered, h.shrunkTo, h.shrunkUntil = false, tokens, now.Add(shrinkPeriod)
}

func (h *health) budget(configured budget, now time.Time) budget {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !now.Before(h.shrunkUntil) {
		return configured
	}
	return budget{min(configured.state, h.shrunkTo*3/4), min(configured.request, h.shrunkTo)}
}
