package archive

import (
	"database/sql"
	"errors"
	"io/fs"
	"os"
	"regexp"
	"runtime"
	"strings"
	"syscall"

	sqlite3 "modernc.org/sqlite/lib"
)

// ReadOnly says why the archive could be opened only for reading, or gives nil. Every write then fails with that error.
func (a *Archive) ReadOnly() error { return a.readOnly }

// Continues reports whether a has all that was stored in earlier: it is that archive, or its file opened again to write.
func (a *Archive) Continues(earlier *Archive) bool {
	return a == earlier || earlier.readOnly != nil && os.SameFile(a.file, earlier.file)
}

func isUnwritable(err error) bool {
	return IsFull(err) || errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) ||
		hasCode(err, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN)
}

// OpenUntouched gives the file at path as the schema "stored" of a database in memory, and its format. It creates no file,
// so it works on a full disk and a read-only one.
func OpenUntouched(path string) (db *sql.DB, version int, err error) {
	// Without a log, nobody has it open and SQLite would create one.
	ways := []struct{ query, locking string }{{"immutable=1", "normal"}}
	if _, err := os.Stat(path + "-wal"); err == nil {
		// A log's index is in a shared file. Where that is missing and cannot be made, only the exclusive mode keeps it in memory.
		unlocked := "unix-none"
		if runtime.GOOS == "windows" {
			unlocked = "win32-none"
		}
		ways = []struct{ query, locking string }{{"", "normal"}, {"vfs=" + unlocked, "exclusive"}}
	}
	for _, way := range ways {
		if db, err = sql.Open("sqlite", ":memory:?_pragma="+busyTimeout+"&_pragma=locking_mode("+way.locking+")"); err != nil {
			return nil, 0, err
		}
		db.SetMaxOpenConns(1) // each connection would be a database of its own
		if _, err = db.Exec("ATTACH ? AS stored", URI(path, "mode=ro&"+way.query)); err == nil {
			if version, err = formatOf(db, "stored"); err == nil {
				return db, version, nil
			}
		}
		if db.Close(); !isUnwritable(err) {
			break
		}
	}
	return nil, 0, err
}

// openReadOnly migrates an older format in memory. A table there hides the stored one of the same name, so only those that
// the migrations change are copied.
func (a *Archive) openReadOnly() (err error) {
	if a.file, err = os.Stat(a.path); err != nil {
		return err
	}
	db, version, err := OpenUntouched(a.path)
	if err != nil {
		return err
	}
	a.reader, a.writer = db, db
	copied := map[string]bool{}
	for _, match := range changedTable.FindAllStringSubmatch(strings.Join(migrations[version:], ""), -1) {
		copied[match[1]] = true
	}
	type table struct{ name, definition string }
	tables, err := collect(db, func(t *table) []any { return []any{&t.name, &t.definition} }, "SELECT name, sql FROM stored.sqlite_schema WHERE type = 'table'")
	for _, t := range tables {
		if copied[t.name] && err == nil {
			_, err = db.Exec(t.definition + "; INSERT INTO main." + t.name + " SELECT * FROM stored." + t.name)
		}
	}
	if err != nil {
		return err
	}
	return a.upgrade(version)
}

var changedTable = regexp.MustCompile(`\b(?:ALTER TABLE|DROP TABLE|UPDATE|INTO|DELETE FROM|INDEX \w+ ON) (\w+)`)

// schema names the archive's file among its connections' databases.
func (a *Archive) schema() string {
	if a.readOnly != nil {
		return "stored"
	}
	return "main"
}
