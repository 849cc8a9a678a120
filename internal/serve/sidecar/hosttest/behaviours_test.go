package hosttest

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

const (
	fact   = "The staging database listens on port 6543."
	needle = "retry_budget = 17"
	marker = "[fast-opencode-compaction "
	pixel  = "iVBORw0KGgoAAAANSUhEUg=="
)

var (
	settings = strings.Repeat("filler = 0 é\n", 300) + needle + "\n" + strings.Repeat("filler = 1\n", 300)
	recallID = regexp.MustCompile(`id=(\w{10})`)
)

func file(name string) read {
	var lines strings.Builder
	for i := range 200 {
		fmt.Fprintf(&lines, "%s line %d lorem ipsum dolor sit amet\n", name, i)
	}
	return read{id: "call_" + name, path: name, output: lines.String()}
}

// files gives steps that read different files of about 3k tokens, and then small ones, so that none of those is recent.
func files(prefix string, count int) (steps [][]read) {
	for i := range count {
		steps = append(steps, []read{file(fmt.Sprintf("%s%d.txt", prefix, i))})
	}
	for i := range 3 {
		steps = append(steps, []read{{id: "repeated", path: fmt.Sprintf("%s-short%d.txt", prefix, i), output: "short"}})
	}
	return steps
}

// works has a first turn read a fact's file, an image, a failure and many files. It leaves too little for another prune.
func (a *agent) works() {
	failure := file("missing.txt")
	failure.failed = true
	first := []read{{id: "a", path: "settings.txt", output: settings}, failure, {id: "b", path: "pixel.png", output: "An image.", image: pixel}}
	a.turn(fact, append([][]read{first}, files("file", 14)...)...)
	a.command("prune-now", "")
	a.turn("Sum up.")
}

func (a *agent) extends(earlier []string) {
	a.Helper()
	require.Greater(a, len(a.sent), len(earlier))
	for i := range earlier {
		require.Equal(a, earlier[i], a.sent[i], "message %d", i)
	}
}

func (a *agent) finds(query string) string { return a.recall(object{"query": query}).Get("text").Str }

func (a *agent) views() (views []string) {
	for _, raw := range a.sent {
		if strings.Contains(raw, "history-view") {
			views = append(views, raw)
		}
	}
	return views
}

func (a *agent) remembers() {
	a.Helper()
	require.Len(a, a.views(), 1)
	assert.Contains(a, a.views()[0], "user: "+fact)
	assert.NotContains(a, a.sentText(), needle)
	assert.Contains(a, a.finds("RETRY_BUDGET"), needle)
}

var behaviours = []struct {
	name    string
	options object
	run     func(a *agent)
}{
	{"a small request goes out as it is", nil, func(a *agent) {
		a.turn(fact, files("file", 3)...)
		assert.Equal(a, a.history[:len(a.history)-1], a.sent)
	}},
	{"a large request is pruned, and a failure stays a failure", nil, func(a *agent) {
		a.works()
		assert.Less(a, len(a.sentText()), len(strings.Join(a.history, "\n"))/3)
		assert.Contains(a, a.sentText(), marker+"truncated")
		assert.Contains(a, a.sentText(), marker+"removed")
		failed := slices.IndexFunc(a.sent, func(raw string) bool { return a.isFailure(gjson.Parse(raw)) })
		assert.Contains(a, a.sent[failed], marker)
	}},
	{"a dry run changes nothing", object{"dryRun": true}, func(a *agent) {
		a.works()
		assert.Equal(a, a.history[:len(a.history)-1], a.sent)
	}},
	{"between prunes a request extends the last, across a restart too", nil, func(a *agent) {
		a.works()
		for range 2 {
			before := a.sent
			a.turn("Go on.", files("more", 0)...)
			a.extends(before)
			a.restart()
		}
	}},
	{"all that left is recalled exactly, after a restart too", nil, func(a *agent) {
		a.works()
		a.restart()
		require.NotContains(a, a.sentText(), pixel)
		var recalled []string
		for ids := recallID.FindAllStringSubmatch(a.sentText(), -1); len(ids) > 0; ids = ids[1:] {
			reply := a.recall(object{"id": ids[0][1]})
			_, body, _ := strings.Cut(reply.Get("text").Str, "\n")
			ids = append(ids, recallID.FindAllStringSubmatch(body, -1)...) // a fold's id lists its steps
			recalled = append(recalled, reply.Get("text").Str, reply.Get("files.0.uri").Str)
		}
		assert.Contains(a, recalled, "data:image/png;base64,"+pixel)
		for _, original := range []string{settings, file("missing.txt").output, file("file0.txt").output, file("file9.txt").output} {
			assert.True(a, slices.ContainsFunc(recalled, func(text string) bool { return strings.HasSuffix(text, original) }), "%.20s", original)
		}
	}},
	{"a fork goes on from its parent's request", nil, func(a *agent) {
		a.works()
		before, messages := slices.Clone(a.sent), len(a.history)
		a.turn("Only the parent says this.", files("later", 8)...)
		a.forks(messages)
		a.turn("The fork says that.")
		for i := range before {
			before[i] = a.fork(before[i])
		}
		a.extends(before)
		assert.Contains(a, a.finds("retry_budget"), needle)
		assert.Contains(a, a.finds("only the parent"), "No match")
	}},
	{"an undo takes later prunes back, and a redo has them again", nil, func(a *agent) {
		a.works()
		before, shared := a.sent, slices.Clone(a.history)
		a.turn("Take the first way.", files("later", 8)...)
		a.command("prune-now", "")
		a.turn("Finish it.")
		undone, undoneSent := a.history, a.sent

		a.history = shared
		a.turn("Take the second way.")
		a.extends(before)
		assert.Contains(a, a.finds("the first way"), "No match")

		a.history = undone
		a.turn("Back again.")
		a.extends(undoneSent)
		assert.Contains(a, a.finds("the first way"), "Take the first way.")
	}},
	{"auto follows the host's summary with a view that stays", nil, func(a *agent) {
		a.works()
		assert.Empty(a, a.views())
		for range 2 {
			assert.True(a, a.compacts())
			a.turn("Go on.")
			a.remembers()
			assert.Regexp(a, `(?s)Summary \d+\..*history-view`, a.sentText())
		}
		before := a.sent
		a.restart()
		a.turn("And now?")
		a.extends(before)
		a.forks(len(a.history))
		a.turn("And in a fork?")
		a.remembers()
	}},
	{"always sends a view and the live turn, and answers a compaction itself", object{"memory": "always"}, func(a *agent) {
		a.works()
		a.remembers()
		assert.Len(a, a.sent, len(a.opening)+2)
		assert.True(a, slices.Equal(a.opening, a.sent[:len(a.opening)]))
		for range 2 {
			assert.False(a, a.compacts())
			a.turn("Go on.")
			a.remembers()
			a.restart()
		}
		a.forks(len(a.history))
		a.turn("And in a fork?")
		a.remembers()
	}},
	{"off sends no view", object{"memory": "off"}, func(a *agent) {
		a.works()
		a.compacts()
		a.turn("Go on.")
		assert.Empty(a, a.views())
		assert.Contains(a, a.finds("retry_budget"), needle)
	}},
	{"the ledger has the savings and the provider's count", nil, func(a *agent) {
		a.works()
		a.call("event", a.usage(a.session, 1234), nil)
		a.turn("Go on.")
		assert.Regexp(a, `Calls: [1-9]\d* dropped, [1-9]\d* truncated`, a.command("prune-status", ""))
		lines := a.ledger()
		last := lines[len(lines)-1]
		assert.Equal(a, a.session, last.Get("session").Str)
		assert.EqualValues(a, 20, last.Get("calls").Int())
		assert.EqualValues(a, 1234, last.Get("inputTokens").Int())
		assert.Less(a, 3*last.Get("tokensAfter").Int(), last.Get("tokensBefore").Int())
	}},
	{"an ephemeral conversation has all of that, and leaves no trace", nil, func(a *agent) {
		a.ephemeral, a.session = true, "ephemeral-session"
		a.works()
		assert.Contains(a, a.sentText(), marker)
		a.compacts()
		a.turn("Go on.")
		a.remembers()
		assert.Empty(a, a.ledger())
		paths, _ := filepath.Glob(filepath.Join(a.state, "*"))
		for _, path := range paths {
			data, err := os.ReadFile(path)
			require.NoError(a, err)
			assert.False(a, regexp.MustCompile(`ephemeral-session|staging|lorem`).Match(data), path)
		}
	}},
	{"the memory command searches, opens and pages, and cannot drive a terminal", nil, func(a *agent) {
		long := strings.Repeat("filler\n", 4000) + "the end"
		a.turn(fact, []read{{id: "a", path: "long.txt", output: "\x1b[2Jretry_budget\n" + long}})
		found := a.command("memory", " search  retry_budget ")
		assert.Contains(a, found, `\u001b[2Jretry_budget`)
		zoom := "zoom " + recallID.FindStringSubmatch(found)[1]
		offset := regexp.MustCompile(`offset=\d+`).FindString(a.command("memory", zoom))
		assert.Regexp(a, `the end$`, a.command("memory", zoom+" "+offset))
		assert.Contains(a, a.command("memory", "zoom nonsense"), "is not an id")
		assert.Contains(a, a.command("memory", "zoom"), "No view")
		assert.Contains(a, a.command("memory", "search"), "/memory search QUERY")
		assert.Equal(a, a.command("prune-status", ""), a.command("memory", ""))
	}},
}

func TestBehaviours(t *testing.T) {
	for _, host := range []dialect{openCode, pi} {
		for _, behaviour := range behaviours {
			t.Run(host.name+"/"+behaviour.name, func(t *testing.T) { behaviour.run(newAgent(t, host, behaviour.options)) })
		}
	}
}

func TestPiKeepsItsCacheWarm(t *testing.T) {
	for action, wantPruned := range map[string]bool{"stop": true, "warm": false} {
		t.Run(action, func(t *testing.T) {
			a := newAgent(t, pi, nil)
			a.works()
			// The text is never pruned, so rewriting it in a warm cache would cost more than the files save.
			a.turn(strings.Repeat("A long specification. ", 4000), files("more", 5)...)
			before := a.sent
			a.now += 9 * 60_000
			a.call("event", object{"type": "cache_warming_decision", "data": object{"session": a.session, "action": action, "now": a.now}}, nil)
			a.turn("Go on.")
			assert.Equal(t, wantPruned, !slices.Equal(before, a.sent[:min(len(before), len(a.sent))]))
		})
	}
}
