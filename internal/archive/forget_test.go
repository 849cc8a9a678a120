package archive_test

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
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

// holding gives the files in dir that hold text.
func holding(t *testing.T, dir, text string) (names []string) {
	files, err := os.ReadDir(dir)
	require.NoError(t, err)
	for _, file := range files {
		if strings.HasSuffix(file.Name(), "-shm") { // it has no text, and closing it would release this process's locks
			continue
		}
		data, err := os.ReadFile(filepath.Join(dir, file.Name()))
		require.NoError(t, err)
		if bytes.Contains(data, []byte(text)) {
			names = append(names, file.Name())
		}
	}
	return names
}

// Short records of several conversations share pages, and each Forget moves those of the others about.
func TestForgetLeavesNoCopyOfARowThatWasMoved(t *testing.T) {
	for _, seed := range []uint64{2, 9, 10} {
		dir, random, prose := t.TempDir(), rand.New(rand.NewPCG(seed, 1)), archivetest.NewProse()
		a := archivetest.Open(t, dir)
		for i := range 900 {
			session := strconv.Itoa(random.IntN(6))
			text := strings.Repeat("Qzmark"+session+"Q ", 1+random.IntN(1<<random.IntN(8))) + prose.Text(random.IntN(200))
			if archivetest.Add(t, a, archive.Conversation{Session: session}, archivetest.Said(text)...); i%300 == 0 {
				require.NoError(t, a.Index(t.Context(), 1<<20))
			}
		}
		for _, session := range []string{"0", "1", "2", "3", "4"} {
			_, err := a.Forget(t.Context(), archive.Scope{Session: session})
			require.NoError(t, err)
			assert.Empty(t, holding(t, dir, "Qzmark"+session+"Q"), "seed %d, session %s", seed, session)
		}
		requireIntact(t, a)
	}
}

func requireIntact(t *testing.T, a *archive.Archive) archive.Inspection {
	inspection, err := a.Inspect(t.Context())
	require.NoError(t, err)
	require.Empty(t, inspection.Problems)
	return inspection
}

func TestForgetDuringAReadSaysSoAndEndsWithIt(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	a, reader := archivetest.Open(t, dir), archivetest.Open(t, dir)
	archivetest.Add(t, a, archive.Conversation{Session: "gone"}, archivetest.Said("Wombat")...)
	require.NoError(t, reader.History("gone", 0, func(archive.Hit) bool {
		_, err := a.Forget(t.Context(), archive.Scope{Session: "gone"})
		assert.ErrorIs(t, err, archive.ErrStillRead)
		assert.Empty(t, sessionsLeft(t, a))
		assert.NotEmpty(t, holding(t, dir, "Wombat"))
		return false
	}))
	reader.Close()
	assert.Empty(t, holding(t, dir, "Wombat"))
	_, err := a.Forget(t.Context(), archive.Scope{Session: "gone"})
	assert.NoError(t, err)
}
