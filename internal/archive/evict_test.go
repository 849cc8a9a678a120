package archive_test

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/archive/archivetest"
	"fast-opencode-compaction/internal/memory"
	"fast-opencode-compaction/internal/notes"
	"fast-opencode-compaction/internal/search"
)

func TestEvictTakesTheLongestUnusedAndNoMore(t *testing.T) {
	dir := t.TempDir()
	a, prose := archivetest.Open(t, dir), archivetest.NewProse()
	for _, used := range []int{5, 1, 8, 3, 2, 7, 4, 6} {
		archivetest.Add(t, a, archive.Conversation{Session: strconv.Itoa(used), Used: int64(used), Kept: used == 1}, prose.Calls(50, 4000)...)
	}
	require.NoError(t, a.Index(t.Context(), archive.IdleBatch))
	inspection, err := a.Inspect(t.Context())
	size := inspection.UsedBytes
	require.NoError(t, err)
	evict := func(limit int64) int {
		count, err := a.Evict(t.Context(), limit, "2")
		require.NoError(t, err)
		return count
	}

	assert.Zero(t, evict(size))
	assert.Equal(t, 1, evict(size-1))
	assert.Equal(t, []string{"8", "7", "6", "5", "4", "2", "1"}, sessionsLeft(t, a))
	assert.Equal(t, 5, evict(0))
	file, err := os.Stat(filepath.Join(dir, archive.FileName))
	require.NoError(t, err)
	assert.Less(t, file.Size(), size/2, "the file shrinks, and its indexes with it")
	assert.Equal(t, []string{"2", "1"}, sessionsLeft(t, a), "what is spared or kept stays")
	forgotten, err := a.Forgotten()
	require.NoError(t, err)
	assert.Empty(t, forgotten, "an import may bring back what was only evicted")
}

func TestKeptConversationsLeaveOthersHalfOfTheLimit(t *testing.T) {
	a, prose := archivetest.Open(t, t.TempDir()), archivetest.NewProse()
	archivetest.Add(t, a, archive.Conversation{Session: "import", Kept: true}, prose.Calls(300, 4000)...)
	for i := range 9 {
		archivetest.Add(t, a, archive.Conversation{Session: strconv.Itoa(i), Used: int64(i + 1)}, prose.Calls(25, 4000)...)
		_, err := a.Evict(t.Context(), 1<<20, strconv.Itoa(i))
		require.NoError(t, err)
	}
	assert.Equal(t, []string{"8", "7", "6", "import"}, sessionsLeft(t, a), "each takes an eighth of the limit, and eviction aims under half")
}

func TestOnlyWhatNoHostHasShownIsKept(t *testing.T) {
	imported, requested, hooked := archive.Conversation{Kept: true}, archive.Conversation{State: "{}"}, archive.Conversation{}
	for name, steps := range map[string][]archive.Conversation{
		"kept": {imported, imported, hooked}, "live, then imported": {requested, imported},
		"stored by the hook, then imported": {hooked, imported}, "imported, then continued": {imported, requested, imported},
	} {
		a := archivetest.Open(t, t.TempDir())
		for _, c := range steps {
			c.Session = "s"
			archivetest.Add(t, a, c)
		}
		c, _, err := a.Conversation("s")
		require.NoError(t, err)
		assert.Equal(t, name == "kept", c.Kept, name)
	}
}

func TestEvictionSparesWhatANoteNames(t *testing.T) {
	dir := t.TempDir()
	a, old := archivetest.Open(t, dir), archive.Conversation{Session: "old", Host: "pi", Project: "/p", Stamp: "read"}
	records := archivetest.Add(t, a, old, append(archivetest.NewProse().Calls(4, 4000), archivetest.Said("Quokka", "Wombat", "Numbat")...)...)
	require.NoError(t, errors.Join(a.Index(t.Context(), archive.IdleBatch), memory.Grow(t.Context(), a, "old")))
	tree, err := a.Tree("old")
	require.NoError(t, err)
	roots, err := tree.Roots(5)
	require.NoError(t, err)
	_, err = notes.Book{Archive: a, Project: "/p"}.Add(t.Context(), notes.Note{Name: "see", Text: "见" + strings.ToUpper(records[5].Ref.String()) + ", and _" + roots[0].Ref.String() + "_."})
	require.NoError(t, err)

	require.NoError(t, a.Update(t.Context(), func(tx *archive.Tx) error { return tx.SetOrigin("old", "there") }))

	for _, want := range []int{1, 0} {
		evicted, err := a.Evict(t.Context(), 0)
		require.NoError(t, err)
		assert.Equal(t, want, evicted)
	}
	for i, record := range records {
		hit, found, err := a.Get(archive.Scope{Project: "/p"}, record.Ref)
		require.NoError(t, err)
		if assert.Equal(t, i < 4 || i == 5, found, "record %d", i); found {
			assert.Equal(t, record, hit.Record)
		}
	}
	_, err = a.TreeWith(archive.Scope{Project: "/p"}, roots[0].Ref)
	assert.NoError(t, err)
	remnant, _, err := a.Conversation("old")
	require.NoError(t, err)
	assert.Empty(t, remnant.Stamp, "an import reads it again")
	tracked, err := a.Tracked(archive.Scope{})
	require.NoError(t, err)
	assert.Equal(t, []archive.Tracked{{Session: "old", Host: "pi", Origin: "there"}}, tracked, "its deletion in the host is still followed")
	requireIntact(t, a)

	archivetest.Add(t, a, old, records...)
	assert.Len(t, foundTexts(t, a, search.Query{Text: "Wombat"}), 1)
	_, err = a.Forget(t.Context(), archive.Scope{Session: "old"})
	require.NoError(t, err)
	assert.Empty(t, holding(t, dir, "Wombat"), "a note keeps nothing from being forgotten")
}

func TestALiveConversationThatItsHostStillHasIsNotKept(t *testing.T) {
	a := archivetest.Open(t, t.TempDir())
	for _, c := range []struct {
		state, origin string
		kept          bool
	}{{"{}", "there", false}, {"{}", "", true}, {"", "there", true}} {
		session := c.state + c.origin
		archivetest.Add(t, a, archive.Conversation{Session: session, State: c.state, Kept: true})
		require.NoError(t, a.Update(t.Context(), func(tx *archive.Tx) error { return tx.SetOrigin(session, c.origin) }))
		stored, _, err := a.Conversation(session)
		require.NoError(t, err)
		assert.Equal(t, c.kept, stored.Kept, session)
	}
}
