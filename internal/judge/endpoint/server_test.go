package endpoint

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"

	"fast-opencode-compaction/internal/config"
	"fast-opencode-compaction/internal/conversation"
)

const testKey = "plainwordskey"

var noon = time.Date(2027, 1, 2, 12, 0, 0, 0, time.Local)

// received is a request as the endpoint saw it.
type received struct {
	request
	number int // from 1
	raw    []byte
	http   *http.Request
}

type script func(w http.ResponseWriter, r received)

// rig is a client with a scripted endpoint and a state folder of its own.
type rig struct {
	*Client
	dir string
	log bytes.Buffer

	mu       sync.Mutex
	received []received
	notices  map[string]string
}

func newRig(t testing.TB, respond script, adjust ...func(*config.Options)) *rig {
	g := &rig{dir: t.TempDir(), notices: map[string]string{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		got := received{http: r}
		got.raw, _ = io.ReadAll(r.Body)
		assert.NoError(t, json.Unmarshal(got.raw, &got.request))
		g.mu.Lock()
		got.number = len(g.received) + 1
		g.received = append(g.received, got)
		g.mu.Unlock()
		respond(w, got)
	}))
	t.Cleanup(server.Close)
	opts := config.Default()
	opts.Provider, opts.BaseURL, opts.Model, opts.APIKey = "typesafe", server.URL, "jev-latest", testKey
	for _, change := range adjust {
		change(&opts)
	}
	g.Client = New(opts, g.dir, func(cause, message string) {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.notices[cause] = message
	}, zerolog.New(zerolog.SyncWriter(&g.log)))
	return g
}

func (g *rig) requests() []received {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Clone(g.received)
}

func asCustom(o *config.Options) {
	o.Provider, o.MaxStateTokens, o.MaxRequestTokens, o.DailyRequestCap = config.Custom, 900, 1200, 10_000
}

// scoring answers each question with what score gives, and adds the extra fields.
func scoring(score func(name string) any, extra map[string]any) script {
	return func(w http.ResponseWriter, r received) {
		answers := map[string]any{}
		for name := range r.Questions {
			if value := score(name); value != nil {
				answers[name] = map[string]any{"type": "noul", "noul": value}
			}
		}
		body := map[string]any{"answers": answers}
		for name, value := range extra {
			body[name] = value
		}
		_ = json.NewEncoder(w).Encode(body)
	}
}

func always(value any) func(string) any { return func(string) any { return value } }

var answering = scoring(always(0.25), nil)

// status takes headers as names and values in turn.
func status(code int, body string, headers ...string) script {
	return func(w http.ResponseWriter, _ received) {
		for i := 0; i < len(headers); i += 2 {
			w.Header().Set(headers[i], headers[i+1])
		}
		w.WriteHeader(code)
		_, _ = io.WriteString(w, body)
	}
}

func hanging(_ http.ResponseWriter, r received) { <-r.http.Context().Done() }

func user(text string) conversation.Message {
	return conversation.Message{Role: conversation.User, Parts: []conversation.Part{{Kind: conversation.Text, Text: text}}}
}

// step gives every call the same id, as some providers do.
func step(text, input, output string) []conversation.Message {
	return []conversation.Message{
		{Role: conversation.Assistant, Parts: []conversation.Part{
			{Kind: conversation.Text, Text: text}, {Kind: conversation.ToolCall, CallID: "bash:0", Tool: "read", Text: input}}},
		{Role: conversation.Tool, Parts: []conversation.Part{{Kind: conversation.ToolResult, CallID: "bash:0", Text: output}}},
	}
}

func inquiry(messages ...conversation.Message) Inquiry {
	c := conversation.New(messages...)
	return Inquiry{Session: "ses_1", Now: noon, Messages: c.Messages, Calls: c.Calls, Candidates: c.Calls}
}

// reads is a conversation of that many narrated calls, with a word from the user before every fiftieth.
func reads(calls int) Inquiry {
	var messages []conversation.Message
	for i := range calls {
		if i%50 == 0 {
			messages = append(messages, user(fmt.Sprintf("Now mend part %d.", i/50)))
		}
		messages = append(messages, step(fmt.Sprintf("Reading for t%d.", i+1), fmt.Sprintf(`{"path":"src/f%d.go"}`, i), "private output")...)
	}
	return inquiry(messages...)
}

func (q Inquiry) at(now time.Time) Inquiry {
	q.Now = now
	return q
}
