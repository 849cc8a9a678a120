package archive_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/archive/archivetest"
	"fast-opencode-compaction/internal/search"
)

func sessionsLeft(t *testing.T, a *archive.Archive) (sessions []string) {
	conversations, err := a.Conversations()
	require.NoError(t, err)
	for _, c := range conversations {
		sessions = append(sessions, c.Session)
	}
	return sessions
}

func TestForgetTakesItsScopeAlone(t *testing.T) {
	for scope, left := range map[archive.Scope][]string{
		{Session: "a1"}: {"a2", "b1"}, {Project: "/a"}: {"b1"}, {}: nil, {Session: "unknown"}: {"a1", "a2", "b1"},
	} {
		a := archivetest.Open(t, t.TempDir())
		for _, session := range []string{"a1", "a2", "b1"} {
			archivetest.Add(t, a, archive.Conversation{Session: session, Project: "/" + session[:1], Kept: true}, archivetest.Said("text of "+session)...)
		}
		require.NoError(t, a.Index(t.Context(), archive.IdleBatch))
		count, err := a.Forget(t.Context(), scope)
		require.NoError(t, err)
		assert.Equal(t, 3-len(left), count)
		assert.ElementsMatch(t, left, sessionsLeft(t, a))
		forgotten, err := a.Forgotten()
		require.NoError(t, err)
		assert.Len(t, forgotten, count)

		archivetest.Add(t, a, archive.Conversation{Session: "new"}, archivetest.Said("later text")...)
		for _, q := range []search.Query{{Text: "text", Literal: true}, {Text: "texts"}} {
			assert.Len(t, foundTexts(t, a, q), len(left)+1)
		}
	}
}

func TestForgetLeavesNoTraceOnDisk(t *testing.T) {
	// An index stores a term without the start that it shares with the one before, so only the ends are looked for.
	traces := map[string]string{"record": "Wombat", "word index": "mbatquux", "trigram index": "龘靐", "title": "Quokka"}
	for name, scope := range map[string]archive.Scope{"conversation": {Session: "gone"}, "project": {Project: "/gone"}, "everything": {}} {
		t.Run(name, func(t *testing.T) {
			dir, prose := t.TempDir(), archivetest.NewProse()
			onDisk := func() (found []string) {
				files, err := os.ReadDir(dir)
				require.NoError(t, err)
				var all []byte
				for _, file := range files {
					data, err := os.ReadFile(filepath.Join(dir, file.Name()))
					require.NoError(t, err)
					all = append(all, data...)
				}
				for place, trace := range traces {
					if bytes.Contains(all, []byte(trace)) {
						found = append(found, place)
					}
				}
				return found
			}
			a := archivetest.Open(t, dir)
			for i := range 6 {
				archivetest.Add(t, a, archive.Conversation{Session: "stays"}, prose.Calls(10, 3000)...)
				archivetest.Add(t, a, archive.Conversation{Session: "gone", Project: "/gone", Title: "Quokka"},
					archivetest.Said(prose.Text(i*5000)+"Wombatquux 齉龘靐")...)
				if i < 5 {
					require.NoError(t, a.Index(t.Context(), archive.IdleBatch))
				}
			}
			require.Len(t, onDisk(), len(traces))

			_, err := a.Forget(t.Context(), scope)
			require.NoError(t, err)
			assert.Empty(t, onDisk())
		})
	}
}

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
