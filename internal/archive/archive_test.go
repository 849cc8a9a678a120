package archive_test

import (
	"bytes"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/archive/archivetest"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/prune"
	"fast-opencode-compaction/internal/search"
)

func TestRecordsComeBackExactly(t *testing.T) {
	dir := t.TempDir()
	a := archivetest.Open(t, dir)
	records := archivetest.Add(t, a, archive.Conversation{Session: "s", Project: "/p"}, append(
		archivetest.Said("", "\x00", "before\x00after", "数据库 🙂 é e\u0301", "\xff\xed\xa0\x80 not UTF-8", "a\r\nb\r\n", "007", "2024-01-02 03:04:05", strings.Repeat("x", 5<<20)),
		conversation.Record{
			Kind: conversation.ToolRecord, Tool: "read", Input: `{ "path":"a\u0000.png" }`, Failed: true, Time: 1234,
			Files: []conversation.File{{Mime: "image/png", Name: "<a>.png", URI: "data:image/png;base64,AAAA"}},
		})...)
	a.Close()

	a = archivetest.Open(t, dir)
	var history []conversation.Record
	require.NoError(t, a.History("s", 0, func(hit archive.Hit) bool { history = append(history, hit.Record); return true }))
	require.Len(t, history, len(records))
	for i, record := range records {
		hit, ok, err := a.Get(archive.Scope{Session: "s", Project: "/p"}, record.Ref)
		require.NoError(t, err)
		assert.True(t, ok && assert.ObjectsAreEqual(record, hit.Record) && assert.ObjectsAreEqual(record, history[i]), "record %d", i)
	}
	for _, elsewhere := range []archive.Scope{{Session: "other"}, {Project: "/other"}} {
		_, ok, err := a.Get(elsewhere, records[0].Ref)
		require.NoError(t, err)
		assert.False(t, ok)
	}
}

func TestPrunesAndRequestsComeBackInOrder(t *testing.T) {
	a := archivetest.Open(t, t.TempDir())
	prunes := []prune.Prune{{Time: 2}, {Time: 1, Trigger: prune.Cold, Decisions: []prune.Decision{
		{Ref: 7, Action: prune.Truncate, Shows: []prune.Span{{0, 4}}, Score: 0.25, Answer: &prune.Answer{Call: 0.5}},
	}}}
	requests := []archive.Request{{Time: 2, TokensBefore: 9}, {Time: 1, TokensBefore: 9, TokensAfter: 4, Trigger: prune.Cold, CacheBroken: true}}
	require.NoError(t, a.Update(t.Context(), func(tx *archive.Tx) error {
		id, err := tx.Touch(archive.Conversation{Session: "s", Project: "/p"})
		return errors.Join(err, tx.AddPrune(id, 5, prunes[0]), tx.AddPrune(id, 5, prunes[1]), tx.AddRequest(id, requests[0]), tx.AddRequest(id, requests[1]))
	}))
	gotPrunes, err := a.Prunes("s")
	require.NoError(t, err)
	assert.Equal(t, prunes, gotPrunes)
	gotRequests, err := a.Requests("s")
	require.NoError(t, err)
	assert.Equal(t, requests, gotRequests)
	for project, want := range map[string]int{"/p": 1, "/other": 0} {
		relatives, err := a.Relatives(project, 5)
		require.NoError(t, err)
		assert.Len(t, relatives, want)
	}
}

func TestFailedUpdateStoresNothing(t *testing.T) {
	a := archivetest.Open(t, t.TempDir())
	assert.ErrorIs(t, a.Update(t.Context(), func(tx *archive.Tx) error {
		_, err := tx.Touch(archive.Conversation{Session: "s"})
		return errors.Join(err, assert.AnError)
	}), assert.AnError)
	_, ok, err := a.Conversation("s")
	require.NoError(t, err)
	assert.False(t, ok)
}

func TestNewerFormatIsRefusedUntouched(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, archive.FileName)
	a := archivetest.Open(t, dir)
	later, err := sql.Open("sqlite", archive.URI(path, ""))
	require.NoError(t, err)
	_, err = later.Exec("PRAGMA user_version = 999")
	require.NoError(t, errors.Join(err, later.Close()))
	assert.ErrorIs(t, a.Update(t.Context(), func(*archive.Tx) error { return nil }), archive.ErrNewer, "by a process that had it open")
	a.Close()

	before, err := os.ReadFile(path)
	require.NoError(t, err)
	_, err = archive.Open(dir)
	assert.ErrorIs(t, err, archive.ErrNewer)
	assert.ErrorContains(t, err, path+": format 999")
	after, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.True(t, bytes.Equal(before, after))
}

func TestCorruptFileIsSetAside(t *testing.T) {
	dir := t.TempDir()
	path, junk := filepath.Join(dir, archive.FileName), bytes.Repeat([]byte("junk"), 4096)
	require.NoError(t, os.WriteFile(path, junk, 0o600))
	damaged, err := os.Stat(path)
	require.NoError(t, err)
	_, err = archive.Open(dir)
	require.True(t, archive.IsCorrupt(err), err)

	aside, err := archive.SetAside(dir, damaged)
	require.NoError(t, err)
	kept, err := os.ReadFile(aside)
	require.NoError(t, err)
	assert.Equal(t, junk, kept)

	a := archivetest.Open(t, dir)
	again, err := archive.SetAside(dir, damaged)
	require.NoError(t, err)
	assert.Empty(t, again, "a second process must leave the new archive alone")
	assert.False(t, a.Replaced())
}

func TestFilesArePrivateAndStayInTheirFolder(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has neither these modes nor these names")
	}
	parent := t.TempDir()
	dir := filepath.Join(parent, `a b?mode=ro&x#y%20'"状态`)
	a := archivetest.Open(t, dir)
	archivetest.Add(t, a, archive.Conversation{Session: "s"}, archivetest.Said("text")...)
	require.NoError(t, a.Checkpoint(t.Context()))

	modes := map[string]os.FileMode{}
	require.NoError(t, filepath.Walk(parent, func(path string, info os.FileInfo, err error) error {
		if err == nil && path != parent {
			modes[strings.TrimPrefix(path, dir)] = info.Mode().Perm()
		}
		return err
	}))
	assert.Equal(t, map[string]os.FileMode{"": 0o700, "/archive.db": 0o600, "/archive.db-wal": 0o600, "/archive.db-shm": 0o600, "/archive.lock": 0o600, "/reserve": 0o600}, modes)
}

func foundTexts(t *testing.T, a *archive.Archive, q search.Query) (texts []string) {
	t.Helper()
	q.Limit = 1000
	hits, err := search.Run(t.Context(), q, a)
	require.NoError(t, err)
	for _, hit := range hits {
		texts = append(texts, hit.Text)
	}
	return texts
}

// Each process opens a folder that has no archive yet, then writes, indexes, searches and forgets.
func TestProcessesShareAnArchive(t *testing.T) {
	const processes, writes, variable = 6, 25, "ARCHIVE_TEST_WRITER"
	if name, dir, ok := strings.Cut(os.Getenv(variable), " "); ok {
		a := archivetest.Open(t, dir)
		for i := range writes {
			word := fmt.Sprintf("%sword%dx", name, i)
			archivetest.Add(t, a, archive.Conversation{Session: "shared"}, archivetest.Said("everyone "+word)...)
			archivetest.Add(t, a, archive.Conversation{Session: name}, archivetest.Said("everyone passing "+word)...)
			hits, err := search.Run(t.Context(), search.Query{Text: word, Limit: 9}, a)
			require.NoError(t, err)
			require.Len(t, hits, 2)
		}
		_, err := a.Forget(t.Context(), archive.Scope{Session: name})
		require.NoError(t, err)
		return
	}

	dir := t.TempDir()
	failures := make(chan string)
	for i := range processes {
		child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), fmt.Sprintf("%s=p%d %s", variable, i, dir))
		go func() {
			output, err := child.CombinedOutput()
			if err == nil {
				output = nil
			}
			failures <- string(output)
		}()
	}
	for range processes {
		assert.Empty(t, <-failures)
	}
	a := archivetest.Open(t, dir)
	hits, err := search.Run(t.Context(), search.Query{Text: "everyone", Limit: 1000}, a)
	require.NoError(t, err)
	seqs := map[int64]bool{}
	for _, hit := range hits {
		seqs[hit.Seq] = true
	}
	assert.Len(t, hits, processes*writes)
	assert.Len(t, seqs, processes*writes)
}
