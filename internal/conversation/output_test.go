package conversation

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestBodyLeavesOutWhatTheHostAdded(t *testing.T) {
	for _, output := range []string{
		"Chunk ID: 1\nWall time: 0.1 seconds\nProcess exited with code 0\nOriginal token count: 2\nOutput:\none\ntwo\n",
		"<path>/a</path>\n<type>file</type>\none\ntwo\n\n(End of file - total 2 lines)\n</content>",
		"one\ntwo\n\n<system-reminder>\nMind the file.\n</system-reminder>\n",
		"one\ntwo\n\nExited with code 1",
	} {
		body := Body(output)
		assert.Equal(t, "one\ntwo", output[body[0]:body[1]])
	}
}

func TestExitCodeInEachHostsWords(t *testing.T) {
	for output, want := range map[string]int{
		"x\nExited with code 2": 2, "x\n\nCommand exited with code 3": 3, "Exit code 4\nx": 4, "Process exited with code 0\nOutput:\nx": 0,
		`{"output":"x","metadata":{"exit_code":5}}`: 5, "x\n[The command completed with exit code 6.]": 6, "// returns exit code 7": -1,
	} {
		assert.Equal(t, want, ExitCode(output), output)
	}
}

func TestFailuresAreFoundBehindAPipe(t *testing.T) {
	failures := func(command, output string) []Line {
		return (&Call{Action: scriptAction(command), Output: "starting\n" + output + "\ndone"}).Failures()
	}
	for _, line := range []string{
		"--- FAIL: TestTotal (0.00s)", "FAILED tests/test_a.py::test_b", "E       assert 1 == 2", "test a::b ... FAILED", "error[E0308]: mismatched types",
		"\x1b[31m ✖ adds up\x1b[0m", "src/a.ts(3,1): error TS2304: Cannot find name", "TypeError: x is not a function", "Tests: 2 failed, 9 passed", "not ok 3 - adds up",
	} {
		require.Len(t, failures("make test | tail", line), 1, line)
	}
	assert.Empty(t, failures("cargo test", "test result: ok. 9 passed; 0 failed"))
	assert.Empty(t, failures("git diff", "+ panic: not here"))
}

func TestLinesOfJSONAreThoseOfItsText(t *testing.T) {
	output := "Output:\n" + `{"chunk":"c1","output":"say \"a\\n\"\n\tsecond\nthird"}`
	var lines []Line
	each := func(visit func(Line)) { Lines(output, Body(output), visit) }
	each(func(line Line) { lines = append(lines, line) })
	require.Len(t, lines, 3)
	assert.Equal(t, []string{"say \"a\\n\"\n\tsecond", "third"}, Excerpts(output, []Span{{lines[0].Span[0], lines[1].Span[1]}, lines[2].Span}, each))
}

func FuzzOutputAndInput(f *testing.F) {
	f.Add(`{"command":"cd a && cat >b <<E\nx\nE","edits":[{"oldText":"a\\\n\u00e9"}]}`, "Output:\n"+`{"output":"a\nFAIL`)
	f.Add(`{"code":"tools.exec_command({cmd:'ls'"}`, "<usage></usage>")
	f.Fuzz(func(t *testing.T, input, output string) {
		within := func(text string) func(Line) {
			return func(line Line) {
				require.True(t, 0 <= line.Span[0] && line.Len() >= 0 && line.Span[1] <= len(text), line)
			}
		}
		InputLines(input, within(input))
		Lines(output, Body(output), within(output))
		(&Call{Action: ActionOf("shell", input), Output: output}).Failures()
	})
}

func TestLinesOfMalformedJSONKeepTheirPlaces(t *testing.T) {
	const text = `{"output":"one","stdout":…x"数据\n迁移"}`
	var lines []string
	visit := func(line Line) { lines = append(lines, text[line.Span[0]:line.Span[1]]) }
	Lines(text, Span{0, len(text)}, visit)
	InputLines(text, visit)
	assert.Equal(t, []string{"one", "数据", "迁移", "one", "数据", "迁移"}, lines)
}
