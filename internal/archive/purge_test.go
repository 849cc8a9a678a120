package archive

import (
	"bytes"
	"errors"
	"math"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fast-opencode-compaction/internal/conversation"
)

func TestUpkeepEndsAForgetThatWasCutOff(t *testing.T) {
	a, err := Open(t.TempDir())
	require.NoError(t, err)
	defer a.Close()
	var id ID
	require.NoError(t, a.Update(t.Context(), func(tx *Tx) (err error) {
		id, err = tx.Touch(Conversation{Session: "s"})
		return errors.Join(err, tx.Append(id, conversation.Record{Text: "wombatquux"}))
	}))
	require.NoError(t, a.Index(t.Context(), IdleBatch))
	onDisk := func() bool {
		require.NoError(t, a.Checkpoint(t.Context()))
		data, err := os.ReadFile(a.path)
		require.NoError(t, err)
		return bytes.Contains(data, []byte("mbatquux"))
	}

	require.NoError(t, a.remove(t.Context(), id, "[]"))
	require.True(t, onDisk())
	_, err = a.Evict(t.Context(), math.MaxInt64)
	require.NoError(t, err)
	assert.False(t, onDisk())
}
