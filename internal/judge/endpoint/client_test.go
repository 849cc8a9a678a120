package endpoint

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fast-opencode-compaction/internal/config"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/prune"
)

func TestAsk_Faults(t *testing.T) {
	flood := func(w http.ResponseWriter, _ received) {
		chunk := []byte(strings.Repeat(" ", 1<<20))
		for range 100 {
			if _, err := w.Write(chunk); err != nil {
				return
			}
		}
		t.Error("all 100 MB were read")
	}
	const passing, lasting = transientPause, persistentPause
	for name, c := range map[string]struct {
		respond    script
		kind, says string
		pause      time.Duration
	}{
		"401":            {status(401, `{"error":{"message":"bad key `+testKey+`"}}`), "key", "bad key [REDACTED]", lasting},
		"key at the cut": {status(403, strings.Repeat("x ", 95)+testKey), "key", "apiKey", lasting},
		"402":            {status(402, `{"error":{"message":"Insufficient account funds"}}`), "funds", "balance", lasting},
		"model":          {status(400, `{"error":"Model is unavailable."}`), "model", "model option", lasting},
		"HTML 403":       {status(403, "<!DOCTYPE html><title>Blocked</title>"), "firewall", "firewall", lasting},
		"429":            {status(429, ""), "quota", "quota", passing},
		"429 a minute":   {status(429, "", "Retry-After", "60"), "quota", "quota", time.Minute},
		"429 hours":      {status(429, "", "Retry-After", "26654"), "quota", "quota", 26654 * time.Second},
		"429 for ever":   {status(429, "", "Retry-After", "1e300"), "quota", "quota", 24 * time.Hour},
		"429 a date":     {status(429, "", "Retry-After", noon.Add(time.Hour).UTC().Format(http.TimeFormat)), "quota", "quota", time.Hour},
		"503 in ms":      {status(503, "", "Retry-After-Ms", "9000", "Retry-After", "1"), "transport", "503", 9 * time.Second},
		"500":            {status(500, "oops\x1b[0m"), "transport", "HTTP 500: oops [0m", passing},
		"404":            {status(404, ""), "transport", "baseUrl", passing},
		"redirect":       {status(307, "", "Location", "/elsewhere"), "transport", "redirect", passing},
		"reset":          {func(http.ResponseWriter, received) { panic(http.ErrAbortHandler) }, "transport", "cannot be reached", passing},
		"torn body":      {status(200, "{", "Content-Length", "99"), "transport", "cannot be reached", passing},
		"hang":           {hanging, "timeout", "timeoutMs", passing},
		"empty 200":      {status(200, ""), "answers", "empty", passing},
		"not JSON":       {status(200, "<html>"), "answers", "not JSON", passing},
		"no answers":     {status(200, `{"answers":{}}`), "answers", "missing", passing},
		"below 0":        {scoring(always(-1), nil), "answers", "0..1", passing},
		"above 1":        {scoring(always(7), nil), "answers", "0..1", passing},
		"a string":       {scoring(always("0.5"), nil), "answers", "0..1", passing},
		"100 MB":         {flood, "answers", "larger", passing},
	} {
		t.Run(name, func(t *testing.T) {
			g := newRig(t, func(w http.ResponseWriter, r received) {
				if r.number == 1 {
					c.respond(w, r)
				} else {
					answering(w, r)
				}
			})
			if c.kind == "timeout" {
				g.opts.TimeoutMs = 500
			}
			q := reads(100)
			outcome := g.Ask(t.Context(), q)
			assert.Equal(t, c.kind, outcome.Error)
			assert.Empty(t, outcome.Answers)
			assert.Zero(t, outcome.Requests)
			assert.Len(t, g.notices, 1)
			assert.Contains(t, g.notices[c.kind], c.says)
			assert.NotContains(t, g.notices[c.kind]+g.log.String(), testKey[:5])

			almost := noon.Add(c.pause - time.Second)
			assert.False(t, g.Ready(almost))
			assert.Equal(t, c.kind, g.Ask(t.Context(), q.at(almost)).Error)
			assert.Len(t, g.requests(), 1, "a fault costs one request")

			later := noon.Add(c.pause + 5*time.Second)
			g.opts.TimeoutMs = 20_000
			assert.True(t, g.Ready(later))
			assert.Len(t, g.Ask(t.Context(), q.at(later)).Answers, 100)
		})
	}
}

func TestAsk_ADayOfFailuresSparesTheCap(t *testing.T) {
	g := newRig(t, status(503, "", "Retry-After", "1"))
	q := reads(1)
	for minute := range 12 * 60 {
		g.Ask(t.Context(), q.at(noon.Add(time.Duration(minute)*time.Minute)))
	}
	assert.InDelta(t, 18, len(g.requests()), 3)
}

func TestAsk_HalfTheAnswers(t *testing.T) {
	g := newRig(t, scoring(func(name string) any {
		return map[string]any{"call_t1": 0.1, "result_t1": 0.2, "call_t2": 0.3, "call_t3": 7, "result_t3": 0.5}[name]
	}, nil))
	q := reads(4)
	outcome := g.Ask(t.Context(), q)
	assert.Equal(t, map[conversation.Ref]prune.Answer{q.Calls[0].Key: {Call: 0.1, Result: 0.2}}, outcome.Answers)
	assert.Equal(t, "answers", outcome.Error)
	assert.Contains(t, g.notices, "answers")
	assert.True(t, g.Ready(noon))
}

func TestAsk_BoundsRequestsAndStopsAfterAFailure(t *testing.T) {
	var arrived sync.WaitGroup
	arrived.Add(parallelRequests)
	g := newRig(t, func(w http.ResponseWriter, r received) {
		if r.number == 1 {
			answering(w, r)
			return
		}
		arrived.Done()
		arrived.Wait()
		status(500, "")(w, r)
	})
	outcome := g.Ask(t.Context(), reads(12*32))
	assert.Len(t, g.requests(), 1+parallelRequests)
	assert.Len(t, outcome.Answers, 32)
	assert.Equal(t, []any{1, "transport"}, []any{outcome.Requests, outcome.Error})
}

func TestAsk_ShrinksWhenRefusedAsTooLarge(t *testing.T) {
	for _, refuse := range []script{status(400, `{"detail":{"error_type":"max_tokens_exceeded"}}`), status(413, "")} {
		var refused atomic.Int32
		g := newRig(t, func(w http.ResponseWriter, r received) {
			if estimate(r.raw) > 8000 {
				refused.Add(1)
				refuse(w, r)
			} else {
				answering(w, r)
			}
		})
		for range 2 {
			outcome := g.Ask(t.Context(), reads(300))
			assert.Len(t, outcome.Answers, 300)
			assert.Empty(t, outcome.Error)
			assert.EqualValues(t, 2, refused.Load(), "the smaller size is remembered")
		}
		assert.Empty(t, g.notices)

		g = newRig(t, refuse)
		assert.Equal(t, "size", g.Ask(t.Context(), reads(300)).Error)
		assert.LessOrEqual(t, len(g.requests()), 7)
		assert.False(t, g.Ready(noon))
	}
}

func TestAsk_FollowsZenToItsNewAddress(t *testing.T) {
	for _, code := range []int{404, 410} {
		g := newRig(t, func(w http.ResponseWriter, r received) {
			if r.http.URL.Path == "/new" {
				answering(w, r)
			} else {
				w.WriteHeader(code)
			}
		}, func(o *config.Options) { o.BaseURL, o.MovedURL = o.BaseURL+"/old", o.BaseURL+"/new" })
		for range 2 {
			assert.Len(t, g.Ask(t.Context(), reads(1)).Answers, 1)
		}
		assert.Len(t, g.requests(), 3)
		assert.Empty(t, g.notices)
	}
}

func TestAsk_Headers(t *testing.T) {
	g := newRig(t, status(401, "no such user: headerwords"), func(o *config.Options) {
		o.Headers = map[string]string{"authorization": "Basic headerwords", "USER-AGENT": "mine"}
	})
	g.Ask(t.Context(), reads(1))
	header := g.requests()[0].http.Header
	assert.Equal(t, []string{"Basic headerwords"}, header["Authorization"])
	assert.Equal(t, []string{"mine"}, header["User-Agent"])
	assert.Contains(t, g.notices["key"], "no such user: [REDACTED]")

	g = newRig(t, answering, func(o *config.Options) { o.APIKey = "" })
	g.Ask(t.Context(), reads(1))
	assert.NotContains(t, g.requests()[0].http.Header, "Authorization")
}

func TestAsk_Bill(t *testing.T) {
	type fields = map[string]any
	for _, c := range []struct {
		provider, model string
		extra           fields
		cost            float64
	}{
		{"typesafe", "jev-latest", fields{"usage": fields{"input_tokens": 1e6}}, 0.042},
		{"openrouter", "jev", fields{"usage": fields{"input_tokens": 1e6, "cost": 0.5}}, 0.5},
		{"zen", "jev-1.13", fields{"usage": fields{"input_tokens": 1e6}, "cost": "0.25"}, 0.25},
		{"zen", "jev-1.13", fields{"usage": fields{"input_tokens": 1e6}, "cost": "NaN"}, 0.042},
		{"zen", "jev-1.13-free", fields{"usage": fields{"input_tokens": 1e6}}, 0},
		{"custom", "laya", fields{"usage": fields{"input_tokens": 1e6}}, 0},
	} {
		g := newRig(t, scoring(always(0), c.extra), func(o *config.Options) { o.Provider, o.Model = c.provider, c.model })
		outcome := g.Ask(t.Context(), reads(1))
		assert.Equal(t, 1_000_000, outcome.Tokens)
		assert.InDelta(t, c.cost, outcome.Cost, 1e-9)
	}

	g := newRig(t, scoring(always(0), fields{"usage": fields{"truncated": true}}))
	outcome := g.Ask(t.Context(), reads(1))
	assert.InEpsilon(t, estimate(g.requests()[0].raw), outcome.Tokens, 0.2)
	assert.Contains(t, g.notices["truncated"], "maxStateTokens")
}

func TestAsk_ASlowConversationDelaysNoOther(t *testing.T) {
	stuck := make(chan struct{}, parallelRequests)
	g := newRig(t, func(w http.ResponseWriter, r received) {
		if r.http.Header.Get("X-Opencode-Session") == "slow" {
			stuck <- struct{}{}
			hanging(w, r)
		} else {
			answering(w, r)
		}
	})
	g.Ask(t.Context(), reads(1))
	ctx, cancel := context.WithCancel(t.Context())
	slow, done := reads(200), make(chan Outcome)
	slow.Session = "slow"
	go func() { done <- g.Ask(ctx, slow) }()
	for range parallelRequests {
		<-stuck
	}

	var others sync.WaitGroup
	for i := range 20 {
		others.Go(func() {
			q := reads(40)
			q.Session = fmt.Sprint(i)
			assert.Len(t, g.Ask(t.Context(), q).Answers, 40)
		})
	}
	others.Wait()
	cancel()
	assert.Equal(t, "canceled", (<-done).Error)
	assert.True(t, g.Ready(noon), "giving up is not the endpoint's fault")
	assert.Empty(t, g.notices)
}

func TestProbe(t *testing.T) {
	g := newRig(t, answering)
	require.NoError(t, g.Probe(t.Context()))
	require.Len(t, g.requests(), 1)
	assert.Less(t, len(g.requests()[0].raw), 1500)

	assert.ErrorContains(t, newRig(t, status(401, "")).Probe(t.Context()), "check apiKey")
}

func TestClient_WithoutAnEndpoint(t *testing.T) {
	c := New(config.Default(), t.TempDir(), nil, zerolog.Nop())
	assert.False(t, c.Ready(noon))
	assert.Empty(t, c.Ask(t.Context(), reads(1)).Answers)
	assert.ErrorContains(t, c.Probe(t.Context()), "provider")
}
