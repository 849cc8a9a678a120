//go:build long

package source_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func FuzzReadFile(f *testing.F) {
	for _, name := range textFixtures {
		f.Add(content(f, name))
	}
	recorded, _ := filepath.Glob(fixture("claude-code/*.jsonl"))
	for line := range strings.Lines(content(f, "claude-code/"+filepath.Base(recorded[0]))) {
		f.Add(line)
	}
	logs, _ := filepath.Glob(fixture("gemini/*"))
	rollouts, _ := filepath.Glob(fixture("codex/*/rollout-*"))
	for _, path := range append(logs, rollouts...) {
		name, _ := filepath.Rel(fixture(""), path)
		f.Add(content(f, name))
	}
	for _, seed := range []string{
		`{"sessionId":"s","projectHash":"","messages":[{"type":"user","content":["a",{"functionResponse":{}}]},{"type":"gemini","toolCalls":[{"result":1}]}]}`,
		`{"sessionId":"s","projectHash":""}` + "\n" + `{"$set":{"messages":[{"id":"1","type":"user"}]}}` + "\n" + `{"$rewindTo":"1"}`,
		`{"type":"session_meta","payload":{"id":"t","history_base":{}}}` + "\n" + `{"type":"event_msg","payload":{"type":"thread_rolled_back","num_turns":9}}`,
		`{"messages":[{"role":"user","content":[{"type":"text","text":"hi"}]}]}`,
		`{"messages":{"0":{"content":[]}}}`,
		`{"messages":[{"content":[]},null,7]}`,
		`{"info":{"id":"s"},"messages":[null,{"type":"user","files":[{"mime":"text/plain","data":"!"}]},{"info":1,"parts":2}]}`,
		`{"type":"session","id":"s"}`,
		"{\"type\":\"session\",\"id\":\"s\"}\n{\"type\":\"message\",\"id\":\"1\",\"parentId\":\"1\"}",
		`{"type":"user","sessionId":"s","uuid":"1","parentUuid":"1","isSidechain":true,"message":{"content":[{"type":"tool_result"}]}}`,
		"\x1f\x8b", "SQLite format 3\x00",
	} {
		f.Add(seed)
	}
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		path := save(t, dir, "fuzz.json", text)
		transcripts, failures := readAll(path)
		for _, failure := range failures {
			assert.Contains(t, failure, path)
		}
		for _, got := range transcripts {
			assert.LessOrEqual(t, got.Prompts, len(got.Messages))
			for _, record := range records(got) {
				assert.Equal(t, record.Hash(), record.Ref)
				assert.LessOrEqual(t, len(got.Typed(record.Text)), len(record.Text))
			}
		}
		assert.Equal(t, recordsOf(transcripts), streamed(t, path))
	})
}
