package main

import (
	"database/sql"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/archive/archivetest"
)

const benchMessages = 100_000

// benchMessage is one of a turn's five: a prompt of 200 bytes, three steps that each say 100 bytes and read 2,000, and a reply
// of 600. A conversation has 20 turns. The strings are JSON.
type benchMessage struct {
	session, id, role string
	time              int
	text, result      string
}

func benchConversations(visit func(session string, messages []benchMessage)) {
	prose := archivetest.NewProse()
	for first := 0; first < benchMessages; first += 100 {
		messages := make([]benchMessage, 100)
		for i := range messages {
			m := benchMessage{session: fmt.Sprint("ses_", first), id: fmt.Sprintf("msg_%08d", first+i), role: "assistant", time: 1e12 + first + i}
			switch i % 5 {
			case 0:
				m.role, m.text = "user", strconv.Quote(prose.Text(200))
			case 4:
				m.text = strconv.Quote(prose.Text(600))
			default:
				m.text, m.result = strconv.Quote(prose.Text(100)), strconv.Quote(prose.Text(2000))
			}
			messages[i] = m
		}
		visit(messages[0].session, messages)
	}
}

// benchDatabase fills the tables that the real program made. Session names its table of sessions.
func benchDatabase(b *testing.B, fixture, session string, add func(run func(string, ...any), m benchMessage)) string {
	path := filepath.Join(b.TempDir(), "opencode.db")
	original, err := sql.Open("sqlite", archive.URI(filepath.Join(importFixtures, fixture), "mode=ro"))
	require.NoError(b, err)
	defer original.Close()
	var schema string
	require.NoError(b, original.QueryRow("SELECT group_concat(sql, ';') FROM sqlite_schema WHERE name NOT LIKE 'sqlite%'").Scan(&schema))
	db, err := sql.Open("sqlite", archive.URI(path, "_pragma=synchronous(off)"))
	require.NoError(b, err)
	defer db.Close()
	tx, err := db.Begin()
	require.NoError(b, err)
	run := func(query string, args ...any) {
		_, err := tx.Exec(query, args...)
		require.NoError(b, err)
	}
	run(schema)
	benchConversations(func(id string, messages []benchMessage) {
		run("INSERT INTO "+session+` (id, project_id, slug, directory, title, version, time_created, time_updated)
			VALUES (?1, 'global', ?1, '/home/user/project', ?1, '', ?2, ?2)`, id, messages[0].time)
		for _, m := range messages {
			add(run, m)
		}
	})
	require.NoError(b, tx.Commit())
	return path
}

func benchV2(b *testing.B) string {
	return benchDatabase(b, "opencode-2.db", "session_v2", func(run func(string, ...any), m benchMessage) {
		content := `"text":` + m.text
		if m.role == "assistant" {
			if content = `"agent":"build","model":{"id":"m","providerID":"p"},"content":[{"type":"text",` + content + "}"; m.result != "" {
				content += `,{"type":"tool","id":"call","name":"read","state":{"status":"completed","input":{"path":"` + m.id + `"},"content":[{"type":"text","text":` + m.result + "}]}}"
			}
			content += "]"
		}
		run("INSERT INTO session_message VALUES (?1, ?2, ?3, ?4, ?4, ?4, ?5)", m.id, m.session, m.role, m.time, fmt.Sprintf(`{"time":{"created":%d},%s}`, m.time, content))
	})
}

func benchV1(b *testing.B) string {
	return benchDatabase(b, "opencode-1.db", "session", func(run func(string, ...any), m benchMessage) {
		run("INSERT INTO message VALUES (?1, ?2, ?3, ?3, ?4)", m.id, m.session, m.time, fmt.Sprintf(`{"role":%q,"time":{"created":%d},"agent":"build","modelID":"m","providerID":"p"}`, m.role, m.time))
		parts := []string{`{"type":"text","text":` + m.text + "}"}
		if m.result != "" {
			parts = append(parts, `{"type":"tool","tool":"read","callID":"call","state":{"status":"completed","input":{"filePath":"`+m.id+`"},"output":`+m.result+"}}")
		}
		if m.role == "assistant" {
			parts = append(parts, `{"type":"step-start"}`, `{"type":"step-finish"}`)
		}
		for i, part := range parts {
			run("INSERT INTO part VALUES (?1, ?2, ?3, ?4, ?4, ?5)", fmt.Sprint(m.id, i), m.id, m.session, m.time, part)
		}
	})
}

func benchPi(b *testing.B) string {
	dir := b.TempDir()
	benchConversations(func(id string, messages []benchMessage) {
		var file strings.Builder
		fmt.Fprintf(&file, `{"type":"session","id":%q,"cwd":"/home/user/project"}`+"\n", id)
		const entry = `{"type":"message","message":{"role":%q,"timestamp":%d,"toolCallId":"call","content":[{"type":"text","text":%s}%s]}}` + "\n"
		for _, m := range messages {
			if m.result == "" {
				fmt.Fprintf(&file, entry, m.role, m.time, m.text, "")
			} else {
				fmt.Fprintf(&file, entry, m.role, m.time, m.text, `,{"type":"toolCall","id":"call","name":"read","arguments":{"path":"`+m.id+`"}}`)
				fmt.Fprintf(&file, entry, "toolResult", m.time, m.result, "")
			}
		}
		require.NoError(b, os.WriteFile(filepath.Join(dir, id+".jsonl"), []byte(file.String()), 0o600))
	})
	return dir
}

// benchImport times a command on an empty archive, search indexes included, and then again with nothing new.
func benchImport(b *testing.B, count int, unit, first, again string, args ...string) {
	run := func(b *testing.B, want string) {
		var out strings.Builder
		cmd := newRootCommand()
		cmd.SetArgs(args)
		cmd.SetOut(&out)
		cmd.SetErr(&out)
		require.NoError(b, cmd.ExecuteContext(b.Context()))
		require.Contains(b, out.String(), want)
	}
	state := filepath.Join(b.TempDir(), "state")
	b.Setenv("FAST_OPENCODE_COMPACTION_STATE_DIR", state)
	b.Run("first", func(b *testing.B) {
		for b.Loop() {
			require.NoError(b, os.RemoveAll(state))
			run(b, first)
		}
		b.ReportMetric(float64(count*b.N)/b.Elapsed().Seconds(), unit+"/s")
	})
	b.Run("again", func(b *testing.B) {
		run(b, "Imported")
		for b.Loop() {
			run(b, again)
		}
	})
}

func BenchmarkImport(b *testing.B) {
	for _, c := range []struct {
		name    string
		source  func(*testing.B) string
		full    bool
		records string
	}{{"v2", benchV2, false, "100,000"}, {"v1", benchV1, false, "100,000"}, {"pi", benchPi, false, "100,000"}, {"full-transcript", benchV2, true, "160,000"}} {
		b.Run(c.name, func(b *testing.B) {
			benchImport(b, benchMessages, "messages", c.records+" records added", "Up to date: 1000.",
				"import", "--source", c.source(b), fmt.Sprint("--full-transcript=", c.full))
		})
	}
}

// The rate should be much the same at both sizes.
func BenchmarkImportFolders(b *testing.B) {
	for _, folders := range []int{200, 2000} {
		b.Run(fmt.Sprint(folders), func(b *testing.B) {
			source, root := b.TempDir(), b.TempDir()
			for i := range folders {
				dir := filepath.Join(root, fmt.Sprint(i))
				if i%2 == 0 { // the others are gone
					require.NoError(b, os.Mkdir(dir, 0o700))
				}
				session := fmt.Sprintf(`{"type":"session","id":"s%d","cwd":%q}`+"\n"+`{"type":"message","message":{"role":"user","content":"Hello","timestamp":1}}`, i, dir)
				require.NoError(b, os.WriteFile(filepath.Join(source, fmt.Sprint(i, ".jsonl")), []byte(session), 0o600))
			}
			benchImport(b, folders, "folders", "Imported", "Up to date", "import", "--source", source, "--include-trivial", "--include-temp-cwd")
		})
	}
}

func BenchmarkImportGit(b *testing.B) {
	const commits = 10_000
	dir, prose := b.TempDir(), archivetest.NewProse()
	var stream strings.Builder
	for i := range commits {
		fmt.Fprintf(&stream, "commit refs/heads/main\ncommitter test <test@example.com> %d +0000\ndata <<END\n%s\nEND\n", 1_000_000_000+i, prose.Text(300))
		fmt.Fprintf(&stream, "M 644 inline dir%d/file%d\ndata <<END\n%d\nEND\n", i%30, i%1000, i)
	}
	require.NoError(b, exec.Command("git", "init", "--quiet", dir).Run())
	load := exec.Command("git", "-C", dir, "fast-import", "--quiet")
	load.Stdin = strings.NewReader(stream.String())
	require.NoError(b, load.Run())
	benchImport(b, commits, "commits", "Imported 10,000 commits", "Imported 0 commits", "import", "git", "--project", dir)
}
