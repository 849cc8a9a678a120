package format_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/config"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/engine"
	"fast-opencode-compaction/internal/format/opencode"
	"fast-opencode-compaction/internal/format/opencode/opencodetest"
	"fast-opencode-compaction/internal/keeper"
	"fast-opencode-compaction/internal/prune"
	"fast-opencode-compaction/internal/recall"
	"fast-opencode-compaction/internal/tool/replay"
	"fast-opencode-compaction/internal/tool/sample"
)

const ourText = "[fast-opencode-compaction "

var seeds uint64 = 4

// The model is one that refuses reasoning which was written under another history.
var model = prune.Model{ID: "claude-opus-5-5", Window: 1_000_000}

// TestRules plays random conversations whose caller restarts, and moves its cache marks with each request.
func TestRules(t *testing.T) {
	for _, s := range shapes {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			var seen tally
			for seed := range seeds {
				t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { play(t, s, seed, &seen) })
			}
			assert.True(t, seen.prunes > 5 && seen.removed > 5 && seen.reasoning > 5, "%+v", seen)
		})
	}
}

// tally shows that the rules were put to the test.
type tally struct{ prunes, removed, reasoning int }

func play(t *testing.T, s shape, seed uint64, seen *tally) {
	random, dir, always := rand.New(rand.NewPCG(seed, 17)), t.TempDir(), seed%4 == 3
	options, problems := config.Parse(fmt.Appendf(nil, `{"thresholdTokens":3000,"preserveRecent":%d,"memory":%q}`, random.IntN(5), choose(always, "always", "auto")),
		func(string) string { return "" })
	require.Empty(t, problems)
	start := func() *keeper.Keeper {
		return keeper.New(keeper.Config{Options: options, Format: s.format, Host: "test", Directory: dir, StateDir: dir, Notify: func(keeper.Notice) {}})
	}
	k, history := start(), []message{said(conversation.User, "Look around.")}
	defer func() { k.Close() }()
	request := keeper.Request{Session: "s", Hook: engine.StepHook, Now: 1_800_000_000_000, Model: model}

	var held, cached []string
	var patches []conversation.Patch
	var breaks []int64
	var whole, pruned *conversation.Conversation
	for range 45 {
		if random.IntN(12) == 0 {
			k.Close()
			k = start()
		}
		request.Now += choose[int64](random.IntN(8) == 0, 3_600_000, 10_000)
		written := s.write(history)
		marks := s.markTwo(written, random)
		raw := encode(written)
		for request.Keep = 0; request.Keep < len(held) && held[request.Keep] == raw[request.Keep]; request.Keep++ {
		}
		var reply keeper.Reply
		for ; reply.Revision == ""; request.Keep = 0 {
			reply = k.Request(request, conversation.DecodeAll(s.format, raw[request.Keep:]))
		}
		if held, request.Revision = raw, reply.Revision; reply.Patches != nil {
			patches = reply.Patches
		}
		sent, err := conversation.Apply(raw, patches)
		require.NoError(t, err)
		whole, pruned = conversation.New(conversation.DecodeAll(s.format, raw)...), conversation.New(conversation.DecodeAll(s.format, sent)...)

		requireValid(t, whole, pruned, raw, sent)
		seen.reasoning += requireFreshReasoning(t, joined(whole), joined(pruned))
		require.Equal(t, marks, strings.Count(strings.Join(sent, ""), `"ephemeral"`), "cache marks")
		if !always {
			requireWords(t, joined(whole), joined(pruned))
		}
		last := cached
		cached = nil
		for _, m := range sent {
			cached = append(cached, asCached(m))
		}
		if (len(cached) < len(last) || !slices.Equal(cached[:len(last)], last)) && !(always && whole.BetweenTurns()) {
			breaks = append(breaks, request.Now)
		}
		history = append(history, randomStep(random, historyOf(joined(pruned), len(joined(pruned).Messages)))...)
	}
	requireRecallable(t, k, whole, pruned)
	seen.prunes, seen.removed = seen.prunes+len(breaks), seen.removed+choose(always, 0, len(whole.Steps)-len(pruned.Steps))

	k.Close()
	k = start()
	ledger, err := os.ReadFile(filepath.Join(dir, "ledger.jsonl"))
	require.NoError(t, err)
	var prunes []int64
	for _, at := range gjson.GetBytes(ledger, `..#(trigger%"?*")#.at`).Array() {
		prunes = append(prunes, at.Time().UnixMilli())
	}
	assert.Subset(t, prunes, breaks, "only a prune may break the cache")
}

// markTwo marks the last message and perhaps another that the model did not write, and counts the marks.
func (s shape) markTwo(messages []object, random *rand.Rand) (marks int) {
	for i, other := range []int{len(messages) - 1, random.IntN(len(messages))} {
		if s.mark != nil && s.format.Decode(opencodetest.JSON(messages[other])).Role != conversation.Assistant && (i == 0 || other < len(messages)-1) {
			s.mark(messages[other])
			marks++
		}
	}
	return marks
}

func said(role conversation.Role, text string) message {
	return message{Role: role, Parts: []part{{Kind: conversation.Text, Text: text}}}
}

func randomText(random *rand.Rand) string {
	pieces := []string{"parseConfig_v2", "func loadUser() {\n", "😀", "é", "漢字", "\n", "\r\n", " ", "\x00", `"quoted\"`, "src/main_test.go"}
	var text strings.Builder
	for range random.IntN(1 << (4 + random.IntN(7))) {
		text.WriteString(pieces[random.IntN(len(pieces))])
	}
	return fmt.Sprint(text.String(), random.Uint32())
}

// randomStep gives what the model says after a request. Its reasoning names that request's history, as a signature does.
func randomStep(random *rand.Rand, history string) []message {
	step := message{Role: conversation.Assistant}
	if random.IntN(2) == 0 {
		step.Parts = append(step.Parts, part{Kind: conversation.Reasoning, Text: history})
	}
	ends := random.IntN(10) == 0
	if ends || random.IntN(3) == 0 {
		step.Parts = append(step.Parts, part{Kind: conversation.Text, Text: fmt.Sprint("So far, ", random.Uint32(), ".")})
	}
	if ends {
		return []message{step, said(conversation.User, "Go on.")}
	}
	if random.IntN(15) == 0 {
		step.Parts = append(step.Parts, part{Kind: conversation.Opaque})
	}
	var results []message
	for n := range 1 + random.IntN(3)*random.IntN(2) {
		id, input := fmt.Sprint("call_", n), opencodetest.JSON(object{"path": fmt.Sprint("file", random.IntN(30))})
		step.Parts = append(step.Parts, part{Kind: conversation.ToolCall, CallID: id, Tool: []string{"read", "shell", "edit"}[random.IntN(3)], Text: input})
		result := part{Kind: conversation.ToolResult, CallID: id, Text: randomText(random)}
		switch random.IntN(8) {
		case 0:
			result.Failed = true
		case 1:
			result.Files = []conversation.File{{Mime: "image/png", URI: "data:image/png;base64,AAAA"}}
		case 2:
			result.Text = opencodetest.JSON(object{"lines": result.Text})
		}
		results = append(results, message{Role: conversation.Tool, Parts: []part{result}})
	}
	random.Shuffle(len(results), func(i, j int) { results[i], results[j] = results[j], results[i] })
	return append([]message{step}, results...)
}

func requireValid(t *testing.T, whole, pruned *conversation.Conversation, raw, sent []string) {
	results := 0
	for i, m := range pruned.Messages {
		require.True(t, gjson.Valid(sent[i]) && utf8.ValidString(sent[i]) && !strings.ContainsRune(sent[i], utf8.RuneError) && !strings.Contains(sent[i], `\ufffd`), sent[i])
		require.NotEmpty(t, m.Parts)
		for _, p := range m.Parts {
			results += choose(p.Kind == conversation.ToolResult, 1, 0)
		}
	}
	require.Len(t, pruned.Calls, results, "a result without its call")
	for _, step := range pruned.Steps {
		require.Zero(t, step.Open, "a call without its result")
	}
	if unread := len(raw); len(whole.Steps) > 0 {
		unread -= whole.Steps[len(whole.Steps)-1].End
		require.Equal(t, raw[len(raw)-unread:], sent[len(sent)-unread:], "what the model has yet to read")
	}
}

// joined gives a conversation in which the model's part of each step is one message.
func joined(c *conversation.Conversation) *conversation.Conversation {
	var messages []message
	for i, m := range c.Messages {
		if m.Role == conversation.Assistant && c.Steps[m.Step].Message < i {
			last := &messages[len(messages)-1]
			last.Parts = slices.Concat(last.Parts, m.Parts)
		} else {
			messages = append(messages, m.Message)
		}
	}
	return conversation.New(messages...)
}

// historyOf names the first messages, less their reasoning.
func historyOf(c *conversation.Conversation, length int) string {
	var fields []string
	for _, m := range c.Messages[:length] {
		fields = append(fields, withoutReasoning(m))
	}
	return conversation.NewRef(fields...).String()
}

func withoutReasoning(m conversation.Entry) (text string) {
	for _, p := range m.Parts {
		if p.Kind != conversation.Reasoning {
			text += fmt.Sprint(p.Kind, p.CallID, p.Tool, p.Text, p.Files)
		}
	}
	return text
}

// requireFreshReasoning checks what Claude does, and counts the reasoning that is still sent.
func requireFreshReasoning(t *testing.T, whole, pruned *conversation.Conversation) int {
	reasoning := func(c *conversation.Conversation) []string {
		texts := []string{}
		for i, m := range c.Messages {
			if m.Parts[0].Kind == conversation.Reasoning {
				texts = append(texts, m.Parts[0].Text)
				require.True(t, c == whole || m.Parts[0].Text == historyOf(c, i), "message %d has stale reasoning", i)
			}
		}
		return texts
	}
	all, kept := reasoning(whole), reasoning(pruned)
	require.Equal(t, all[len(all)-len(kept):], kept, "a gap in the reasoning")
	return len(kept)
}

// requireWords checks that only steps with calls are absent, each with a record in its place, and that only results are edited.
func requireWords(t *testing.T, whole, pruned *conversation.Conversation) {
	next := 0
	for _, m := range whole.Messages {
		if m.Role == conversation.Tool {
			continue
		}
		for next < len(pruned.Messages) && pruned.Messages[next].Role == conversation.Tool {
			next++
		}
		if next < len(pruned.Messages) && withoutReasoning(pruned.Messages[next]) == withoutReasoning(m) {
			next++
			continue
		}
		require.True(t, m.Holds(conversation.ToolCall) && !m.Holds(conversation.Opaque), "absent or edited: %v", m.Parts)
		require.Contains(t, withoutReasoning(pruned.Messages[next-1]), ourText)
	}
	for _, m := range pruned.Messages[next:] {
		require.Equal(t, conversation.Tool, m.Role, "a message that the caller never had")
	}
}

func requireRecallable(t *testing.T, k *keeper.Keeper, whole, pruned *conversation.Conversation) {
	sent := pruned.Records(0, len(pruned.Messages))
	for _, record := range whole.Records(0, len(whole.Messages)) {
		if !slices.ContainsFunc(sent, func(r conversation.Record) bool { return r.Ref == record.Ref }) {
			reply, err := k.Recall("s", recall.Request{ID: record.Ref.String()})
			require.NoError(t, err)
			require.Contains(t, reply.Text, record.Input)
			require.Contains(t, reply.Text, record.Text)
			require.Len(t, reply.Files, len(record.Files))
		}
	}
}

// converted gives recorded messages as a format reads them from its own shape, with their times.
func (s shape) converted(recorded []message) []message {
	messages := conversation.DecodeAll(s.format, encode(s.write(recorded)))
	replies := slices.DeleteFunc(slices.Clone(recorded), func(m message) bool { return m.Role != conversation.Assistant })
	for i := 0; i < len(messages); i++ {
		if messages[i].Role == conversation.Assistant {
			for range choose(s.items, len(replies[0].Parts), 1) {
				messages[i].Time, i = replies[0].Time, i+1
			}
			replies, i = replies[1:], i-1
		}
	}
	return messages
}

func TestEveryShapeIsPrunedAlike(t *testing.T) {
	recorded := conversation.Decode(opencode.Host{}, gjson.GetBytes(sample.New(1, 250_000).JSON(), "messages"))
	setup := replay.Setup{Options: config.Default(), Model: model}
	want := replay.Run(setup, recorded)
	require.Less(t, want.Pruned.Bill, want.Unpruned.Bill)
	for _, s := range shapes {
		got := replay.Run(setup, s.converted(recorded))
		assert.InEpsilon(t, want.Pruned.Bill, got.Pruned.Bill, 0.02, s.name)
		assert.Equal(t, want.Edits, got.Edits, s.name)
		assert.InDelta(t, want.Pruned.BlindSteps, got.Pruned.BlindSteps, 0.02*float64(want.Steps), s.name)
	}
}
