package archive_test

import (
	"bytes"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/archive/archivetest"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/memory"
	"fast-opencode-compaction/internal/project"
	"fast-opencode-compaction/internal/prune"
	"fast-opencode-compaction/internal/search"
)

// varied gives an archive with a row in every table that is exported, and the records of its conversation "s".
func varied(t *testing.T, dir string) (*archive.Archive, []conversation.Record) {
	a := archivetest.Open(t, dir)
	_, err := project.Identify(t.Context(), a, "/p", project.Register)
	require.NoError(t, err)
	archivetest.Add(t, a, archive.Conversation{Session: "gone"}, archivetest.Said("forgotten")...)
	_, err = a.Forget(t.Context(), archive.Scope{Session: "gone"})
	require.NoError(t, err)

	image := archivetest.Call("read", `{ "path":"a.png" }`, "an image")
	image.Failed, image.Time, image.Files = true, 1<<53+1, []conversation.File{{Mime: "image/png", URI: "data:image/png;base64,AAAA"}}
	records := archivetest.Add(t, a, archive.Conversation{Session: "s", Project: "/p", Title: "\xff<title>", Used: 7, Kept: true}, append(
		archivetest.Said("", "a\x00b", "数据库 🙂\u2028", "\xed\xa0\x80 not UTF-8", "a\r\nb\r\n", "007", `{"sha256":"0"}`, "\ufeffneedle"), image)...)
	require.NoError(t, memory.Grow(t.Context(), a, "s"))
	require.NoError(t, a.Update(t.Context(), func(tx *archive.Tx) error {
		tree, err := tx.Tree("s")
		require.NoError(t, err)
		id, err := tx.Touch(archive.Conversation{Session: "other", State: `{"time":1}`})
		for _, text := range []string{"first try", "second try"} { // the second displaces the first
			record := conversation.Record{Kind: conversation.UserRecord, Source: "m#u0", Text: text}
			record.Ref = record.Hash()
			_, failure := tx.Merge(id, archive.Batch{Records: []conversation.Record{record}, Live: true})
			err = errors.Join(err, failure)
		}
		_, failure := tx.AddSummaryUsage(archive.SummaryUsage{Day: "2026-03-01", Calls: 2})
		return errors.Join(err, failure, tree.AddView(archive.View{Mark: 1, Text: "a view"}), tx.AddRequest(id, archive.Request{TokensBefore: 9}),
			tx.AddPrune(id, 5, prune.Prune{Time: 1, Trigger: prune.Cold, Decisions: []prune.Decision{{Ref: 7, Action: prune.Drop, Score: 0.1}}}))
	}))
	return a, records
}

func export(t *testing.T, a *archive.Archive) string {
	var out strings.Builder
	_, err := a.Export(t.Context(), &out)
	require.NoError(t, err)
	return out.String()
}

func inspect(t *testing.T, a *archive.Archive) archive.Inspection {
	inspection, err := a.Inspect(t.Context())
	require.NoError(t, err)
	return inspection
}

func direct(t *testing.T, dir string) *sql.DB {
	db, err := sql.Open("sqlite", archive.URI(filepath.Join(dir, archive.FileName), ""))
	require.NoError(t, err)
	t.Cleanup(func() { db.Close() })
	return db
}

func TestRestoreReadsAnExportBackExactly(t *testing.T) {
	a, records := varied(t, t.TempDir())
	written := export(t, a)
	for name, saved := range map[string]string{
		"as written": written, "CRLF": strings.ReplaceAll(written, "\n", "\r\n"), "BOM": "\ufeff" + written,
		"no last newline": strings.TrimSuffix(written, "\n"), "blank lines": strings.ReplaceAll(written, "\n", "\n\n"),
	} {
		t.Run(name, func(t *testing.T) {
			copied := archivetest.Open(t, t.TempDir())
			moved, err := copied.Restore(t.Context(), strings.NewReader(saved), false)
			require.NoError(t, err)
			assert.Equal(t, archive.Moved{Conversations: 2, Records: len(records) + 2}, moved)
			assert.Equal(t, written, export(t, copied))

			var history []conversation.Record
			require.NoError(t, copied.History("s", 0, func(hit archive.Hit) bool { history = append(history, hit.Record); return true }))
			assert.Equal(t, records, history)
			assert.Equal(t, []string{"second try"}, foundTexts(t, copied, search.Query{Text: "trying"}))
			assert.Empty(t, inspect(t, copied).Problems)
		})
	}
}

func TestExportHasEveryTable(t *testing.T) {
	dir := t.TempDir()
	a, _ := varied(t, dir)
	note := archive.Note{Record: conversation.NewNote("", "a note"), Pinned: true}
	require.NoError(t, a.Update(t.Context(), func(tx *archive.Tx) error { return tx.PutNote("/p", note) }))
	written := export(t, a)
	var tables string
	require.NoError(t, direct(t, dir).QueryRow("SELECT group_concat(name) FROM pragma_table_list WHERE type = 'table' AND name NOT LIKE 'sqlite%'").Scan(&tables))
	local := []string{"indexed", "erasures", "origins", "note_places", "jobs", "unsplit", "embedder", "vectors", "shares", "outbox"} // these describe one file or one machine
	for table := range strings.SplitSeq(tables, ",") {
		assert.Equal(t, !slices.Contains(local, table), strings.Contains(written, `{"table":"`+table+`"`), table)
	}
}

func TestRestoreRefusesADamagedExportAndChangesNothing(t *testing.T) {
	source, _ := varied(t, t.TempDir())
	written := export(t, source)
	lines := slices.Collect(strings.Lines(written))
	body := strings.Join(lines[:len(lines)-1], "")
	sealed := func(body string) string {
		return fmt.Sprintf("%s{\"sha256\":\"%x\"}\n", body, sha256.Sum256([]byte(body)))
	}
	require.Equal(t, written, sealed(body))

	a := archivetest.Open(t, t.TempDir())
	archivetest.Add(t, a, archive.Conversation{Session: "mine"}, archivetest.Said("stays")...)
	before := export(t, a)
	refused := func(text, cause string) {
		t.Helper()
		_, err := a.Restore(t.Context(), strings.NewReader(text), true)
		require.ErrorContains(t, err, cause)
		require.Equal(t, before, export(t, a))
	}
	for i := 1; i < len(lines); i++ {
		whole := strings.Join(lines[:i], "")
		refused(whole, "cut short")
		refused(whole+lines[i][:len(lines[i])/2], "cut short")
		refused(whole+strings.Join(lines[i+1:], ""), "")
	}
	refused("", "not a file that")
	refused("SQLite format 3\x00", "not a file that")
	refused(strings.Replace(written, "needle", "noodle", 1), "checksum")
	refused(written+written, "follows the closing line")
	refused(sealed(strings.Replace(body, `"version":2`, `"version":999`, 1)), "newer release")
	refused(sealed(body+`{"table":"sqlite_schema","row":{}}`+"\n"), "not a row of any table")
	refused(sealed(body+`{"table":"forgotten","row":{"session":[]}}`+"\n"), "neither text nor an integer")
	refused(sealed(body+`{"table":"forgotten","row":{"other":"x"}}`+"\n"), "not a row of any table")
	refused(sealed(lines[0]+strings.Join(lines[6:len(lines)-1], "")), "its conversation is not in the file")
}

func TestRestoreNeverOverwrites(t *testing.T) {
	source, _ := varied(t, t.TempDir())
	written := export(t, source)
	a := archivetest.Open(t, t.TempDir())
	archivetest.Add(t, a, archive.Conversation{Session: "other"}, archivetest.Said("my try")...)
	before := export(t, a)

	_, err := a.Restore(t.Context(), strings.NewReader(written), false)
	assert.ErrorIs(t, err, archive.ErrExists)
	assert.Equal(t, before, export(t, a))

	moved, err := a.Restore(t.Context(), strings.NewReader(written), true)
	require.NoError(t, err)
	assert.Equal(t, archive.Moved{Conversations: 1, Records: 9, Skipped: 1}, moved)
	assert.Equal(t, []string{"my try"}, foundTexts(t, a, search.Query{Literal: true, Text: " try"}))
	assert.Len(t, foundTexts(t, a, search.Query{Literal: true, Text: "needle", Scope: archive.Scope{Session: "s"}}), 1)
}

func TestInspectAndExportPassAWriter(t *testing.T) {
	dir := t.TempDir()
	a, _ := varied(t, dir)
	before := export(t, a)
	require.NoError(t, archivetest.Open(t, dir).Update(t.Context(), func(tx *archive.Tx) error {
		_, err := tx.Touch(archive.Conversation{Session: "uncommitted"})
		assert.Equal(t, before, export(t, a))
		in := inspect(t, archivetest.Open(t, dir))
		assert.Equal(t, []int{2, 2, 1, 1, 1, 11, 1, 7, 1},
			[]int{in.Format, in.Conversations, in.Kept, in.Forgotten, in.OffHistory, in.Unindexed, in.Prunes, in.Summaries, in.Views})
		assert.Equal(t, []archive.KindCount{{Kind: "tool", Count: 1, Bytes: 83}, {Kind: "user", Count: 10, Bytes: 84}}, in.Records)
		return err
	}))
}

func TestInspectFindsDamage(t *testing.T) {
	for damage, problem := range map[string]string{
		"UPDATE records SET text = 'noodle' WHERE text LIKE '%needle'": "does not match its id",
		"DELETE FROM records WHERE text = '007'":                       "lacks a half",
		"DELETE FROM conversations WHERE session = 'other'":            "has no conversation",
	} {
		dir := t.TempDir()
		a, _ := varied(t, dir)
		_, err := direct(t, dir).Exec(damage)
		require.NoError(t, err)
		assert.Contains(t, strings.Join(inspect(t, a).Problems, "\n"), problem)
	}

	dir := t.TempDir()
	a := archivetest.Open(t, dir)
	archivetest.Add(t, a, archive.Conversation{Session: "s"}, archivetest.NewProse().Calls(100, 3000)...)
	a.Close()
	path := filepath.Join(dir, archive.FileName)
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	copy(data[len(data)-3*8192:], bytes.Repeat([]byte{0xff}, 8192))
	require.NoError(t, os.WriteFile(path, data, 0o600))
	assert.NotEmpty(t, inspect(t, archivetest.Open(t, dir)).Problems, "an overwritten page")
}
