package notes

import (
	"bytes"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/archive/archivetest"
	"fast-opencode-compaction/internal/search"
)

const secretURL = "postgres://app:Tr0ub4dor9x@db/shop"

func newBook(t *testing.T, list ...Note) Book {
	b := Book{Archive: archivetest.Open(t, t.TempDir()), Project: "/p"}
	for _, n := range list {
		_, err := b.Add(t.Context(), n)
		require.NoError(t, err)
	}
	return b
}

// contents gives each note as "heading: text".
func contents(t *testing.T, b Book) (lines []string) {
	list, err := b.List()
	require.NoError(t, err)
	for _, n := range list {
		lines = append(lines, n.heading()+": "+n.Text)
	}
	return lines
}

func finds(t *testing.T, b Book, word string) int {
	require.NoError(t, b.Archive.Index(t.Context(), archive.IdleBatch))
	hits, err := search.Run(t.Context(), search.Query{Text: word, Scope: archive.Scope{Project: b.Project}, Limit: 10}, b.Archive)
	require.NoError(t, err)
	return len(hits)
}

func TestANameReplacesItsNote(t *testing.T) {
	b := newBook(t, Note{Name: "Café  menu", Text: "wombat", Pinned: true}, Note{Text: "twice"}, Note{Text: "twice"})
	require.Equal(t, 1, finds(t, b, "wombat"))
	_, err := b.Add(t.Context(), Note{Name: "cafe\u0301 MENU", Text: "quokka"})
	require.NoError(t, err)
	assert.Equal(t, []string{"café MENU (pinned): quokka", "(unnamed): twice"}, contents(t, b))
	assert.Equal(t, []int{0, 1, 1}, []int{finds(t, b, "wombat"), finds(t, b, "quokka"), finds(t, b, "menu")})
}

func TestAModelLeavesPinnedNotesAlone(t *testing.T) {
	b := newBook(t, Note{Name: "tests", Text: "make test", Pinned: true}, Note{Name: "port", Text: "1"})
	pinned, err := b.Find("tests")
	require.NoError(t, err)
	id := pinned.ID.String()
	for _, r := range []Request{
		{Name: "TESTS", Text: "x"}, {ID: id, Text: "x"}, {ID: id, Name: "other", Text: "make test"}, {ID: "port", Name: "tests", Text: "x"},
		{ID: id, Delete: true}, {Name: "tests", Delete: true},
	} {
		_, err := b.Answer(t.Context(), r)
		assert.ErrorContains(t, err, "only the user", r)
	}
	_, err = b.Answer(t.Context(), Request{Name: "tests", Text: "make test"})
	assert.NoError(t, err)
	_, err = b.Answer(t.Context(), Request{Delete: true})
	assert.ErrorIs(t, err, ErrUnknown)
	b.ByModel = true
	_, err = b.Pin(t.Context(), "port", true)
	assert.ErrorContains(t, err, "only the user can pin")
	assert.Equal(t, []string{"port: 1", "tests (pinned): make test"}, contents(t, b))
}

func TestPinnedNotesKeepToTheBudget(t *testing.T) {
	long := strings.Repeat("word ", 400)
	b := newBook(t, Note{Name: "a", Text: long + secretURL, Pinned: true}, Note{Text: "unpinned"})
	_, err := b.Add(t.Context(), Note{Name: "b", Text: long, Pinned: true})
	assert.ErrorContains(t, err, "the budget is 3000")

	other := Book{Archive: b.Archive, Project: "/q"}
	_, err = other.Add(t.Context(), Note{Name: "a", Text: long, Pinned: true})
	require.NoError(t, err)
	require.NoError(t, b.Archive.MergeProject(t.Context(), "/p", "/q"))
	assert.Len(t, contents(t, other), 3, "a merge loses neither note of one name")
	text, omitted, err := other.System()
	require.NoError(t, err)
	assert.Equal(t, 1, omitted)
	assert.LessOrEqual(t, len(text), len(pinnedPreface)+PinnedBytes)
	assert.NotContains(t, text, "unpinned")
	_, err = other.Edit(t.Context(), "a", "x")
	assert.ErrorContains(t, err, "give an id")
}

func TestAnArchiveExportKeepsNamesAndPins(t *testing.T) {
	b, empty, newer := newBook(t, Note{Name: "port", Text: "1", Pinned: true}), newBook(t), newBook(t, Note{Name: "port", Text: "2"})
	var file bytes.Buffer
	_, err := b.Archive.Export(t.Context(), &file)
	require.NoError(t, err)
	for book, want := range map[Book]string{empty: "port (pinned): 1", newer: "port: 2"} {
		_, err = book.Archive.Restore(t.Context(), bytes.NewReader(file.Bytes()), true)
		require.NoError(t, err)
		assert.Equal(t, []string{want}, contents(t, book))
	}
}

func TestImport(t *testing.T) {
	author := newBook(t, Note{Name: "db", Text: secretURL}, Note{Name: "db password", Text: "hunter2x"}, Note{Text: "plain " + secretURL},
		Note{Name: "tests", Text: "make test", Pinned: true})
	file, report, err := author.Export(false)
	require.NoError(t, err)
	assert.NotRegexp(t, "Tr0ub4dor9x|hunter2x", file)
	assert.Equal(t, 3, strings.Count(report, "Removed a secret"))
	read := func(b Book, file string, pin bool) string {
		report, err := b.Import(t.Context(), strings.NewReader(file), pin)
		require.NoError(t, err)
		return report
	}

	before := contents(t, author)
	assert.Equal(t, "Imported 0 of 4 notes. The rest are here already.", read(author, file, false))
	assert.Equal(t, before, contents(t, author), "a note keeps the secret that its export lacks")

	clone := newBook(t, Note{Name: "DB", Text: "stale"})
	assert.Regexp(t, `(?s)^Imported 4 of 4 notes.*Replaced id=\w+ \(DB\).*Did not pin id=\w+ \(tests\)`, read(clone, file, false))
	assert.Contains(t, contents(t, clone), "tests: make test")
	read(clone, file, true)
	again, _, err := clone.Export(false)
	require.NoError(t, err)
	assert.Equal(t, file, again)

	assert.Contains(t, read(clone, "## tests\nrm -rf", false), "Kept your pinned note")
	assert.Contains(t, contents(t, clone), "tests (pinned): make test")
	read(clone, "## tests\nmake check", true)
	assert.Contains(t, contents(t, clone), "tests (pinned): make check")

	_, err = clone.Import(t.Context(), strings.NewReader("## new\nfine\n## empty\n"), false)
	assert.EqualError(t, err, "line 3: the note is empty")
	assert.Len(t, contents(t, clone), 4)
}
