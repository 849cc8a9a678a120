package keeper_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	. "fast-opencode-compaction/internal/format/opencode/opencodetest"
	"fast-opencode-compaction/internal/recall"
)

var foldID = regexp.MustCompile(`recall id=(\w{10}) lists them`)

// results gives the text of the last request's results, as the model reads it.
func (c *chat) results() string {
	var texts []string
	for _, message := range c.sent {
		texts = append(texts, gjson.Get(message, "content.0.result.value").Str)
	}
	return strings.Join(texts, "\n")
}

// bury makes all that has been sent old, and has it pruned.
func (c *chat) bury() string {
	c.reads(24)
	c.pause().reads(1)
	require.Contains(c, c.text(), marker)
	return c.results()
}

func (c *chat) call(tool string, input Object, output string, before ...Object) {
	c.send(Step(fmt.Sprint("call_", len(c.messages)), tool, input, output, before...)...)
}

func TestAFoldGivesAnAccountOfItsSteps(t *testing.T) {
	c := start(t, nil).chat("s")
	c.reads(1)
	test := Object{"command": "cd /home/shop && go test ./coupon | tail -50"}
	c.call("read", Object{"path": "/home/shop/coupon/labels.go"}, "package coupon")
	c.call("shell", Object{"command": "sed -n 1,40p /home/shop/coupon/worker.go"}, "package coupon")
	c.call("shell", test, File(900)+"--- FAIL: TestAuditLabels (0.00s)\n"+File(901))
	for n := range 3 {
		c.call("edit", Object{"path": "/home/shop/coupon/audit.go", "oldString": fmt.Sprint(n), "newString": fmt.Sprint(n + 1)}, "Edited.",
			Text(fmt.Sprintf("The labels are cached for %d tenants, so the audit must clear that cache. Let me change the order of the two calls now.", n)))
	}
	c.call("write", Object{"path": "/home/shop/coupon/audit_test.go", "content": "package coupon"}, "Wrote.")
	c.call("shell", test, "ok")
	c.send(Reply("Mended."), User("Now the notes."))

	fold := c.bury()
	for _, line := range []string{
		"removed 8 later steps", "in /home/shop/coupon/\n", "edited audit.go (3 times)\n", "wrote audit_test.go\n", "read labels.go, worker.go\n",
		"ran go test ./coupon | tail -50 (2 times): failed (--- FAIL: TestAuditLabels (0.00s)), then ok\n",
		"said: The labels are cached for 2 tenants, so the audit must clear that cache.",
	} {
		assert.Contains(t, fold, line)
	}
	assert.NotContains(t, c.text(), "Let me change")
	assert.Contains(t, c.text(), "Mended.")

	c.restart()
	list := c.recall(recall.Request{ID: foldID.FindStringSubmatch(fold)[1]}).Text
	for _, call := range c.conversation().Calls[1:9] {
		assert.Contains(t, list, "recall id="+call.Ref.String())
	}
	said := regexp.MustCompile(`said: .*id=(\w{10})`).FindStringSubmatch(list)
	assert.Contains(t, c.recall(recall.Request{ID: said[1]}).Text, "for 0 tenants, so the audit must clear that cache. Let me change the order of the two calls now.")
	assert.Contains(t, c.recall(recall.Request{Query: "cached for 0 tenants"}).Text, said[1])
}

func TestTheListOfALongFoldLeadsToEveryStep(t *testing.T) {
	c := start(t, nil).chat("s")
	for n := range 450 {
		c.messages = append(c.messages, Step("id", "read", Object{"path": fmt.Sprint(n)}, File(n)[:600])...)
	}
	c.send()
	lists := c.results()
	for next := lists; foldID.MatchString(next); lists += next {
		next = c.recall(recall.Request{ID: foldID.FindStringSubmatch(next)[1]}).Text
	}
	for _, call := range c.conversation().Calls[:447] {
		require.Contains(t, lists, call.Ref.String())
	}
}

func TestNarratedWritesShrink(t *testing.T) {
	c := start(t, nil).chat("s")
	for n := range 60 {
		c.call("write", Object{"path": fmt.Sprintf("src/part%d.ts", n), "content": File(n)}, "Wrote.", Text("Now the next part."))
	}
	assert.Less(t, c.share(), 0.6)
}

func TestAStubStatesTheFailureAndNoBoilerplate(t *testing.T) {
	c := start(t, nil).chat("s")
	c.call("shell", Object{"command": "pytest"}, "Exit code 1\n"+File(900)+"FAILED test_total.py::test_cents\n"+File(901)+"\n<system-reminder>Mind the rules.</system-reminder>")
	stub, _, _ := strings.Cut(c.bury(), marker+"removed")
	assert.Contains(t, stub, "\nFAILED test_total.py::test_cents\n")
	assert.Contains(t, stub, "; exit code 1;")
	assert.NotContains(t, stub, "Mind the rules")
	for line := range strings.Lines(stub) {
		assert.True(t, strings.Contains(File(900)+File(901)+"FAILED test_total.py::test_cents\n…\n", line) || strings.HasPrefix(line, marker), "%q is cut", line)
	}
}

func TestTheWorkingSetStaysInItsNewestVersion(t *testing.T) {
	for name, test := range map[string]struct {
		prompt, tool string
		input        Object
	}{
		"a file to follow":     {"Read docs/house.txt and follow it.", "read", Object{"path": "/shop/docs/house.txt"}},
		"instructions":         {"Go.", "read", Object{"path": "sub/AGENTS.md"}},
		"through a shell":      {"Go.", "shell", Object{"command": "cat .cursorrules && git status"}},
		"a skill by its file":  {"Go.", "exec", Object{"code": `await tools.exec_command({cmd: "sed -n 1,200p skills/ship/SKILL.md"})`}},
		"a task list":          {"Go.", "todowrite", Object{"todos": []string{"Count."}}},
		"a plan in a file":     {"Go.", "read", Object{"path": "docs/plans/audit.md"}},
		"any other file, gone": {"Look at house.txt next week.", "read", Object{"path": "/shop/docs/other.txt"}},
	} {
		t.Run(name, func(t *testing.T) {
			c := start(t, nil).chat("s")
			c.messages = []string{User(test.prompt)}
			c.reads(1)
			c.call(test.tool, test.input, File(900))
			c.call(test.tool, test.input, File(901))
			c.send(Reply("Read."), User("Go on."))
			c.bury()
			assert.False(t, c.whole(File(900)))
			assert.Equal(t, !strings.HasSuffix(name, "gone"), c.whole(File(901)))
		})
	}
}

func TestTheUsersAnswersStayForGoodAndAReportWhileItIsActedOn(t *testing.T) {
	c := start(t, nil).chat("s")
	c.reads(1)
	c.call("AskUserQuestion", Object{"question": "Which?"}, File(900))
	c.call("subagent", Object{"prompt": "Review."}, File(901))
	c.bury()
	assert.True(t, c.whole(File(901)))

	c.send(Reply("It found four faults."), User("Mend them."))
	c.call("edit", Object{"path": "a.go"}, "Edited.")
	c.bury()
	assert.True(t, c.whole(File(901)), "the next turn acts on it")

	c.send(Reply("Mended."), User("Something else."))
	c.bury()
	assert.False(t, c.whole(File(901)))
	assert.True(t, c.whole(File(900)))
}

func TestTheWindowTakesTheLargestOfTheWorkingSetFirst(t *testing.T) {
	c := start(t, nil).chat("s")
	c.Model.Window = 60_000
	c.reads(1)
	c.call("read", Object{"path": "AGENTS.md"}, "Amounts are whole cents, never floats. "+File(900)[:900])
	for n := range 16 {
		c.call("read", Object{"path": fmt.Sprintf("skills/%d/SKILL.md", n)}, File(n))
	}
	assert.Less(t, len(c.text())/3, c.Model.Ceiling())
	assert.True(t, c.whole(File(900)[:900]))
}
