package archive

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"

	"github.com/dustin/go-humanize"
	sqlite3 "modernc.org/sqlite/lib"
)

// Deleting is a write too, and needs room in the log. Two things see to it that a full disk has that room: a file that is
// there only to be given up, and the rule that no commit goes into the log unless the archive's file can take it from there.
const (
	reserveName  = "reserve"
	reserveBytes = 4 << 20
	ampleRoom    = 1 << 30
	leastRoom    = 4 << 20 // the log of an ordinary conversation takes this much
)

var errFull = errors.New("the disk is full")

// IsFull reports whether err says that the disk has no room.
func IsFull(err error) bool {
	return errors.Is(err, errFull) || errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) ||
		hasCode(err, sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_SHMSIZE, sqlite3.SQLITE_IOERR_WRITE)
}

// Unwritable says why nothing more can be stored in dir, which need not exist yet, or gives nil. It changes nothing.
func Unwritable(dir string) error {
	if err := writable(filepath.Join(dir, FileName)); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	for errors.Is(writable(dir), os.ErrNotExist) && dir != filepath.Dir(dir) {
		dir = filepath.Dir(dir)
	}
	if err := writable(dir); err != nil {
		return err
	}
	if free, err := room(dir); err == nil && free < leastRoom {
		return fmt.Errorf("%w (%s free)", errFull, humanize.Bytes(uint64(free)))
	}
	return nil
}

// reserve fills the reserve as far as the disk can spare it. The archive works without one.
func (a *Archive) reserve() {
	path := filepath.Join(filepath.Dir(a.path), reserveName)
	var held int64
	if file, err := os.Stat(path); err == nil {
		held = file.Size()
	}
	free, err := room(filepath.Dir(path))
	wanted := min(reserveBytes, (held+free)/3)
	if a.path == "" || a.readOnly != nil || err != nil || wanted <= held {
		return
	}
	if file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600); err == nil {
		_, _ = io.CopyN(io.NewOffsetWriter(file, held), rand.Reader, wanted-held) // a file system may compress zeros
		file.Close()
	}
}

// ReleaseReserve gives up the room that is held back for forgetting on a full disk.
func ReleaseReserve(dir string) { os.Remove(filepath.Join(dir, reserveName)) }

// logicalSize gives the size that the file will have once the log has been moved into it.
func (a *Archive) logicalSize(db querier) (int64, error) {
	return a.pageBytes(db, "page_count")
}

func (a *Archive) pageBytes(db querier, count string) (int64, error) {
	var pages, size int64
	err := errors.Join(db.QueryRow("PRAGMA "+a.schema()+"."+count).Scan(&pages), db.QueryRow("PRAGMA "+a.schema()+".page_size").Scan(&size))
	return pages * size, err
}

// checkRoom refuses a transaction that grows the archive beyond what the disk can hold. It reports whether the log must be
// moved into the file at once, before something else takes the room for that.
func (a *Archive) checkRoom(tx querier, before int64) (checkpoint bool, _ error) {
	after, err := a.logicalSize(tx)
	if err != nil || after <= before || a.path == "" {
		return false, err
	}
	file, statErr := os.Stat(a.path)
	free, err := room(filepath.Dir(a.path))
	if statErr != nil || err != nil {
		return false, nil // SQLite will find out
	}
	owed := after - file.Size()
	if free < owed+after-before { // the new pages may have yet to go into the log, too
		return false, errFull
	}
	return owed > reserveBytes/8 && free < ampleRoom, nil
}

// evenIfFull runs a removal, and if the disk is full runs it again with the reserve and with the least use of room. Free pages
// are then not overwritten, since a purge cuts them off, and the log is used again for each transaction.
func (a *Archive) evenIfFull(remove func() error) error {
	if err := remove(); !IsFull(err) || a.readOnly != nil {
		return err
	}
	ReleaseReserve(filepath.Dir(a.path))
	defer a.reserve()
	_, err := a.writer.Exec("PRAGMA secure_delete(fast); PRAGMA wal_autocheckpoint(1); PRAGMA wal_checkpoint(truncate)")
	if err == nil {
		err = remove()
	}
	_, restoreErr := a.writer.Exec("PRAGMA " + secureDelete + "; PRAGMA " + autoCheckpoint)
	return errors.Join(err, restoreErr)
}
