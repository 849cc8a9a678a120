package keeper_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"fast-opencode-compaction/internal/conversation"
	. "fast-opencode-compaction/internal/format/opencode/opencodetest"
)

// thinker plays a model that binds its reasoning to the request that it answers.
type thinker struct{ *chat }

func (p *plugin) thinker(model string) thinker {
	c := p.chat("s")
	c.Model.ID = model
	c.send()
	return thinker{c}
}

func signature(sent []string) string {
	var plain []string
	for _, message := range sent {
		plain = append(plain, gjson.Get(message, `content.#(type!="reasoning")#`).Raw)
	}
	return conversation.NewRef(plain...).String()
}

func (c thinker) thought() Object {
	return Object{"type": "reasoning", "text": "Which next?", "providerMetadata": Object{"gateway": Object{"signature": signature(c.sent)}}}
}

// check counts the reasoning in the last request, and fails on any that was written under another history.
func (c thinker) check() (thoughts int) {
	for i, message := range c.sent {
		if signed := gjson.Get(message, "content.0.providerMetadata.gateway.signature"); signed.Exists() {
			require.Equal(c, signature(c.sent[:i]), signed.Str, "message %d has stale reasoning", i)
			thoughts++
		}
	}
	return thoughts
}

func (c thinker) work(steps int) {
	for range steps {
		c.reads(1, c.thought())
		c.check()
	}
}

func (c thinker) reply() string { return Message("assistant", c.thought(), Text("Done.")) }

func TestNoStaleReasoningIsSent(t *testing.T) {
	for _, model := range []string{"anthropic/claude-opus-5.5", "our-best"} {
		t.Run(model, func(t *testing.T) {
			c := start(t, nil).thinker(model)
			c.work(10)
			assert.Equal(t, 10, c.check(), "nothing goes before an edit")
			c.work(40)
			require.Contains(t, c.text(), marker)
			breaks, thoughts := c.breaks, c.check()
			c.restart()
			c.work(1)
			assert.Equal(t, breaks, c.breaks)
			assert.Equal(t, thoughts+1, c.check(), "what came after the edit stays")
		})
	}
}

func TestEveryKindOfEditMakesReasoningStale(t *testing.T) {
	for name, edit := range map[string]func(c thinker){
		"a prune between requests": func(c thinker) { require.Contains(c, c.run("prune-now", ""), "Pruned") },
		"and a restart":            func(c thinker) { c.run("prune-now", ""); c.restart() },
		"a pin":                    func(c thinker) { require.Contains(c, c.run("prune-pin", "notes/9.txt"), "comes back") },
		"an undo and a restart":    func(c thinker) { c.run("prune-undo", ""); c.restart() },
		"a protected path":         func(c thinker) { c.configure(Object{"protectPaths": []string{"**"}}) },
		"a protected tool":         func(c thinker) { c.configure(Object{"protectTools": []string{"read"}}) },
	} {
		t.Run(name, func(t *testing.T) {
			c := start(t, nil).thinker("claude-opus-5-5")
			c.work(12)
			c.run("prune-now", "")
			c.work(12)
			reply := c.reply()
			edit(c)
			c.send(reply, User("Go on."))
			assert.Zero(t, c.check())
			c.work(2)

			c.messages = c.messages[:len(c.messages)-5] // an undo of that turn
			c.send(User("No, this way."))
			assert.Zero(t, c.check())
		})
	}
}

func TestReasoningFromBeforeThePluginIsStaleAndAParentsIsNot(t *testing.T) {
	parent := start(t, nil).thinker("claude-opus-5-5")
	parent.work(3)
	parent.restart()

	fork := thinker{parent.plugin.chat("fork")}
	fork.Model, fork.messages = parent.Model, slices.Clone(parent.messages)
	fork.send()
	assert.Equal(t, 3, fork.check())

	unseen := thinker{start(t, nil).chat("s")} // it was written without our system text and tool
	unseen.Model, unseen.messages = parent.Model, parent.messages
	unseen.send()
	assert.Zero(t, unseen.check())
}

func TestAViewMakesTheReasoningAfterItStale(t *testing.T) {
	c := start(t, nil).thinker("claude-opus-5-5")
	c.work(3)
	c.messages = append([]string{User("<conversation-checkpoint>Notes were read.</conversation-checkpoint>")}, c.messages[5:]...)
	c.send()
	require.NotEmpty(t, c.view())
	assert.Zero(t, c.check())
}

func TestOtherModelsKeepTheirReasoning(t *testing.T) {
	for _, model := range []string{"claude-sonnet-4-5", "kimi-k3"} {
		c := start(t, nil).thinker(model)
		for range 40 {
			c.reads(1, c.thought())
		}
		require.Contains(t, c.text(), marker)
		assert.Equal(t, strings.Count(c.text(), `"tool-call"`), strings.Count(c.text(), "Which next?"), model)
	}
}

func TestARefusalIsMendedForGood(t *testing.T) {
	refusal := conversation.Event{Session: "s", Refusal: "messages.1.content.0: Invalid `signature` in `thinking` block."}
	c := start(t, nil).thinker("claude-sonnet-4-5") // a gateway's name for a newer one
	for range 40 {
		c.reads(1, c.thought())
	}
	assert.True(t, c.Event(refusal))
	assert.False(t, c.Event(refusal), "a second try would send the same")
	c.restart()
	c.send()
	assert.Zero(t, c.check())
	c.work(40)

	assert.True(t, c.Event(conversation.Event{Session: "s", Refusal: "Expected `thinking` or `redacted_thinking`, but found `tool_use`"}))
	c.send()
	assert.Equal(t, strings.Count(c.text(), `"tool-call"`), strings.Count(c.text(), "Which next?"))
}

func TestHiddenReasoningCountsTowardsTheWindow(t *testing.T) {
	for _, late := range []bool{false, true} {
		c := start(t, nil).chat("s")
		c.Model.Window = 200_000
		c.send()
		for n := 0; !strings.Contains(c.text(), marker); n++ {
			counted := 5300*n + conversation.Tokens(len(c.text()))
			require.Less(t, counted, c.Model.Ceiling(), "the host would have compacted")
			step := Step(fmt.Sprint(n), "read", Object{"path": fmt.Sprint(n)}, File(n)[:900])
			step[0], _ = sjson.Set(step[0], "id", fmt.Sprint("msg_", n))
			if late {
				c.send(step...)
			}
			c.Event(conversation.Event{Session: "s", Usage: &conversation.Usage{Message: fmt.Sprint("msg_", n), CacheRead: counted, Output: 5300}})
			if !late {
				c.send(step...)
			}
		}
	}
}

func TestEveryLimitOfTheProviderIsPressure(t *testing.T) {
	for name, test := range map[string]struct {
		provider, mime      string
		bytes, steps, limit int
	}{
		"bytes":     {"p", "image/png", 1_500_000, 16, 20_000_000 / 1_500_000},
		"images":    {"azure", "image/png", 10, 60, 50},
		"documents": {"amazon-bedrock", "application/pdf", 10, 12, 5},
	} {
		c := start(t, Object{"thresholdTokens": 900_000, "archive": false}).chat("s")
		c.Model.Provider = test.provider
		for n := range test.steps {
			file := Object{"type": "file", "mime": test.mime, "uri": fmt.Sprint("data:", n, strings.Repeat("A", test.bytes))}
			c.send(Message("assistant", Call("c", "read", Object{"path": fmt.Sprint(n)})), Result("c", "read", "content", []Object{file}))
			require.LessOrEqual(t, strings.Count(c.text(), `"uri"`), test.limit, name)
		}
	}
}

func TestSavingsAreCountedAgainstAHostThatCompacts(t *testing.T) {
	c := start(t, nil).chat("s")
	c.Model.Window = 200_000
	c.reads(150)
	for _, line := range c.ledger() {
		assert.Less(t, line.Get("costBefore").Float(), 0.25, "no request is past the window")
	}
	last := c.lastLine()
	assert.Greater(t, last.Get("tokensBefore").Int(), int64(400_000))
	assert.InDelta(t, 95_000, last.Get("baseline").Int(), 75_000)
	assert.Less(t, gjson.Get(c.read("stats.json"), "tokensBefore").Int(), int64(150*170_000))
}
