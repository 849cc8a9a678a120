package keeper_test

import (
	"bufio"
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/config"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/engine"
	"fast-opencode-compaction/internal/format/opencode"
	. "fast-opencode-compaction/internal/format/opencode/opencodetest"
	"fast-opencode-compaction/internal/keeper"
	"fast-opencode-compaction/internal/prune"
	"fast-opencode-compaction/internal/recall"
)

const marker = "[fast-opencode-compaction "

// plugin is a service that can be restarted, with its state folder.
type plugin struct {
	*testing.T
	*keeper.Keeper
	dir     string
	options config.Options

	mu      sync.Mutex
	notices []keeper.Notice
}

func start(t *testing.T, options Object) *plugin {
	p := &plugin{T: t, dir: t.TempDir()}
	t.Setenv("XDG_DATA_HOME", p.dir) // where the host's own database would be
	p.configure(options)
	t.Cleanup(func() { p.Close() })
	return p
}

func (p *plugin) configure(options Object) {
	p.options, _ = config.Parse([]byte(JSON(options)), func(string) string { return "" })
	p.restart()
}

func (p *plugin) restart() {
	if p.Keeper != nil {
		p.Close()
	}
	p.Keeper = keeper.New(keeper.Config{Options: p.options, Format: opencode.Host{}, Host: "opencode", Directory: p.dir, StateDir: p.dir,
		Notify: func(notice keeper.Notice) {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.notices = append(p.notices, notice)
		}})
}

func (p *plugin) told(quiet bool) (messages []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, notice := range p.notices {
		if notice.Quiet == quiet {
			messages = append(messages, notice.Message)
		}
	}
	return messages
}

// read gives a file of the state folder, once all is written.
func (p *plugin) read(name string) string {
	p.restart()
	data, err := os.ReadFile(filepath.Join(p.dir, name))
	require.NoError(p, err)
	return string(data)
}

func (p *plugin) ledger() (lines []gjson.Result) {
	for scanner := bufio.NewScanner(strings.NewReader(p.read("ledger.jsonl"))); scanner.Scan(); {
		lines = append(lines, gjson.Parse(scanner.Text()))
	}
	return lines
}

func (p *plugin) lastLine() gjson.Result {
	lines := p.ledger()
	require.NotEmpty(p, lines)
	return lines[len(lines)-1]
}

// chat plays the host and the shim for one conversation.
type chat struct {
	*plugin
	keeper.Request
	messages []string
	sent     []string // the last request, as the model got it
	times    []int64  // of every request
	breaks   int      // requests that did not extend the one before

	held    []string
	patches []conversation.Patch
}

func (p *plugin) chat(id string) *chat {
	model := prune.Model{Provider: "p", ID: "m", Window: 1_000_000, Prices: prune.Prices{Input: 3, CacheRead: 0.3, CacheWrite: 3.75}}
	return &chat{plugin: p, messages: []string{User("Look through the notes.")},
		Request: keeper.Request{Session: id, Hook: engine.StepHook, Now: 1_800_000_000_000, Model: model}}
}

// send adds messages, and makes the next request ten seconds after the last.
func (c *chat) send(messages ...string) string {
	c.messages, c.Now = append(slices.Clip(c.messages), messages...), c.Now+10_000
	for c.Keep = 0; c.Keep < min(len(c.held), len(c.messages)) && c.held[c.Keep] == c.messages[c.Keep]; c.Keep++ {
	}
	var reply keeper.Reply
	for ; reply.Revision == ""; c.Keep = 0 {
		reply = c.Keeper.Request(c.Request, conversation.DecodeAll(opencode.Host{}, c.messages[c.Keep:]))
	}
	if c.held, c.Revision = slices.Clone(c.messages), reply.Revision; reply.Patches != nil {
		c.patches = reply.Patches
	}
	sent, err := conversation.Apply(c.messages, c.patches)
	require.NoError(c, err)
	if len(sent) < len(c.sent) || !slices.Equal(sent[:len(c.sent)], c.sent) {
		c.breaks++
	}
	c.sent, c.times = sent, append(c.times, c.Now)
	return c.text()
}

func (c *chat) text() string { return strings.Join(c.sent, "\n") }

// reads takes a step for each of that many files that have not been read.
func (c *chat) reads(count int, before ...Object) string {
	for range count {
		c.send(Read(len(c.messages), before...)...)
	}
	return c.text()
}

// pause lets the cache expire, which makes a prune due.
func (c *chat) pause() *chat {
	c.Now += time.Hour.Milliseconds()
	return c
}

// whole reports whether the last request holds a result as it was.
func (c *chat) whole(output string) bool {
	return strings.Contains(c.text(), strings.Trim(JSON(output), `"`))
}

func (c *chat) share() float64 {
	return float64(len(c.text())) / float64(len(strings.Join(c.messages, "\n")))
}

func (c *chat) recall(request recall.Request) recall.Reply {
	reply, err := c.Recall(c.Session, request)
	require.NoError(c, err)
	return reply
}

func (c *chat) conversation() *conversation.Conversation {
	return conversation.New(conversation.DecodeAll(opencode.Host{}, c.messages)...)
}

// endpoint is a scripted decision endpoint.
type endpoint struct {
	mu     sync.Mutex
	bodies []string
	url    string
}

// serve answers each question with score, which is given its kind, "call" or "result", and the call's input.
func serve(t *testing.T, score func(kind, input string) float64) *endpoint {
	e := &endpoint{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		e.mu.Lock()
		e.bodies = append(e.bodies, string(body))
		e.mu.Unlock()
		answers := Object{}
		calls := gjson.GetBytes(body, "state.history.#.tool_calls|@flatten")
		for name := range gjson.GetBytes(body, "questions").Map() {
			kind, id, _ := strings.Cut(name, "_")
			answers[name] = Object{"type": "noul", "noul": score(kind, calls.Get(`#(id=="`+id+`").input`).Str)}
		}
		_ = json.NewEncoder(w).Encode(Object{"answers": answers})
	}))
	t.Cleanup(server.Close)
	e.url = server.URL
	return e
}

func always(score float64) func(string, string) float64 {
	return func(string, string) float64 { return score }
}

func (e *endpoint) requests() int {
	e.mu.Lock()
	defer e.mu.Unlock()
	return len(e.bodies)
}

// options names the endpoint. A threshold of nil is "auto".
func (e *endpoint) options(threshold any) Object {
	return Object{"provider": "typesafe", "baseUrl": e.url, "apiKey": "test-key", "keepThreshold": cmp.Or[any](threshold, "auto")}
}
