//go:build long

package format_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/format/wire"
)

func init() { seeds = 60 }

// FuzzBody checks that any body comes back as it was, and that an edit of any result or reasoning in it leaves JSON.
func FuzzBody(f *testing.F) {
	f.Add(`{"system":"s","messages":[ {"role":"user","content":[{"type":"tool_result","content":[{"type":"text","text":"a","cache_control":{}}]}]} ]}`)
	f.Add(`{"tools":[],"messages":[{"role":"system","content":"s"},{"role":"assistant","reasoning":"r","tool_calls":[{"function":{"name":"a"}}]},{"role":"tool","content":"b"}]}`)
	f.Add(`{"messages":[{"role":"tool","content":[{"type":"tool-result","output":{"type":"json","value":1}},{"output":{"type":"text","value":""}}]}]}`)
	f.Add(`{"instructions":"s","messages":[{"type":"reasoning"},{"type":"custom_tool_call","input":"a"},{"type":"custom_tool_call_output","output":[{"type":"input_text","text":"b"}]}]}`)
	f.Fuzz(func(t *testing.T, body string) {
		request, err := wire.ParseRequest([]byte(body), "messages", 20)
		if err != nil {
			return
		}
		same, err := request.Patched(nil)
		require.NoError(t, err)
		require.Equal(t, body, same)
		for _, s := range shapes {
			api, ok := s.format.(wire.API)
			if !ok {
				continue
			}
			c := conversation.New(conversation.DecodeAll(api, request.Messages)...)
			var edits []conversation.Edit
			for i, m := range c.Messages {
				for j := len(m.Parts) - 1; j >= 0; j-- {
					if place := (conversation.Place{Message: i, Part: j}); m.Parts[j].Kind == conversation.ToolResult {
						edits = append(edits, conversation.Edit{Place: place, Stub: choose(len(body)%2 == 0, "s", ""), Note: "n"})
					} else if m.Parts[j].Kind == conversation.Reasoning {
						edits = append(edits, conversation.Edit{Place: place, Omit: true})
					}
				}
			}
			patched, err := request.Patched(append(api.Offer(request, "ours", []wire.Tool{{Name: "t"}}), c.Patches(api, edits)...))
			require.True(t, err != nil || gjson.Valid(patched), "%s: %s", s.name, patched)
		}
	})
}
