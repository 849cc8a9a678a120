package wire_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/format/anthropic"
	"fast-opencode-compaction/internal/format/openaichat"
	"fast-opencode-compaction/internal/format/wire"
)

var (
	messagesAPI wire.API = anthropic.Format{}
	chatAPI     wire.API = openaichat.Format{}
)

const mark = `"cache_control":{"type":"ephemeral","ttl":"1h"}`

func parse(t *testing.T, body string) wire.Request {
	request, err := wire.ParseRequest([]byte(body), "messages", 20)
	require.NoError(t, err)
	return request
}

func decode(api wire.API, messages ...string) *conversation.Conversation {
	return conversation.New(conversation.DecodeAll(api, messages)...)
}

func at(message, part int) conversation.Place {
	return conversation.Place{Message: message, Part: part}
}

func TestOtherBytesStay(t *testing.T) {
	const body = " {\n \"n\": 1.50e1, \"messages\" : [\n {\"role\": \"user\", \"content\": \"\\ud83d\"} ,\n {\"x\": 12345678901234567890, \"role\": \"tool\", \"content\": \"\\u00e9\"}\n ],\n \"tools\": [ ] }\n"
	request := parse(t, body)
	for _, body := range []string{body, `{"messages":[ ]}`} {
		same, err := parse(t, body).Patched(nil)
		require.NoError(t, err)
		assert.Equal(t, body, same)
	}
	patches := append(chatAPI.Offer(request, "", []wire.Tool{{Name: "r", Input: json.RawMessage("{}")}}),
		decode(chatAPI, request.Messages...).Patches(chatAPI, []conversation.Edit{{Place: at(1, 0), Note: "<n>"}})...)
	patched, err := request.Patched(patches)
	require.NoError(t, err)
	assert.Equal(t, strings.NewReplacer(`\u00e9`, `\u00e9\n<n>`, "[ ]", `[ {"type":"function","function":{"name":"r","description":"","parameters":{}}}]`).Replace(body), patched)

	_, err = wire.ParseRequest([]byte(`{"messages":[],"messages":[]}`), "messages", 20)
	assert.ErrorContains(t, err, "twice")
}

func TestMarksAndShapesAreNotContent(t *testing.T) {
	for api, pairs := range map[wire.API][][2]string{
		messagesAPI: {
			{`{"role":"user","content":"a"}`, `{"role":"user","content":[{"type":"text","text":"a",` + mark + `}]}`},
			{`{"role":"user","content":[{"type":"tool_result","tool_use_id":"1","content":"a"}]}`, `{"role":"user","content":[{"type":"tool_result","tool_use_id":"1","content":[{"type":"text","text":"a"}],` + mark + `}]}`},
			{`{"role":"assistant","content":[{"type":"new","a":1}]}`, `{"role":"assistant","content":[{"type":"new","a":1,` + mark + `}]}`},
		},
		chatAPI: {{`{"role":"tool","content":"a"}`, `{"role":"tool","content":[{"type":"text","text":"a",` + mark + `}]}`}},
	} {
		for _, pair := range pairs {
			plain, marked := decode(api, pair[0]), decode(api, pair[1])
			assert.Equal(t, plain.Prefix(1), marked.Prefix(1), pair[1])
			assert.Equal(t, []int{0, 3600}, []int{plain.CacheSeconds(), marked.CacheSeconds()})
		}
	}
}

func TestEdits(t *testing.T) {
	result := func(content, more string) string {
		return `{"role":"user","content":[{"type":"tool_result","tool_use_id":"1","is_error":true,"content":` + content + more + `}]}`
	}
	const image = `{"type":"image","source":{"type":"base64","media_type":"image/png","data":"AA"}}`
	fold := []conversation.Edit{{Note: "n"}, {Place: at(1, 0), Remove: true}}
	for name, test := range map[string]struct {
		api     wire.API
		edits   []conversation.Edit
		in, out string
	}{
		"a stub keeps the result's mark": {messagesAPI, []conversation.Edit{{Stub: "s", Note: "n"}}, result(`"a"`, ","+mark), result(`"s\nn"`, ","+mark)},
		"a stub keeps a mark within": {messagesAPI, []conversation.Edit{{Stub: "s"}},
			result(`[`+image+`,{"type":"text","text":"a",`+mark+`}]`, ""), result(`[{"type":"text","text":"s",`+mark+`}]`, "")},
		"a note keeps an image":    {messagesAPI, fold[:1], result(`[`+image+`]`, ""), result(`[`+image+`,{"type":"text","text":"n"}]`, "")},
		"a note on no content":     {messagesAPI, fold[:1], result(`[]`, ""), result(`"n"`, "")},
		"a fold takes over a mark": {messagesAPI, fold, result(`"a"`, "") + "," + result(`"b"`, ","+mark), result(`"a\nn"`, ","+mark)},
		"a fold takes over a mark, in a block": {chatAPI, fold, `{"role":"tool","content":"a"},{"role":"tool","content":[{"type":"text","text":"b",` + mark + `}]}`,
			`{"role":"tool","content":[{"type":"text","text":"a\nn",` + mark + `}]}`},
		"a view takes over a mark": {messagesAPI, []conversation.Edit{{Insert: "v"}, {Remove: true}}, result(`"a"`, ","+mark),
			`{"role":"user","content":[{"type":"text","text":"v",` + mark + `}]}`},
		"no message is left empty": {messagesAPI, []conversation.Edit{{Omit: true}}, `{"role":"assistant","content":[{"type":"redacted_thinking","data":"x"}]}`, ""},
		"reasoning fields go": {chatAPI, []conversation.Edit{{Place: at(0, 1), Omit: true}, {Omit: true}},
			`{"role":"assistant","reasoning":"r","content":"a","reasoning_details":[{"text":"r","signature":"x"}]}`, `{"role":"assistant","content":"a"}`},
	} {
		request := parse(t, `{"messages":[`+test.in+`]}`)
		patched, err := request.Patched(decode(test.api, request.Messages...).Patches(test.api, test.edits))
		require.NoError(t, err, name)
		assert.Equal(t, `{"messages":[`+test.out+`]}`, patched, name)
	}
}

func TestAResultThatCannotBeRecalledIsNeitherEditedNorAPrompt(t *testing.T) {
	c := decode(messagesAPI, `{"role":"assistant","content":[{"type":"tool_use","id":"1","name":"find","input":{}}]}`,
		`{"role":"user","content":[{"type":"tool_result","tool_use_id":"1","content":[{"type":"tool_reference","tool_name":"x"}]},{"type":"text","text":"a"}]}`)
	assert.Empty(t, c.Calls)
	assert.Zero(t, c.Turns)
}

func TestADocumentThatCanBeCitedStays(t *testing.T) {
	for enabled, editable := range map[string]int{"true": 0, "false": 1} {
		c := decode(messagesAPI, `{"role":"assistant","content":[{"type":"tool_use","id":"1","name":"find","input":{}}]}`,
			`{"role":"user","content":[{"type":"tool_result","tool_use_id":"1","content":[{"type":"document","source":{"type":"base64","data":"AAAA"},"citations":{"enabled":`+enabled+`}}]}]}`)
		assert.Len(t, c.Calls, editable)
	}
}

func TestOffer(t *testing.T) {
	tools := []wire.Tool{{Name: "a", Input: json.RawMessage("{}")}, {Name: "b", Input: json.RawMessage("{}")}}
	const a, b, ours = `{"name":"a","description":"","input_schema":{}}`, `{"name":"b","description":"","input_schema":{}}`, `{"type":"text","text":"ours"}`
	for _, test := range []struct {
		api     wire.API
		tools   []wire.Tool
		in, out string
	}{
		{messagesAPI, tools, `{"messages":[{}]}`, `{"messages":[{}],"tools":[` + a + `,` + b + `],"system":[` + ours + `]}`},
		{messagesAPI, tools, `{"system":"s","tools":[{"name":"a"}],"messages":[{}]}`, `{"system":[{"type":"text","text":"s"},` + ours + `],"tools":[{"name":"a"},` + b + `],"messages":[{}]}`},
		{messagesAPI, nil, `{"system":[{` + mark + `}],"messages":[]}`, `{"system":[{` + mark + `},` + ours + `],"messages":[]}`},
		{chatAPI, nil, `{"messages":[{"role":"user"}]}`, `{"messages":[{"role":"system","content":"ours"},{"role":"user"}]}`},
		{chatAPI, nil, `{"messages":[{"role":"developer","content":"s"}]}`, `{"messages":[{"role":"developer","content":"s\n\nours"}]}`},
	} {
		request := parse(t, test.in)
		patched, err := request.Patched(test.api.Offer(request, "ours", test.tools))
		require.NoError(t, err)
		assert.Equal(t, test.out, patched)
	}
}

func TestHead(t *testing.T) {
	request := parse(t, `{"model":"m","system":[{"cache_control":{}}],"messages":[{}],"tools":[{`+mark+`}]}`)
	assert.Equal(t, []any{"m", 300, 26 + len(mark)}, []any{request.Model(), request.CacheSeconds(), request.Overhead()})
	assert.Equal(t, 3600, parse(t, `{"messages":[],`+mark+`}`).CacheSeconds())
	assert.Zero(t, parse(t, `{"messages":[]}`).CacheSeconds())
}

func TestResponses(t *testing.T) {
	var usage conversation.Usage
	assert.True(t, messagesAPI.ReadUsage(`{"message":{"usage":{"input_tokens":1,"cache_read_input_tokens":2,"cache_creation_input_tokens":3,"output_tokens":1,"cache_creation":{"ephemeral_1h_input_tokens":3}}}}`, &usage))
	assert.False(t, messagesAPI.ReadUsage(`{"type":"ping"}`, &usage))
	assert.True(t, messagesAPI.ReadUsage(`{"usage":{"input_tokens":null,"output_tokens":4}}`, &usage))
	assert.Equal(t, conversation.Usage{Input: 1, CacheRead: 2, CacheWrite: 3, Output: 4, LongCache: true}, usage)

	usage = conversation.Usage{}
	assert.False(t, chatAPI.ReadUsage(`{"usage":null}`, &usage))
	assert.True(t, chatAPI.ReadUsage(`{"usage":{"prompt_tokens":10,"completion_tokens":4,"prompt_tokens_details":{"cached_tokens":7}}}`, &usage))
	assert.Equal(t, conversation.Usage{Input: 3, CacheRead: 7, Output: 4}, usage)

	assert.Contains(t, wire.Refusal(`{"error":{"message":"Provider error","metadata":{"raw":"Invalid signature"}}}`), "Invalid signature")
	assert.Empty(t, wire.Refusal(`{"error":null}`))
}
