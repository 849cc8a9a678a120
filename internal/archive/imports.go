package archive

// IsForgotten reports whether Forget has removed the session.
func (a *Archive) IsForgotten(session string) (bool, error) { return isForgotten(a.reader, session) }

// IsForgotten checks inside the transaction, so that no Forget comes between the check and a write.
func (tx *Tx) IsForgotten(session string) (bool, error) { return isForgotten(tx.sql, session) }

func isForgotten(db querier, session string) (bool, error) {
	return only(column[bool](db, "SELECT EXISTS (SELECT 1 FROM forgotten WHERE session = ?)", session))
}

// Unforget lets imports bring the session back.
func (tx *Tx) Unforget(session string) error {
	return tx.exec("DELETE FROM forgotten WHERE session = ?", session)
}

// Sources gives the source of each of a session's records, with whether it is in the history.
func (a *Archive) Sources(session string) (map[string]bool, error) {
	sources := map[string]bool{}
	var source string
	var present bool
	return sources, scan(a.reader, "SELECT source, seq IS NOT NULL FROM "+byConversation+" WHERE session = ?",
		[]any{session}, []any{&source, &present}, func() bool { sources[source] = sources[source] || present; return true })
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

// PrepareForBulk trades memory for speed in this process's writes, for a command that makes many and then ends.
func (a *Archive) PrepareForBulk() error {
	_, err := a.writer.Exec("PRAGMA cache_size = -65536; PRAGMA temp_store = memory")
	return err
}
