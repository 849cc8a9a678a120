package proxy

import (
	"slices"
	"strings"
	"sync"

	"fast-opencode-compaction/internal/textutil"

	"github.com/tidwall/gjson"
)

const maxCallBytes = 64 << 10

// call is what a model has asked of its tools, from its mention of recall on. An MCP client need not say for which conversation
// it calls, but the proxy has seen the response that asked.
type call struct {
	session    string
	ids, input string
}

// calls holds those that have yet to be followed by a request, the newest last.
type calls struct {
	mu   sync.Mutex
	list []*call
}

func (cs *calls) open(session string) *call {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cs.list = append(slices.Delete(cs.list, 0, max(0, len(cs.list)-maxHistories)), &call{session: session})
	return cs.list[len(cs.list)-1]
}

func (cs *calls) forget(session string) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cs.list = slices.DeleteFunc(cs.list, func(c *call) bool { return c.session == session })
}

// add takes the ids and the pieces of input out of a response, or out of one event.
func (cs *calls) add(c *call, data string) {
	var ids, input string
	var visit func(key, value gjson.Result) bool
	visit = func(key, value gjson.Result) bool {
		switch {
		case key.Str == "id" && value.Type == gjson.String:
			ids += value.Str + "\n"
		case key.Str == "partial_json" || key.Str == "arguments" || key.Str == "input" && value.Raw != "{}":
			input += value.String()
		case value.Type == gjson.JSON:
			value.ForEach(visit)
		}
		return true
	}
	gjson.Parse(data).ForEach(visit)
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if !strings.Contains(c.ids, ids) && len(c.ids) < maxCallBytes {
		c.ids += ids
	}
	if len(c.input) < maxCallBytes {
		c.input += input
	}
}

// caller gives the conversation whose model made the call with that id or, failing that, with one of those texts in its input.
// It gives "" if there is none.
func (cs *calls) caller(id string, texts ...string) string {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for _, asked := range []func(*call) bool{
		func(c *call) bool { return id != "" && strings.Contains("\n"+c.ids, "\n"+id+"\n") },
		func(c *call) bool {
			return slices.ContainsFunc(texts, func(text string) bool {
				quoted := string(textutil.JSON(text))
				return text != "" && (strings.Contains(c.input, text) || strings.Contains(c.input, quoted))
			})
		},
	} {
		for _, c := range slices.Backward(cs.list) {
			if asked(c) {
				return c.session
			}
		}
	}
	return ""
}
