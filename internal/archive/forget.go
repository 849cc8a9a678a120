package archive

import (
	"context"
	"slices"
	"strconv"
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
	return len(ids), a.purge(ctx)
}

// Forgotten gives the sessions that Forget has removed.
func (a *Archive) Forgotten() (map[string]bool, error) {
	forgotten, session := map[string]bool{}, ""
	return forgotten, scan(a.reader, "SELECT session FROM forgotten", nil, []any{&session}, func() bool { forgotten[session] = true; return true })
}

// remove deletes a conversation, and leaves its traces for purge.
func (a *Archive) remove(ctx context.Context, id ID) error {
	return a.inSteps(ctx, func(tx *Tx) (bool, error) {
		if err := tx.exec("UPDATE indexed SET unpurged = unpurged + 1"); err != nil {
			return false, err
		}
		texts, err := tx.indexTexts(2*IdleBatch, "conversation = ? AND id <= (SELECT upto FROM indexed)", id)
		if err != nil {
			return false, err
		}
		if len(texts) == 0 {
			_, err := tx.sql.Exec("DELETE FROM records WHERE conversation = ?1; DELETE FROM conversations WHERE id = ?1", id)
			return false, err
		}
		for _, text := range texts {
			if err := tx.exec("DELETE FROM records WHERE id = ?", text.id); err != nil {
				return false, err
			}
		}
		return true, tx.writeIndexes(texts, true)
	})
}

// purge clears what was removed out of the indexes and the log, and returns free pages to the file system.
// If it is cut off, the next one starts again.
func (a *Archive) purge(ctx context.Context) error {
	removals, err := only(column[int64](a.reader, "SELECT unpurged FROM indexed"))
	if err != nil || removals == 0 {
		return err
	}
	for _, table := range indexes {
		if err := a.rewriteIndex(ctx, table); err != nil {
			return err
		}
	}
	err = a.inSteps(ctx, func(tx *Tx) (bool, error) {
		const stepPages = 256
		freed, err := only(column[int](tx.sql, "SELECT min(freelist_count, ?) * (auto_vacuum = 2) FROM pragma_freelist_count, pragma_auto_vacuum", stepPages))
		switch {
		case err != nil:
			return false, err
		case freed == 0: // a removal that came meanwhile keeps the count above 0
			return false, tx.exec("UPDATE indexed SET unpurged = 0 WHERE unpurged = ?", removals)
		}
		return true, tx.exec("PRAGMA incremental_vacuum(" + strconv.Itoa(freed) + ")")
	})
	if err == nil {
		_, err = a.writer.ExecContext(ctx, "PRAGMA wal_checkpoint(truncate)")
	}
	return err
}

// size gives the bytes in use.
func (a *Archive) size() (int64, error) {
	return only(column[int64](a.reader, "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size"))
}

// Evict removes the conversations unused for longest until the archive fits in limit bytes, and gives how many went.
// Kept conversations stay, and so do the sessions in spare. It also ends the work of a Forget that was cut off.
func (a *Archive) Evict(ctx context.Context, limit int64, spare ...string) (evicted int, _ error) {
	for {
		if err := a.purge(ctx); err != nil {
			return evicted, err
		}
		ids, err := a.surplus(limit, spare)
		if err != nil || len(ids) == 0 {
			return evicted, err
		}
		for _, id := range ids {
			if err := a.remove(ctx, id); err != nil {
				return evicted, err
			}
			evicted++
		}
	}
}

// surplus chooses what to evict from an archive above its limit. The indexes shrink only in a purge, which is slow, so it
// goes by each conversation's share of the content, and aims a twentieth lower to put the next purge off.
func (a *Archive) surplus(limit int64, spare []string) ([]ID, error) {
	size, err := a.size()
	if err != nil || size <= limit {
		return nil, err
	}
	evictable := func(session string) bool { return !slices.Contains(spare, session) }
	// Imports alone may pass the limit, and then weighing them all again after every request would be in vain.
	sessions, err := column[string](a.reader, "SELECT session FROM conversations WHERE NOT kept LIMIT ?", len(spare)+1)
	if err != nil || !slices.ContainsFunc(sessions, evictable) {
		return nil, err
	}
	type candidate struct {
		id      ID
		session string
		share   float64
	}
	candidates, err := collect(a.reader, func(c *candidate) []any { return []any{&c.id, &c.session, &c.share} }, `
		WITH weighed AS MATERIALIZED (SELECT id, session, kept, used, 1000
			+ (SELECT total(100 + octet_length(input) + octet_length(text) + octet_length(files)) FROM records WHERE conversation = c.id)
			+ (SELECT total(octet_length(body)) FROM prunes WHERE conversation = c.id) AS bytes FROM conversations AS c)
		SELECT id, session, bytes / (SELECT total(bytes) FROM weighed) FROM weighed WHERE NOT kept ORDER BY used, id`)
	var ids []ID
	excess := 1 - 0.95*float64(limit)/float64(size)
	for _, c := range candidates {
		if excess > 0 && evictable(c.session) {
			ids, excess = append(ids, c.id), excess-c.share
		}
	}
	return ids, err
}
