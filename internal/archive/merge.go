package archive

import (
	"database/sql"
	"encoding/json"
	"errors"
	"slices"

	"fast-opencode-compaction/internal/conversation"
)

// Batch is a stretch of a conversation's records, in order.
type Batch struct {
	Records []conversation.Record
	After   *conversation.Record      // the stored record that it follows; nil for a batch from the start or from a checkpoint
	Live    bool                      // it is what a model was sent, which an import never replaces
	Kinds   []conversation.RecordKind // the kinds that it lists in full; nil for all
}

// Merged counts what a batch changed.
type Merged struct{ Added, Updated int }

// ErrGone means that the record which a batch follows is no longer in the history.
var ErrGone = errors.New("the records before these are gone")

// row is what merging needs of a stored record.
type row struct {
	id, seq int64
	ref     conversation.Ref
	source  string
	kind    conversation.RecordKind
	live    bool
}

// Merge brings a conversation's history in line with a batch. The live hook and the importers each see only part of a
// history, so a stored record that the batch lacks stays, unless the batch has records of its own in that place: then it
// was undone or edited. Such a record leaves the history and search, and can still be recalled by its id.
func (tx *Tx) Merge(id ID, batch Batch) (Merged, error) {
	m := merger{tx: tx, conversation: id, batch: batch}
	if after := batch.After; after != nil {
		err := tx.sql.QueryRow("SELECT seq FROM records WHERE ref = ? AND conversation = ? AND source = ? AND seq IS NOT NULL",
			int64(after.Ref), id, after.Source).Scan(&m.seq)
		if errors.Is(err, sql.ErrNoRows) {
			err = ErrGone
		}
		if err != nil {
			return Merged{}, err
		}
	}
	stored, err := collect(tx.sql, func(r *row) []any { return []any{&r.id, &r.seq, (*int64)(&r.ref), &r.source, &r.kind, &r.live} },
		"SELECT id, seq, ref, source, kind, live FROM records WHERE conversation = ? AND seq > ? ORDER BY seq", id, m.seq)
	if err != nil {
		return Merged{}, err
	}

	nextRow, nextRecord := 0, 0
	for i, match := range matches(stored, batch) {
		if match < nextRow {
			continue
		}
		m.gap(stored[nextRow:match], batch.Records[nextRecord:i])
		if r, record := stored[match], batch.Records[i]; r.ref == record.Ref && (r.source == record.Source || !batch.Live) || r.live && !batch.Live {
			m.keep(r)
		} else {
			m.displace(r)
			m.insert(record)
			m.Updated++
		}
		nextRow, nextRecord = match+1, i+1
	}
	m.gap(stored[nextRow:], batch.Records[nextRecord:])
	return m.Merged, m.err
}

// matches gives, for each record, the index of its stored row or -1.
func matches(stored []row, batch Batch) []int {
	bySource := make(map[string]int, len(stored))
	for i, r := range stored {
		bySource[r.source] = i
	}
	found := make([]int, len(batch.Records))
	for i, record := range batch.Records {
		index, ok := bySource[record.Source]
		if found[i] = -1; ok {
			found[i] = index
			delete(bySource, record.Source)
		}
	}
	if batch.Live {
		return found
	}
	// What a fork inherited has its parent's sources, so a whole history matches by content too.
	byRef := map[conversation.Ref][]int{}
	for i, r := range stored {
		if _, unmatched := bySource[r.source]; unmatched {
			byRef[r.ref] = append(byRef[r.ref], i)
		}
	}
	limits := make([]int, len(found))
	for i, limit := len(found)-1, len(stored); i >= 0; i-- {
		if limits[i] = limit; found[i] >= 0 {
			limit = found[i]
		}
	}
	for i, record := range batch.Records {
		if rows := byRef[record.Ref]; found[i] < 0 && len(rows) > 0 && rows[0] < limits[i] {
			found[i], byRef[record.Ref] = rows[0], rows[1:]
		}
	}
	return found
}

// merger writes the new order. After an error it does nothing.
type merger struct {
	Merged
	tx           *Tx
	conversation ID
	batch        Batch
	seq          int64
	err          error
}

// gap merges the stored rows and the records that lie between two matches.
func (m *merger) gap(stored []row, records []conversation.Record) {
	compacted := len(records) > 0 && records[0].Kind == conversation.CheckpointRecord
	split := len(stored)
	if !m.batch.Live { // an import has no checkpoints, and what it adds came before them
		if at := slices.IndexFunc(stored, func(r row) bool { return r.kind == conversation.CheckpointRecord }); at >= 0 {
			split = at
		}
	}
	settle := func(rows []row) {
		for _, r := range rows {
			if len(records) > 0 && !compacted && (m.batch.Kinds == nil || slices.Contains(m.batch.Kinds, r.kind)) {
				m.displace(r)
			} else {
				m.keep(r)
			}
		}
	}
	settle(stored[:split])
	for _, record := range records {
		m.insert(record)
		m.Added++
	}
	settle(stored[split:])
}

func (m *merger) exec(query string, args ...any) {
	if m.err == nil {
		m.err = m.tx.exec(query, args...)
	}
}

func (m *merger) keep(r row) {
	if m.seq++; r.seq != m.seq {
		m.exec("UPDATE records SET seq = ? WHERE id = ?", m.seq, r.id)
	}
}

func (m *merger) displace(r row) {
	m.exec("UPDATE records SET seq = NULL WHERE id = ? AND seq = ?", r.id, r.seq)
}

func (m *merger) insert(record conversation.Record) {
	if m.seq++; m.err == nil {
		m.err = m.tx.insert(m.conversation, sql.NullInt64{Int64: m.seq, Valid: true}, m.batch.Live, record)
	}
}

func (tx *Tx) insert(id ID, seq sql.NullInt64, live bool, r conversation.Record) error {
	var files []byte
	if len(r.Files) > 0 {
		files, _ = json.Marshal(r.Files) // strings cannot fail
	}
	return tx.exec(`INSERT INTO records (conversation, seq, live, `+recordColumns+`) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
		ON CONFLICT DO UPDATE SET seq = excluded.seq`,
		int64(id), seq, live, int64(r.Ref), string(r.Kind), r.Time, r.Failed, r.Tool, r.Source, r.Input, r.Text, string(files))
}

// Append adds records at the end of a conversation that has no other writer, such as a project's notes.
func (tx *Tx) Append(id ID, records ...conversation.Record) error {
	m := merger{tx: tx, conversation: id}
	m.err = tx.sql.QueryRow("SELECT coalesce(max(seq), 0) FROM records WHERE conversation = ?", id).Scan(&m.seq)
	for _, record := range records {
		m.insert(record)
	}
	return m.err
}

// Inherit gives a fork the history that came before its checkpoint in the conversation that it was forked from.
// It does nothing for a conversation that has records already.
func (tx *Tx) Inherit(id ID, checkpoint conversation.Ref) error {
	return tx.exec(`INSERT INTO records (conversation, seq, live, `+recordColumns+`)
		SELECT ?1, seq, live, `+recordColumns+` FROM records, (
			SELECT conversation AS parent, seq AS upto FROM records JOIN conversations ON conversations.id = conversation
			WHERE ref = ?2 AND seq IS NOT NULL AND project = (SELECT project FROM conversations WHERE id = ?1) ORDER BY used DESC LIMIT 1)
		WHERE conversation = parent AND seq < upto AND NOT EXISTS (SELECT 1 FROM records WHERE conversation = ?1) ORDER BY seq`,
		id, int64(checkpoint))
}
