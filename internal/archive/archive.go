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
	"strings"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"fast-opencode-compaction/internal/filelock"
)

// FileName is the archive's name in the state folder.
const FileName = "archive.db"

const (
	lockName = "archive.lock"
	lockWait = 3 * time.Second

	// Deleted text is overwritten. The sidecar checkpoints when idle, so that a commit on the request path seldom has to.
	writerPragmas = "_txlock=immediate&_pragma=busy_timeout(10000)&_pragma=synchronous(normal)&_pragma=foreign_keys(on)" +
		"&_pragma=secure_delete(on)&_pragma=wal_autocheckpoint(8000)&_pragma=journal_size_limit(4194304)"
	readerPragmas = "_pragma=busy_timeout(10000)&_pragma=query_only(on)"
)

// ErrNewer means that a later release wrote the archive. The file has not been touched.
var ErrNewer = errors.New("it was written by a newer release; update fast-opencode-compaction to use it")

// Archive is safe for concurrent use.
type Archive struct {
	path   string // empty in memory
	file   os.FileInfo
	writer *sql.DB // one connection: SQLite has one writer, and a queue is fairer than its busy handler
	reader *sql.DB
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

// Open opens the archive in dir, and creates or migrates it as needed.
func Open(dir string) (*Archive, error) {
	a := &Archive{path: filepath.Join(dir, FileName)}
	if err := filelock.With(filepath.Join(dir, lockName), lockWait, a.open); err != nil {
		a.Close()
		return nil, fmt.Errorf("archive %s: %w", a.path, err)
	}
	return a, nil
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

// Format gives the file's version, with ErrNewer if this release does not know it.
func Format(db querier) (version int, err error) {
	if err = db.QueryRow("PRAGMA user_version").Scan(&version); version > len(migrations) {
		err = fmt.Errorf("format %d: %w", version, ErrNewer)
	}
	return version, err
}

func (a *Archive) migrate() error {
	version, err := Format(a.reader)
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
	return a.Update(context.Background(), func(tx *Tx) error {
		_, err := tx.sql.Exec(strings.Join(migrations[version:], "") + fmt.Sprintf("PRAGMA user_version = %d", len(migrations)))
		return err
	})
}

// Close releases the archive.
func (a *Archive) Close() {
	for _, db := range []*sql.DB{a.reader, a.writer} {
		if db != nil {
			db.Close()
		}
	}
}

// IsCorrupt reports whether err says that the file is damaged.
func IsCorrupt(err error) bool {
	cause, ok := errors.AsType[*sqlite.Error](err)
	return ok && (cause.Code()&0xff == sqlite3.SQLITE_CORRUPT || cause.Code()&0xff == sqlite3.SQLITE_NOTADB)
}

// Replaced reports whether the archive's path now names another file, or none.
func (a *Archive) Replaced() bool {
	now, err := os.Stat(a.path)
	return a.path != "" && (err != nil || !os.SameFile(now, a.file))
}

// SetAside renames a damaged archive, so that the next Open starts a new one, and gives the new name. It gives "" when
// the file is no longer the damaged one, because another process was first.
func SetAside(dir string, damaged os.FileInfo) (aside string, err error) {
	path := filepath.Join(dir, FileName)
	err = filelock.With(filepath.Join(dir, lockName), lockWait, func() error {
		if now, err := os.Stat(path); err != nil || !os.SameFile(now, damaged) {
			return nil
		}
		aside = path + ".corrupt-" + time.Now().UTC().Format("20060102T150405.000")
		for _, suffix := range []string{"-wal", "-shm", ""} {
			if err := os.Rename(path+suffix, aside+suffix); err != nil && !errors.Is(err, os.ErrNotExist) {
				return err
			}
		}
		return nil
	})
	return aside, err
}

// Checkpoint moves the write-ahead log into the file, without waiting for anyone.
func (a *Archive) Checkpoint(ctx context.Context) error {
	_, err := a.writer.ExecContext(ctx, "PRAGMA wal_checkpoint(passive)")
	return err
}
