package archive

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestMigrationIsWholeOrAbsent(t *testing.T) {
	released := slices.Clip(migrations)
	defer func() { migrations = released }()
	dir := t.TempDir()
	a, err := Open(dir)
	require.NoError(t, err)
	require.NoError(t, a.Update(t.Context(), func(tx *Tx) error {
		_, err := tx.Touch(Conversation{Session: "s", Title: "old"})
		return err
	}))
	a.Close()

	const next = "UPDATE conversations SET title = title || ', migrated';"
	migrations = append(released, next, "NOT SQL;")
	_, err = Open(dir)
	require.Error(t, err)

	migrations = append(released, next)
	for range 2 {
		a, err := Open(dir)
		require.NoError(t, err)
		version, err := formatOf(a.reader, "main")
		require.NoError(t, err)
		assert.Equal(t, len(released)+1, version)
		c, _, err := a.Conversation("s")
		require.NoError(t, err)
		assert.Equal(t, "old, migrated", c.Title)
		a.Close()
	}
}
