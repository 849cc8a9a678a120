package conversation

import (
	"strings"
	"testing"
	"unicode/utf8"

	"fast-opencode-compaction/internal/textutil"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func step(id, input, output string) []Message {
	return []Message{
		{Role: Assistant, Parts: []Part{{Kind: ToolCall, CallID: id, Tool: "read", Text: input}}},
		{Role: Tool, Parts: []Part{{Kind: ToolResult, CallID: id, Text: output}}},
	}
}

func history(steps ...[]Message) *Conversation {
	c := New(Message{Role: User, Parts: []Part{{Kind: Text, Text: "Hello"}}})
	for _, messages := range steps {
		c.Append(messages...)
	}
	return c
}

// Archives hold these values, so a change here needs a migration.
func TestStoredNamesStayTheSame(t *testing.T) {
	c := history(step("a", `{"path":"x"}`, "one"))
	assert.Equal(t, "ia3l70jdab 26k9hjem8k 5c5vg4kf2q iu633997ep", strings.Join([]string{c.Calls[0].Ref.String(), c.Calls[0].Key.String(), c.Messages[2].Key.String(), c.Messages[2].Chain.String()}, " "))
}

func TestEqualCallsShareAnIDAndNotAKey(t *testing.T) {
	same := step("a", `{"path":"x"}`, "one")
	c := history(same, same, step("a", `{"path":"x"}`, "two"))
	assert.Equal(t, c.Calls[0].Ref, c.Calls[1].Ref)
	assert.NotEqual(t, c.Calls[0].Key, c.Calls[1].Key)
	assert.NotEqual(t, c.Calls[0].Ref, c.Calls[2].Ref)
}

func TestTruncateEqualsNeverHavingAppended(t *testing.T) {
	first := step("a", "{}", "one")
	c := history(first, first)
	snapshot := c.Snapshot()
	c.Truncate(3)
	assert.Equal(t, history(first), c)
	c.Append(step("b", "{}", "two")...)
	assert.Equal(t, "one", snapshot.Records(0, 5)[2].Text)
}

func TestAResultBelongsToTheStepBeforeIt(t *testing.T) {
	unanswered, answered := step("a", "{}", "")[:1], step("b", "{}", "two")
	c := history(unanswered, answered, step("a", "{}", "stray")[1:])
	require.Len(t, c.Calls, 1)
	assert.Equal(t, 1, c.Steps[0].Open)
	assert.Equal(t, ContextRecord, c.Records(4, 5)[0].Kind)
}

func TestParseRef(t *testing.T) {
	ref := NewRef("x")
	parsed, err := ParseRef(strings.ToUpper(ref.String()))
	require.NoError(t, err)
	assert.Equal(t, ref, parsed)
	for _, text := range []string{"", "abc", "zzzzzzzzzz", "-123456789", ref.String() + "0"} {
		_, err := ParseRef(text)
		assert.ErrorContains(t, err, "is not an id", text)
	}
}

func TestCutsNeverSplitACharacter(t *testing.T) {
	const text = "aé漢😀😀漢éa"
	for n := 3; n <= len(text); n++ {
		for _, cut := range []string{textutil.Head(text, n), textutil.Tail(text, n), textutil.Clip(text, n), textutil.Line(text, n)} {
			assert.True(t, utf8.ValidString(cut) && len(cut) <= n, "%q for %d", cut, n)
		}
	}
}

func TestActionOfKnowsEachAgentsSpelling(t *testing.T) {
	type seen struct {
		kind    ToolKind
		paths   []string
		subject string
	}
	for _, test := range []struct {
		tool, input string
		want        seen
	}{
		{"Read", `{"file_path":"C:\\src\\a.go"}`, seen{ReadTool, []string{"C:/src/a.go"}, "C:/src/a.go"}},
		{"shell", `{"description":"List","command":"ls"}`, seen{ListTool, nil, "ls"}},
		{"Bash", `{"command":"cd /long/way && go test ./... | tail -5"}`, seen{ShellTool, nil, "go test ./... | tail -5"}},
		{"exec_command", `{"cmd":"nl -ba a.go | sed -n '1,9p'; cat 'b c.md'"}`, seen{ReadTool, []string{"a.go", "b c.md"}, "nl -ba a.go | sed -n '1,9p'; cat 'b c.md'"}},
		{"shell", `{"command":["bash","-lc","rg -n x src | head -3"]}`, seen{SearchTool, nil, "rg -n x src | head -3"}},
		{"shell", `{"command":"cat AGENTS.md && git status"}`, seen{ShellTool, []string{"AGENTS.md"}, "cat AGENTS.md && git status"}},
		{"shell", `{"command":"sed -i s/a/b/ a.go"}`, seen{EditTool, []string{"a.go"}, "sed -i s/a/b/ a.go"}},
		{"shell", `{"command":"cat >a.go <<E\nx\nE"}`, seen{WriteTool, []string{"a.go"}, "cat >a.go <<E\nx\nE"}},
		{"shell", `{"command":"apply_patch <<E\n*** Add File: a.go\nE"}`, seen{EditTool, []string{"a.go"}, "apply_patch <<E\n*** Add File: a.go\nE"}},
		{"shell", `{"command":"if ($x) { ls }"}`, seen{ShellTool, nil, "if ($x) { ls }"}},
		{"exec", `{"code":"await tools.exec_command({cmd: \"sed -n 1,9p a.go\"})"}`, seen{ReadTool, []string{"a.go"}, "sed -n 1,9p a.go"}},
		{"exec", `{"code":"await tools.apply_patch(\"*** Begin Patch\\n*** Update File: a.go\\n-x\")"}`, seen{EditTool, []string{"a.go"}, "a.go"}},
		{"exec", `{"code":"await tools.update_plan({plan: []})"}`, seen{PlanTool, nil, "update_plan"}},
		{"str_replace_editor", `{"command":"view","path":"./a.py"}`, seen{ReadTool, []string{"a.py"}, "a.py"}},
		{"patch", `{"patchText":"*** Update File: a.ts\r\n-x\r\n*** Add File: b.ts\r\n"}`, seen{EditTool, []string{"a.ts", "b.ts"}, "a.ts b.ts"}},
		{"weather", `{"days":3,"city":"Oslo"}`, seen{OtherTool, nil, "Oslo"}},
	} {
		action := ActionOf(test.tool, test.input)
		assert.Equal(t, test.want, seen{action.Kind, action.Paths, action.Subject})
	}
}

func TestApply(t *testing.T) {
	messages := []string{`{"a":{"s":"x\ud800","l":[1]},"keep":1.50}`, `{"gone":true}`}
	patched, err := Apply(messages, []Patch{
		{Op: AppendOp, Path: []any{"a", "s"}, Value: "<y>"},
		{Op: AppendOp, Path: []any{"a", "l"}, Value: 2},
		{Op: SetOp, Path: []any{"a", "l", 0}, Value: "z"},
		{Message: 1, Op: RemoveOp},
		{Message: 2, Op: InsertOp, Value: "last"},
	})
	require.NoError(t, err)
	assert.Equal(t, []string{`{"a":{"s":"x\ud800<y>","l":["z",2]},"keep":1.50}`, `"last"`}, patched)
}

func TestResultsInOneMessageCountApart(t *testing.T) {
	call := func(id string) Part { return Part{Kind: ToolCall, CallID: id} }
	result := func(id string) Part { return Part{Kind: ToolResult, CallID: id} }
	step := Message{Role: Assistant, Parts: []Part{call("a"), call("b")}}
	a, b, both := Message{Role: Tool, Parts: []Part{result("a")}}, Message{Role: Tool, Parts: []Part{result("b")}}, Message{Role: Tool, Parts: []Part{result("a"), result("b")}}
	for _, c := range []*Conversation{New(step, a, b, step, a, b), New(step, both, step, both)} {
		for n, want := range []int{4, 3, 2, 2, 1, 0, 0, 0} {
			assert.Equal(t, want, c.CallsBeforeLast(n, len(c.Messages)), n)
		}
	}
}
