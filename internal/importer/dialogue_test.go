package importer_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/archive/archivetest"
	"fast-opencode-compaction/internal/importer"
	"fast-opencode-compaction/internal/textutil"
)

const fixtures = "../../testdata/import"

// imported imports a source, and gives each conversation's records as "kind: text".
func imported(t *testing.T, a *archive.Archive, options importer.Options) map[string][]string {
	t.Helper()
	options.Failed = func(err error) { t.Error(err) }
	_, err := importer.Run(t.Context(), a, options)
	require.NoError(t, err)
	conversations, err := a.Conversations()
	require.NoError(t, err)
	all := map[string][]string{}
	for _, c := range conversations {
		require.NoError(t, a.History(c.Session, 0, func(hit archive.Hit) bool {
			all[c.Session] = append(all[c.Session], string(hit.Kind)+": "+hit.Text)
			return true
		}))
	}
	return all
}

type fields = map[string]any

func write(t *testing.T, path string, lines ...fields) string {
	var text []byte
	for _, line := range lines {
		text = append(append(text, textutil.JSON(line)...), '\n')
	}
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, text, 0o600))
	return path
}

func with(line fields, key string, value any) fields {
	line[key] = value
	return line
}

func say(role string, content any) fields {
	return fields{"type": role, "message": fields{"role": role, "content": content}}
}

func user(content any) fields { return say("user", content) }

func result(text string) fields {
	return user([]fields{{"type": "tool_result", "tool_use_id": "call", "is_error": true, "content": text}})
}

func call() fields {
	return say("assistant", []fields{{"type": "tool_use", "id": "call", "name": "Bash", "input": fields{}}})
}

// claude chains lines into a session of Claude Code's. It leaves the fields that they have.
func claude(session string, lines ...fields) []fields {
	var parent any
	for i, line := range lines {
		id := fmt.Sprint(session, i)
		lines[i] = fields{"sessionId": session, "uuid": id, "parentUuid": parent, "cwd": "/srv/" + session, "timestamp": "2026-03-01T12:00:00Z"}
		maps.Copy(lines[i], line)
		parent = id
	}
	return lines
}

// pi chains messages, the user's and the assistant's by turns, into a session of Pi's.
func pi(session string, texts ...string) []fields {
	lines := []fields{{"type": "session", "id": session}}
	var parent any
	for i, text := range texts {
		id, message := fmt.Sprint(session, i), fields{"role": []string{"user", "assistant"}[i%2], "content": text, "timestamp": i + 1}
		lines, parent = append(lines, fields{"type": "message", "id": id, "parentId": parent, "message": message}), id
	}
	return lines
}

func TestARecordedClaudeCodeSession(t *testing.T) {
	const session = "8b3ab166-5d20-4971-bcbe-45f6cb19bb68"
	a, options := archivetest.Open(t, t.TempDir()), importer.Options{Source: fixtures + "/claude-code", Filter: importer.Filter{Trivial: true}}
	all := imported(t, a, options)
	pasted := "user: "
	for i := range 40 {
		pasted += fmt.Sprintln("pasted line", i)
	}
	assert.Equal(t, []string{
		"user: P1 count to twenty thousand", "user: P2 sleep a little", "user: P3 typed mid turn", "user: /audit P4 the <b>ledger</b> & more",
		`context: !echo P5 "<x>" && ls`, "user: [Image #1] P6 what is this", "user: ", pasted + "\n P7 see the paste", "user: P8 look at @a.txt please",
		"user: PBACK run it behind", "user: PAGENT delegate", "user: PSTOP wait long", "user: P9 queued then escaped",
		"user: PDENY write a file", "user: P10 no, use another name", "user: PASK ask me", "user: P11 green really",
		"context: /model sonnet", "context: /compact P12 keep the ledger",
		"user: P13 after compaction <system-reminder> is a tag I ask about", "context: /rename Ledger work",
	}, slices.DeleteFunc(all[session], func(record string) bool { return strings.HasPrefix(record, "assistant: ") }))
	assert.Equal(t, []string{"context: List the files.", "assistant: Done."}, all[session+":a9d8968bc53a78302"])

	options.Detail = importer.Full
	assert.Contains(t, imported(t, a, options)[session], "tool: 1\n2\n3\n4\n5\n6\n7\n8\n9\n10\n")
}

func TestOnlyWhatWasTypedIsTheUsers(t *testing.T) {
	const reminder = "<system-reminder>\nA notice.\n</system-reminder>"
	queue := func(operation, text string) fields {
		return fields{"type": "queue-operation", "operation": operation, "content": text, "uuid": ""}
	}
	attached := func(prompt any) fields {
		return fields{"type": "attachment", "uuid": "", "attachment": fields{"type": "queued_command", "prompt": prompt}}
	}
	const command = "<command-name>/review</command-name>\n<command-message>review</command-message>\n<command-args>the plan</command-args>"
	for name, c := range map[string]struct {
		lines []fields
		want  []string
	}{
		"reminders around":    {[]fields{user(reminder + reminder + "\nWhy?\n" + reminder)}, []string{"user: Why?"}},
		"a reminder after":    {[]fields{user([]fields{{"type": "text", "text": "Why?" + reminder}})}, []string{"user: Why?"}},
		"an editor's notice":  {[]fields{user("<ide_opened_file>a.go</ide_opened_file> Why?")}, []string{"user: Why?"}},
		"an interruption":     {[]fields{user("[Request interrupted by user]\nWhy?")}, []string{"user: Why?"}},
		"a quoted tag":        {[]fields{user("What is " + reminder)}, []string{"user: What is " + reminder}},
		"an open tag":         {[]fields{user("<system-reminder> is what?")}, []string{"user: <system-reminder> is what?"}},
		"other markup":        {[]fields{user(" <div>Why?</div>\n")}, []string{"user:  <div>Why?</div>\n"}},
		"a prompt command":    {[]fields{user(reminder + command)}, []string{"user: /review the plan"}},
		"a local command":     {[]fields{user(command), user("<local-command-stdout>ok</local-command-stdout>")}, []string{"context: /review the plan"}},
		"a bare command":      {[]fields{user("<command-name>/clear</command-name><command-args></command-args>")}, []string{"context: /clear"}},
		"a model's command":   {[]fields{with(user(command), "isMeta", true)}, nil},
		"an agent's message":  {[]fields{user(`<teammate-message teammate_id="a">Hi</teammate-message>`), with(user("Hi"), "origin", fields{"kind": "peer"})}, nil},
		"an accepted plan":    {[]fields{with(user("Do this plan."), "planContent", "plan")}, []string{"context: Do this plan."}},
		"a refusal":           {[]fields{call(), result("The user doesn't want to go on; the user said:\nUse make.")}, []string{"user: Use make."}},
		"a quoted refusal":    {[]fields{call(), result("grep: the user said:\nUse make.")}, nil},
		"attached blocks":     {[]fields{queue("enqueue", "Why?"), queue("remove", ""), attached([]fields{{"type": "text", "text": "Why?"}})}, []string{"user: Why?"}},
		"sent with no line":   {[]fields{queue("enqueue", "Why?"), queue("remove", ""), say("assistant", "So.")}, []string{"user: Why?", "assistant: So."}},
		"queued to the end":   {[]fields{queue("enqueue", "Why?"), say("assistant", "So.")}, []string{"assistant: So.", "user: Why?"}},
		"taken back to edit":  {[]fields{queue("enqueue", "Wy?"), queue("popAll", "Wy?"), user("Why?")}, []string{"user: Why?"}},
		"a queued host event": {[]fields{queue("enqueue", "<task-notification>Done</task-notification>"), queue("remove", "")}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			path := write(t, filepath.Join(t.TempDir(), "s.jsonl"), claude("s", append([]fields{user("One"), user("Two")}, c.lines...)...)...)
			assert.Equal(t, append([]string{"user: One", "user: Two"}, c.want...), imported(t, archivetest.Open(t, t.TempDir()), importer.Options{Source: path})["s"])
		})
	}

	lines := pi("s", "<skill name=\"audit\" location=\"/a/SKILL.md\">\nIts body.\n</skill>\n\nthe ledger", "So.", "<file name=\"/a.txt\">\nIts text.\n</file>\nWhy?")
	lines = append(lines, fields{"type": "message", "message": fields{"role": "bashExecution", "command": "ls", "output": "a.txt", "timestamp": 9}})
	assert.Equal(t, []string{"user: /skill:audit the ledger", "assistant: So.", "user: Why?", "context: $ ls\na.txt"},
		imported(t, archivetest.Open(t, t.TempDir()), importer.Options{Source: write(t, filepath.Join(t.TempDir(), "s.jsonl"), lines...)})["s"])
}

func TestCommandsAreNeitherPromptsNorTitles(t *testing.T) {
	a, path := archivetest.Open(t, t.TempDir()), write(t, filepath.Join(t.TempDir(), "s.jsonl"), claude("s",
		user("<command-name>/clear</command-name>"), user("<bash-input>ls</bash-input>"), user("<bash-stdout>a</bash-stdout><bash-stderr></bash-stderr>"), user("Why?"),
		fields{"type": "summary", "leafUuid": "s0", "summary": "<command-name>/cl"}, fields{"type": "summary", "leafUuid": "elsewhere", "summary": "Another session"})...)
	assert.Empty(t, imported(t, a, importer.Options{Source: path}), "one prompt is trivial")
	imported(t, a, importer.Options{Source: path, Filter: importer.Filter{Trivial: true}})
	overviews, err := a.Overviews(archive.Scope{})
	require.NoError(t, err)
	assert.Equal(t, []string{"", "Why?"}, []string{overviews[0].Title, overviews[0].Opening})
}

func TestASavedResultIsReadOnlyFromItsOwnFolder(t *testing.T) {
	dir := t.TempDir()
	saved := write(t, filepath.Join(dir, "project", "s", "tool-results", "big.txt"), fields{"whole": true})
	secret := write(t, filepath.Join(dir, "tool-results", "secret.txt"), fields{"secret": true})
	require.NoError(t, os.Symlink(secret, filepath.Join(filepath.Dir(saved), "link.txt")))
	preview := func(path string) string {
		return "<persisted-output>\nToo large. Full output saved to: " + path + "\n\nPreview"
	}
	lines, want := []fields{user("Go")}, []string{"context: Go"}
	for path, readable := range map[string]bool{
		`C:\Moved Here\s\tool-results\big.txt`: true, secret: false, "../tool-results/secret.txt": false, "/s/tool-results/link.txt": false,
	} {
		if lines, want = append(lines, call(), result(preview(path))), append(want, "tool: "+preview(path)); readable {
			want[len(want)-1] = "tool: {\"whole\":true}\n"
		}
	}
	for _, line := range lines {
		line["isSidechain"], line["agentId"] = true, "x"
	}
	a, path := archivetest.Open(t, t.TempDir()), filepath.Join(dir, "project", "s", "subagents", "agent-x.jsonl")
	options := importer.Options{Source: write(t, path, claude("s", lines...)...), Detail: importer.Full, Filter: importer.Filter{Trivial: true}}
	assert.Equal(t, want, imported(t, a, options)["s:x"])

	require.NoError(t, os.Remove(saved))
	write(t, path, claude("s", append(lines, with(with(say("assistant", "Done."), "isSidechain", true), "agentId", "x"))...)...)
	assert.Equal(t, append(want, "assistant: Done."), imported(t, a, options)["s:x"], "a preview does not replace the whole")
}

func TestAStrayLineHidesNothing(t *testing.T) {
	own := func(session string) []fields {
		return claude(session, user(session+" one"), say("assistant", "So."), user(session+" two"))
	}
	stray := func(parent any) []fields {
		return claude("a", fields{"type": "user", "uuid": "stray", "parentUuid": parent, "cwd": "/srv/other", "timestamp": "2030-01-01T00:00:00Z", "message": fields{"content": "Stray"}})
	}
	ownPi := pi("b", "b one", "So.", "b two")
	for name, lines := range map[string][]fields{
		"last":                       slices.Concat(own("b"), stray("b2")),
		"last, with no parent":       slices.Concat(own("b"), stray(nil)),
		"first":                      slices.Concat(stray(nil), own("b")),
		"in the middle":              slices.Insert(own("b"), 1, stray(nil)...),
		"Pi's header":                slices.Concat(pi("a"), own("b")),
		"in Pi, Claude Code's":       slices.Concat(stray(nil), ownPi),
		"in Pi, a first header":      slices.Concat(pi("a"), ownPi),
		"in Pi, a later header":      slices.Insert(slices.Clone(ownPi), 2, pi("a")...),
		"in Pi, another session":     slices.Concat(ownPi, pi("a", "Stray")),
		"in Pi, a root with no text": append(slices.Clone(ownPi), fields{"type": "model_change", "id": "x", "parentId": nil}),
	} {
		for _, file := range []string{"b.jsonl", "0 renamed.jsonl"} { // read after a.jsonl, and before it
			t.Run(name+"/"+file, func(t *testing.T) {
				a, dir := archivetest.Open(t, t.TempDir()), t.TempDir()
				write(t, filepath.Join(dir, "a.jsonl"), own("a")...)
				write(t, filepath.Join(dir, file), lines...)
				for range 2 {
					all := imported(t, a, importer.Options{Source: dir, Filter: importer.Filter{Trivial: true}})
					for _, session := range []string{"a", "b"} {
						assert.Subset(t, all[session], []string{"user: " + session + " one", "assistant: So.", "user: " + session + " two"})
					}
				}
			})
		}
	}
}

func TestAResumedSessionHasItsAncestorsLines(t *testing.T) {
	lines := claude("old", user("One"), user("Two"), user("Three"), with(user("Four"), "sessionId", "new"))
	assert.Equal(t, map[string][]string{"new": {"user: One", "user: Two", "user: Three", "user: Four"}},
		imported(t, archivetest.Open(t, t.TempDir()), importer.Options{Source: write(t, filepath.Join(t.TempDir(), "new.jsonl"), lines...)}))
}

func TestALongTranscriptIsStoredWholeButNotHeldWhole(t *testing.T) {
	const messages, size = 320, 128 << 10
	text := func(i int) string { return fmt.Sprint(i, strings.Repeat(" word", size/5)) }
	sources := map[string]func(path string){
		"Pi": func(path string) {
			var texts []string
			for i := range messages {
				texts = append(texts, text(i))
			}
			write(t, path, pi("s", texts...)...)
		},
		"Claude Code": func(path string) {
			var lines []fields
			for i := range messages {
				lines = append(lines, user(text(i)))
			}
			write(t, path, claude("s", lines...)...)
		},
		"an export": func(path string) {
			var list []fields
			for i := range messages {
				list = append(list, fields{"id": fmt.Sprint(i), "type": "user", "text": text(i)})
			}
			write(t, path, fields{"info": fields{"id": "s"}, "messages": list})
		},
	}
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // which empties the pools
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	for name, save := range sources {
		state, path := t.TempDir(), filepath.Join(t.TempDir(), "s.json")
		t.Setenv("FAST_OPENCODE_COMPACTION_STATE_DIR", state)
		save(path)
		a, before := archivetest.Open(t, t.TempDir()), heap()
		assert.Less(t, importer.HeapAfterReading(t, path, heap)-before, int64(messages*size/3), name)

		_, err := importer.Run(t.Context(), a, importer.Options{Source: path})
		require.NoError(t, err)
		stored := history(t, a, "s")
		require.Len(t, stored, messages, name)
		for i, got := range stored {
			require.True(t, got == text(i), "%s: message %d", name, i)
		}
		left, err := os.ReadDir(state)
		require.NoError(t, err)
		assert.Empty(t, left, name)
	}
}
