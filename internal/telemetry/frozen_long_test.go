//go:build long

package telemetry

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRecordGivesUpOnALockThatIsNeverReleased(t *testing.T) {
	dir := t.TempDir()
	var heard notices
	r := Open(dir, heard.add)
	require.NoError(t, locked(filepath.Join(dir, LedgerFile), func() error {
		r.Record(pruned())
		return nil
	}))
	r.Close()
	require.Len(t, heard.messages, 1)
	assert.Contains(t, heard.messages[0], "another process has held")
	assert.EqualValues(t, 1, stats(t, dir).Changed)
}
