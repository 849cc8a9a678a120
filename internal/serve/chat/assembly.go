package chat

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// assembly puts a step together from the pieces of a stream.
type assembly struct {
	write                             func(string)
	text, reasoning, reasoningContent strings.Builder
	details                           []map[string]any
	calls                             []call
	places                            map[int64]int // in calls, by the stream's index
	size                              int
	finish                            string
}

func (a *assembly) add(choice gjson.Result) {
	delta := choice.Get("delta")
	if !delta.Exists() {
		delta = choice.Get("message")
	}
	a.finish = cmp.Or(choice.Get("finish_reason").Str, a.finish)
	text := cmp.Or(delta.Get("content").Str, delta.Get(`content.#(type=="text").text`).Str, delta.Get("refusal").Str)
	a.size += len(text)
	a.text.WriteString(text)
	a.write(text)
	a.reasoningContent.WriteString(delta.Get("reasoning_content").Str)
	a.reasoning.WriteString(delta.Get("reasoning").Str)
	for _, piece := range delta.Get("reasoning_details").Array() {
		a.addDetail(piece)
	}
	for _, piece := range delta.Get("tool_calls").Array() {
		a.addCall(piece)
	}
}

// addDetail joins the pieces of a block of reasoning, since its signature holds only for the whole.
func (a *assembly) addDetail(raw gjson.Result) {
	piece, ok := raw.Value().(map[string]any)
	if !ok {
		return
	}
	field := map[string]string{"reasoning.text": "text", "reasoning.summary": "summary"}[raw.Get("type").Str]
	var last map[string]any
	if len(a.details) > 0 {
		last = a.details[len(a.details)-1]
	}
	if signature, _ := last["signature"].(string); field == "" || signature != "" || last["type"] != piece["type"] || !reflect.DeepEqual(last["index"], piece["index"]) {
		a.details = append(a.details, piece)
		return
	}
	before, _ := last[field].(string)
	maps.DeleteFunc(piece, func(_ string, value any) bool { return value == nil })
	maps.Copy(last, piece)
	last[field] = before + raw.Get(field).Str
}

// addCall cannot rely on indexes and ids: some servers leave them out, and some give every call the same.
func (a *assembly) addCall(piece gjson.Result) {
	index, id := piece.Get("index").Int(), piece.Get("id").Str
	name, arguments := piece.Get("function.name").Str, piece.Get("function.arguments").String()
	at, started := a.places[index]
	if started && name != "" && a.calls[at].Function.Name != "" {
		last := a.calls[at]
		whole := gjson.Valid(last.Function.Arguments)
		started = name == last.Function.Name && (id == "" || id == last.ID) && !(whole && (arguments != "" || id == ""))
	}
	if !started {
		at, a.calls = len(a.calls), append(a.calls, call{Type: "function"})
		a.places[index] = at
	}
	asked := &a.calls[at]
	asked.ID, asked.Function.Name = cmp.Or(asked.ID, id), cmp.Or(asked.Function.Name, name)
	asked.Function.Arguments += arguments
	a.size += len(piece.Raw)
	if extra := []byte(piece.Get("extra_content").Raw); json.Valid(extra) {
		asked.Extra = extra
	}
}

func (a *assembly) result() (message, error) {
	switch {
	case a.finish == "length":
		return message{}, errors.New("the model reached its limit of length")
	case slices.Contains([]string{"content_filter", "error"}, a.finish):
		return message{}, fmt.Errorf("the server ended the reply early (%s)", a.finish)
	}
	step := message{Role: "assistant", Content: a.text.String(), ReasoningContent: a.reasoningContent.String(), Details: a.details}
	if a.details == nil { // which say the same
		step.Reasoning = a.reasoning.String()
	}
	taken := map[string]bool{"": true}
	for _, asked := range a.calls {
		if asked.Function.Name == "" && asked.Function.Arguments == "" {
			continue
		}
		if taken[asked.ID] {
			asked.ID = rand.Text()[:9]
		}
		// A server that parses the arguments for its template would refuse the next request, and the model never learn why.
		if given := asked.Function.Arguments; !gjson.Valid(given) || !gjson.Parse(given).IsObject() {
			asked.Function.Arguments, asked.broken = "{}", strings.TrimSpace(given)
		}
		step.Calls, taken[asked.ID] = append(step.Calls, asked), true
	}
	return step, nil
}
