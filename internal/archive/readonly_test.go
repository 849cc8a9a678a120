package archive

import (
	"database/sql"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnOlderFormatReadsTheSameWithoutBeingMigrated(t *testing.T) {
	path := filepath.Join(t.TempDir(), FileName)
	db, err := sql.Open("sqlite", URI(path, ""))
	require.NoError(t, err)
	_, err = db.Exec("PRAGMA journal_mode = wal;" + migrations[0] + `PRAGMA user_version = 1;
		INSERT INTO conversations VALUES (1, 's', 'pi', '/p', '/p', 'Title', '', '', '', 1, 2, 0, '', '');
		INSERT INTO records VALUES (1, 1, 1, 7, 'user', 1, 1, 0, '', 'm#0', '', 'wombat', '')`)
	require.NoError(t, err)
	require.NoError(t, db.Close())
	export := func(a *Archive) string {
		defer a.Close()
		var out strings.Builder
		_, err := a.Export(t.Context(), &out)
		require.NoError(t, err)
		return out.String()
	}

	untouched := &Archive{path: path}
	require.NoError(t, untouched.openReadOnly())
	untouched.readOnly = os.ErrPermission
	copied, err := column[string](untouched.reader, "SELECT name FROM main.sqlite_schema WHERE name IN ('records', 'nodes', 'words')")
	require.NoError(t, err)
	assert.Empty(t, copied, "a migration that changes these would copy the whole archive into memory")
	read := export(untouched)
	assert.Contains(t, read, "wombat")

	migrated, err := Open(filepath.Dir(path))
	require.NoError(t, err)
	assert.Equal(t, export(migrated), read)
}
