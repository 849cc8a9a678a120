// Package endpoint asks a System One decision endpoint which tool calls a conversation still needs.
//
// It describes the conversation without any tool output and without secrets, fits that description to the
// endpoint's budgets, and asks two questions about each call. PROTOCOL.md is the contract.
package endpoint

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"fast-opencode-compaction/internal/config"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/prune"
)

// Inquiry is a snapshot of a conversation. It must not change while Ask runs.
type Inquiry struct {
	Session    string
	Now        time.Time // the clock for back-off and for the day
	Messages   []conversation.Entry
	Calls      []*conversation.Call
	Candidates []*conversation.Call // in history order
}

// Outcome is what came of an Inquiry.
type Outcome struct {
	Answers  map[conversation.Ref]prune.Answer // by Call.Key; partial on failure
	Requests int                               // successful ones
	Stage    string                            // how the history was made to fit
	Error    string                            // the kind of failure; empty if none
	Tokens   int                               // input tokens billed
	Cost     float64                           // USD, as reported or else estimated
	Model    string                            // the version that answered
}

// Client serves any number of conversations at once. They share its back-off and daily cap, and never wait
// for each other's requests.
type Client struct {
	opts   config.Options
	notify func(cause, message string)
	log    zerolog.Logger
	http   *http.Client
	moved  atomic.Bool // requests go to opts.MovedURL
	key    keySource
	usage  usage
	health health
}

// New does no I/O. notify may be called from any goroutine, and again for a cause that recurs; it may be nil.
func New(opts config.Options, stateDir string, notify func(cause, message string), log zerolog.Logger) *Client {
	if notify == nil {
		notify = func(string, string) {}
	}
	c := &Client{
		opts: opts, notify: notify, log: log,
		// A redirect would take the conversation, and perhaps the key, to an address that the user never chose.
		http:  &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }},
		key:   keySource{key: opts.APIKey, command: opts.APIKeyCommand, timeout: keyCommandTimeout},
		usage: usage{dir: stateDir, limit: opts.DailyRequestCap, notify: notify},
	}
	c.key.forget()
	return c
}

// Ready reports whether Ask would send anything: not without an endpoint, while backing off, or at the daily cap.
func (c *Client) Ready(now time.Time) bool {
	return c.opts.BaseURL != "" && c.health.paused(now) == nil && !c.usage.spent(now)
}

// Ask blocks until every candidate has been asked about, a request fails, or ctx ends.
func (c *Client) Ask(ctx context.Context, q Inquiry) Outcome {
	r := newRound(c, q)
	if c.opts.BaseURL == "" || len(q.Candidates) == 0 {
		return r.outcome
	}
	if f := r.run(ctx); f != nil {
		r.outcome.Error = f.kind
	}
	return r.outcome
}

// Probe makes one small request about a made-up conversation. Its error says how to fix what went wrong.
func (c *Client) Probe(ctx context.Context) error {
	if c.opts.BaseURL == "" {
		return errors.New("there is no endpoint to probe; set the provider option and its key")
	}
	sample := conversation.New(
		conversation.Message{Role: conversation.User, Parts: []conversation.Part{{Kind: conversation.Text, Text: "Summarise the README."}}},
		conversation.Message{Role: conversation.Assistant, Parts: []conversation.Part{{Kind: conversation.ToolCall, Tool: "read", Text: `{"path":"README.md"}`}}},
		conversation.Message{Role: conversation.Tool, Parts: []conversation.Part{{Kind: conversation.ToolResult, Text: "# Example"}}},
	)
	q := Inquiry{Session: "probe", Now: time.Now(), Messages: sample.Messages, Calls: sample.Calls, Candidates: sample.Calls}
	if f := newRound(c, q).run(ctx); f != nil {
		return f
	}
	return nil
}
