package endpoint

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/prune"
)

const parallelRequests = 4

// round holds the requests of one call of Ask.
type round struct {
	*Client
	Inquiry
	started     time.Time
	credentials credentials

	mu         sync.Mutex // guards the rest while requests are in flight
	outcome    Outcome
	asked      map[conversation.Ref]bool
	failed     *failure // stops further requests
	incomplete *failure // does not
}

func newRound(c *Client, q Inquiry) *round {
	return &round{
		Client: c, Inquiry: q, started: time.Now(),
		outcome: Outcome{Answers: map[conversation.Ref]prune.Answer{}, Model: c.opts.Model},
		asked:   map[conversation.Ref]bool{},
	}
}

// now moves the inquiry's clock on by whole seconds, so that a pause starts when a hung request ends.
func (r *round) now() time.Time { return r.Now.Add(time.Since(r.started).Truncate(time.Second)) }

func (r *round) run(ctx context.Context) *failure {
	if f := r.health.paused(r.Now); f != nil {
		return f
	}
	key, f := r.key.get()
	if f != nil {
		return r.report(f)
	}
	r.credentials = newCredentials(key, r.opts.Headers)
	h := newHistory(r.Inquiry, r.credentials.redactor)

	for {
		limits := r.health.budget(budget{r.opts.MaxStateTokens, r.opts.MaxRequestTokens}, r.now())
		pending := slices.DeleteFunc(slices.Clone(r.Candidates), func(call *conversation.Call) bool { return r.asked[call.Key] })
		r.failed = nil
		sent := r.sendAll(ctx, h, pending, limits)
		if sent == 0 && r.failed == nil {
			return r.report(&failure{kind: sizeFailure, message: "no call fits the request budget; raise maxStateTokens and maxRequestTokens, or use a model with a larger window"})
		}
		if r.failed == nil || r.failed.refusedTokens <= minRequestTokens {
			return r.report(cmp.Or(r.failed, r.incomplete))
		}
		r.health.shrink(min(r.failed.refusedTokens, limits.request), r.now())
	}
}

// sendAll sends batches until one fails, and gives their number. An endpoint that has not just been seen to
// work gets one request first, so that a fault costs one request and not several.
func (r *round) sendAll(ctx context.Context, h *history, candidates []*conversation.Call, limits budget) (sent int) {
	stage, batches := h.plan(candidates, limits)
	r.outcome.Stage = stage
	slots := semaphore.NewWeighted(parallelRequests)
	var requests sync.WaitGroup
	defer requests.Wait()
	for b := range batches {
		weight := int64(1)
		if sent == 0 && !r.health.lastSucceeded() {
			weight = parallelRequests
		}
		_ = slots.Acquire(context.WithoutCancel(ctx), weight) // cannot fail; requests end with ctx
		if r.stopped() {
			break
		}
		sent++
		body := b.body(r.opts.Model)
		requests.Go(func() {
			defer slots.Release(weight)
			reply, f := r.exchange(ctx, b, body)
			r.record(b, reply, f)
		})
	}
	return sent
}

func (r *round) stopped() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.failed == nil {
		r.failed = r.health.paused(r.now()) // another conversation may have met a fault
	}
	return r.failed != nil
}

func (r *round) record(b batch, reply reply, f *failure) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.outcome.Tokens += reply.tokens
	r.outcome.Cost += reply.cost
	if f != nil {
		if r.failed == nil || f.retryAfter > r.failed.retryAfter {
			r.failed = f
		}
		return
	}
	r.health.succeed()
	r.outcome.Requests++
	r.outcome.Model = cmp.Or(reply.model, r.outcome.Model)
	maps.Copy(r.outcome.Answers, reply.answers)
	for _, candidate := range b.candidates {
		r.asked[candidate.call.Key] = true
	}
	if len(reply.answers) < len(b.candidates) {
		r.incomplete = badAnswers("some answers were missing or outside 0..1")
	}
}

// report tells the user of a failure, and backs off where asking again would only repeat it.
func (r *round) report(f *failure) *failure {
	if f == nil || f.kind == canceled {
		return f
	}
	if f.kind == keyFailure {
		r.key.forget()
	}
	if f != r.incomplete && f.kind != capFailure {
		r.health.fail(f, r.now())
	}
	r.log.Debug().Str("kind", f.kind).Str("problem", f.message).Msg("endpoint failed")
	r.notify(f.kind, f.notice())
	return f
}
