package source_test

import (
	"bytes"
	"compress/gzip"
	"database/sql"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/format/transcript"
	"fast-opencode-compaction/internal/importer/source"
)

var textFixtures = []string{"opencode-2.json", "opencode-1.json", "pi.jsonl", "claude-code.jsonl"}

func fixture(name string) string { return filepath.Join("..", "..", "..", "testdata", "import", name) }

func content(t testing.TB, name string) string {
	data, err := os.ReadFile(fixture(name))
	require.NoError(t, err)
	return string(data)
}

func save(t testing.TB, dir, name, text string) string {
	path := filepath.Join(dir, name)
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func readAll(path string) (transcripts []*transcript.Transcript, failures []string) {
	for t, err := range source.Each(path) {
		if err != nil {
			failures = append(failures, err.Error())
		} else {
			transcripts = append(transcripts, t)
		}
	}
	return transcripts, failures
}

// twoTurns gives the conversation that every fixture has.
func twoTurns(t *testing.T, path string) *transcript.Transcript {
	t.Helper()
	transcripts, failures := readAll(path)
	require.Empty(t, failures)
	at := slices.IndexFunc(transcripts, func(t *transcript.Transcript) bool { return t.Prompts() == 2 })
	require.GreaterOrEqual(t, at, 0)
	return transcripts[at]
}

func records(t *transcript.Transcript) []conversation.Record {
	return conversation.New(t.Messages...).Records(0, len(t.Messages))
}

func spoken(t *transcript.Transcript) (texts []string) {
	for _, record := range records(t) {
		if !t.Injected(record) && record.Kind != conversation.ToolRecord && record.Kind != conversation.ReasoningRecord {
			texts = append(texts, record.Text)
		}
	}
	return texts
}

var dialogue = []string{"Which port does staging use?", "I will look.", "Staging uses port 6543.", "Thanks — 谢谢.", "You are welcome."}

func TestEveryFormatGivesTheSameConversation(t *testing.T) {
	openCode := transcript.Info{Host: transcript.OpenCode, Title: "Staging port", Agent: "build", Model: "scripted/model"}
	for name, want := range map[string]transcript.Info{
		"opencode-2.db": openCode, "opencode-2.json": openCode, "opencode-1.db": openCode, "opencode-1.json": openCode, "storage": openCode,
		"pi.jsonl":          {Host: transcript.Pi, Model: "scripted/model"},
		"claude-code.jsonl": {Host: transcript.ClaudeCode, Title: "Staging port", Model: "model"},
	} {
		t.Run(name, func(t *testing.T) {
			got := twoTurns(t, fixture(name))
			assert.Equal(t, want, transcript.Info{Host: got.Host, Title: got.Title, Agent: got.Agent, Model: got.Model})
			assert.Equal(t, "/home/user/project", got.Directory)
			assert.Equal(t, dialogue, spoken(got))

			own := slices.DeleteFunc(records(got), got.Injected)
			require.Len(t, own, 8)
			assert.Equal(t, name != "pi.jsonl", len(records(got)) > len(own), "the attached note is marked as the host's")
			assert.Equal(t, "The answer is in a file.", own[1].Text)
			assert.Equal(t, []any{"read", "config.txt", false}, []any{own[3].Tool, conversation.Flatten(own[3].Input), own[3].Failed})
			assert.Contains(t, own[3].Text, "port = 6543")
			assert.True(t, own[4].Failed)
			assert.Contains(t, own[4].Text, "missing.txt")
			assert.True(t, got.Created > 1e12 && got.Created <= own[0].Time && own[0].Time < own[7].Time && own[7].Time <= got.Used)
		})
	}
}

func TestAnExportGivesItsDatabasesRecords(t *testing.T) {
	for _, version := range []string{"opencode-1", "opencode-2"} {
		assert.Equal(t, records(twoTurns(t, fixture(version+".db"))), records(twoTurns(t, fixture(version+".json"))), version)
	}
}

func TestASubagentNamesItsParent(t *testing.T) {
	for _, name := range []string{"opencode-2.db", "claude-code.jsonl"} {
		transcripts, _ := readAll(fixture(name))
		child := slices.IndexFunc(transcripts, func(t *transcript.Transcript) bool { return t.Parent != "" })
		require.GreaterOrEqual(t, child, 0, name)
		assert.Contains(t, spoken(transcripts[child])[0], "List the files.")
		assert.True(t, slices.ContainsFunc(transcripts, func(t *transcript.Transcript) bool { return t.Session == transcripts[child].Parent }), name)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	ways := map[string]func(string) string{
		"CRLF":             func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") },
		"BOM":              func(text string) string { return "\ufeff" + text },
		"blank lines":      func(text string) string { return "\n" + strings.ReplaceAll(text, "\n", " \n\n") },
		"no final newline": strings.TrimSpace,
		"comments": func(text string) string {
			return "// saved\n" + strings.Replace(text, "\n", " /* note */\n", 1) + "// end"
		},
		"trailing comma": func(text string) string { return strings.TrimSuffix(strings.TrimSpace(text), "}") + ",}" },
		"UTF-16, as from PowerShell": func(text string) string {
			encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
			return encoded
		},
		"gzip": func(text string) string {
			var packed bytes.Buffer
			writer := gzip.NewWriter(&packed)
			_, _ = writer.Write([]byte(text))
			writer.Close()
			return packed.String()
		},
	}
	for _, name := range textFixtures {
		want := records(twoTurns(t, fixture(name)))
		for way, change := range ways {
			t.Run(name+"/"+way, func(t *testing.T) {
				assert.Equal(t, want, records(twoTurns(t, save(t, t.TempDir(), "saved as.txt", change(content(t, name))))))
			})
		}
	}
	noticed := "Exporting session: ses_1\n" + content(t, "opencode-1.json")
	assert.Equal(t, dialogue, spoken(twoTurns(t, save(t, t.TempDir(), "export.json", noticed))))
}

func TestBadFilesAreNamedAndTheRestIsRead(t *testing.T) {
	dir, pi := t.TempDir(), content(t, "pi.jsonl")
	want := map[string]string{
		save(t, dir, "cut.db", content(t, "opencode-2.db")[:3000]):     "malformed",
		save(t, dir, "cut.json", content(t, "opencode-2.json")[:3000]): "not valid JSON",
		save(t, dir, "empty.json", " \n"):                              "the file is empty",
		save(t, dir, "package.json", `{"name": "x"}`):                  "not a transcript",
		save(t, dir, "torn.jsonl", pi+`{"type":"mess`):                 "line 13 is not JSON",
	}
	save(t, dir, "auth.json", "never opened")
	transcripts, failures := readAll(dir)
	require.Len(t, transcripts, 1)
	assert.Equal(t, dialogue, spoken(transcripts[0]))
	require.Len(t, failures, len(want))
	for _, failure := range failures {
		path, cause, _ := strings.Cut(failure, ": ")
		require.Contains(t, want, path)
		assert.Contains(t, cause, want[path])
	}
}

func TestReadFollowsOneBranchOfPi(t *testing.T) {
	text := `{"type":"session","id":"s"}
{"type":"message","id":"1","parentId":null,"message":{"role":"user","content":"root","timestamp":1}}
{"type":"message","id":"2","parentId":"1","message":{"role":"user","content":"left","timestamp":2}}
{"type":"message","id":"3","parentId":"1","message":{"role":"user","content":"right","timestamp":3}}`
	path := save(t, t.TempDir(), "s.jsonl", text)
	for _, c := range []struct {
		leaf, after string
		want        []string
	}{{"", "", []string{"root", "right"}}, {"2", "", []string{"root", "left"}}, {"", "user-1", []string{"right"}}, {"", "user-2", nil}, {"9", "", nil}} {
		got, err := source.Read(source.Location{File: path, Leaf: c.leaf}, c.after)
		if c.want == nil {
			assert.ErrorIs(t, err, transcript.ErrNotFound)
		} else if assert.NoError(t, err) {
			assert.Equal(t, c.want, spoken(got))
		}
	}
}

func TestTheHostsDatabaseIsReadWhileItWrites(t *testing.T) {
	data := t.TempDir()
	t.Setenv("XDG_DATA_HOME", data)
	t.Setenv("OPENCODE_DB", "")
	whole := twoTurns(t, fixture("opencode-2.db"))
	at, last := source.Location{Session: whole.Session}, whole.Messages[len(whole.Messages)-1].ID
	_, err := source.Read(at, "")
	require.ErrorIs(t, err, transcript.ErrNotFound)

	path := save(t, data, "opencode/opencode.db", content(t, "opencode-2.db"))
	host, err := sql.Open("sqlite", archive.URI(path, "_pragma=journal_mode(wal)"))
	require.NoError(t, err)
	defer host.Close()
	host.SetMaxOpenConns(1)
	_, err = host.Exec(`INSERT INTO session_message VALUES ('msg_new', ?1, 'assistant', 900, 1, 1, '{"content":[]}');
		INSERT INTO session_part (message_id, session_id, ordinal, type, time_created, time_updated, data)
			VALUES ('msg_new', ?1, 0, 'text', 1, 1, '{"type":"text","text":"In the log."}');
		BEGIN IMMEDIATE; DELETE FROM session_message`, whole.Session)
	require.NoError(t, err)
	before, err := os.ReadFile(path)
	require.NoError(t, err)

	rest, err := source.Read(at, last)
	require.NoError(t, err)
	assert.Equal(t, []string{"In the log."}, spoken(rest))
	assert.Equal(t, append(slices.Clone(dialogue), "In the log."), spoken(twoTurns(t, "")))
	after, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.True(t, bytes.Equal(before, after))
}

func FuzzReadFile(f *testing.F) {
	for _, name := range textFixtures {
		f.Add(content(f, name))
	}
	for _, seed := range []string{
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
			assert.LessOrEqual(t, got.Prompts(), len(got.Messages))
			for _, record := range records(got) {
				assert.Equal(t, record.Hash(), record.Ref)
			}
		}
	})
}

func TestStretchesEndWhereTheHostCompacted(t *testing.T) {
	for _, name := range []string{"opencode-2.db", "opencode-2.json", "pi.jsonl"} {
		read := twoTurns(t, fixture(name))
		stretches := read.Stretches()
		require.Len(t, stretches, 2, name)
		assert.NotEmpty(t, stretches[0], name)
		assert.Equal(t, read.Messages, slices.Concat(stretches...), name)
	}
}
