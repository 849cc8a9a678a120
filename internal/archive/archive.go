// Package archive keeps conversations, originals and decisions in one SQLite file that several processes can share.
package archive

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"fast-opencode-compaction/internal/filelock"
)

// FileName is the archive's name in the state folder.
const FileName = "archive.db"

const (
	lockName  = "archive.lock"
	asideMark = ".corrupt-"
	lockWait  = 3 * time.Second

	busyTimeout    = "busy_timeout(10000)"
	secureDelete   = "secure_delete(on)"        // deleted text is overwritten
	autoCheckpoint = "wal_autocheckpoint(8000)" // the sidecar checkpoints when idle, so a commit on the request path seldom has to

	writerPragmas = "_txlock=immediate&_pragma=" + busyTimeout + "&_pragma=synchronous(normal)&_pragma=foreign_keys(on)" +
		"&_pragma=" + secureDelete + "&_pragma=" + autoCheckpoint + "&_pragma=journal_size_limit(4194304)"
	readerPragmas = "_pragma=" + busyTimeout + "&_pragma=query_only(on)"
)

// ErrNewer means that a later release wrote the archive. The file has not been touched.
var ErrNewer = errors.New("it was written by a newer release; update fast-opencode-compaction to use it")

// Archive is safe for concurrent use.
type Archive struct {
	path   string // empty in memory
	file   os.FileInfo
	writer *sql.DB // one connection: SQLite has one writer, and a queue is fairer than its busy handler
	reader *sql.DB

	readOnly error                 // why it cannot be written, if it cannot
	fits     atomic.Pointer[sizes] // at which the last weighing found nothing to evict
}

// Opener opens the archive for one request to a server. A server lasts for days, in which the archive may be created,
// set aside or migrated, and a fault is then the answer to one request and not the end of the server.
type Opener func() (*Archive, error)

// With opens the archive for the length of use.
func (open Opener) With(use func(*Archive) error) error {
	a, err := open()
	if err != nil {
		return err
	}
	defer a.Close()
	return use(a)
}

// Open opens the archive in dir, and creates or migrates it as needed. One that can only be read is opened for that; see ReadOnly.
func Open(dir string) (*Archive, error) {
	a := &Archive{path: filepath.Join(dir, FileName)}
	err := filelock.With(filepath.Join(dir, "archive.lock"), lockWait, a.open)
	if err == nil {
		return a, nil
	}
	a.closePools()
	if hasCode(err, sqlite3.SQLITE_IOERR_SHMSIZE) { // whose own message names no cause
		err = errFull
	}
	err = fmt.Errorf("archive %s: %w", a.path, err)
	if !isUnwritable(err) {
		return nil, err
	}
	switch readErr := a.openReadOnly(); {
	case readErr == nil:
		a.readOnly = err
		return a, nil
	case errors.Is(readErr, ErrNewer):
		err = fmt.Errorf("archive %s: %w", a.path, readErr)
	case !errors.Is(readErr, os.ErrNotExist):
		err = fmt.Errorf("%w, nor can it be read: %v", err, readErr)
	}
	a.closePools()
	return nil, err
}

// OpenMemory gives an archive that lasts until it is closed.
func OpenMemory() (*Archive, error) {
	db, err := sql.Open("sqlite", ":memory:?_pragma=foreign_keys(on)")
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1) // each connection would be a database of its own
	a := &Archive{writer: db, reader: db}
	return a, a.migrate()
}

// URI gives SQLite's name for a file, whatever characters its path holds.
func URI(path, query string) string {
	path, _ = filepath.Abs(path)
	return (&url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: query}).String()
}

func (a *Archive) open() (err error) {
	// SQLite would create it readable by all. An existing file is not opened here: closing it would release this process's locks.
	if file, err := os.OpenFile(a.path, os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		file.Close()
	}
	if a.file, err = os.Stat(a.path); err != nil {
		return err
	}
	// SQLite would open it all the same, and leave a log with the file's mode that nobody can write later.
	if err := writable(a.path); err != nil {
		return err
	}
	if a.reader, err = sql.Open("sqlite", URI(a.path, "mode=ro&"+readerPragmas)); err != nil {
		return err
	}
	a.reader.SetMaxOpenConns(4)
	if a.writer, err = sql.Open("sqlite", URI(a.path, writerPragmas)); err != nil {
		return err
	}
	a.writer.SetMaxOpenConns(1)
	return a.migrate()
}

// formatOf gives a database's version, with ErrNewer if this release does not know it.
func formatOf(db querier, schema string) (version int, err error) {
	if err = db.QueryRow("PRAGMA " + schema + ".user_version").Scan(&version); version > len(migrations) {
		err = fmt.Errorf("format %d: %w", version, ErrNewer)
	}
	return version, err
}

func (a *Archive) migrate() error {
	version, err := formatOf(a.reader, "main")
	switch {
	case err != nil:
		return err
	case version == len(migrations):
		return nil
	case version == 0:
		if _, err := a.writer.Exec("PRAGMA page_size = 8192; PRAGMA auto_vacuum = incremental; PRAGMA journal_mode = wal"); err != nil {
			return err
		}
	}
	return a.upgrade(version)
}

func (a *Archive) upgrade(version int) error {
	return a.Update(context.Background(), func(tx *Tx) error {
		_, err := tx.sql.Exec(strings.Join(migrations[version:], "") + fmt.Sprintf("PRAGMA user_version = %d", len(migrations)))
		return err
	})
}

// Close releases the archive. A Forget that had to leave text in the files for this process to read is finished now.
func (a *Archive) Close() {
	if state, err := a.unpurged(); err == nil && state == onlyLog {
		_ = a.clearLog(context.Background(), 0) // or else by the next reader to close
	}
	a.closePools()
	a.reserve()
}

func (a *Archive) closePools() {
	for _, db := range []*sql.DB{a.reader, a.writer} {
		if db != nil {
			db.Close()
		}
	}
}

// IsCorrupt reports whether err says that the file is damaged.
func IsCorrupt(err error) bool { return hasCode(err, sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB) }

// hasCode reports whether err is SQLite's, with one of these primary or extended codes.
func hasCode(err error, codes ...int) bool {
	var cause *sqlite.Error
	return errors.As(err, &cause) && (slices.Contains(codes, cause.Code()) || slices.Contains(codes, cause.Code()&0xff))
}

// Replaced reports whether the archive's path now names another file, or none. A read-only archive may hold no lock, so
// any change to its file counts.
func (a *Archive) Replaced() bool {
	now, err := os.Stat(a.path)
	return a.path != "" && (err != nil || !os.SameFile(now, a.file) || a.readOnly != nil && !now.ModTime().Equal(a.file.ModTime()))
}

// SetAside renames a damaged archive, so that the next Open starts a new one, and gives the new name. It gives "" when
// the file is no longer the damaged one, because another process was first.
func SetAside(dir string, damaged os.FileInfo) (aside string, err error) {
	path := filepath.Join(dir, FileName)
	err = filelock.With(filepath.Join(dir, lockName), lockWait, func() error {
		if now, err := os.Stat(path); err != nil || !os.SameFile(now, damaged) {
			return nil
		}
		aside = path + asideMark + time.Now().UTC().Format(asideTime)
		for _, suffix := range []string{"-wal", "-shm", ""} {
			if err := os.Rename(path+suffix, aside+suffix); err != nil && !errors.Is(err, os.ErrNotExist) {
				return err
			}
		}
		return nil
	})
	return aside, err
}

// SetAsideFiles gives the paths of what SetAside has left in dir, logs included.
func SetAsideFiles(dir string) (paths []string) {
	entries, _ := os.ReadDir(dir) // a folder that cannot be listed has failed its caller already
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), FileName+asideMark) {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

// Checkpoint moves the write-ahead log into the file, without waiting for anyone, and fills the reserve.
func (a *Archive) Checkpoint(ctx context.Context) error {
	if a.readOnly != nil {
		return a.readOnly
	}
	_, err := a.writer.ExecContext(ctx, "PRAGMA wal_checkpoint(passive)")
	if err == nil {
		a.reserve()
	}
	return err
}
