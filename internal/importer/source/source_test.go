package source_test

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"runtime"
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
	for t, err := range source.Each(source.Search{Path: path, Agents: source.Agents[:1]}) {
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
	at := slices.IndexFunc(transcripts, func(t *transcript.Transcript) bool { return t.Prompts == 2 })
	require.GreaterOrEqual(t, at, 0)
	return transcripts[at]
}

func records(t *transcript.Transcript) []conversation.Record {
	return conversation.New(t.Messages...).Records(0, len(t.Messages))
}

func spoken(t *transcript.Transcript) (texts []string) {
	for _, record := range records(t) {
		if t.MarkOf(record) != transcript.Injected && record.Kind != conversation.ToolRecord && record.Kind != conversation.ReasoningRecord {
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

			own := slices.DeleteFunc(records(got), func(r conversation.Record) bool { return got.MarkOf(r) == transcript.Injected })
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
		"CR":               func(text string) string { return strings.ReplaceAll(text, "\n", "\r") },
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

func TestStretchesEndWhereTheHostCompacted(t *testing.T) {
	for _, name := range []string{"opencode-2.db", "opencode-2.json", "pi.jsonl"} {
		read := twoTurns(t, fixture(name))
		stretches := read.Stretches()
		require.Len(t, stretches, 2, name)
		assert.NotEmpty(t, stretches[0], name)
		assert.Equal(t, read.Messages, slices.Concat(stretches...), name)
	}
}

func recordsOf(transcripts []*transcript.Transcript) (all []conversation.Record) {
	for _, t := range transcripts {
		all = append(all, records(t)...)
	}
	return all
}

// streamed gives the records at path as an import makes them, a step at a time.
func streamed(t *testing.T, path string) (all []conversation.Record) {
	found, err := source.Open(source.Search{Path: path})
	require.NoError(t, err)
	defer found.Close()
	for _, item := range found.Items {
		open, got := map[*transcript.Transcript]*conversation.Conversation{}, map[*transcript.Transcript][]conversation.Record{}
		transcripts, _ := item.Read(transcript.Options{Sink: func(read *transcript.Transcript, messages []conversation.Message) {
			open[read] = cmp.Or(open[read], conversation.New())
			open[read].Append(messages...)
			got[read] = append(got[read], open[read].Drain()...)
		}})
		for _, read := range transcripts {
			assert.Empty(t, read.Messages)
			all = append(all, got[read]...)
		}
	}
	return all
}

func TestStreamingGivesTheSameRecords(t *testing.T) {
	const unnamed = `{"role":"user","content":[{"type":"text","text":"again"}]},{"role":"assistant","content":[{"type":"text","text":"done"}]}`
	for _, path := range []string{fixture(""), save(t, t.TempDir(), "repeats.json", `{"messages":[`+unnamed+","+unnamed+"]}")} {
		transcripts, failures := readAll(path)
		require.Empty(t, failures)
		require.NotEmpty(t, transcripts)
		assert.Equal(t, recordsOf(transcripts), streamed(t, path))
	}
}

func TestOtherFilesArePassedOverUnlessNamed(t *testing.T) {
	dir := t.TempDir()
	other, err := sql.Open("sqlite", archive.URI(filepath.Join(dir, "other.db"), ""))
	require.NoError(t, err)
	_, err = other.Exec("CREATE TABLE things (name)")
	require.NoError(t, errors.Join(err, other.Close()))
	want := map[string]string{
		save(t, dir, "empty.jsonl", ""):                  "empty",
		save(t, dir, "blank.json", "\ufeff \r\n"):        "empty",
		save(t, dir, "package.json", `{"name": "x",}`):   "valid JSON, of an unknown format",
		save(t, dir, "list.json", `[1, 2]`):              "valid JSON, of an unknown format",
		save(t, dir, "chat.json", `{"messages": ["a"]}`): "valid JSON, of an unknown format",
		save(t, dir, "s/subagents/workflows/w/journal.jsonl", "{\"type\":\"started\"}\n{\"type\":\"result\"}\n{\"ty"): "valid JSON, of an unknown format",
		save(t, dir, "log.gz", gzipped("2026-01-01 started\n", 1)):                                                    "not JSON",
		save(t, dir, "Thumbs.db", "\xd0\xcf\x11\xe0"):                                                                 "not JSON",
		filepath.Join(dir, "other.db"):                                                                                "no table of OpenCode's",
	}
	save(t, dir, "s/tool-results/printed.json", content(t, "opencode-2.json"))
	transcripts, failures := readAll(dir)
	assert.Empty(t, transcripts)
	assert.Empty(t, failures)
	for path, cause := range want {
		if _, failures := readAll(path); assert.Len(t, failures, 1, path) {
			assert.Contains(t, strings.TrimPrefix(failures[0], path), cause)
		}
	}
}

// gzipped packs copies of a text, each as a member of its own, which is quick.
func gzipped(text string, copies int) string {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, _ = writer.Write([]byte(text))
	writer.Close()
	return strings.Repeat(packed.String(), copies)
}

func TestInputPastALimitIsRefused(t *testing.T) {
	dir, deep := t.TempDir(), strings.Repeat("[", 20_000)+strings.Repeat("]", 20_000)
	database := save(t, dir, "deep.db", content(t, "opencode-2.db"))
	db, err := sql.Open("sqlite", archive.URI(database, ""))
	require.NoError(t, err)
	_, err = db.Exec(`INSERT INTO session_message SELECT 'msg_deep', id, 'user', 900, 1, 1, ? FROM session_v2 LIMIT 1`, `{"a":`+deep+"}")
	require.NoError(t, errors.Join(err, db.Close()))

	for _, c := range []struct {
		path, cause string
		read        bool // the rest is
	}{
		{save(t, dir, "deep.json", `{"messages":[`+deep+"]}"), "nested more than", false},
		{save(t, dir, "commented.json", `/**/{"messages":[`+deep+"]}"), "nested more than", false},
		{save(t, dir, "large.json", `{"messages":`+strings.Repeat("[", 17<<20)), "max depth", false},
		{save(t, dir, "pi.jsonl", content(t, "pi.jsonl")+`{"a":`+deep+"}"), "line 13 has JSON nested more than", true},
		{save(t, dir, "claude.jsonl", `{"a":`+deep+"}\n"+content(t, "claude-code.jsonl")), "line 1 has JSON nested more than", true},
		{database, "nested more than", true},
		{save(t, dir, "line.gz", gzipped(content(t, "pi.jsonl"), 1)+gzipped(strings.Repeat("a", 1<<20), 65)), "line 13 is longer than", true},
	} {
		transcripts, failures := readAll(c.path)
		assert.Equal(t, c.read, len(transcripts) > 0, c.path)
		if assert.Len(t, failures, 1, c.path) {
			assert.Contains(t, failures[0], c.cause)
			assert.Less(t, len(failures[0]), 300)
		}
	}

	var before, after runtime.MemStats
	bomb := save(t, dir, "bomb.gz", gzipped(strings.Repeat(" ", 8<<20), 129))
	runtime.ReadMemStats(&before)
	_, failures := readAll(bomb)
	runtime.ReadMemStats(&after)
	assert.Equal(t, []string{bomb + ": " + transcript.ErrTooLarge.Error()}, failures)
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(8<<20))
}
