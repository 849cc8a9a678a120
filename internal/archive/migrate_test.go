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

func TestFormat1EntriesAreRenewedAndRemoved(t *testing.T) {
	all, dir := migrations, t.TempDir()
	migrations = all[:1]
	a, err := Open(dir)
	migrations = all
	require.NoError(t, err)
	_, err = a.writer.Exec(`INSERT INTO conversations SELECT value, value, '', '', '', '', '', '', '', 0, 0, 0, '', '' FROM json_each('[1, 2, 3]');
		INSERT INTO records SELECT NULL, id, key + 1, key, value, 0, 0, 0, '', '', '', 'a rateLimiter 数据库', '' FROM conversations, (SELECT key, value FROM json_each('["user", "tool"]'));
		INSERT INTO words (rowid, text) SELECT id, text FROM records; INSERT INTO trigrams (rowid, text) SELECT id, text FROM records;
		UPDATE indexed SET upto = 6`)
	require.NoError(t, err)
	a.Close()

	a, err = Open(dir)
	require.NoError(t, err)
	defer a.Close()
	counts := func(word string) []int {
		counts, err := column[int](a.reader, "SELECT count(*) FROM speech(?1) UNION ALL SELECT count(*) FROM words(?1)", word)
		require.NoError(t, err)
		return counts
	}
	forget := func(session string) {
		_, err := a.Forget(t.Context(), Scope{Session: session})
		require.NoError(t, err)
	}
	forget("1")
	assert.Equal(t, []int{0, 4}, counts("ratelimiter"))
	require.NoError(t, a.Index(t.Context(), 100))
	assert.Equal(t, []int{2, 2}, counts("limiter"))
	assert.Equal(t, []int{0, 0}, counts("数据库"), "the old entries are gone")
	forget("2")
	assert.Equal(t, []int{1, 1}, counts("数据"))
	assert.Equal(t, []int{1, 1}, counts("ratelimiter"))
}
