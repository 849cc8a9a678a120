package archive

import (
	"database/sql"

	"fast-opencode-compaction/internal/conversation"
)

// IsForgotten reports whether Forget has removed the session.
func (a *Archive) IsForgotten(session string) (bool, error) { return isForgotten(a.reader, session) }

// IsForgotten is the check that no Forget can overtake.
func (tx *Tx) IsForgotten(session string) (bool, error) { return isForgotten(tx.sql, session) }

func isForgotten(db querier, session string) (forgotten bool, err error) {
	err = db.QueryRow("SELECT EXISTS (SELECT 1 FROM forgotten WHERE session = ?)", session).Scan(&forgotten)
	return forgotten, err
}

// Unforget lets imports bring the session back.
func (tx *Tx) Unforget(session string) error {
	return tx.exec("DELETE FROM forgotten WHERE session = ?", session)
}

// Sources gives the source of each of a session's records, with whether it is in the history.
func (a *Archive) Sources(session string) (map[string]bool, error) {
	sources := map[string]bool{}
	err := each(a.reader, "SELECT source, seq IS NOT NULL FROM conversations CROSS JOIN records ON conversations.id = conversation WHERE session = ?",
		[]any{session}, func(rows *sql.Rows) (bool, error) {
			var source string
			var present bool
			err := rows.Scan(&source, &present)
			sources[source] = sources[source] || present
			return true, err
		})
	return sources, err
}

// Sift leaves in a conversation's history exactly the records whose source is wanted, one for each. Those that return go to
// its end, and those that leave can still be recalled by id. It gives how many returned and left.
func (tx *Tx) Sift(id ID, wanted map[string]bool) (returned, left int, err error) {
	rows, err := collect(tx.sql, func(r *row) []any { return []any{&r.id, &r.seq, &r.source} },
		"SELECT id, coalesce(seq, 0), source FROM records WHERE conversation = ? ORDER BY seq DESC", id)
	if err != nil || len(rows) == 0 {
		return 0, 0, err
	}
	m, seen := merger{tx: tx, seq: rows[0].seq}, make(map[string]bool, len(rows))
	for _, r := range rows {
		switch stays := wanted[r.source] && !seen[r.source]; {
		case stays && r.seq == 0:
			m.keep(r)
			returned++
		case !stays && r.seq != 0:
			m.displace(r)
			left++
		}
		seen[r.source] = true
	}
	return returned, left, m.err
}

// Holds reports whether a record is in a session's history.
func (a *Archive) Holds(session string, record conversation.Record) bool {
	tree, err := a.Tree(session)
	if err == nil {
		_, err = tree.Seq(record)
	}
	return err == nil
}

// Unindexed gives about how many records Index has yet to read.
func (a *Archive) Unindexed() (n int, err error) {
	err = a.reader.QueryRow("SELECT max(0, coalesce((SELECT max(id) FROM records), 0) - upto) FROM indexed").Scan(&n)
	return n, err
}

// PrepareForBulk trades memory for speed in this process's writes, for a command that makes many and then ends.
func (a *Archive) PrepareForBulk() error {
	_, err := a.writer.Exec("PRAGMA cache_size = -65536; PRAGMA temp_store = memory")
	return err
}
