package archive

import "fast-opencode-compaction/internal/conversation"

// Backlog says which summaries a model should write.
type Backlog struct {
	Count       int   // of this many records, or more
	Tries       int   // tried fewer times than this
	TriedBefore int64 // and not since
}

// Unwritten gives the newest summary in the backlog whose halves are written or too small for that, or ErrAbsent.
func (t Tree) Unwritten(b Backlog) (Node, error) {
	return only(collect(t.db, (*Node).fields, "SELECT "+nodeColumns+` FROM nodes AS n
		WHERE conversation = ?1 AND seq IS NOT NULL AND count >= ?2 AND written = '' AND tries < ?3 AND tried < ?4
		AND NOT EXISTS (SELECT 1 FROM nodes WHERE ref IN (n.older, n.newer) AND conversation = ?1 AND count >= ?2 AND written = '')
		ORDER BY seq DESC, count DESC LIMIT 1`, t.id, b.Count, b.Tries, b.TriedBefore))
}

// Claim notes an attempt to have a summary written, which keeps other processes from making the same one.
func (t TreeTx) Claim(summary conversation.Ref, now int64) error {
	return t.tx.exec("UPDATE nodes SET tries = tries + 1, tried = ? WHERE ref = ? AND conversation = ?", now, int64(summary), t.id)
}

// SetWritten stores a model's text for a summary, in every conversation that has it.
func (tx *Tx) SetWritten(summary conversation.Ref, text string) error {
	return tx.exec("UPDATE nodes SET written = ? WHERE ref = ?", text, int64(summary))
}

// SummaryUsage counts one day's calls to the summary model.
type SummaryUsage struct {
	Day      string `json:"day"`
	Calls    int    `json:"calls"`
	Failed   int    `json:"failed"`
	Sent     int    `json:"sentBytes"`
	Received int    `json:"receivedBytes"`
}

func (u *SummaryUsage) fields() []any {
	return []any{&u.Day, &u.Calls, &u.Failed, &u.Sent, &u.Received}
}

// AddSummaryUsage adds to a day's counts, and gives its calls so far.
func (tx *Tx) AddSummaryUsage(u SummaryUsage) (calls int, err error) {
	err = tx.sql.QueryRow(`INSERT INTO summary_usage VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT DO UPDATE SET
		calls = calls + ?2, failed = failed + ?3, sent = sent + ?4, received = received + ?5 RETURNING calls`, u.fields()...).Scan(&calls)
	return calls, err
}

// SummaryUsage gives a day's counts.
func (a *Archive) SummaryUsage(day string) (SummaryUsage, error) {
	found, err := collect(a.reader, (*SummaryUsage).fields, "SELECT * FROM summary_usage WHERE day = ?", day)
	return append(found, SummaryUsage{Day: day})[0], err
}
