package archive_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/archive/archivetest"
)

func TestAWithdrawnConversationReachesNoOtherBeforeItIsErased(t *testing.T) {
	a := archivetest.Open(t, t.TempDir())
	said := archivetest.Add(t, a, archive.Conversation{Session: "parent", Project: "p"}, archivetest.Said("The zebrafish plan.", "In short.")...)
	inherits := func(fork string) bool {
		require.NoError(t, a.Update(t.Context(), func(tx *archive.Tx) error {
			id, err := tx.Touch(archive.Conversation{Session: fork, Project: "p"})
			require.NoError(t, err)
			return tx.Inherit(id, said[1].Ref)
		}))
		_, found, err := a.Get(archive.Scope{Session: fork}, said[0].Ref)
		require.NoError(t, err)
		return found
	}
	assert.True(t, inherits("earlier"))
	require.NoError(t, a.Update(t.Context(), func(tx *archive.Tx) error { return tx.Withdraw("parent", true) }))
	assert.False(t, inherits("later"))
	_, found, err := a.Get(archive.Scope{Project: "p"}, said[1].Ref)
	require.NoError(t, err)
	assert.False(t, found)
}
