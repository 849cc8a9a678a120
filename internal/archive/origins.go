package archive

import (
	"cmp"
	"context"
	"errors"
	"time"
)

const originTable = `
CREATE TABLE origins (conversation INTEGER PRIMARY KEY REFERENCES conversations ON DELETE CASCADE, origin TEXT NOT NULL);
`

// Withdrawn is the origin of a conversation that its host has deleted, until it is erased.
const Withdrawn = "deleted"

// Tracked is a conversation with its origin: where its host was seen to store it, in the importer's own terms. No export
// has that, since it holds on one machine only.
type Tracked struct{ Session, Host, Directory, Origin string }

// Tracked lists the conversations that came from a host.
func (a *Archive) Tracked() ([]Tracked, error) {
	return collect(a.reader, func(t *Tracked) []any { return []any{&t.Session, &t.Host, &t.Directory, &t.Origin} },
		"SELECT session, host, directory, coalesce(origin, '') FROM conversations LEFT JOIN origins ON conversation = id WHERE host != ''")
}

// SetOrigin does nothing for a session that the archive lacks. Format 1 let an import mark a live conversation as kept, and
// finding it in its host is the first proof that it was not kept for having been deleted.
func (tx *Tx) SetOrigin(session, origin string) error {
	return cmp.Or(tx.exec("INSERT OR REPLACE INTO origins SELECT id, ?2 FROM conversations WHERE session = ?1", session, origin),
		tx.exec("UPDATE conversations SET kept = 0 WHERE session = ? AND kept AND state != '' AND ? != ''", session, origin))
}

// Withdraw takes a conversation out of its project, and so out of every other conversation's reach. That is quick, which
// erasing is not. With forget, no import brings it back.
func (tx *Tx) Withdraw(session string, forget bool) error {
	err := cmp.Or(tx.exec("UPDATE conversations SET project = '' WHERE session = ?", session), tx.SetOrigin(session, Withdrawn))
	if err == nil {
		err = tx.exec("INSERT INTO erasures VALUES (?, ?, '')", time.Now().UnixNano(), session)
	}
	if err == nil && forget {
		err = tx.exec("INSERT OR IGNORE INTO forgotten VALUES (?)", session)
	}
	return err
}

// EraseWithdrawn removes the withdrawn conversations as Forget would. If it is cut off, the next call goes on.
func (a *Archive) EraseWithdrawn(ctx context.Context) error {
	ids, err := column[ID](a.reader, "SELECT conversation FROM origins WHERE origin = ?", Withdrawn)
	if err != nil || len(ids) == 0 {
		return err
	}
	return a.evenIfFull(func() error {
		for _, id := range ids {
			if err := a.remove(ctx, id, "[]"); err != nil {
				return err
			}
		}
		if err := a.purge(ctx, 0); !errors.Is(err, ErrStillRead) { // that reader finishes it when it closes
			return err
		}
		return nil
	})
}
