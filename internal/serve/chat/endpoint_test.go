package chat

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/textutil"
)

// assemble gives the message that goes back to a server which sent these deltas.
func assemble(t *testing.T, deltas ...string) gjson.Result {
	a := assembly{write: func(string) {}, places: map[int64]int{}}
	for _, delta := range deltas {
		a.add(gjson.Parse(`{"delta":` + delta + "}"))
	}
	step, err := a.result()
	require.NoError(t, err)
	return gjson.ParseBytes(textutil.JSON(step))
}

func TestCallsAreToldApartHoweverTheyAreStreamed(t *testing.T) {
	piece := func(keys, name, arguments string) string {
		return fmt.Sprintf(`{"tool_calls":[{%s"function":{"name":%q,"arguments":%q}}]}`, keys, name, arguments)
	}
	const a, b, first, second = `"id":"a",`, `"id":"b",`, `{"id":"1"}`, `{"id":"2"}`
	for name, deltas := range map[string][]string{
		"no index or id":    {piece("", "recall", first), piece("", "recall", second)},
		"nor whole":         {piece("", "recall", ""), piece("", "", first), piece("", "recall", ""), piece("", "", second)},
		"one id for all":    {piece(a, "recall", first), piece(a+`"index":1,`, "recall", second)},
		"an id for a piece": {piece(a, "recall", first[:3]), piece(b, "", first[3:]), piece(`"index":1,`, "recall", second)},
		"a name in each":    {piece(a, "recall", first[:3]), piece(a, "recall", first[3:]), piece(a, "recall", ""), piece(b, "recall", second)},
		"an empty piece":    {piece(a, "recall", first), piece(b, "recall", second), piece(`"index":2,`, "", "")},
	} {
		calls := assemble(t, deltas...).Get("tool_calls").Array()
		require.Len(t, calls, 2, name)
		assert.Equal(t, []string{first, second}, []string{calls[0].Get("function.arguments").Str, calls[1].Get("function.arguments").Str}, name)
		assert.NotContains(t, []string{"", calls[1].Get("id").Str}, calls[0].Get("id").Str, name)
	}
	for _, broken := range []string{"", "{broken", "[]", "null"} {
		assert.Equal(t, "{}", assemble(t, piece(a, "recall", broken)).Get("tool_calls.0.function.arguments").Str)
	}
}

func TestReasoningGoesBackWhole(t *testing.T) {
	assert.Equal(t, "Let me", assemble(t, `{"reasoning":"Let"}`, `{"reasoning":" me"}`).Get("reasoning").Str)

	var deltas []string
	for _, detail := range []string{
		`"reasoning.text","index":0,"text":"Let","signature":"","format":"f"`, `"reasoning.text","index":0,"text":" me","format":null`, `"reasoning.text","index":0,"signature":"s"`,
		`"reasoning.text","index":0,"text":"Again"`,
		`"reasoning.summary","index":0,"summary":"a"`, `"reasoning.summary","index":0,"summary":"b"`, `"reasoning.summary","index":1,"summary":"c"`,
		`"reasoning.encrypted","index":1,"data":"x"`, `"reasoning.encrypted","index":1,"data":"y"`,
	} {
		deltas = append(deltas, `{"reasoning":"The same","reasoning_details":[{"type":`+detail+"}]}")
	}
	step := assemble(t, deltas...)
	assert.Equal(t, `[["Let me","s","f"],["Again"],["ab"],["c"],["x"],["y"]]`, step.Get("reasoning_details.#.[text,signature,format,summary,data]").Raw)
	assert.False(t, step.Get("reasoning").Exists())
}

func TestAStalledServerFailsTheTurn(t *testing.T) {
	for _, started := range []bool{false, true} {
		release := make(chan struct{})
		cfg, _ := scripted(t, func(w http.ResponseWriter, _ gjson.Result) {
			if started {
				w.Header().Set("Content-Type", "text/event-stream")
				w.(http.Flusher).Flush()
			}
			<-release
		})
		t.Cleanup(func() { close(release) })
		cfg.Endpoint.patience = 100 * time.Millisecond
		assert.Contains(t, start(t, cfg).say("Hello").Error, "it sent nothing for 100ms")
	}
}

func TestTheServerIsAskedForTheWindow(t *testing.T) {
	for listing, want := range map[string]int{
		`{"data":[{"id":"any.gguf","meta":{"n_ctx":2048,"n_ctx_train":8192}}]}`:                 2048,
		`{"data":[{"id":"other","context_length":9},{"id":"m","context_length":200000}]}`:       200_000,
		`{"data":[{"id":"m","context_length":null,"max_model_len":32768}]}`:                     32_768,
		`{"data":[{"id":"other","context_length":9000},{"id":"third","context_length":90000}]}`: smallWindow,
		`<html>`: smallWindow,
	} {
		cfg, model := scripted(t, agree)
		model.pages.Store("/v1/models", listing)
		assert.Equal(t, want, (&sized{Endpoint: cfg.Endpoint}).window(t.Context()), listing)
		assert.Equal(t, 5000, (&sized{Endpoint: cfg.Endpoint, given: 5000}).window(t.Context()))
	}
}

func TestOllamaGetsNothingThatItWouldCut(t *testing.T) {
	for loaded, cause := range map[string]string{
		`{"name":"m:latest","context_length":32768}`: "",
		`{"name":"m:latest","context_length":6000}`:  "Ollama would cut it to 6000 tokens",
		`{"name":"m:latest"}`:                        "Ollama would cut it to 4096 tokens",
		`{"name":"other","context_length":6000}`:     "",
	} {
		cfg, model := scripted(t, agree)
		model.pages.Store("/api/ps", `{"models":[]}`)
		model.pages.Store("loaded", `{"models":[`+loaded+"]}")
		assert.Contains(t, start(t, cfg).say(strings.Repeat("word ", 4000)).Error, cause)
		assert.Equal(t, cause == "", len(model.all()) == 1, loaded)
	}
}
