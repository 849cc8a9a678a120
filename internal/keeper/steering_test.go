package keeper_test

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/engine"
	. "fast-opencode-compaction/internal/format/opencode/opencodetest"
	"fast-opencode-compaction/internal/keeper"
	"fast-opencode-compaction/internal/prune"
)

func TestWithoutRecallOnlyTheWindowPrunes(t *testing.T) {
	c := start(t, nil).chat("s")
	c.Withheld, c.Model.Window = []string{"recall"}, 200_000
	c.reads(3)
	assert.Empty(t, c.told(false), "nothing would be pruned yet")
	c.reads(30)
	assert.Contains(t, c.run("prune-now", ""), "recall tool is off")
	require.NotContains(t, c.pause().reads(1), marker)
	for range 40 {
		require.Less(t, conversation.Tokens(len(c.reads(1))), c.Model.Window)
	}
	assert.Contains(t, c.text(), marker)
	require.Len(t, c.told(false), 1)
	assert.Contains(t, c.told(false)[0], "recall tool is off")
}

func (c *chat) run(name, arguments string) string {
	text, err := c.Keeper.Run(keeper.Command{Session: c.Session, Name: name, Arguments: arguments, Now: c.Now, ForkedFrom: c.ForkedFrom})
	require.NoError(c, err)
	return text
}

func (c *chat) panel() string {
	return strings.Join(c.Panel(keeper.Command{Session: c.Session, Now: c.Now}), "; ")
}

// folded gives a conversation whose reads of notes/1.txt, notes/3.txt and so on are mostly in one fold.
func folded(t *testing.T, options Object) *chat {
	c := start(t, options).chat("s")
	c.reads(12)
	require.Contains(t, c.run("prune-now", ""), "Pruned")
	require.Contains(t, c.send(), "later steps")
	require.False(t, c.whole(File(9)))
	return c
}

func TestAPinBringsACallBackOutOfAFold(t *testing.T) {
	id := func(c *chat) string { return c.conversation().Calls[4].Ref.String() }
	for name, text := range map[string]func(c *chat) string{
		"a path":           func(*chat) string { return "notes/9.txt" },
		"a mention":        func(*chat) string { return " @notes/9.txt " },
		"a quoted path":    func(*chat) string { return `"./Notes/9.txt"` },
		"an absolute path": func(c *chat) string { return filepath.Join(c.dir, "notes", "9.txt") },
		"a glob":           func(*chat) string { return "9.*" },
		"an id":            id,
		"a marker":         func(c *chat) string { return marker + "truncated 8412 chars here; recall id=" + id(c) + "]" },
	} {
		t.Run(name, func(t *testing.T) {
			c := folded(t, nil)
			assert.Contains(t, c.run("prune-pin", text(c)), "matches 1 call: 1 call comes back")
			c.send()
			assert.Equal(t, []bool{false, true, false}, []bool{c.whole(File(7)), c.whole(File(9)), c.whole(File(11))})
			assert.Equal(t, 2, strings.Count(c.text(), "later steps"))
			requireValid(t, c.messages, c.sent)
			requireRecallable(c)

			assert.Contains(t, c.run("prune-unpin", text(c)), "Removed 1 pin")
			breaks := c.breaks
			c.send()
			assert.Equal(t, breaks, c.breaks, "that is not worth an edit")
			c.run("prune-now", "")
			c.send()
			assert.False(t, c.whole(File(9)))
		})
	}
}

func TestAFoldsMarkerPinsAllItsCalls(t *testing.T) {
	c := folded(t, nil)
	fold := regexp.MustCompile(`\[fast-opencode-compaction removed .*? lists them`).FindString(c.text())
	c.reads(6)
	c.run("prune-now", "")
	require.NotContains(t, c.send(), fold)
	c.run("prune-pin", fold)
	c.send()
	assert.Equal(t, []bool{true, true, false}, []bool{c.whole(File(3)), c.whole(File(17)), c.whole(File(21))})
}

func TestAPinHoldsForLaterCallsRestartsAndUndos(t *testing.T) {
	for _, content := range []bool{true, false} {
		c := folded(t, Object{"archive": content})
		assert.Contains(t, c.run("prune-pin", "go test"), `No call in the request matches "go test"`)
		c.restart()
		c.run("prune-pin", "notes/9.txt") // before any request
		c.restart()
		c.send(Reply("Done."), User("Go on."))
		assert.True(t, c.whole(File(9)))
		c.messages = c.messages[:len(c.messages)-1]
		c.send(User("No, this way."))
		c.send(Step("t", "shell", Object{"command": "cd x && go test ./..."}, File(1000))...)
		c.reads(90)
		assert.Equal(t, []bool{true, true, false}, []bool{c.whole(File(9)), c.whole(File(1000)), c.whole(File(31))})

		assert.Contains(t, c.run("prune-unpin", "go"), `Pinned: "go test" (1 call), "notes/9.txt" (1 call)`)
		assert.Contains(t, c.run("prune-pin", strings.Repeat("x ", 300)), "Nothing was pinned")
		assert.Contains(t, c.run("prune-unpin", ""), "Removed 2 pins")
		assert.Contains(t, c.run("prune-pin", " "), "Pinned: nothing")
	}
}

func TestUndoTakesPrunesBackOneByOne(t *testing.T) {
	c := folded(t, Object{"thresholdTokens": 40_000})
	c.run("prune-pause", "")
	c.reads(8)
	first := c.sent
	c.run("prune-now", "") // which a pause does not stop
	c.run("prune-resume", "")
	require.NotEqual(t, first, strings.Split(c.send(), "\n"))

	assert.Contains(t, c.run("prune-undo", ""), "8 calls come back")
	c.send()
	assert.Equal(t, first, c.sent)
	c.restart()
	assert.Contains(t, c.run("prune-undo", ""), "Undid the last prune")
	c.send(Reply("Done."), User("Go on."))
	assert.Equal(t, c.messages, c.sent)
	assert.Equal(t, "There is no prune to undo.", c.run("prune-undo", ""))

	c.messages = c.messages[:len(c.messages)-1] // the host's undo does not undo ours
	c.pause().send(User("No, this way."))
	c.reads(prune.HoldSteps - 1)
	assert.Equal(t, c.messages, c.sent)
	assert.Contains(t, c.panel(), "resting for 1 step")
	assert.Contains(t, c.pause().reads(1), marker)

	c.run("prune-undo", "")
	assert.Contains(t, c.run("prune-now", ""), "Pruned")
	assert.Contains(t, c.send(), marker)
}

func TestAPauseLastsUntilResumed(t *testing.T) {
	c := start(t, nil).chat("s")
	c.run("prune-pause", "") // before the first message
	c.restart()
	c.reads(30)
	c.restart()
	assert.NotContains(t, c.pause().reads(10), marker)
	assert.Contains(t, c.panel(), "paused")
	other := c.plugin.chat("other")
	other.ForkedFrom = []string{}
	assert.Contains(t, other.reads(40), marker)
	c.run("prune-resume", "")
	assert.Contains(t, c.pause().reads(1), marker)
	assert.Equal(t, "Pruning is not paused.", c.run("prune-resume", ""))
}

func TestTheWindowOverrulesTheUser(t *testing.T) {
	for command, notice := range map[string]string{"prune-pause": "overrules your pause or undo", "prune-pin": "pinned calls had to go"} {
		c := start(t, nil).chat("s")
		c.Model.Window = 100_000
		c.run(command, "notes/")
		for range 80 {
			require.Less(t, conversation.Tokens(len(c.reads(1))), c.Model.Ceiling())
		}
		assert.Contains(t, c.told(false)[0], notice)
		assert.Less(t, c.breaks, 25, command)
		assert.Contains(t, c.run("prune-undo", "")+c.run("prune-undo", ""), "no room to undo")
		assert.Contains(t, c.run("prune-pin", "notes"), "The window has no room for")
		require.Less(t, conversation.Tokens(len(c.send())), c.Model.Ceiling())

		c.Model.Window = 1_000_000
		c.send()
		assert.Equal(t, c.messages, c.sent, "what is pinned comes back when there is room")
	}
}

func TestAPinIsTheLastThatTheWindowTakes(t *testing.T) {
	c := start(t, nil).chat("s")
	c.Model.Window = 100_000
	c.run("prune-pin", "notes/1.txt")
	c.reads(1)
	for n := range 40 { // instructions, which stay by rule
		c.send(Step(fmt.Sprint(n), "read", Object{"path": fmt.Sprint(n, "/AGENTS.md")}, File(100 + n)[:8000])...)
	}
	assert.Contains(t, c.text(), marker)
	assert.True(t, c.whole(File(1)))
}

func TestAForkHasItsParentsSteeringAndThenItsOwn(t *testing.T) {
	for name, ancestors := range map[string][]string{"named": {"s"}, "found by content": nil} {
		parent := folded(t, nil)
		parent.run("prune-pin", "notes/9.txt")
		parent.run("prune-pause", "")
		fork := parent.plugin.chat(name)
		fork.messages, fork.ForkedFrom, fork.Now = parent.messages, ancestors, parent.Now
		if ancestors != nil {
			assert.Equal(t, "Pruning is on again.", fork.run("prune-resume", ""))
			fork.restart()
		}
		fork.send()
		assert.Equal(t, []bool{false, true}, []bool{fork.whole(File(7)), fork.whole(File(9))}, name)
		assert.Equal(t, ancestors == nil, strings.Contains(fork.panel(), "paused"), name)
		assert.Regexp(t, `^paused; .*; 1 pin$`, parent.panel())
	}
}

func TestSteeringADryRunChangesNothing(t *testing.T) {
	c := start(t, Object{"dryRun": true}).chat("s")
	c.reads(40)
	assert.Regexp(t, `1 call comes back.*\ndryRun: nothing is changed$`, c.run("prune-pin", "notes/9.txt"))
	c.send()
	assert.Equal(t, c.messages, c.sent)
	assert.Regexp(t, `^dry run.*; \$[\d.]+ saved`, c.panel())
	c.configure(nil)
	assert.NotContains(t, c.panel()+c.Status("s"), "$", "none of that was saved")
}

func TestContextAddsUpToTheRequest(t *testing.T) {
	c := folded(t, nil)
	c.Overhead = 30_000
	c.send(Reply("Done."), User(strings.Repeat("A long message. ", 2000)))
	c.run("prune-pin", "notes/9.txt")
	text := c.run("prune-context", "")
	c.send()
	sum := 0
	for _, match := range regexp.MustCompile(`(?m)^ *([\d,]+) +\d+%`).FindAllStringSubmatch(text, -1) {
		tokens, _ := strconv.Atoi(strings.ReplaceAll(match[1], ",", ""))
		sum += tokens
	}
	assert.EqualValues(t, c.lastLine().Get("tokensAfter").Int(), sum)
	assert.Regexp(t, `10,000 +\d+%  System`, text)
	assert.Regexp(t, `Largest items\n +10,675  \w{10}  you: A long message`, text)
	assert.Contains(t, text, c.conversation().Calls[4].Ref.String()+"  read notes/9.txt")
	assert.Regexp(t, `Pinned: "notes/9.txt" \(1 call\)\nLast prune: .*you asked\nIt removed 8 calls`, text)
}

func TestThePanelSaysWhenAPruneWillPay(t *testing.T) {
	assert.Empty(t, start(t, nil).chat("s").panel())
	c := folded(t, nil)
	match := regexp.MustCompile(`^\d+k of 1000k tokens \(\d%\); \d+k removed; -\$[\d.]+, pays in (\d+) steps$`).FindStringSubmatch(c.panel())
	require.NotNil(t, match, c.panel())
	c.restart()
	assert.Equal(t, match[0], c.panel())
	steps, _ := strconv.Atoi(match[1])
	c.run("prune-pause", "")
	c.reads(steps - 1)
	assert.Contains(t, c.panel(), "pays in 1 step")
	c.reads(1)
	assert.Regexp(t, `; \$[\d.]+ saved$`, c.panel())
}

func TestSteeringIsExportedAndForgotten(t *testing.T) {
	c := folded(t, nil)
	c.run("prune-pin", "notes/9.txt")
	c.run("prune-undo", "")
	c.run("prune-pause", "")
	c.restart()
	with := func(dir string, use func(*archive.Archive) error) {
		require.NoError(t, archive.Opener(func() (*archive.Archive, error) { return archive.Open(dir) }).With(use))
	}
	var export bytes.Buffer
	with(c.dir, func(a *archive.Archive) error {
		_, exportErr := a.Export(t.Context(), &export)
		_, err := a.Forget(t.Context(), archive.Scope{Session: "s"})
		return errors.Join(exportErr, err)
	})
	assert.Empty(t, c.panel())
	assert.NotContains(t, c.read(archive.FileName), "notes/9.txt")

	c.plugin = start(t, nil)
	with(c.dir, func(a *archive.Archive) error {
		_, err := a.Restore(t.Context(), bytes.NewReader(export.Bytes()), false)
		return err
	})
	c.send()
	assert.Equal(t, c.messages, c.sent)
	assert.Contains(t, c.panel(), "paused")
	assert.Contains(t, c.panel(), "1 pin")
}

func TestAPinMatchesWhatItsTextMeans(t *testing.T) {
	p := start(t, nil)
	c, project := p.chat("s"), filepath.ToSlash(p.dir)
	for n, input := range []Object{
		{"path": project + "/app/[id]/page.tsx"}, {"path": "app/(shop)/[...all]/my page.tsx"}, {"path": "docs/cafe\u0301.md"},
		{"path": project + "/migrations/1.sql"}, {"path": "docs/migrations.md"}, {"path": "README.md"}, {"path": "docs/README.md"},
		{"command": "cd " + project + " && go test \\\n  -run 'A|B'   ./..."}, {"command": "curl localhost/?id=1234567890"}, {"command": "echo 1234567890"},
	} {
		c.send(Step(fmt.Sprint("call_", n), map[bool]string{true: "shell", false: "read"}[input["command"] != nil], input, File(n))...)
	}
	for text, count := range map[string]int{
		"./app/[id]/page.tsx": 1, "@app/[id]/page.tsx#10-20": 1, project + "/app/(shop)/[...all]": 1, `@"my page.tsx"`: 1, "“my page.tsx”": 1,
		"CAFÉ": 1, "docs/café.*": 1, "migrations": 2, "migrations/**": 1, "./README.md": 1, project + "/README.md": 1,
		`go test \ -run 'A|B' ./...`: 1, "localhost/?id=1234567890": 1, "call_3": 1, "**": 7, "cd " + project: 1,
		filepath.Base(project): 0, `.*\.md`: 0, "[": 2,
	} {
		answer := c.run("prune-pin", text)
		if count == 0 {
			assert.Contains(t, answer, "No call in the request matches", text)
		} else {
			assert.Contains(t, answer, fmt.Sprint("matches ", count, " call"), text)
		}
		assert.Contains(t, c.run("prune-unpin", text), "Removed 1 pin", text)
	}

	long := strings.Repeat("a/long/path/", 10)
	c.run("prune-pin", long)
	assert.Contains(t, c.run("prune-unpin", `""`), `Pinned: "`+long+`"`, "only no text at all ends every pin")
	assert.Contains(t, c.run("prune-pin", c.conversation().FirstRecord(0).Ref.String()), "Nothing was pinned", "that is the user's message")
}

func TestANewPinComesBeforeOlderOnesThatTheWindowOverruled(t *testing.T) {
	c := start(t, nil).chat("s")
	c.Model.Window = 100_000
	c.run("prune-pin", "notes/")
	c.reads(60)
	require.False(t, c.whole(File(9)))
	assert.NotContains(t, c.run("prune-pin", "notes/9.txt"), "no room")
	for range 20 {
		require.Less(t, conversation.Tokens(len(c.reads(1))), c.Model.Ceiling())
		require.True(t, c.whole(File(9)))
	}
}

func TestCommandsAroundACompaction(t *testing.T) {
	c := start(t, nil).chat("s")
	c.Model.Window = 100_000
	c.reads(80)
	c.run("prune-pin", "notes/")
	c.Hook = engine.CompactionHook
	assert.Less(t, conversation.Tokens(len(c.send())), c.Model.Ceiling(), "the window overrules the pin here too")

	assert.Contains(t, c.run("prune-undo", ""), "The host has compacted")
	assert.Equal(t, `Pinned "notes/9.txt", from the next request on.`, c.run("prune-pin", "notes/9.txt"))
	assert.Equal(t, "The next request will be pruned.", c.run("prune-now", ""))
	assert.NotContains(t, c.panel(), "tokens")
}

func TestUndoWithdrawsAPruneThatIsYetToCome(t *testing.T) {
	c := folded(t, nil)
	c.reads(8)
	c.restart()
	breaks := c.breaks
	require.Equal(t, "The next request will be pruned.", c.run("prune-now", ""))
	assert.Contains(t, c.run("prune-undo", ""), "Undid /prune-now")
	c.reads(1)
	assert.Equal(t, breaks, c.breaks)
}

func TestThePanelFollowsACommandUntilARequestHas(t *testing.T) {
	c := folded(t, nil)
	c.run("prune-undo", "")
	undone := c.panel()
	require.Regexp(t, `^resting for 20 steps; .*nothing removed`, undone)
	c.Event(conversation.Event{Session: "s", Warmed: c.Now + 1000})
	assert.Equal(t, undone, c.panel())
	c.reads(1)
	c.restart()
	assert.Contains(t, c.panel(), "resting for 20 steps")
	assert.Contains(t, c.run("prune-resume", ""), "resting for 20 steps")
}
