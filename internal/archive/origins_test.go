package archive_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/archive/archivetest"
)

func TestAHiddenConversationReachesNoOther(t *testing.T) {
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
	require.NoError(t, a.Update(t.Context(), func(tx *archive.Tx) error { return errors.Join(tx.SetOrigin("parent", "there"), tx.Hide("parent")) }))
	assert.False(t, inherits("later"))
	_, found, err := a.Get(archive.Scope{Project: "p"}, said[1].Ref)
	require.NoError(t, err)
	assert.False(t, found)
}

func TestAHiddenConversationStillBelongsToItsProject(t *testing.T) {
	a := archivetest.Open(t, t.TempDir())
	projectOf := func(session string) string {
		c, _, err := a.Conversation(session)
		require.NoError(t, err)
		return c.Project
	}
	for _, session := range []string{"restored", "forgotten"} {
		c := archive.Conversation{Session: session, Project: "p"}
		archivetest.Add(t, a, c, archivetest.Said("The zebrafish plan.")...)
		require.NoError(t, a.Update(t.Context(), func(tx *archive.Tx) error {
			return errors.Join(tx.SetOrigin(session, "there"), tx.Hide(session), tx.Hide(session))
		}))
		archivetest.Add(t, a, c, archivetest.Said("From another copy.")...)
		assert.Empty(t, projectOf(session))
	}
	require.NoError(t, errors.Join(a.MergeProject(t.Context(), "p", "q"), a.Keep(t.Context(), "restored")))
	assert.Equal(t, "q", projectOf("restored"))
	count, err := a.Forget(t.Context(), archive.Scope{Project: "q"})
	require.NoError(t, err)
	assert.Equal(t, 2, count)
}
