package archive

import (
	"context"
	"slices"
)

// Forget removes the conversations in scope with all that they hold, overwrites it on disk, and notes them so that no import
// brings them back. It gives how many there were.
func (a *Archive) Forget(ctx context.Context, scope Scope) (int, error) {
	const inScope = "FROM conversations WHERE ?1 IN ('', session) AND ?2 IN ('', project)"
	var ids []ID
	err := a.Update(ctx, func(tx *Tx) (err error) {
		if ids, err = column[ID](tx.sql, "SELECT id "+inScope, scope.Session, scope.Project); err != nil {
			return err
		}
		if err := tx.exec("INSERT OR IGNORE INTO forgotten SELECT session "+inScope, scope.Session, scope.Project); err != nil || scope != (Scope{}) {
			return err
		}
		_, err = tx.sql.Exec(`INSERT INTO words (words) VALUES ('delete-all'); INSERT INTO trigrams (trigrams) VALUES ('delete-all');
			DELETE FROM records`)
		return err
	})
	for _, id := range ids {
		if err == nil {
			err = a.remove(ctx, id)
		}
	}
	if err != nil || len(ids) == 0 {
		return 0, err
	}
	return len(ids), a.shrink(ctx)
}

// Forgotten gives the sessions that Forget has removed.
func (a *Archive) Forgotten() (map[string]bool, error) {
	sessions, err := column[string](a.reader, "SELECT session FROM forgotten")
	forgotten := make(map[string]bool, len(sessions))
	for _, session := range sessions {
		forgotten[session] = true
	}
	return forgotten, err
}

// remove works in short transactions, since taking text out of an index is slow and other processes may be waiting.
func (a *Archive) remove(ctx context.Context, id ID) error {
	for done := false; !done; {
		err := a.Update(ctx, func(tx *Tx) error {
			texts, err := tx.indexTexts(4*IdleBatch, "conversation = ? AND id <= (SELECT upto FROM indexed)", id)
			if err != nil {
				return err
			}
			if done = len(texts) == 0; done {
				_, err := tx.sql.Exec("DELETE FROM records WHERE conversation = ?1; DELETE FROM conversations WHERE id = ?1", id)
				return err
			}
			for _, text := range texts {
				if err := tx.exec("DELETE FROM records WHERE id = ?", text.id); err != nil {
					return err
				}
			}
			return tx.writeIndexes(texts, true)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// shrink returns free pages to the file system, and empties the log, which still holds what was deleted.
func (a *Archive) shrink(ctx context.Context) error {
	_, err := a.writer.ExecContext(ctx, "PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(truncate)")
	return err
}

// Size gives the bytes in use.
func (a *Archive) Size() (int64, error) {
	var size int64
	err := a.reader.QueryRow("SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size").Scan(&size)
	return size, err
}

// Evict removes the conversations unused for longest until the archive fits in limit bytes, and gives how many went.
// Kept conversations stay, and so do the sessions in spare.
func (a *Archive) Evict(ctx context.Context, limit int64, spare ...string) (int, error) {
	size, err := a.Size()
	if err != nil || size <= limit {
		return 0, err
	}
	type candidate struct {
		id      ID
		session string
	}
	candidates, err := collect(a.reader, func(c *candidate) []any { return []any{&c.id, &c.session} },
		"SELECT id, session FROM conversations WHERE NOT kept ORDER BY used, id")
	evicted := 0
	for _, c := range candidates {
		if err != nil || size <= limit {
			break
		}
		if slices.Contains(spare, c.session) {
			continue
		}
		if err = a.remove(ctx, c.id); err == nil {
			evicted++
			size, err = a.Size()
		}
	}
	if err == nil && evicted > 0 {
		err = a.shrink(ctx)
	}
	return evicted, err
}
