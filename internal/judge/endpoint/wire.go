package endpoint

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/config"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/prune"
)

const (
	callPrefix   = "call_"
	resultPrefix = "result_"
)

const stateContext = "A coding assistant's conversation is being shortened. The goal is what the user last asked. " +
	"The history runs from oldest to newest and may have gaps. Tool outputs are shown only by their size. " +
	"Judge what the assistant needs for the work ahead."

type request struct {
	Model     string              `json:"model"`
	State     state               `json:"state"`
	Questions map[string]question `json:"questions"`
}

type state struct {
	Context string  `json:"context"`
	Goal    string  `json:"goal"`
	History []entry `json:"history"`
}

type entry struct {
	I         int        `json:"i"`
	Role      string     `json:"role"`
	Text      string     `json:"text"`
	ToolCalls []toolCall `json:"tool_calls,omitempty"`
}

type toolCall struct {
	ID     string `json:"id"`
	Tool   string `json:"tool"`
	Input  string `json:"input"`
	Result string `json:"result"`
}

type question struct {
	Type         string   `json:"type"`
	Instructions string   `json:"instructions"`
	Criteria     criteria `json:"criteria"`
}

type criteria struct {
	True  string `json:"true"`
	False string `json:"false"`
}

// questions says nothing of running a tool again: with that clause, the model scores nearly every result as
// not needed. They are terse so that 64 of them fit beside a full state in the default budgets.
func questions(id, tool string) map[string]question {
	return map[string]question{
		callPrefix + id: {"noul", fmt.Sprintf("The %s call %s still matters to the goal.", tool, id), criteria{
			True:  "Later work builds on what it did",
			False: "It is a dead end or was replaced",
		}},
		resultPrefix + id: {"noul", fmt.Sprintf("The output of %s call %s is still needed in full.", tool, id), criteria{
			True:  "The next steps will edit or rely on its exact text",
			False: "It is stale or off topic or was dealt with",
		}},
	}
}

const (
	dollarsPerToken = 0.042 / 1e6 // the list price of input at every hosted provider; output is free
	maxReported     = 1e9         // a larger count or cost is nonsense, and would spoil the totals
)

type reply struct {
	answers map[conversation.Ref]prune.Answer
	model   string
	tokens  int
	cost    float64
}

// decode reads a 2xx body. A call is answered only when both its scores are numbers from 0 to 1.
func (r *round) decode(b batch, body []byte) (reply, *failure) {
	if len(body) > maxBodyBytes {
		return reply{}, badAnswers("it was larger than 1 MB")
	}
	if !json.Valid(body) {
		return reply{}, badAnswers("it was empty or not JSON")
	}
	document := gjson.ParseBytes(body)
	result := reply{answers: map[conversation.Ref]prune.Answer{}, model: r.credentials.quote(document.Get("model").Str)}
	result.tokens, result.cost = r.bill(document, b.tokens)

	scores := map[string]float64{}
	for name, answer := range document.Get("answers").Map() {
		if score := answer.Get("noul"); score.Type == gjson.Number && score.Num >= 0 && score.Num <= 1 {
			scores[name] = score.Num
		}
	}
	for _, candidate := range b.candidates {
		call, hasCall := scores[callPrefix+candidate.id()]
		output, hasOutput := scores[resultPrefix+candidate.id()]
		if hasCall && hasOutput {
			result.answers[candidate.call.Key] = prune.Answer{Call: call, Result: output}
		}
	}
	if len(result.answers) == 0 {
		return result, badAnswers("its answers were missing or outside 0..1")
	}
	if document.Get("usage.truncated").Bool() {
		r.notify("truncated", "the endpoint cut the conversation's description short; lower maxStateTokens, or widen the server's window.")
	}
	return result, nil
}

// bill takes the endpoint's own figures where it gives them.
func (r *round) bill(document gjson.Result, estimate int) (tokens int, cost float64) {
	tokens = estimate
	if reported, ok := amount(document, "usage.input_tokens"); ok {
		tokens = int(reported)
	}
	if r.opts.Provider == config.Custom || strings.HasSuffix(r.opts.Model, "-free") || strings.HasSuffix(r.opts.Model, ":free") {
		return tokens, 0
	}
	if reported, ok := amount(document, "usage.cost", "cost"); ok {
		return tokens, reported
	}
	return tokens, float64(tokens) * dollarsPerToken
}

// amount reads the first of the paths that holds a sensible number, which Zen writes as a string.
func amount(document gjson.Result, paths ...string) (float64, bool) {
	for _, path := range paths {
		if n, err := strconv.ParseFloat(document.Get(path).String(), 64); err == nil && n >= 0 && n <= maxReported {
			return n, true
		}
	}
	return 0, false
}
