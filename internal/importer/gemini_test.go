package importer_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fast-opencode-compaction/internal/archive/archivetest"
	"fast-opencode-compaction/internal/importer"
	"fast-opencode-compaction/internal/importer/source"
)

func TestARecordedGeminiSession(t *testing.T) {
	a, options := archivetest.Open(t, t.TempDir()), everything(fixtures+"/gemini")
	options.Project = "/home/user/project"
	const session = "6b4739d1-6833-44f5-b26a-798d0af2c7bc"
	dialogue := []string{"user: How long is a?", "assistant: I will look.", "assistant: It has twenty lines.", "user: And @b.txt too?", "assistant: So has b.",
		"user: Third prompt.", "assistant: Third reply.", "user: Fourth prompt.", "assistant: Fourth reply.", "user: Fifth prompt.", "assistant: Fifth reply."}
	assert.Equal(t, map[string][]string{session: dialogue}, imported(t, a, options))
	options.Detail = importer.Full
	full := imported(t, a, options)[session]
	require.Len(t, full, len(dialogue)+3)
	assert.Equal(t, "reasoning: Plan\nThe answer is in a file.", full[1])
	assert.Regexp(t, "^tool: a line 0\n", full[3])
	assert.Regexp(t, "^tool: File not found", full[4])
	c, _, _ := a.Conversation(session)
	assert.Equal(t, []string{"gemini-cli", "/home/user/project", "gemini-2.5-flash"}, []string{c.Host, c.Directory, c.Model})
}

func header(session, directory string) fields {
	return fields{"sessionId": session, "projectHash": fmt.Sprintf("%x", sha256.Sum256([]byte(directory))), "startTime": "2026-03-01T12:00:00Z"}
}

func typed(id string, content any) fields {
	return fields{"id": id, "type": "user", "content": content}
}
func echo(id string, content any) fields {
	return fields{"id": id, "type": "gemini", "content": content}
}
func reply(id string, content any) fields { return with(echo(id, content), "model", "m") }
func restated(messages ...fields) fields  { return fields{"$set": fields{"messages": messages}} }

func TestGeminisLogs(t *testing.T) {
	const summary = "<state_snapshot>So far</state_snapshot>"
	compaction := restated(typed("s", summary), echo("ack", "Got it. Thanks for the additional context!"), typed("1'", "One"), echo("2'", "Two"))
	for name, c := range map[string]struct {
		lines []fields
		want  []string
	}{
		"a rewind":            {[]fields{typed("3", "No"), reply("4", "No"), {"$rewindTo": "3"}, typed("5", "Yes")}, []string{"user: Yes"}},
		"a listed compaction": {[]fields{compaction, typed("3", "Three"), compaction}, []string{"user: Three"}},
		"a copied history":    {[]fields{typed("1'", "One"), echo("2'", "Two"), restated(typed("1'", "One"), echo("2'", "Two")), typed("3", "Three")}, []string{"user: Three"}},
		"a repeated prompt":   {[]fields{typed("3", "One"), restated(typed("3", "One"))}, []string{"user: One"}},
		"a rewind to a copy":  {[]fields{typed("3", "No"), restated(typed("s", summary), typed("3'", "No")), {"$rewindTo": "3'"}}, nil},
		"an expanded command": {[]fields{with(typed("3", []fields{{"text": "A template"}}), "displayContent", []fields{{"text": "/review this"}})}, []string{"user: /review this"}},
		"a file in one text":  {[]fields{typed("3", "See @a\n--- Content from referenced files ---\nIts text")}, []string{"user: See @a"}},
		"a hint":              {[]fields{typed("3", "User steering update:\n<user_input>\nFaster\n</user_input>\nAdvice")}, []string{"user: Faster"}},
		"the host's words": {[]fields{typed("3", "Please continue."), typed("4", "/stats"), {"id": "5", "type": "info", "content": "Saved"},
			typed("6", []string{"/usr is full", "<hook_context>x</hook_context>"})}, []string{"context: /stats", "user: /usr is full"}},
	} {
		lines := append([]fields{header("s", ""), typed("1", "One"), reply("2", "Tw"), reply("2", "Two")}, c.lines...)
		got := imported(t, archivetest.Open(t, t.TempDir()), everything(write(t, filepath.Join(t.TempDir(), "s.jsonl"), lines...)))
		assert.Equal(t, append([]string{"user: One", "assistant: Two"}, c.want...), got["s"], name)
	}
}

func TestGeminisFolders(t *testing.T) {
	home, wanted := t.TempDir(), t.TempDir()
	t.Setenv("GEMINI_CLI_HOME", home)
	in := func(path string) string { return filepath.Join(home, ".gemini", "tmp", path) }
	document := func(session, directory string, messages ...fields) fields {
		return with(header(session, directory), "messages", messages)
	}
	// One session in two documents, of which one was left behind in the folder's old name, and one that became a log.
	write(t, in("hash/chats/session-1-parts.json"), document("parts", wanted, typed("1", "One")))
	write(t, in("slug/chats/session-1-parts.json"), document("parts", wanted, typed("1", "One"), reply("2", "Two")))
	write(t, in("slug/chats/session-2-parts.json"), document("parts", wanted, typed("3", "Three")))
	write(t, in("slug/chats/session-3-log.json"), document("log", wanted, typed("1", "Stale")))
	write(t, in("slug/chats/session-3-log.jsonl"), header("log", wanted), typed("1", "Fresh"))
	write(t, in("slug/chats/log/child.jsonl"), with(header("child", wanted), "kind", "subagent"), typed("1", "A task"))
	write(t, in("named/chats/session-4-named.jsonl"), header("named", "/srv/named"), typed("1", "One"))
	require.NoError(t, os.WriteFile(in("named/.project_root"), []byte("/srv/named"), 0o600))
	write(t, in("other/chats/session-5-paths.json"), document("paths", "/srv/paths",
		with(reply("1", "One"), "toolCalls", []fields{{"args": fields{"absolute_path": "/srv/paths/a/b.go"}}})))
	write(t, in("other/chats/session-6-later.json"), document("later", "/srv/later", typed("1", "One")))

	a, options := archivetest.Open(t, t.TempDir()), everything("")
	options.Project = wanted
	options.Agents, _ = source.Choose([]string{"gemini"})
	assert.Equal(t, map[string][]string{"parts": {"user: One", "assistant: Two", "user: Three"}, "log": {"user: Fresh"}, "child": {"context: A task"}},
		imported(t, a, options), "a session whose folder is unknown is not this project's")
	for _, options.Project = range []string{"", "/srv/later"} {
		assert.Len(t, imported(t, a, options), 6)
	}
	for session, want := range map[string][2]string{"child": {wanted, "log"}, "named": {"/srv/named"}, "paths": {"/srv/paths"}, "later": {"/srv/later"}} {
		c, _, _ := a.Conversation(session)
		assert.Equal(t, want, [2]string{c.Directory, c.Parent})
		assert.NotEmpty(t, c.Project, session)
	}
}
