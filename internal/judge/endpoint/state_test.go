package endpoint

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/config"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/prune"
	"fast-opencode-compaction/internal/redact"
	"fast-opencode-compaction/internal/textutil"
)

func TestEstimate_Vectors(t *testing.T) {
	data, err := os.ReadFile("testdata/estimator-vectors.json")
	require.NoError(t, err)
	var vectors []struct {
		Name, Text string
		Tokens     int
	}
	require.NoError(t, json.Unmarshal(data, &vectors))
	require.Len(t, vectors, 45)
	for _, vector := range vectors {
		assert.Equal(t, vector.Tokens, estimate([]byte(vector.Text)), vector.Name)
	}
}

func TestWeigh_CountsDenseTextHigher(t *testing.T) {
	prose, dense := []byte("internationalisation of 12 files"), []byte("VGhlIHJpdmVyIHJvc2Ugb3Zlcm5pZ2h0Lg==")
	assert.Equal(t, estimate(prose), countTokens(prose))
	assert.Greater(t, countTokens(dense), estimate(dense)*3/2)
}

func TestAsk_Request(t *testing.T) {
	g := newRig(t, scoring(func(name string) any {
		return map[string]float64{"call_t2": 1, "result_t2": 0}[name]
	}, map[string]any{"model": "jev-1.14.0"}))
	messages := []conversation.Message{{Role: conversation.System, Parts: user("system text").Parts}, user(" a <b> & c\n")}
	messages = append(messages, step("", `{"path":"/p/a"}`, "é😀")...)
	messages = append(messages, step("again", `{"path":"/p/b"}`, "boom")...)
	messages[4].Parts = append(messages[4].Parts, conversation.Part{Kind: conversation.Reasoning, Text: "thought"})
	messages[5].Parts[0].Failed = true
	q := inquiry(messages...)
	q.Candidates = q.Calls[1:]

	outcome := g.Ask(t.Context(), q)
	assert.Equal(t, map[conversation.Ref]prune.Answer{q.Calls[1].Key: {Call: 1, Result: 0}}, outcome.Answers)
	assert.Equal(t, []any{1, "full", "", "jev-1.14.0"}, []any{outcome.Requests, outcome.Stage, outcome.Error, outcome.Model})
	assert.Empty(t, g.notices)

	got := g.requests()[0]
	assert.Equal(t, "a <b> & c", got.State.Goal)
	assert.Equal(t, `[{"i":0,"role":"user","text":"a <b> & c"},`+
		`{"i":1,"role":"assistant","text":"","tool_calls":[{"id":"t1","tool":"read","input":"{\"path\":\"/p/a\"}","result":"ok, 3 chars (omitted)"}]},`+
		`{"i":3,"role":"assistant","text":"again","tool_calls":[{"id":"t2","tool":"read","input":"{\"path\":\"/p/b\"}","result":"error, 4 chars (omitted)"}]}]`,
		gjson.GetBytes(got.raw, "state.history").Raw)
	assert.Equal(t, `["call_t2","result_t2"]`, gjson.GetBytes(got.raw, "questions.@keys").Raw)
	assert.Equal(t, `["true","false"]`, gjson.GetBytes(got.raw, "questions.result_t2.criteria.@keys").Raw)
	assert.Equal(t, "Bearer "+testKey, got.http.Header.Get("Authorization"))
	assert.Equal(t, "ses_1", got.http.Header.Get("X-Opencode-Session"))
}

func TestAsk_Stages(t *testing.T) {
	long := strings.Repeat("word ", 200)
	for _, c := range []struct {
		stage, text string
		calls       int
	}{{"full", "", 20}, {"inputs<=200", "", 150}, {"inputs<=60", "", 250}, {"texts abridged", long + long, 100}, {"windows", "", 400}} {
		messages := []conversation.Message{user("go")}
		for range c.calls {
			messages = append(messages, step(c.text, `{"content":"`+long+`"}`, "")...)
		}
		g := newRig(t, answering)
		outcome := g.Ask(t.Context(), inquiry(messages...))
		assert.Equal(t, c.stage, outcome.Stage)
		assert.Len(t, outcome.Answers, c.calls)
		assert.Equal(t, (c.calls+31)/32, outcome.Requests, c.stage)
		assertWithinBudgets(t, g)
	}
}

func assertWithinBudgets(t *testing.T, g *rig) {
	t.Helper()
	for _, got := range g.requests() {
		require.LessOrEqual(t, len(got.Questions), 64)
		require.LessOrEqual(t, estimate([]byte(gjson.GetBytes(got.raw, "state").Raw)), g.opts.MaxStateTokens)
		require.LessOrEqual(t, estimate(got.raw), g.opts.MaxRequestTokens)
		require.NotContains(t, string(got.raw), "private output")
	}
}

func TestAsk_WindowsShowEachCallWithItsSurroundings(t *testing.T) {
	for _, c := range []struct {
		name                   string
		calls, every, requests int
		adjust                 func(*config.Options)
	}{
		{"hosted", 2000, 1, 63, func(*config.Options) {}},
		{"scattered", 2000, 20, 4, func(*config.Options) {}},
		{"custom", 8, 1, 4, asCustom},
		{"custom and long", 2000, 1, 700, asCustom},
	} {
		t.Run(c.name, func(t *testing.T) {
			g := newRig(t, answering, c.adjust)
			q := reads(c.calls)
			q.Candidates = nil
			for i := 0; i < c.calls; i += c.every {
				q.Candidates = append(q.Candidates, q.Calls[i])
			}
			outcome := g.Ask(t.Context(), q)
			require.Empty(t, outcome.Error)
			assert.Len(t, outcome.Answers, len(q.Candidates))
			assert.LessOrEqual(t, outcome.Requests, c.requests)
			assertWithinBudgets(t, g)

			for _, got := range g.requests() {
				shown := map[string]bool{}
				for _, e := range got.State.History {
					shown[e.Text] = true
					for _, call := range e.ToolCalls {
						shown[call.ID] = true
					}
				}
				require.True(t, shown[fmt.Sprintf("t%d", c.calls)], "the newest call")
				for name := range got.Questions {
					var n int
					if _, err := fmt.Sscanf(name, "call_t%d", &n); err == nil {
						require.True(t, shown[fmt.Sprintf("t%d", n)] && shown[fmt.Sprintf("Reading for t%d.", n)], name)
						require.True(t, shown[fmt.Sprintf("Now mend part %d.", (n-1)/50)], name)
					}
				}
			}
		})
	}
}

func TestAsk_CustomFitsAwkwardHistories(t *testing.T) {
	han := strings.Repeat("请修复登录模块", 2000)
	parallel := []conversation.Message{user(han), {Role: conversation.Assistant}, {Role: conversation.Tool}}
	for i := range 80 {
		id := fmt.Sprint(i)
		parallel[1].Parts = append(parallel[1].Parts, conversation.Part{Kind: conversation.ToolCall, CallID: id, Tool: "grep", Text: `{"q":"` + han + `"}`})
		parallel[2].Parts = append(parallel[2].Parts, conversation.Part{Kind: conversation.ToolResult, CallID: id})
	}
	symbols := strings.Repeat(`"\`, 5000)
	noisy := append([]conversation.Message{user(symbols), user(symbols), user(symbols)}, step(symbols, string(textutil.JSON([]string{symbols})), "")...)
	for _, q := range []Inquiry{inquiry(parallel...), inquiry(noisy...)} {
		g := newRig(t, answering, asCustom)
		assert.Len(t, g.Ask(t.Context(), q).Answers, len(q.Calls))
		assertWithinBudgets(t, g)
	}
}

func TestHistory_NeverCutsACharacter(t *testing.T) {
	for pad := range 4 {
		text := strings.Repeat("a", pad) + strings.Repeat("😀", 2000) + strings.Repeat("a", pad)
		q := inquiry(append([]conversation.Message{user(text)}, step(text, `{"a":"`+text+`"}`, "")...)...)
		for _, limits := range []budget{{25_000, 30_000}, {900, 1200}} {
			_, batches := newHistory(q, redact.Redactor{}).plan(q.Candidates, limits)
			body := ""
			for b := range batches {
				body += string(b.body("m"))
			}
			assert.Contains(t, body, "😀…")
			assert.NotContains(t, body, `\ufffd`)
		}
	}
}

func TestAsk_SendsNoSecret(t *testing.T) {
	token := "ghp_" + strings.Repeat("Zq7", 12)
	var messages []conversation.Message
	for pad := 0; pad < 1010; pad += 7 { // so that every cut falls inside a secret somewhere
		lead := strings.Repeat(" ", pad)
		messages = append(messages, user("x"+lead+token+" "+testKey+lead+"x"))
		messages = append(messages, step("", `{"command":"`+lead+token+" "+testKey+`","password":"letmein"}`, "")...)
	}
	for _, adjust := range []func(*config.Options){func(o *config.Options) { o.MaxRequestTokens, o.MaxStateTokens = 1e6, 1e6 }, asCustom} {
		g := newRig(t, answering, adjust)
		require.Empty(t, g.Ask(t.Context(), inquiry(messages...)).Error)
		for _, got := range g.requests() {
			for _, piece := range []string{"ghp_", "Zq7", "plain", "skey", "letm"} {
				require.NotContains(t, string(got.raw), piece)
			}
		}
		assert.Contains(t, string(g.requests()[0].raw), redact.Mask)
	}
}

// BenchmarkPlan builds every request's body. Each step has about 1.5 KB of input and output.
func BenchmarkPlan(b *testing.B) {
	content := strings.Repeat("func main() { fmt.Println(1) } ", 24)
	for _, c := range []struct{ calls, candidates int }{{20, 20}, {2000, 32}, {2000, 2000}, {20_000, 20_000}} {
		messages := []conversation.Message{user("Mend the build.")}
		for range c.calls {
			messages = append(messages, step("Writing the next file.", `{"content":"`+content+`"}`, content)...)
		}
		q := inquiry(messages...)
		b.Run(fmt.Sprintf("%d of %d calls", c.candidates, c.calls), func(b *testing.B) {
			for b.Loop() {
				_, batches := newHistory(q, redact.Redactor{Known: []string{testKey}}).plan(q.Calls[:c.candidates], budget{25_000, 30_000})
				for batch := range batches {
					batch.body("m")
				}
			}
		})
	}
}
