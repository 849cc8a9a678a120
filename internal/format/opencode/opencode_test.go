package opencode

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/conversation"
	. "fast-opencode-compaction/internal/format/opencode/opencodetest"
)

var variants = []string{
	Result("a", "t", "text", "old"),
	Result("a", "t", "json", Object{"old": 1}),
	Result("a", "t", "content", []Object{Text("old"), {"type": "file", "mime": "image/png", "uri": "data:,"}}),
	Result("a", "t", "error", "old"),
	Result("a", "t", "error", Object{"error": Object{"type": "x", "message": "old"}, "content": []Object{Text("more")}}),
}

// checkRewrite holds for any message: each result reads back with its edit, and is a failure if it was one.
func checkRewrite(t *testing.T, raw string) (results int) {
	for index, part := range (Host{}).Decode(raw).Parts {
		if part.Kind != conversation.ToolResult {
			continue
		}
		results++
		for _, edit := range []conversation.Edit{{Stub: "stub"}, {Note: "note"}, {Stub: "stub", Note: "note"}} {
			edit.Part = index
			patched, err := conversation.Apply([]string{raw}, []conversation.Patch{Host{}.Rewrite(&part, edit)})
			require.NoError(t, err)
			after := Host{}.Decode(patched[0]).Parts[index]
			assert.Equal(t, part.Failed, after.Failed)
			assert.Contains(t, after.Text, edit.Note)
			if edit.Stub != "" {
				assert.Equal(t, strings.TrimSpace("stub\n"+edit.Note), after.Text)
				assert.Empty(t, after.Files)
			} else {
				assert.Equal(t, part.Files, after.Files)
				assert.Greater(t, len(after.Text), len(part.Text))
			}
		}
	}
	return results
}

func TestEveryVariantOfAResultCanBeRewritten(t *testing.T) {
	for _, raw := range variants {
		assert.Equal(t, 1, checkRewrite(t, raw), raw)
	}
}

func TestWhatTheProviderRanIsOpaque(t *testing.T) {
	ran := Object{"type": "tool-call", "id": "a", "name": "web_search", "input": Object{}, "providerExecuted": true}
	result := Object{"type": "tool-result", "id": "a", "result": Object{"type": "text", "value": "found"}}
	for _, part := range (Host{}).Decode(Message("assistant", ran, result, Object{"type": "future"})).Parts {
		assert.Equal(t, conversation.Opaque, part.Kind)
	}
}

func FuzzDecode(f *testing.F) {
	for _, raw := range append(variants, User("<conversation-checkpoint>"), `{"role":"tool","content":[null,7,{"type":"tool-result"}]}`, `{"content":"text"}`, `[]`) {
		f.Add(raw)
	}
	f.Fuzz(func(t *testing.T, raw string) {
		var value any
		if json.Unmarshal([]byte(raw), &value) == nil {
			raw = JSON(value) // as a shim sends it: no key twice
			c := conversation.New(Host{}.Decode(Message("assistant", Call("a", "t", nil))), Host{}.Decode(raw))
			c.Records(0, 2)
			checkRewrite(t, raw)
		}
	})
}

func TestParseRequest(t *testing.T) {
	const clean = `{"a":{"messages":[1]},"sessionID":"s","messages":[{"x":["\ud800"]},{}],"z":"messages"}`
	for _, text := range []string{clean, "\uFEFF" + strings.ReplaceAll(gjson.Get(clean, "@pretty").Raw, "\n", "\r\n")} {
		request, err := ParseRequest([]byte(text), 5)
		require.NoError(t, err)
		assert.Equal(t, "s", request.Session)
		assert.Equal(t, []string{`{"x":["\ud800"]}`, "{}"}, request.Messages)
		patched, err := request.Patched(nil)
		require.NoError(t, err)
		assert.Equal(t, clean+"\n", patched)
	}
	for text, cause := range map[string]string{
		"": "empty", "{": "not JSON", "[]": `no "messages"`, `{"messages":{}}`: `no "messages"`, `{"messages":[{},3]}`: "message 1 is not an object",
		`{"messages":[]}{}`: "more after", strings.Repeat("[", 1e6): "nested more than 5",
	} {
		_, err := ParseRequest([]byte(text), 5)
		assert.ErrorContains(t, err, cause)
	}
}

func FuzzParseRequest(f *testing.F) {
	f.Add(`{"messages": [ {"a":1} , {} ], "messages":[], "b":null}`)
	f.Add(`["messages",[{}]]`)
	f.Fuzz(func(t *testing.T, text string) {
		if request, err := ParseRequest([]byte(text), 20); err == nil {
			patched, err := request.Patched(nil)
			require.NoError(t, err)
			assert.Equal(t, gjson.Get(strings.TrimSpace(strings.TrimPrefix(text, "\uFEFF")), "@ugly").Raw, gjson.Get(patched, "@ugly").Raw)
		}
	})
}

func TestEvent(t *testing.T) {
	assert.Equal(t, conversation.Event{Session: "s", Usage: &conversation.Usage{Input: 1, CacheRead: 2, CacheWrite: 3}},
		Host{}.Event(stepEnded, `{"sessionID":"s","tokens":{"input":1,"cache":{"read":2,"write":3}}}`))
	assert.True(t, Host{}.Event(deleted, `{"sessionID":"s"}`).Deleted)
	assert.True(t, Host{}.Event(execution+"failed", `{"sessionID":"s"}`).Idle)
}
