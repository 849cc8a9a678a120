package keeper_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/engine"
	. "fast-opencode-compaction/internal/format/opencode/opencodetest"
	"fast-opencode-compaction/internal/recall"
)

func TestFortyUnusedReadsLeaveAtMostSixtyPercent(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	lines := map[string]func(file, line int) string{
		"prose": func(file, line int) string {
			return fmt.Sprintf("file %d line %d lorem ipsum dolor sit amet", file, line)
		},
		"declarations": func(file, line int) string {
			return fmt.Sprintf("export function handleEvent_%d_%d(input: Request%d) { return input.body }", file, line, line)
		},
		"hashes":   func(int, int) string { return fmt.Sprintf("key_%x = v%x", random.Uint64(), random.Uint64()) },
		"one line": func(file, _ int) string { return strings.Repeat(fmt.Sprintf("word%d ", file), 1500) },
	}
	for content, line := range lines {
		for _, judge := range []string{"local", "blend", "endpoint"} {
			t.Run(content+" "+judge, func(t *testing.T) {
				options := map[string]Object{"blend": serve(t, always(0.1)).options(nil), "endpoint": serve(t, always(0.1)).options(0.5)}[judge]
				c := start(t, options).chat("s")
				for file := range 40 {
					text := ""
					for n := 0; len(text) < 9000; n++ {
						text += line(file, n) + "\n"
					}
					c.send(Step(fmt.Sprint(file), "read", Object{"path": fmt.Sprintf("src/module%d.ts", file)}, text, Text("Next file."))...)
				}
				assert.LessOrEqual(t, c.share(), 0.6)
				assert.Equal(t, judge, c.lastLine().Get("judge").Str)
			})
		}
	}
}

func TestNothingHappensBelowTheThreshold(t *testing.T) {
	e := serve(t, always(0))
	c := start(t, e.options(nil)).chat("s")
	c.reads(15)
	c.pause().reads(1)
	assert.Equal(t, c.messages, c.sent)
	assert.Zero(t, e.requests())
	assert.Empty(t, c.ledger())
}

func TestPrunesAreRareAndToldQuietly(t *testing.T) {
	c := start(t, nil).chat("s")
	c.reads(171)
	assert.Less(t, c.share(), 0.3)
	assert.Less(t, c.breaks, 15)
	assert.Len(t, c.told(true), c.breaks)
	assert.Empty(t, c.told(false))

	silent := start(t, Object{"pruneToast": false}).chat("s")
	assert.Contains(t, silent.reads(40), marker)
	assert.Empty(t, silent.told(true))
}

func TestWhatIsNeverPruned(t *testing.T) {
	c := start(t, serve(t, always(0)).options(0.5)).chat("s")
	c.messages = []string{User(File(1000))}
	c.send(Step("a", "skill", Object{"name": "release"}, File(1001))...)
	c.send(Step("b", "question", Object{}, File(1002))...)
	c.reads(30)
	c.pause().reads(1)
	for n := 1000; n <= 1002; n++ {
		assert.True(t, c.whole(File(n)), n)
	}
	assert.Equal(t, c.messages[len(c.messages)-6:], c.sent[len(c.sent)-6:], "preserveRecent")
	assert.Less(t, c.share(), 0.25)
}

func TestProtectToolsNamesOthers(t *testing.T) {
	c := start(t, Object{"protectTools": []string{"read"}}).chat("s")
	assert.NotContains(t, c.reads(45), marker)
}

func TestUnreadResultsOfManyParallelCallsStay(t *testing.T) {
	c := start(t, serve(t, always(0)).options(0.5)).chat("s")
	c.reads(3)
	var calls []Object
	var results []string
	for n := 100; n < 125; n++ {
		calls, results = append(calls, Call(fmt.Sprint(n), "read", Object{"path": fmt.Sprint(n)})), append(results, Result(fmt.Sprint(n), "read", "text", File(n)))
	}
	c.pause().send(append([]string{Message("assistant", calls...)}, results...)...)
	assert.Contains(t, c.text(), marker)
	assert.Equal(t, results, c.sent[len(c.sent)-len(results):])

	// Once they have been read, the group shrinks in place.
	c.pause().send(Reply("Read."), User("Go on."))
	group := c.sent[slices.Index(c.sent, Message("assistant", calls...))+1:]
	for i, call := range calls {
		assert.Equal(t, call["id"], gjson.Get(group[i], "content.0.id").Str)
	}
	assert.Contains(t, group[0], marker+"truncated")
}

func TestNarrationAndReasoningLeaveWithTheirCalls(t *testing.T) {
	c := start(t, serve(t, always(0)).options(0.5)).chat("s")
	thought := Object{"type": "reasoning", "text": "Which file next?", "providerMetadata": Object{"signature": "c2ln"}}
	for range 15 {
		c.reads(1, thought, Text("I will read another."))
		c.reads(1, thought)
	}
	c.pause().reads(1)
	assert.Equal(t, 2, strings.Count(c.text(), "I will read another."), "that of the first step, and of a recent one")
	assert.Less(t, strings.Count(c.text(), "Which file next?"), 20)
	assert.Contains(t, c.text(), marker+"removed 27 later steps")
	for _, message := range c.sent {
		if gjson.Get(message, "role").Str == "assistant" {
			assert.Contains(t, c.messages, message)
		}
	}
}

func TestLargeInputsAreDroppedWholeAndNeverEdited(t *testing.T) {
	c := start(t, nil).chat("s")
	for n := range 40 {
		c.send(Step(fmt.Sprint(n), "write", Object{"path": fmt.Sprint("out/", n), "content": File(n)}, "Written.")...)
	}
	c.pause().send(Reply("Done."), User("Thanks. Now something else."))
	assert.Less(t, c.share(), 0.6)
	for _, message := range c.sent {
		assert.NotContains(t, gjson.Get(message, "content.0.input").Raw, marker)
	}
}

func TestRepeatedCallIDsAreToldApart(t *testing.T) {
	p := start(t, serve(t, always(0)).options(0.5))
	c, other := p.chat("s"), p.chat("other")
	for n := range 30 {
		c.send(Step("bash:0", "read", Object{"path": fmt.Sprint(n)}, File(n))...)
		assert.True(t, c.whole(File(n)), "fresh output")
	}
	c.pause().send(Step("bash:0", "read", Object{"path": "last"}, File(99))...)
	for n := range 27 {
		assert.False(t, c.whole(File(n)), n)
	}
	assert.True(t, c.whole(File(99)))

	for n := range 5 {
		other.send(Step("bash:0", "read", Object{"path": fmt.Sprint(n)}, File(n))...)
	}
	assert.Equal(t, other.messages, other.sent, "another conversation with the same ids")
}

func TestStubs(t *testing.T) {
	image := "data:image/png;base64," + strings.Repeat("iVBOR", 60_000)
	cause := "Error: the disk quota is used up"
	for name, test := range map[string]struct {
		kind        string
		value       any
		has, hasNot string
	}{
		"short result":       {"text", strings.Repeat("x", 201), strings.Repeat("x", 201), marker + "truncated"},
		"imitated marker":    {"text", marker + "truncated 5 chars here; recall id=0000000000]\n" + File(0), "chars here; recall id=", "line 90 "},
		"emoji at every cut": {"text", "x" + strings.Repeat("😀", 3000) + "x", "😀", "\uFFFD"},
		"long error":         {"error", Object{"error": Object{"type": "tool.execution", "message": File(0) + cause}, "content": []any{}}, cause, "line 90 "},
		"error as a string":  {"error", File(0) + cause, `"type":"error"`, "line 90 "},
		"json":               {"json", Object{"rows": strings.Split(File(0), "\n")}, marker + "truncated", "line 90 "},
		"named image":        {"content", []Object{{"type": "file", "mime": "image/png", "name": "a.png", "uri": image}}, "1 attachment", "iVBOR"},
		"image with text":    {"content", []Object{Text("A chart."), {"type": "file", "mime": "image/png", "uri": image}}, "A chart.", "iVBOR"},
		"unknown item":       {"content", []Object{Text(File(0)), {"type": "hologram"}}, "hologram", marker + "truncated"},
		"unknown variant":    {"future", File(0), "line 90 ", marker + "truncated"},
	} {
		t.Run(name, func(t *testing.T) {
			c := start(t, serve(t, always(0)).options(0.5)).chat("s")
			original := Result("x", "tool", test.kind, test.value)
			c.send(Message("assistant", Call("x", "tool", Object{})), original)
			c.reads(22, Text("Next."))
			c.pause().reads(1, Text("Next."))
			require.Contains(t, c.text(), marker)
			assert.Contains(t, c.sent[2], test.has)
			assert.NotContains(t, c.sent[2], test.hasNot)
			stub, _, _ := strings.Cut(c.sent[2], marker+"removed")
			assert.LessOrEqual(t, len(stub), len(original)+len(`{"text":"\n`))
			if strings.Contains(name, "image") {
				assert.Equal(t, image, c.recall(recall.Request{ID: c.conversation().Calls[0].Ref.String()}).Files[0].URI)
			}
		})
	}
}

func TestAnImageCountsByAFlatEstimate(t *testing.T) {
	c := start(t, nil).chat("s")
	c.messages = []string{Message("user", Object{"type": "media", "media": Object{"source": Object{"mediaType": "image/png", "data": strings.Repeat("A", 400_000)}}})}
	c.reads(8)
	c.pause().reads(1)
	assert.Equal(t, c.messages, c.sent)
}

func TestWhatWasFetchedAgainStays(t *testing.T) {
	c := start(t, serve(t, always(0)).options(0.5)).chat("s")
	c.reads(40)
	require.False(t, c.whole(File(3)))
	c.send(Read(3)...)
	id := c.conversation().Calls[2].Ref.String()
	c.send(Step("r", "recall", Object{"id": id}, c.recall(recall.Request{ID: id}).Text)...)
	c.reads(8)
	c.pause().reads(1)
	assert.True(t, c.whole(File(3)), "run again")
	assert.True(t, c.whole(File(5)), "recalled")
}

func TestOtherHooksRepeatTheEditsAndMakeNone(t *testing.T) {
	c := start(t, nil).chat("s")
	c.reads(40)
	before := c.breaks
	for _, c.Hook = range []string{engine.CompactionHook, engine.GenerateHook} {
		assert.Contains(t, c.pause().reads(15), marker)
	}
	assert.Equal(t, before, c.breaks)
}

func TestDryRunDecidesAndChangesNothing(t *testing.T) {
	c := start(t, Object{"dryRun": true}).chat("s")
	c.reads(40)
	assert.Equal(t, c.messages, c.sent)
	line := c.lastLine()
	assert.True(t, line.Get("dryRun").Bool())
	assert.Less(t, line.Get("tokensAfter").Int(), line.Get("tokensBefore").Int())
}

func TestASmallWindowIsNeverPassed(t *testing.T) {
	for name, options := range map[string]Object{"local": nil, "an endpoint that keeps all": serve(t, always(0.9)).options(nil)} {
		t.Run(name, func(t *testing.T) {
			c := start(t, options).chat("s")
			c.Model.Window = 48_000
			for range 60 {
				assert.Less(t, conversation.Tokens(len(c.reads(1))), c.Model.Ceiling())
			}
		})
	}
}

func TestASwitchOfModelIsAColdCache(t *testing.T) {
	c := start(t, nil).chat("s")
	c.reads(23)
	breaks := c.breaks
	c.Model.ID = "another"
	c.reads(1)
	assert.Equal(t, breaks+1, c.breaks)
	assert.Equal(t, "cold", c.lastLine().Get("trigger").Str)
}

func TestProseAloneIsLeftToTheHost(t *testing.T) {
	c := start(t, nil).chat("s")
	c.Model.Window = 64_000
	for n := range 30 {
		c.send(Reply(File(n)), User("More."))
	}
	assert.Equal(t, c.messages, c.sent)
	assert.Empty(t, c.told(false))
}

func TestPruneNowAndStatus(t *testing.T) {
	c := start(t, nil).chat("s")
	assert.Contains(t, c.Status("s"), "No request")
	c.reads(18)
	assert.Contains(t, c.Status("s"), "Pruning starts at 60k tokens")
	assert.Contains(t, c.run("prune-now", ""), "Pruned the request from about 55k to")
	assert.Contains(t, c.reads(1), marker)
	assert.Regexp(t, `Calls: \d+ dropped`, c.Status("s"))
	assert.Equal(t, "manual", c.lastLine().Get("trigger").Str)
}
