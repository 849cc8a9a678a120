package archive_test

import (
	"errors"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/archive/archivetest"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/search"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestForgetWorksOnAFullDisk(t *testing.T) {
	if !archivetest.CanMount(t) {
		return
	}
	for _, scope := range []archive.Scope{{Session: "0"}, {Project: "/0"}, {}} {
		for _, ownDoing := range []bool{true, false} {
			dir, prose := archivetest.Disk(t, 24<<20), archivetest.NewProse()
			a := archivetest.Open(t, dir)
			archivetest.Add(t, a, archive.Conversation{Session: "0", Project: "/0"}, append(prose.Calls(150, 4000), archivetest.Said("Wombat")...)...)
			archivetest.Add(t, a, archive.Conversation{Session: "1"}, prose.Calls(150, 4000)...)
			require.NoError(t, errors.Join(a.Index(t.Context(), 1<<20), a.Checkpoint(t.Context())))
			// One record that is larger than the reserve, and is never indexed.
			archivetest.Add(t, a, archive.Conversation{Session: "0"}, archivetest.Said(strings.Repeat("Wombat ", 5<<20/7))...)
			require.NoError(t, archive.Unwritable(dir))
			for i := 0; ownDoing; i++ {
				err := a.Update(t.Context(), func(tx *archive.Tx) error {
					id, err := tx.Touch(archive.Conversation{Session: "1"})
					return errors.Join(err, tx.Append(id, conversation.Record{Source: strconv.Itoa(i), Text: strings.Repeat("x", 1<<17)}))
				})
				if err != nil {
					require.True(t, archive.IsFull(err), err)
					break
				}
			}
			if !ownDoing {
				require.NoError(t, a.Checkpoint(t.Context()))
				archivetest.FillDisk(t, dir)
				assert.True(t, archive.IsFull(archive.Unwritable(dir)))
			}

			_, err := a.Forget(t.Context(), scope)
			require.NoError(t, err, "%v, filled by the archive: %v", scope, ownDoing)
			assert.Empty(t, holding(t, dir, "Wombat"))
			assert.Equal(t, scope != archive.Scope{}, slices.Contains(sessionsLeft(t, a), "1"))
			archivetest.Add(t, a, archive.Conversation{Session: "new"}, prose.Calls(10, 4000)...)
		}
	}
}

func TestAReadOnlyArchiveCanBeRead(t *testing.T) {
	if !archivetest.CanMount(t) {
		return
	}
	source := t.TempDir()
	live := archivetest.Open(t, source)
	archivetest.Add(t, live, archive.Conversation{Session: "s"}, archivetest.Said("an indexed wombat")...)
	require.NoError(t, errors.Join(live.Index(t.Context(), archive.IdleBatch), live.Checkpoint(t.Context())))
	archivetest.Add(t, live, archive.Conversation{Session: "s"}, archivetest.Said("a wombat in the log")...)

	// As after a clean exit, in a backup that skips the log's index, and after a kill.
	for _, suffixes := range [][]string{{""}, {"", "-wal"}, {"", "-wal", "-shm"}} {
		for fault, spoil := range map[string]func(testing.TB, string){"read-only": archivetest.MakeReadOnly, "full": archivetest.FillDisk} {
			dir := archivetest.Disk(t, 4<<20)
			for _, suffix := range suffixes {
				require.NoError(t, exec.Command("cp", filepath.Join(source, archive.FileName+suffix), dir).Run())
			}
			spoil(t, dir)
			assert.Error(t, archive.Unwritable(dir))
			a, records := archivetest.Open(t, dir), min(2, len(suffixes))
			assert.Len(t, foundTexts(t, a, search.Query{Text: "wombat"}), records, suffixes)
			assert.Equal(t, records, strings.Count(export(t, a), "wombat"))
			inspection := requireIntact(t, a)
			assert.Equal(t, requireIntact(t, live).Format, inspection.Format)
			assert.Greater(t, inspection.UsedBytes, int64(100_000))
			if fault == "read-only" {
				assert.ErrorIs(t, a.Keep(t.Context(), "s"), syscall.EROFS)
			}
		}
	}
}
