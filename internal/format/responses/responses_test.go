package responses_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/format/responses"
	"fast-opencode-compaction/internal/format/wire"
)

var items = []string{
	`{"type":"additional_tools","role":"developer","tools":[{"name":"exec"}]}`,
	`{"role":"user","content":"Look."}`,
	`{"type":"reasoning","id":"rs_1","summary":[{"text":"One."},{"text":"Two."}],"encrypted_content":"x"}`,
	`{"type":"custom_tool_call","call_id":"a","name":"exec","input":"text(await tools.exec_command({cmd: \"cat a.go\"}))"}`,
	`{"type":"function_call","call_id":"b","namespace":"mcp__notes","name":"find","arguments":"{broken"}`,
	`{"type":"function_call_output","call_id":"b","output":"none", "new" : 1.0}`,
	`{"type":"custom_tool_call_output","call_id":"a","output":[{"type":"input_text","text":"Output:"},{"type":"input_text","text":"package a"}]}`,
	`{"type":"web_search_call", "id":"ws_1"}`,
	`{"type":"future", "n":1e3}`,
}

func TestParallelCallsMakeOneStep(t *testing.T) {
	c := conversation.New(conversation.DecodeAll(responses.Format{}, items)...)
	require.Len(t, c.Steps, 2)
	require.Len(t, c.Steps[0].Calls, 2)
	assert.Equal(t, "One.\n\nTwo.", c.Messages[2].Parts[0].Text)
	assert.Equal(t, `mcp__notes__find {"input":"{broken"} none`, fmt.Sprint(c.Calls[0].Tool, " ", c.Calls[0].Input, " ", c.Calls[0].Output))
	assert.Equal(t, conversation.ReadTool, c.Calls[1].Kind)
	assert.Equal(t, []string{"a.go"}, c.Calls[1].Paths)
	assert.Equal(t, "Output:\npackage a", c.Calls[1].Output)
}

func TestEditsLeaveEveryOtherByte(t *testing.T) {
	format, body := responses.Format{}, `{"model":"m","input":[`+strings.Join(items, ",")+`],"future": true}`
	request, err := wire.ParseRequest([]byte(body), "input", 20)
	require.NoError(t, err)
	c := conversation.New(conversation.DecodeAll(format, request.Messages)...)
	edits := []conversation.Edit{{Place: c.Calls[0].Result, Note: "fold"}, {Place: c.Calls[1].Result, Stub: "stub"}}
	patched, err := request.Patched(append(format.Offer(request, "ours", nil), c.Patches(format, edits)...))
	require.NoError(t, err)
	assert.Equal(t, strings.NewReplacer(
		`"none"`, `"none\nfold"`,
		`"Output:"},{"type":"input_text","text":"package a"`, `"stub"`,
		`{"role":"user"`, `{"role":"developer","content":[{"type":"input_text","text":"ours"}]},{"role":"user"`,
	).Replace(body), patched)
}

func TestUsageComesWithTheLastEvent(t *testing.T) {
	var usage conversation.Usage
	assert.False(t, responses.Format{}.ReadUsage(`{"type":"response.created","response":{"usage":null}}`, &usage))
	assert.True(t, responses.Format{}.ReadUsage(`{"response":{"usage":{"input_tokens":90,"input_tokens_details":{"cached_tokens":70},"output_tokens":5}}}`, &usage))
	assert.Equal(t, conversation.Usage{Input: 20, CacheRead: 70, Output: 5}, usage)
}
