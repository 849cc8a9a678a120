package keeper_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/format/opencode"
	. "fast-opencode-compaction/internal/format/opencode/opencodetest"
	"fast-opencode-compaction/internal/recall"
)

// TestRulesHoldForRandomConversations runs each twice: once undisturbed, and once with restarts.
func TestRulesHoldForRandomConversations(t *testing.T) {
	prunes := 0
	for seed := range uint64(12) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 4))
			options := Object{"thresholdTokens": 3000, "preserveRecent": random.IntN(7), "keepThreshold": 0.3 + 0.6*random.Float64()}
			steady, restarted := start(t, options).chat("s"), start(t, options).chat("s")
			var pruning []bool
			for range 50 {
				step, pause, undo := randomStep(random), random.IntN(12) == 0, random.IntN(25) == 0
				point := lastPrompt(steady.messages)
				if random.IntN(6) == 0 {
					restarted.restart()
				}
				breaks := steady.breaks
				for _, c := range []*chat{steady, restarted} {
					if pause {
						c.pause()
					}
					if undo && point > 0 {
						c.messages = append(slices.Clone(c.messages[:point]), User("Try another way."))
					}
					c.send(step...)
				}
				require.Equal(t, steady.sent, restarted.sent, "a restart changes no byte")
				requireValid(t, steady.messages, steady.sent)
				pruning = append(pruning, steady.breaks > breaks && !undo)
			}
			requireRecallable(steady)

			// Every break of the cache that no undo explains is a prune that the ledger names.
			named := map[int64]bool{}
			for _, line := range steady.ledger() {
				named[line.Get("at").Time().UnixMilli()] = line.Get("trigger").Str != ""
			}
			for i, at := range steady.times {
				if pruning[i] {
					prunes++
					assert.True(t, named[at], "request %d", i)
				}
			}
		})
	}
	assert.Greater(t, prunes, 30)
}

// TestRulesHoldUnderRandomCommands also has a model that binds its reasoning, and for some seeds a small window.
func TestRulesHoldUnderRandomCommands(t *testing.T) {
	edits := map[string]int{}
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 5))
			options, tight := Object{"thresholdTokens": 3000, "preserveRecent": random.IntN(5)}, seed%4 == 3
			steady, restarted := start(t, options).thinker("claude-opus-5-5"), start(t, options).thinker("claude-opus-5-5")
			if tight {
				steady.Model.Window, restarted.Model.Window = 40_000, 40_000
			}
			pins, broken := map[string]bool{}, map[int64]bool{}
			for range 50 {
				step := randomStep(random)
				step[0], _ = sjson.SetRaw(step[0], "content", gjson.Get("["+JSON([]Object{steady.thought()})+","+gjson.Get(step[0], `content.#(type!="reasoning")#`).Raw+"]", "@flatten").Raw)
				command, file := randomCommand(random), fmt.Sprint("file", random.IntN(9))
				point, undo, pause := lastPrompt(steady.messages), random.IntN(25) == 0, random.IntN(8) == 0
				if command != "" {
					require.Equal(t, steady.run(command, file), restarted.run(command, file))
				}
				if command == "prune-pin" || command == "prune-unpin" {
					pins[file] = command == "prune-pin"
				}
				if random.IntN(4) == 0 {
					restarted.restart()
				}
				breaks := steady.breaks
				for _, c := range []thinker{steady, restarted} {
					if pause {
						c.pause()
					}
					if undo && point > 0 {
						c.messages = slices.Clone(c.messages[:point])
						c.send(User("Try another way."))
					} else {
						c.send(step...)
					}
				}
				require.Equal(t, steady.sent, restarted.sent, "a restart changes no byte")
				requireValid(t, withoutReasoning(steady.messages), withoutReasoning(steady.sent))
				steady.check()
				broken[steady.Now] = steady.breaks > breaks && !undo
				sent := conversation.New(conversation.DecodeAll(opencode.Host{}, steady.sent)...)
				for _, call := range steady.conversation().Calls {
					require.True(t, tight || !pins[call.Paths[0]] || slices.ContainsFunc(sent.Calls, func(other *conversation.Call) bool {
						return other.Input == call.Input && strings.HasPrefix(other.Output, call.Output) && len(other.Files) == len(call.Files)
					}), "a pinned call is not whole")
				}
			}
			requireRecallable(steady.chat)
			for _, line := range steady.ledger() {
				if trigger := line.Get("trigger").Str; broken[line.Get("at").Time().UnixMilli()] {
					edits[trigger]++
				}
			}
		})
	}
	assert.Zero(t, edits[""], "every break of the cache has a cause")
	for _, trigger := range []string{"pin", "undo", "manual", "window"} {
		assert.NotZero(t, edits[trigger], trigger)
	}
}

func randomCommand(random *rand.Rand) string {
	commands := []string{"prune-pin", "prune-unpin", "prune-undo", "prune-pause", "prune-resume", "prune-resume", "prune-now", "prune-now", "prune-context"}
	if n := random.IntN(2 * len(commands)); n < len(commands) {
		return commands[n]
	}
	return ""
}

func withoutReasoning(messages []string) (plain []string) {
	for _, message := range messages {
		if gjson.Get(message, "content.0.type").Str == "reasoning" {
			message, _ = sjson.Delete(message, "content.0")
		}
		plain = append(plain, message)
	}
	return plain
}

func lastPrompt(messages []string) int {
	for i, message := range slices.Backward(messages) {
		if gjson.Get(message, "role").Str == "user" {
			return i
		}
	}
	return 0
}

func randomText(random *rand.Rand) string {
	pieces := []string{"parseConfig_v2", "func loadUser() {\n", "😀", "é", "漢字", "\n", "\r\n", " ", "\x00", marker, `"quoted\"`, "src/main_test.go"}
	var text strings.Builder
	for range random.IntN(1 << random.IntN(12)) {
		text.WriteString(pieces[random.IntN(len(pieces))])
	}
	return fmt.Sprint(text.String(), random.IntN(1000))
}

func randomStep(random *rand.Rand) []string {
	if random.IntN(7) == 0 {
		return []string{Reply(randomText(random)), User(fmt.Sprint("Go on ", random.IntN(3)))}
	}
	var parts []Object
	for _, part := range []Object{{"type": "reasoning", "text": randomText(random)}, Text("Narration."), {"type": "future"}} {
		if random.IntN(5) == 0 {
			parts = append(parts, part)
		}
	}
	var results []string
	for n := range 1 + random.IntN(1+3*random.IntN(4))%9 {
		id, tool, text := fmt.Sprint("call_", n), []string{"read", "shell", "edit", "skill"}[random.IntN(4)], randomText(random)
		parts = append(parts, Call(id, tool, Object{"path": fmt.Sprint("file", random.IntN(9)), "oldString": randomText(random)}))
		results = append(results, []string{
			Result(id, tool, "text", text),
			Result(id, tool, "json", Object{"output": text}),
			Result(id, tool, "error", Object{"error": Object{"message": text}}),
			Result(id, tool, "content", []Object{Text(text), {"type": "file", "mime": "image/png", "uri": "data:image/png;base64,AAAA"}}),
		}[random.IntN(4)])
	}
	random.Shuffle(len(results), func(i, j int) { results[i], results[j] = results[j], results[i] })
	return append([]string{Message("assistant", parts...)}, results...)
}

func requireValid(t *testing.T, history, sent []string) {
	role := func(message string) string { return gjson.Get(message, "role").Str }
	open := map[string]bool{}
	for _, message := range sent {
		require.True(t, gjson.Valid(message) && utf8.ValidString(message) && !strings.Contains(message, `\ufffd`), message)
		require.True(t, role(message) == "tool" || len(open) == 0, "a call without its result")
		for _, part := range gjson.Get(message, "content").Array() {
			if id := part.Get("id").Str; part.Get("type").Str == "tool-call" {
				open[id] = true
			} else if part.Get("type").Str == "tool-result" {
				require.True(t, open[id], "a result without its call")
				delete(open, id)
			}
		}
	}
	require.Empty(t, open)

	rest, unread := slices.DeleteFunc(slices.Clone(sent), func(m string) bool { return role(m) == "tool" }), 0
	for i, message := range history {
		switch {
		case role(message) == "tool":
			continue
		case len(rest) > 0 && rest[0] == message:
			rest = rest[1:]
		default:
			require.True(t, gjson.Get(message, `content.#(type=="tool-call")`).Exists(), "a prompt or a reply is absent or edited")
		}
		if role(message) == "assistant" {
			unread = len(history) - i
		}
	}
	require.Empty(t, rest, "a message that the host never had")
	require.Equal(t, history[len(history)-unread:], sent[len(sent)-unread:])
}

var nextPage = regexp.MustCompile(`\n\[[^\n]*offset\D*(\d+)[^\n]*$`)

func requireRecallable(c *chat) {
	for _, call := range c.conversation().Calls {
		if slices.Contains(c.sent, c.messages[call.Result.Message]) {
			continue
		}
		original, request := "", recall.Request{ID: call.Ref.String()}
		for more := true; more; {
			_, page, _ := strings.Cut(c.recall(request).Text, "\n")
			next := nextPage.FindStringSubmatch(page)
			if more = next != nil; more {
				page = strings.TrimSuffix(page, next[0])
				request.Offset, _ = strconv.Atoi(next[1])
			}
			original += page
		}
		require.Contains(c, original, call.Input)
		require.True(c, strings.HasSuffix(original, call.Output), call.Ref)
	}
}
