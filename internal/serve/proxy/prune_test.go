package proxy

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/config"
	"fast-opencode-compaction/internal/keeper"
)

func eachDialect(t *testing.T, test func(*testing.T, dialect)) {
	for _, d := range dialects {
		t.Run(d.name, func(t *testing.T) { t.Parallel(); test(t, d) })
	}
}

func find(t testing.TB, pattern, text string) string {
	match := regexp.MustCompile(pattern).FindStringSubmatch(text)
	require.NotNil(t, match, "no %s in %.2000s", pattern, text)
	return match[1]
}

func TestAConversationIsPrunedAndRecalledOverARestart(t *testing.T) {
	eachDialect(t, func(t *testing.T, d dialect) {
		for _, header := range [][]string{nil, {SessionHeader, "notes:1"}} {
			r, c := newRig(t), newClient(d, "walrus", header...)
			r.reply(events(d.usage, d.says("Read.")))
			sent := r.pruned(c)
			assert.Contains(t, sent, explanationWords)
			assert.Contains(t, sent, `, "future" : 1.0}`)
			recall := func(id string) string {
				input := `{"id":"` + id + `"}`
				r.reply(d.calls("asked", input))
				r.send(c)
				return r.call("recall", input, nil)
			}
			list := recall(find(t, `recall id=(\w+) lists them`, sent))
			assert.True(t, strings.HasSuffix(recall(find(t, `part5; recall id=(\w+)`, list)), "Result:\n"+output("walrus", 5)))
			if d.list == "input" {
				assert.Contains(t, recall(find(t, `reasoned; recall id=(\w+)\n.*part5;`, list)), "On call5.")
			}

			r.reply(events(d.usage))
			for range 2 {
				next := r.send(c.read(1))
				r.requireExtends(c, sent, next)
				sent = next
				r.restart()
			}
			r.reply(events(d.says("The last "), d.says("word."), "[DONE]"))
			r.send(c)
			r.reply(events(d.usage))

			a, stored := r.stored()
			require.Len(t, stored, 1)
			var last archive.Hit
			require.NoError(t, a.History(stored[0].Session, 0, func(hit archive.Hit) bool { last = hit; return true }))
			assert.Equal(t, "The last word.", last.Text)
			ledger, _ := os.ReadFile(filepath.Join(r.dir, "ledger.jsonl"))
			assert.EqualValues(t, 900, gjson.GetBytes(ledger, "..0.cacheRead").Int())
			assert.Positive(t, gjson.GetBytes(ledger, "..0.costBefore").Float())
			assert.Empty(t, r.told())
		}
	})
}

func TestWholeResponsesAreRead(t *testing.T) {
	eachDialect(t, func(t *testing.T, d dialect) {
		r, c := newRig(t), newClient(d, "a")
		r.reply("{\n" + map[string]string{
			"anthropic": `"content":[{"type":"thinking"},{"type":"text","text":"Read."}]`,
			"chat":      `"choices":[{"message":{"content":"Read."}}]`,
			"responses": `"output":[{"type":"reasoning","content":[{"text":"Hm."}]},{"type":"message","content":[{"text":"Read."}]}]`,
		}[d.name] + "\n}")
		r.send(c)
		r.restart()
		r.send(c.turn())
		_, stored := r.stored()
		assert.Equal(t, 4, stored[0].Records, "two prompts and two replies, each once")
	})
}

func TestConversationsThatBeginAlikeStayApart(t *testing.T) {
	eachDialect(t, func(t *testing.T, d dialect) {
		r, clients, sent := newRig(t), []*client{newClient(d, "walrus"), newClient(d, "heron")}, make([]string, 2)
		for _, c := range clients {
			r.send(c)
		}
		for round := range 4 {
			for i, c := range clients {
				if round == 0 {
					sent[i] = r.send(c.read(40).turn())
				}
				r.reply(d.calls("asked", `{"query":"`+c.who+`5x"}`))
				r.requireExtends(c, sent[i], r.send(c.read(1)))
			}
			if round == 1 {
				r.restart()
			}
		}
		for _, c := range clients {
			assert.Contains(t, r.call("recall", `{"query":"`+c.who+`5x"}`, nil), "DB_PASSWORD="+c.who+"5x9Kq2mZ7")
		}
		assert.NotContains(t, r.call("recall", `{"query":"walrus has a line in part 5,","scope":"project"}`, nil), "9Kq2mZ7", "no model asked for that")
		_, stored := r.stored()
		require.Len(t, stored, 2)
		assert.Equal(t, stored[0].Records, stored[1].Records)
	})
}

func TestAClockInTheSystemMessageStartsNoConversation(t *testing.T) {
	r, c := newRig(t), newClient(dialects[1], "a")
	c.messages = append([]string{""}, c.messages...)
	for minute := range 3 {
		c.messages[0] = fmt.Sprintf(`{"role":"system","content":"It is 12:0%d."}`, minute)
		r.send(c.read(1))
	}
	_, stored := r.stored()
	assert.Len(t, stored, 1)
}

func TestSideRequestsLeaveTheConversationAlone(t *testing.T) {
	const session, class = "X-Claude-Code-Session-Id", "X-Claude-Code-Request-Class"
	r, c := newRig(t), newClient(dialects[0], "walrus", session, "s")
	sent := r.pruned(c)

	title := newClient(dialects[0], "title", session, "s")
	title.tool = "web_search"
	assert.Equal(t, title.body(), r.send(title))
	subagent := newClient(dialects[0], "heron", session, "s", "X-Claude-Code-Agent-Id", "a1")
	r.reply(c.calls("toolu_heron", `{"query":"part 5,"}`))
	r.pruned(subagent)
	r.reply(c.calls("toolu_other", `{"query":"part 5,"}`))
	r.send(newClient(dialects[0], "other", session, "other").read(6))
	assert.Contains(t, r.call("recall", `{"query":"part 5,"}`, sdk.Meta{"claudecode/toolUseId": "toolu_heron"}), "heron has")

	for _, restarted := range []bool{false, true} {
		for _, change := range []func(*client){
			func(side *client) { side.path += "/count_tokens" },
			func(side *client) { side.turn().header.Set(class, "auxiliary") },
			func(side *client) { side.turn().header.Set(class, "compaction") },
		} {
			if restarted {
				r.restart()
			}
			side := newClient(dialects[0], "", session, "s")
			side.messages = slices.Clone(c.messages)
			change(side)
			r.requireExtends(c, sent, r.send(side))
			r.requireExtends(c, sent, r.send(c))
		}
	}
	// Claude Code's compaction can leave out the very step at which the prune was made.
	compaction := newClient(dialects[0], "", session, "s")
	compaction.messages = append(slices.Clone(c.messages[:len(c.messages)-2]), prompt("CRITICAL: Respond with TEXT ONLY."))
	assert.Less(t, len(r.send(compaction)), len(sent)+100)
	r.requireExtends(c, sent, r.send(c.read(1)))

	_, stored := r.stored()
	var names []string
	for _, conversation := range stored {
		names = append(names, conversation.Host+" "+conversation.Session+" "+conversation.Parent)
	}
	assert.ElementsMatch(t, []string{"claude-code s ", "claude-code s:a1 s", "claude-code other "}, names)
	assert.Empty(t, r.told())
}

func TestWhatCannotBeRecalledIsNotPruned(t *testing.T) {
	for name, test := range map[string]struct {
		dialect    int
		from, to   string
		own        bool
		wantNotice string
	}{
		"no tool":          {0, "TOOL", "read", false, noRecall},
		"a memory tool":    {0, `"TOOL"`, `"mcp__memory__recall","input_schema":{"properties":{"topic":{}}}`, false, noRecall},
		"another's tool":   {1, "", "", true, noRecall},
		"a permission":     {0, `"TOOL"}]`, `"read"}],"safeguards":{"allow":"` + RecallTool + `"}`, false, noRecall},
		"previous":         {2, `"input"`, `"previous_response_id":"r","input"`, false, providerHolds},
		"a reference":      {2, "LIST", `{"type":"item_reference","id":"a"},LIST`, false, providerHolds},
		"an id alone":      {2, "LIST", `{"id":"a"},LIST`, false, providerHolds},
		"a thread":         {0, `"system"`, `"thread":{"type":"continue"},"system"`, false, providerHolds},
		"pruned by others": {0, "Be brief.", explanationWords, false, ""},
	} {
		t.Run(name, func(t *testing.T) {
			r, c := newRig(t), newClient(dialects[test.dialect], "a", SessionHeader, "s").read(40).turn()
			c.head, r.OwnRecall = strings.Replace(c.head, test.from, test.to, 1), test.own
			for range 2 {
				assert.True(t, r.send(c.read(1)) == c.body())
			}
			assert.Equal(t, test.wantNotice, r.told())
		})
	}
}

func TestEditsStayWhenRecallIsTakenAway(t *testing.T) {
	r, c := newRig(t), newClient(dialects[2], "a", "Thread-Id", "t")
	sent := strings.Replace(r.pruned(c), `"name":"recall"`, `"name":"other"`, 1)
	c.tool = "other"
	for range 2 {
		r.requireExtends(c, sent, r.send(c.read(1)))
		r.restart()
	}
}

func TestOurTextIsThereBeforeClaudeCodeHasConnectedToOurTools(t *testing.T) {
	r, c := newRig(t), newClient(dialects[0], "a", "X-Claude-Code-Session-Id", "s", "X-Claude-Code-Request-Class", "main")
	r.OwnRecall = true
	sent := r.send(c)
	assert.Contains(t, sent, explanationWords)
	r.requireExtends(c, sent, r.send(c.read(40).turn()))
	_, sent = r.last()
	assert.Greater(t, len(sent), len(c.body()), "they never came, so nothing is pruned")
	assert.Equal(t, noRecall, r.told())

	c = newClient(dialects[0], "b", "X-Claude-Code-Session-Id", "late", "X-Claude-Code-Request-Class", "main")
	r.send(c)
	c.tool = `recall","description":"` + recallWords
	assert.NotContains(t, r.send(c.read(1)), "On call1.", "that thinking is stale")
}

func TestOptions(t *testing.T) {
	r, c := newRig(t, func(o *config.Options) { o.DryRun = true }), newClient(dialects[0], "a").read(40).turn()
	assert.True(t, r.send(c) == c.body())

	r, c = newRig(t, func(o *config.Options) { o.Archive = false }), newClient(dialects[2], "walrus", "Thread-Id", "t")
	r.pruned(c)
	assert.Contains(t, r.call("recall", `{"query":"walrus5x"}`, sdk.Meta{"threadId": "t"}), "walrus5x9Kq2mZ7")
	_, stored := r.stored()
	assert.Zero(t, stored[0].Records)
}

func TestPinnedNotesReachNewConversationsOnly(t *testing.T) {
	r, old := newRig(t), newClient(dialects[0], "a", SessionHeader, "old")
	r.send(old)
	r.pin("Tabs, not spaces.")
	assert.NotContains(t, r.send(old.read(1)), "Tabs")
	assert.Contains(t, r.send(newClient(dialects[0], "b", SessionHeader, "new")), "Tabs")
}

func TestAfterAFailureTheLastEditsAreApplied(t *testing.T) {
	eachDialect(t, func(t *testing.T, d dialect) {
		r, c := newRig(t), newClient(d, "a")
		var fault atomic.Pointer[func()]
		prepare := r.prepare
		r.prepare = func(x keeper.Exchange, request keeper.Request, messages []message) (keeper.Exchange, keeper.Reply) {
			if f := fault.Swap(nil); f != nil {
				(*f)()
			}
			return prepare(x, request, messages)
		}
		sent, release := r.pruned(c), make(chan struct{})
		fault.Store(new(func() { panic("a bug") }))
		r.requireExtends(c, sent, r.send(c.read(1)))
		assert.Contains(t, r.told(), "a bug")

		r.patience.Store(int64(10 * time.Millisecond))
		entered := make(chan struct{})
		fault.Store(new(func() { close(entered); <-release }))
		r.requireExtends(c, sent, r.send(c.read(1)))
		<-entered
		r.patience.Store(int64(time.Hour))
		r.requireExtends(c, sent, r.send(c.read(1))) // with no wait for a keeper that is still stuck

		close(release)
		<-r.histories.closest(protocolNamed(d), []byte(c.body())).stuck
		r.requireExtends(c, sent, r.send(c.read(1)))
		assert.False(t, r.histories.closest(protocolNamed(d), []byte(c.body())).missed)
	})
}

func protocolNamed(d dialect) *protocol {
	return protocols[slices.IndexFunc(dialects, func(other dialect) bool { return other.name == d.name })]
}

const staleRefusal = "{\"error\":{\"message\":\"messages.3.content.0: Invalid `signature` in `thinking` block\"}}"

// The model's name says that it takes old thinking, and the provider says otherwise.
func TestARefusalOfStaleThinkingNeverReachesTheClient(t *testing.T) {
	r, c := newRig(t), newClient(dialects[0], "a")
	c.head = strings.Replace(c.head, "opus-5-5", "sonnet-4-5", 1)
	var refusals atomic.Int32
	r.script(func(w http.ResponseWriter, _ *http.Request) {
		if _, sent := r.last(); strings.Contains(sent, "lists them") && strings.Contains(sent, "On call40.") {
			refusals.Add(1)
			w.WriteHeader(http.StatusBadRequest)
			io.WriteString(w, staleRefusal)
		}
	})
	r.requireExtends(c, r.pruned(c), r.send(c.read(1)))
	assert.EqualValues(t, 1, refusals.Load())
}

func TestTheCacheLifetimeAndPricesComeFromTheRequest(t *testing.T) {
	r := newRig(t)
	for _, beta := range []string{"", "oauth-2025-04-20"} {
		c := newClient(dialects[0], "a", SessionHeader, "s"+beta, "Anthropic-Beta", beta).read(40).turn()
		r.send(c)
		c = newClient(dialects[0], "b", SessionHeader, "long"+beta, "Anthropic-Beta", beta).read(40).turn()
		c.messages[len(c.messages)-1] = `{"role":"user","content":[{"type":"text","text":"Go on.","cache_control":{"type":"ephemeral","ttl":"1h"}}]}`
		r.send(c)
	}
	r.stop()
	ledger, _ := os.ReadFile(filepath.Join(r.dir, "ledger.jsonl"))
	cost := func(session string) float64 {
		return gjson.GetBytes(ledger, `..#(session=="proxy-`+session+`").costBefore`).Float()
	}
	assert.InDelta(t, 2/1.25, cost("long")/cost("s"), 0.01)
	assert.Zero(t, cost("longoauth-2025-04-20"))
}
