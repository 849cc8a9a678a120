package importer_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/archive/archivetest"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/format/responses"
	"fast-opencode-compaction/internal/importer"
)

// The threads in the recorded Codex folder.
const (
	compacted = "01a2e154-3291-7b72-8ebc-505ccbd7af94"
	reverted  = "01a2e155-15ad-72e3-b881-43f01eee7712"
	subagent  = "01a2e155-173e-7071-8108-825f8905f49f"
	fork      = "01a2e155-18cc-7b01-9a9b-8572dbdd8d6b"
)

func everything(source string) importer.Options {
	return importer.Options{Source: source, Filter: importer.Filter{Trivial: true, Temporary: true}}
}

func rollout(t *testing.T, home, pattern string) string {
	found, _ := filepath.Glob(filepath.Join(home, pattern))
	require.Len(t, found, 1)
	return found[0]
}

func TestRecordedCodexThreads(t *testing.T) {
	home, a := t.TempDir(), archivetest.Open(t, t.TempDir())
	require.NoError(t, os.CopyFS(home, os.DirFS(fixtures+"/codex")))
	const shared = "user: How long is a?|assistant: Looking.|assistant: It has twenty lines.|user: Delegate b.|assistant: The helper is done.|"
	// The file that the revert left is the base of two others. It is compressed, as old ones are.
	base := rollout(t, home, "archived_sessions/*"+reverted+".jsonl")
	text, _ := os.ReadFile(base)
	encoder, _ := zstd.NewWriter(nil)
	require.NoError(t, os.WriteFile(base+".zst", encoder.EncodeAll(text, nil), 0o600))
	require.NoError(t, os.Remove(base))

	all := imported(t, a, everything(home))
	assert.Len(t, all, 4)
	assert.Equal(t, []string{"user: Read the files.", "assistant: Read.", "user: Once more.", "assistant: Done."}, all[compacted])
	assert.Regexp(t, `(?s)^\Q`+shared+`\Econtext: [^|]*echo hi[^|]*\|user: Other third prompt.\|assistant: After revert.$`, strings.Join(all[reverted], "|"))
	assert.Equal(t, shared+"user: Third prompt.|assistant: Third reply.|user: Fork prompt.|assistant: Fork reply.", strings.Join(all[fork], "|"))
	assert.Equal(t, []string{"assistant: Done."}, all[subagent])
	for session, want := range map[string][2]string{reverted: {"", "Line counts"}, fork: {reverted, ""}, subagent: {reverted, "/root/count"}} {
		c, _, err := a.Conversation(session)
		require.NoError(t, err)
		assert.Equal(t, []string{want[0], want[1], "codex", "/home/user/project", "gpt-6.3-astra"}, []string{c.Parent, c.Title, c.Host, c.Directory, c.Model})
	}

	// Without its base, a thread keeps what it had.
	require.NoError(t, os.Remove(base+".zst"))
	options := everything(home)
	options.Detail = importer.Full
	assert.Subset(t, imported(t, a, options)[fork], all[fork])
}

func TestAGrowingRolloutAddsOnlyWhatIsNew(t *testing.T) {
	text, _ := os.ReadFile(rollout(t, fixtures, "codex/sessions/*/*/*/*"+compacted+".jsonl"))
	a, path, written, added := archivetest.Open(t, t.TempDir()), filepath.Join(t.TempDir(), "rollout.jsonl"), "", 0
	options := everything(path)
	options.Detail = importer.Full
	for line := range strings.Lines(string(text)) {
		written += line
		require.NoError(t, os.WriteFile(path, []byte(written), 0o600))
		report, err := importer.Run(t.Context(), a, options)
		require.NoError(t, err)
		assert.Zero(t, report.Records.Updated)
		added += report.Records.Added
	}
	whole := imported(t, archivetest.Open(t, t.TempDir()), options)
	assert.Equal(t, whole, imported(t, a, options))
	assert.Len(t, whole[compacted], added)
}

func TestAThreadThatWasSeenLiveIsNotStoredTwice(t *testing.T) {
	path := rollout(t, fixtures, "codex/archived_sessions/*"+reverted+".jsonl")
	text, _ := os.ReadFile(path)
	sent := conversation.New()
	for _, item := range gjson.Get(string(text), `..#(type=="response_item")#.payload`).Array() {
		sent.Append(responses.Format{}.Decode(item.Raw))
	}
	a, options := archivetest.Open(t, t.TempDir()), everything(path)
	require.NoError(t, a.Update(t.Context(), func(tx *archive.Tx) error {
		_, err := importer.Store(tx, archive.Conversation{Session: reverted}, archive.Batch{Records: sent.Drain(), Live: true})
		return err
	}))
	options.Detail = importer.Full
	report, err := importer.Run(t.Context(), a, options)
	require.NoError(t, err)
	assert.Equal(t, 1, report.Unchanged)
	assert.Zero(t, report.Records)
}

func logged(kind string, payload fields) fields { return fields{"type": kind, "payload": payload} }

func said(role string, texts ...string) fields {
	var content []fields
	for _, text := range texts {
		content = append(content, fields{"type": "input_text", "text": text})
	}
	return fields{"type": "message", "role": role, "content": content}
}

func item(role string, texts ...string) fields { return logged("response_item", said(role, texts...)) }

func TestEarlierRolloutsOfCodex(t *testing.T) {
	meta, turn := logged("session_meta", fields{"id": "t5"}), func(id string) fields { return logged("turn_context", fields{"turn_id": id}) }
	for name, c := range map[string]struct {
		lines []fields
		want  []string
	}{
		"bare items": {[]fields{{"id": "t5", "timestamp": "2025-08-01T12:00:00Z", "instructions": nil}, {"record_type": "state"},
			said("user", "<environment_context>\n<cwd>/srv/a</cwd></environment_context>"), said("user", "One"), said("assistant", "Two")}, []string{"user: One", "assistant: Two"}},
		"context": {[]fields{meta, item("developer", "Rules"), item("user", "<user_instructions>\nRules\n</user_instructions>"), item("user", "<turn_aborted>x</turn_aborted>"),
			item("user", "<image name=[Image #1]>", "</image>", "<skill>\nx\n</skill>", "One"), item("user", "# Context from my IDE setup:\n\n## Open tabs:\n- a\n\n## My request for Codex:\nTwo"),
			item("user", "<skill> is a tag?"), item("user", "<html></html>")}, []string{"user: One", "user: Two", "user: <skill> is a tag?", "user: <html></html>"}},
		"rollback": {[]fields{meta, item("user", "One"), item("user", "Two"), item("assistant", "No"), item("user", "<turn_aborted>x</turn_aborted>"), item("user", "Three"),
			logged("event_msg", fields{"type": "thread_rolled_back", "num_turns": 1}), logged("event_msg", fields{"type": "thread_rolled_back", "num_turns": 1}), item("user", "Four")},
			[]string{"user: One", "user: Four"}},
		"summary": {[]fields{meta, item("user", "One"), item("assistant", "So far"), logged("compacted", fields{"message": "Summary:\nSo far"}), item("assistant", "Two"),
			logged("compacted", fields{"message": ""})}, []string{"user: One", "assistant: Two"}},
		"subagent": {[]fields{logged("session_meta", fields{"id": "t5", "forked_from_id": "t1", "source": fields{"subagent": "review"}}), logged("session_meta", fields{"id": "t1"}),
			turn("t2"), item("user", "Inherited"), item("assistant", "Inherited"), turn("t6"), item("user", "A model's words"), item("assistant", "Own")}, []string{"assistant: Own"}},
	} {
		got := imported(t, archivetest.Open(t, t.TempDir()), everything(write(t, filepath.Join(t.TempDir(), "rollout.jsonl"), c.lines...)))
		assert.Equal(t, map[string][]string{"t5": c.want}, got, name)
	}
}

func TestEachCallOfACodexStepFindsItsResult(t *testing.T) {
	lines := []fields{logged("session_meta", fields{"id": "t"}), item("user", "Go")}
	for _, id := range []string{"a", "b", "unanswered"} {
		lines = append(lines, logged("response_item", fields{"type": "function_call", "call_id": id, "name": "shell", "arguments": "{}"}))
	}
	for _, id := range []string{"b", "a"} {
		lines = append(lines, logged("response_item", fields{"type": "function_call_output", "call_id": id, "output": id}))
	}
	options := everything(write(t, filepath.Join(t.TempDir(), "rollout.jsonl"), lines...))
	options.Detail = importer.Full
	assert.Equal(t, []string{"user: Go", "tool: b", "tool: a"}, imported(t, archivetest.Open(t, t.TempDir()), options)["t"])
}

func TestAnotherProjectsFileIsNotReadToItsEnd(t *testing.T) {
	dir, other := t.TempDir(), t.TempDir()
	for name, lines := range map[string][]fields{
		"t.jsonl": {logged("session_meta", fields{"id": "t", "cwd": other}), item("user", "One")},
		"s.jsonl": claude("s", with(user("One"), "cwd", other)),
	} {
		text, _ := os.ReadFile(write(t, filepath.Join(dir, name), lines...))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), append(text, "{torn"...), 0o600))
	}
	a, options := archivetest.Open(t, t.TempDir()), everything(dir)
	options.Project = t.TempDir()
	report, err := importer.Run(t.Context(), a, options)
	require.NoError(t, err)
	assert.Equal(t, []int{2, 0}, []int{report.Skipped[importer.OtherProject], report.Failed})
	options.Project = other
	report, err = importer.Run(t.Context(), a, options)
	require.NoError(t, err)
	assert.Equal(t, []int{2, 2}, []int{report.New, report.Failed})
}
