package archive

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"fast-opencode-compaction/internal/textutil"
)

// Forget removes the conversations in the scopes with all that they hold, overwrites it on disk, and notes them so that no
// import brings them back. It gives how many there were. With ErrStillRead they are gone, but not yet overwritten.
func (a *Archive) Forget(ctx context.Context, scopes ...Scope) (count int, err error) {
	seen := map[ID]bool{} // the work may be done twice
	err = a.evenIfFull(func() error {
		for _, scope := range scopes {
			ids, err := a.markForgotten(ctx, scope)
			for _, id := range ids {
				if seen[id] = true; err == nil {
					err = a.remove(ctx, id, "[]")
				}
			}
			if err == nil && scope.Session == "" {
				err = a.Update(ctx, func(tx *Tx) error { return tx.dropProjects(scope.Project) })
			}
			if err != nil {
				return err
			}
		}
		return a.purge(ctx, readerWait)
	})
	return len(seen), err
}

func (a *Archive) markForgotten(ctx context.Context, scope Scope) (ids []ID, _ error) {
	const inScope = "FROM conversations WHERE ?1 IN ('', session) AND ?2 IN ('', " + ownProject + ")"
	err := a.Update(ctx, func(tx *Tx) (err error) {
		if ids, err = column[ID](tx.sql, "SELECT id "+inScope, scope.Session, scope.Project); err != nil {
			return err
		}
		if err := tx.unshare(scope); err != nil {
			return err
		}
		if err := tx.exec("INSERT INTO erasures VALUES (?, ?, iif(? = '', '', ?))", time.Now().UnixNano(), scope.Session, scope.Project, digest(scope.Project)); err != nil {
			return err
		}
		if err := tx.exec("INSERT OR IGNORE INTO forgotten SELECT session "+inScope, scope.Session, scope.Project); err != nil || scope != (Scope{}) {
			return err
		}
		_, err = tx.sql.Exec(`INSERT INTO words (words) VALUES ('delete-all'); INSERT INTO trigrams (trigrams) VALUES ('delete-all');
			INSERT INTO speech (speech) VALUES ('delete-all'); DELETE FROM vectors; DELETE FROM records; ` + countRemoval)
		return err
	})
	return ids, err
}

// Forgotten gives the sessions that Forget has removed.
func (a *Archive) Forgotten() (map[string]bool, error) {
	forgotten, session := map[string]bool{}, ""
	return forgotten, scan(a.reader, "SELECT session FROM forgotten", nil, []any{&session}, func() bool { forgotten[session] = true; return true })
}

const erasureTable = `
CREATE TABLE erasures (time INTEGER NOT NULL, session TEXT NOT NULL, project TEXT NOT NULL);
CREATE INDEX erasures_in_order ON erasures (time);
`

// Erasure is one call of Forget, in any process. It covers conversations that the archive never had, too.
type Erasure struct {
	session, project string // the latter as a digest; "" for any
	Time             int64  // Unix nanoseconds
}

// Covers reports whether c is among what was to be forgotten.
func (e Erasure) Covers(c Conversation) bool {
	return (e.session == "" || e.session == c.Session) && (e.project == "" || e.project == digest(c.Project))
}

// Erasures gives those after a time, oldest first.
func (a *Archive) Erasures(after int64) ([]Erasure, error) {
	return collect(a.reader, func(e *Erasure) []any { return []any{&e.Time, &e.session, &e.project} },
		"SELECT time, session, project FROM erasures WHERE time > ? ORDER BY time", after)
}

// Discard is Forget of everything, for an archive in dir that is too damaged or too full to be written. It starts a new
// one, in which those sessions are forgotten.
func Discard(ctx context.Context, dir string, sessions []string) error {
	file, err := os.Stat(filepath.Join(dir, FileName))
	if err == nil {
		_, err = SetAside(dir, file)
	}
	for _, path := range SetAsideFiles(dir) {
		err = errors.Join(err, os.Remove(path))
	}
	if err != nil {
		return err
	}
	err = Opener(func() (*Archive, error) { return Open(dir) }).With(func(a *Archive) error {
		err := a.Update(ctx, func(tx *Tx) error {
			return tx.exec("INSERT OR IGNORE INTO forgotten SELECT value FROM json_each(?) WHERE value IS NOT NULL", string(textutil.JSON(sessions)))
		})
		if err == nil {
			_, err = a.Forget(ctx, Scope{})
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("the archive is deleted, but a new one could not note what import must leave out: %w", err)
	}
	return nil
}

// remove deletes a conversation, and leaves its traces for purge. Its records and summaries with the ids in spare, a JSON
// array, stay.
func (a *Archive) remove(ctx context.Context, id ID, spare string) error {
	const unspared = "conversation = ?1 AND ref NOT IN (SELECT value FROM json_each(?2))"
	return a.inSteps(ctx, func(tx *Tx) (bool, error) {
		if err := tx.exec(countRemoval); err != nil {
			return false, err
		}
		texts, err := tx.indexTexts(2*IdleBatch, unspared+" AND id <= (SELECT upto FROM indexed)", id, spare)
		if err != nil {
			return false, err
		}
		for _, text := range texts {
			if err := tx.exec("DELETE FROM records WHERE id = ?", text.id); err != nil {
				return false, err
			}
		}
		if len(texts) > 0 {
			return true, tx.writeIndexes(texts, true)
		}
		const stepRecords = 64 // the log must hold a whole step
		if n, err := tx.change("DELETE FROM records WHERE id IN (SELECT id FROM records WHERE "+unspared+" LIMIT ?3)", id, spare, stepRecords); err != nil || n == stepRecords {
			return true, err
		}
		if err := tx.moveSpared(id, spare); err != nil {
			return false, err
		}
		return false, tx.exec("DELETE FROM conversations WHERE id = ?", id)
	})
}
