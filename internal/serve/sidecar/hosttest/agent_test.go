package hosttest

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/engine"
	"fast-opencode-compaction/internal/keeper"
	"fast-opencode-compaction/internal/serve/sidecar"
)

const start = 1_800_000_000_000 // Unix milliseconds

// agent plays a host and its shim. It checks that every request is valid.
type agent struct {
	*testing.T
	dialect
	home, state string
	options     object
	ephemeral   bool

	session string
	history []string
	sent    []string // the last request, as the model got it
	count   int
	now     int64

	encoder *json.Encoder
	replies chan gjson.Result
	stop    func()
}

func newAgent(t *testing.T, d dialect, options object) *agent {
	a := &agent{T: t, dialect: d, home: t.TempDir(), state: t.TempDir(), session: "first", history: slices.Clone(d.opening), now: start}
	a.options = object{"provider": "local", "thresholdTokens": 15_000}
	maps.Copy(a.options, options)
	for _, name := range []string{"HOME", "USERPROFILE", "XDG_DATA_HOME", "PI_CODING_AGENT_DIR"} {
		t.Setenv(name, a.home)
	}
	t.Setenv("FAST_OPENCODE_COMPACTION_STATE_DIR", a.state)
	require.NoError(t, os.WriteFile(filepath.Join(a.home, "fast-opencode-compaction.json"), []byte(encode(a.options)), 0o600))
	a.serve()
	t.Cleanup(func() { a.stop() })
	return a
}

func (a *agent) serve() {
	input, toSidecar := io.Pipe()
	fromSidecar, output := io.Pipe()
	replies := make(chan gjson.Result)
	go func() { output.CloseWithError(sidecar.Serve(input, output, "test")) }()
	go func() {
		defer close(replies)
		for decoder := json.NewDecoder(fromSidecar); ; {
			var raw json.RawMessage
			if decoder.Decode(&raw) != nil {
				return
			}
			if line := gjson.ParseBytes(raw); !line.Get("method").Exists() {
				replies <- line
			} else if line.Get("method").Str == "notice" && !line.Get("params.quiet").Bool() {
				a.Errorf("warning: %s", line.Get("params.message"))
			}
		}
	}()
	a.encoder, a.replies = json.NewEncoder(toSidecar), replies
	a.stop = func() {
		toSidecar.Close()
		<-replies
	}
	a.call("configure", object{"host": a.name, "directory": a.home, "options": a.options, "removesParts": true}, nil)
}

func (a *agent) restart() {
	a.stop()
	a.serve()
}

func (a *agent) call(method string, params any, messages []string) gjson.Result {
	list := json.RawMessage("[" + strings.Join(messages, ",") + "]")
	require.NoError(a, a.encoder.Encode(object{"id": 1, "method": method, "params": params, "messages": list}))
	reply := <-a.replies
	require.True(a, reply.Get("result").Exists(), reply.Raw)
	return reply.Get("result")
}

// request sends the history, and gives the summary that answers a compaction.
func (a *agent) request(hook string) string {
	a.now += 1000
	model := object{"provider": "scripted", "id": "model", "window": 200_000, "prices": object{"input": 3, "cacheRead": 0.3, "cacheWrite": 3.75}}
	result := a.call("request", object{"session": a.session, "hook": hook, "now": a.now, "model": model, "ephemeral": a.ephemeral}, a.history)
	var reply keeper.Reply
	require.NoError(a, json.Unmarshal([]byte(result.Raw), &reply))
	var err error
	a.sent, err = conversation.Apply(a.history, reply.Patches)
	require.NoError(a, err)

	open := map[string]bool{}
	for _, raw := range a.sent {
		message := gjson.Parse(raw)
		results := a.results(message)
		for _, id := range results {
			require.True(a, open[id.Str], "result %s has no call", id)
			delete(open, id.Str)
		}
		if len(results) == 0 {
			require.Empty(a, open, "calls have no result")
			require.True(a, slices.Contains(a.history, raw) || strings.Contains(raw, "history-view"), "a message was edited: %.200s", raw)
		}
		for _, id := range a.calls(message) {
			open[id.Str] = true
		}
	}
	require.Empty(a, open, "calls have no result")
	if hook == engine.StepHook {
		require.Equal(a, a.history[len(a.history)-1], a.sent[len(a.sent)-1], "what the model has yet to read was touched")
	}
	return reply.Summary
}

func (a *agent) next() int {
	a.count++
	return a.count
}

// turn makes a request for the prompt and one after each step, and adds the model's reply.
func (a *agent) turn(prompt string, steps ...[]read) {
	a.history = append(a.history, a.user(a.next(), prompt))
	a.request(engine.StepHook)
	for _, reads := range steps {
		a.history = append(a.history, a.step(a.next(), reads)...)
		a.request(engine.StepHook)
	}
	a.history = append(a.history, a.reply(a.next(), fmt.Sprintf("Reply %d.", a.count)))
}

// compacts replaces the history as the host would, and reports whether its own model had to write the summary.
func (a *agent) compacts() (byModel bool) {
	summary := a.request(engine.CompactionHook)
	if byModel = summary == ""; byModel {
		summary = fmt.Sprintf("Summary %d.", a.count)
	}
	a.history = a.compact(a.next(), summary, a.history)
	return byModel
}

// forks goes on in a new conversation, with that many of the messages.
func (a *agent) forks(messages int) {
	a.session, a.history = fmt.Sprintf("fork-%d", a.next()), slices.Clone(a.history[:messages])
	for i := range a.history {
		a.history[i] = a.fork(a.history[i])
	}
}

func (a *agent) recall(input object) gjson.Result {
	return a.call("tool", object{"session": a.session, "name": "recall", "input": input}, nil)
}

func (a *agent) command(name, arguments string) string {
	return a.call("command", object{"session": a.session, "name": name, "arguments": arguments, "now": a.now}, nil).Get("text").Str
}

func (a *agent) sentText() string { return strings.Join(a.sent, "\n") }

// ledger stops the sidecar, which writes after it has replied.
func (a *agent) ledger() (lines []gjson.Result) {
	a.stop()
	data, err := os.ReadFile(filepath.Join(a.state, "ledger.jsonl"))
	require.NoError(a, err)
	for line := range strings.Lines(string(data)) {
		lines = append(lines, gjson.Parse(line))
	}
	return lines
}
