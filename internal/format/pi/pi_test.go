package pi

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/config"
	"fast-opencode-compaction/internal/conversation"
)

type (
	message = conversation.Message
	part    = conversation.Part
)

func said(text string) []part { return []part{{Kind: conversation.Text, Text: text}} }

const (
	image = `{"type":"image","mimeType":"image/png","data":"AAAA"}`
	call  = `{"type":"toolCall","id":"c","name":"read","arguments":{"path":"a"}}`
)

var png = []conversation.File{{Mime: "image/png", URI: "data:image/png;base64,AAAA"}}

var messages = map[string]message{
	`{"role":"user","content":"hi","timestamp":5}`: {ID: "user-5", Time: 5, Parts: said("hi")},
	`{"role":"user","content":[` + image + `]}`:    {Parts: []part{{Kind: conversation.Media, Files: png}}},
	`{"role":"assistant","content":[{"type":"thinking","thinking":"hm"},{"type":"new"},` + call + `]}`: {Role: conversation.Assistant, Parts: []part{
		{Kind: conversation.Reasoning, Text: "hm"}, {Slot: 1}, {Kind: conversation.ToolCall, Slot: 2, CallID: "c", Tool: "read", Text: `{"path":"a"}`},
	}},
	`{"role":"assistant","stopReason":"aborted","content":[{"type":"text","text":"I was"},` + call + `]}`: {Role: conversation.System, Parts: said("I was")},
	`{"role":"toolResult","toolCallId":"c","toolName":"read","isError":true,"timestamp":5,"content":[{"type":"text","text":"a"},` + image + `,{"type":"text","text":"b"}]}`: {
		Role: conversation.Tool, Time: 5,
		Parts: []part{{Kind: conversation.ToolResult, CallID: "c", Tool: "read", Failed: true, Text: "a\nb", Files: png, Form: blocksForm}},
	},
	`{"role":"toolResult","content":"bare"}`:                                     {Role: conversation.Tool, Parts: []part{{Kind: conversation.ToolResult, Text: "bare"}}},
	`{"role":"toolResult","content":null}`:                                       {Role: conversation.Tool, Parts: []part{{Kind: conversation.ToolResult}}},
	`{"role":"toolResult","content":[{"type":"audio"}]}`:                         {Role: conversation.Tool, Parts: []part{{Form: blocksForm}}},
	`{"role":"system","content":"You are…","sections":{"a":"b"}}`:                {Role: conversation.System},
	`{"role":"custom","content":"note"}`:                                         {Synthetic: true, Parts: said("note")},
	`{"role":"bashExecution","command":"ls","output":"a"}`:                       {Synthetic: true, Parts: said("$ ls\na")},
	`{"role":"bashExecution","command":"cat key","excludeFromContext":true}`:     {Synthetic: true},
	`{"role":"branchSummary","summary":"tried"}`:                                 {Synthetic: true, Parts: said("tried")},
	`{"role":"compactionSummary","summary":"so far"}`:                            {Synthetic: true, Checkpoint: true, Parts: said("so far")},
	`{"role":"of a later version","content":[{"type":"text","text":"unknown"}]}`: {Role: conversation.System, Parts: said("unknown")},
}

func TestDecode(t *testing.T) {
	for raw, want := range messages {
		assert.Equal(t, want, Host{}.Decode(raw), raw)
	}
}

func TestReadingASkillIsProtected(t *testing.T) {
	step := Host{}.Decode(`{"role":"assistant","content":[` + call + `,{"type":"toolCall","name":"read","arguments":{"path":"/skills/pdf/SKILL.md"}}]}`)
	assert.False(t, config.Default().Protects(step.Parts[0].Tool))
	assert.True(t, config.Default().Protects(step.Parts[1].Tool))
}

func TestDecodeEntryAgreesWithDecode(t *testing.T) {
	const at = `"timestamp":"1970-01-01T00:00:01.500Z"`
	for entry, sent := range map[string]string{
		`{"type":"message",` + at + `,"message":{"role":"user","content":"hi","timestamp":7}}`: `{"role":"user","content":"hi","timestamp":7}`,
		`{"type":"custom_message",` + at + `,"content":"note"}`:                                `{"role":"custom","content":"note","timestamp":1500}`,
		`{"type":"branch_summary",` + at + `,"summary":"tried"}`:                               `{"role":"branchSummary","summary":"tried","timestamp":1500}`,
	} {
		got, ok := DecodeEntry(gjson.Parse(entry))
		assert.True(t, ok)
		assert.Equal(t, Host{}.Decode(sent), got)
	}
	_, ok := DecodeEntry(gjson.Parse(`{"type":"compaction","summary":"so far"}`))
	assert.False(t, ok)
}

func TestEvent(t *testing.T) {
	event := func(kind, data string) conversation.Event { return Host{}.Event(kind, data) }
	assert.Equal(t, &conversation.Usage{Input: 1, CacheRead: 2, CacheWrite: 3}, event(replied, `{"usage":{"input":1,"cacheRead":2,"cacheWrite":3}}`).Usage)
	assert.Equal(t, conversation.Event{Session: "s"}, event(replied, `{"session":"s","usage":{"input":0}}`))
	assert.Equal(t, conversation.Event{Session: "s", Idle: true}, event(settled, `{"session":"s"}`))
	assert.Equal(t, conversation.Event{Warmed: 9}, event(warming, `{"action":"warm","now":9}`))
	assert.Zero(t, event(warming, `{"action":"stop","now":9}`))
}

func TestOptionFiles(t *testing.T) {
	home, project := t.TempDir(), t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	for variable, want := range map[string]string{"": filepath.Join(home, ".pi", "agent"), "~/other": filepath.Join(home, "other"), project: project} {
		t.Setenv("PI_CODING_AGENT_DIR", variable)
		assert.Equal(t, filepath.Join(want, optionsName+".json"), OptionFiles(project, false)[0].Path)
		assert.Empty(t, OptionFiles(project, false)[0].Distrust)
	}

	distrust := func(trusted bool) string { return OptionFiles(project, trusted)[2].Distrust }
	assert.NotEmpty(t, distrust(true), "Pi has not asked about this project")
	require.NoError(t, os.Mkdir(filepath.Join(project, ".pi"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(project, ".pi", "settings.json"), []byte("{}"), 0o600))
	assert.Empty(t, distrust(true))
	assert.NotEmpty(t, distrust(false))
}

// FuzzRewrite checks that any message decodes, and that an edit to a result changes its content alone, and just as asked.
func FuzzRewrite(f *testing.F) {
	for raw := range messages {
		f.Add(raw, true, false)
		f.Add(raw, false, true)
		f.Add(raw, true, true)
	}
	f.Fuzz(func(t *testing.T, given string, stubbed, noted bool) {
		var fields map[string]any
		if json.Unmarshal([]byte(given), &fields) != nil {
			return
		}
		raw, _ := json.Marshal(fields) // without repeated keys, as the shim sends it
		c := conversation.New(Host{}.Decode(string(raw)))
		before := c.Messages[0].Message
		if before.Role != conversation.Tool || before.Parts[0].Kind != conversation.ToolResult || !stubbed && !noted {
			return
		}
		want, edit := before.Parts[0], conversation.Edit{}
		want.Form = blocksForm
		if stubbed {
			edit.Stub, want.Text, want.Files = "stub", "stub", nil
		}
		if noted {
			edit.Note = "note"
		}
		patched, err := conversation.Apply([]string{string(raw)}, c.Patches(Host{}, []conversation.Edit{edit}))
		require.NoError(t, err)

		got := Host{}.Decode(patched[0]).Parts[0]
		require.Contains(t, []string{want.Text + "\n" + edit.Note, want.Text + edit.Note}, got.Text)
		got.Text = want.Text
		require.Equal(t, want, got)
		var after map[string]any
		require.NoError(t, json.Unmarshal([]byte(patched[0]), &after))
		after["content"], fields["content"] = nil, nil
		require.Equal(t, fields, after)
	})
}
