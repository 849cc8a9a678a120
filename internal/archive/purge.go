package archive

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"strconv"
	"time"
)

// indexed.unpurged counts the removals whose traces are still on disk, or is onlyLog.
const (
	onlyLog      = -1 // what is left is the older pages that the log and the file keep for a reader
	countRemoval = "UPDATE indexed SET unpurged = max(unpurged, 0) + 1"
)

const readerWait = 5 * time.Second

// ErrStillRead means that removed text has to stay in the files while a reader, such as an export, sees it. It is overwritten
// when that reader closes the archive, or by the next Forget or Evict.
var ErrStillRead = errors.New("another program is still reading the archive as it was")

func (a *Archive) unpurged() (int64, error) {
	return only(column[int64](a.reader, "SELECT unpurged FROM indexed"))
}

// purge clears what was removed out of the indexes, the pages and the log, and returns free pages to the file system.
// If it is cut off, the next one starts again.
func (a *Archive) purge(ctx context.Context, wait time.Duration) error {
	removals, err := a.unpurged()
	if err != nil || removals == 0 {
		return err
	}
	if removals == onlyLog {
		return a.clearLog(ctx, wait)
	}
	for _, table := range indexes {
		if err := a.rewriteIndex(ctx, table); err != nil {
			return err
		}
	}
	if err := a.shrink(ctx); err != nil {
		return err
	}
	if err := a.clearGaps(ctx); err != nil {
		return err
	}
	// A removal that came meanwhile keeps the count.
	err = a.Update(ctx, func(tx *Tx) error {
		return tx.exec("UPDATE indexed SET unpurged = ? WHERE unpurged = ?", onlyLog, removals)
	})
	if err != nil {
		return err
	}
	return a.clearLog(ctx, wait)
}

func (a *Archive) shrink(ctx context.Context) error {
	const stepPages = 64
	return a.inSteps(ctx, func(tx *Tx) (bool, error) {
		free, err := only(column[int](tx.sql, "SELECT min(freelist_count, ?) * (auto_vacuum = 2) FROM pragma_freelist_count, pragma_auto_vacuum", stepPages))
		if err != nil || free == 0 {
			return false, err
		}
		return true, tx.exec("PRAGMA incremental_vacuum(" + strconv.Itoa(free) + ")")
	})
}

// clearGaps zeroes the unused middle of every leaf page. SQLite leaves copies of rows there when it moves them to another
// page, and secure_delete overwrites only the row itself. See https://sqlite.org/fileformat.html#b_tree_pages.
func (a *Archive) clearGaps(ctx context.Context) error {
	const (
		stepPages            = 2048
		stepWrites           = 64
		indexLeaf, tableLeaf = 10, 13 // no other kind of page starts with these bytes
		header               = 8
	)
	number := 1 // the first page holds only the schema
	return a.inSteps(ctx, func(tx *Tx) (bool, error) {
		pages, err := only(column[int](tx.sql, "PRAGMA page_count"))
		if err != nil {
			return false, err
		}
		read, err := tx.sql.Prepare("SELECT data FROM sqlite_dbpage WHERE pgno = ?")
		if err != nil {
			return false, err
		}
		for last, writes := min(pages, number+stepPages), 0; number < last && writes < stepWrites; {
			number++
			var page []byte
			if err := read.QueryRow(number).Scan(&page); err != nil {
				return false, err
			}
			from, to := header+2*int(binary.BigEndian.Uint16(page[3:])), int(binary.BigEndian.Uint16(page[5:]))
			if page[0] != indexLeaf && page[0] != tableLeaf || from >= to || to > len(page) || slices.Max(page[from:to]) == 0 {
				continue
			}
			clear(page[from:to])
			if err := tx.exec("UPDATE sqlite_dbpage SET data = ? WHERE pgno = ?", page, number); err != nil {
				return false, err
			}
			writes++
		}
		return number < pages, nil
	})
}

// clearLog moves the log into the file and empties it, which it can once every reader sees the newest pages.
func (a *Archive) clearLog(ctx context.Context, wait time.Duration) error {
	if a.readOnly != nil {
		return a.readOnly
	}
	for deadline := time.Now().Add(wait); ; time.Sleep(50 * time.Millisecond) {
		switch busy, err := a.truncateLog(ctx); {
		case err != nil:
			return err
		case !busy:
			return a.Update(ctx, func(tx *Tx) error { return tx.exec("UPDATE indexed SET unpurged = 0 WHERE unpurged = ?", onlyLog) })
		case time.Now().After(deadline):
			return ErrStillRead
		}
	}
}

// truncateLog waits only a moment for readers, since it keeps every writer out meanwhile.
func (a *Archive) truncateLog(ctx context.Context) (busy bool, err error) {
	conn, err := a.writer.Conn(ctx)
	if err != nil {
		return false, err
	}
	defer conn.Close()
	ctx = context.WithoutCancel(ctx)
	if _, err = conn.ExecContext(ctx, "PRAGMA wal_checkpoint(passive); PRAGMA busy_timeout(20)"); err == nil {
		err = conn.QueryRowContext(ctx, "PRAGMA wal_checkpoint(truncate)").Scan(&busy, new(int), new(int))
	}
	_, restoreErr := conn.ExecContext(ctx, "PRAGMA "+busyTimeout)
	return busy, errors.Join(err, restoreErr)
}
