package doctor

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/archive/archivetest"
)

func TestADiskThatTakesNothingIsAProblem(t *testing.T) {
	if !archivetest.CanMount(t) {
		return
	}
	for fault, spoil := range map[string]func(testing.TB, string){"disk is full": archivetest.FillDisk, "read-only": archivetest.MakeReadOnly} {
		for _, used := range []bool{false, true} {
			disk := archivetest.Disk(t, 16<<20)
			dir := filepath.Join(disk, "state")
			examine := func() Finding { return only(t, func(c check) { checkArchive(t.Context(), c, dir) }) }
			if used {
				archivetest.Open(t, dir).Close()
			}
			assert.Equal(t, OK, examine().Status)
			spoil(t, disk)
			assert.Equal(t, Problem, examine().Status)
			assert.Contains(t, examine().Message, fault)
		}
	}
}

func TestAnArchiveThatWasSetAsideIsNamed(t *testing.T) {
	dir, r := t.TempDir(), &Report{}
	aside := filepath.Join(dir, archive.FileName+".corrupt-20260301T120000.000")
	require.NoError(t, os.WriteFile(aside, nil, 0o600))
	checkArchive(t.Context(), r.check(openCode, "archive"), dir)
	assert.Equal(t, Warning, r.Findings[0].Status)
	assert.Contains(t, r.Findings[0].Message, aside)
}
