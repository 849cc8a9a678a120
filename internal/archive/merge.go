package archive

import (
	"database/sql"
	"encoding/json"
	"errors"
	"math"
	"slices"
	"strings"

	"fast-opencode-compaction/internal/conversation"
)

// Batch is a stretch of a conversation's records, in order.
type Batch struct {
	Records []conversation.Record
	After   *conversation.Record // the stored record that it follows; nil for a batch from the start or from a checkpoint
	Live    bool                 // it is what a model was sent, which an import never replaces
	Partial bool                 // it may have holes, so it displaces nothing

	// Omit, if set, picks by their index the records that are not to be stored. Those that are there already stay.
	Omit func(i int) bool
	// Load, if set, gives the record at an index when it is to be stored. Records then needs only Ref, Source and Kind.
	Load func(i int) (conversation.Record, error)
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
	matched bool // by a record of the batch
}

// incoming is a record of the batch, with the stored row that stands for it, if any.
type incoming struct {
	*conversation.Record
	index int // in the batch
	at    int // the row's index, or -1
}

// Merge brings a conversation's history in line with a batch. The live hook and the importers each see only part of a
// history, so a stored record that the batch lacks stays, unless the batch has records of its own at that point: then it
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
	var err error
	m.stored, err = collect(tx.sql, func(r *row) []any { return []any{&r.id, &r.seq, (*int64)(&r.ref), &r.source, &r.kind, &r.live} },
		"SELECT id, seq, ref, source, kind, live FROM records WHERE conversation = ? AND seq > ? ORDER BY seq", id, m.seq)
	if err != nil {
		return Merged{}, err
	}

	records := match(m.stored, batch)
	nextRow, nextRecord := 0, 0
	for _, i := range anchors(records) {
		m.gap(m.stored[nextRow:records[i].at], records[nextRecord:i])
		m.place(records[i])
		nextRow, nextRecord = records[i].at+1, i+1
	}
	m.gap(m.stored[nextRow:], records[nextRecord:])
	return m.Merged, m.err
}

// match pairs the batch's records with stored rows.
func match(stored []row, batch Batch) []incoming {
	records := make([]incoming, len(batch.Records))
	for i := range records {
		records[i] = incoming{&batch.Records[i], i, -1}
	}
	for i := 0; i < min(len(stored), len(records)) && stored[i].source == records[i].Source; i++ { // the usual case needs no map
		records[i].at, stored[i].matched = i, true
	}
	matchBy(stored, records, true, func(source string, _ conversation.Ref) string { return source })
	// What a fork inherited has its parent's sources, and the requests of some hosts lack the ids that their files have.
	if batch.Live && slices.ContainsFunc(batch.Records, func(r conversation.Record) bool { return r.Kind == conversation.CheckpointRecord }) {
		matchEnd(stored, records)
	} else {
		matchBy(stored, records, !batch.Live, identity)
		matchBy(stored, records, !batch.Live, func(_ string, ref conversation.Ref) string { return ref.String() })
	}
	return records
}

// identity names a record by its content or, for a call, by the provider's id if that is too long to be a counter. The latter
// finds a result that a file has in another form than the request had.
func identity(source string, ref conversation.Ref) string {
	if _, id, _ := strings.Cut(source, "#"); len(id) >= 20 {
		return id
	}
	return ref.String()
}

// matchEnd pairs the imported rows at the end of a history with what follows a checkpoint. It stops at the first of the
// model's that the batch lacks, since a "Go on." from before the checkpoint must not pass for a later one.
func matchEnd(stored []row, records []incoming) {
	for i := len(stored) - 1; i >= 0 && !stored[i].live; i-- {
		r, at := &stored[i], len(records)-1
		for want := identity(r.source, r.ref); at >= 0; at-- {
			if record := records[at]; record.at == i || !r.matched && record.at < 0 && identity(record.Source, record.Ref) == want {
				break
			}
		}
		if at >= 0 {
			records[at].at, r.matched, records = i, true, records[:at]
		} else if r.kind == conversation.AssistantRecord || r.kind == conversation.ToolRecord {
			return
		}
	}
}

// matchBy pairs what is still unpaired and has the same key, in order. Live says whether live rows count too.
func matchBy(stored []row, records []incoming, live bool, key func(source string, ref conversation.Ref) string) {
	rows := map[string][]int{}
	for i, r := range stored {
		if !r.matched && (live || !r.live) {
			k := key(r.source, r.ref)
			rows[k] = append(rows[k], i)
		}
	}
	if len(rows) == 0 {
		return
	}
	for i, record := range records {
		if k := key(record.Source, record.Ref); record.at < 0 && len(rows[k]) > 0 {
			records[i].at, rows[k] = rows[k][0], rows[k][1:]
			stored[records[i].at].matched = true
		}
	}
}

// anchors gives the most records that are stored in the batch's order. Context that follows a checkpoint is one only if its
// row does too: a host repeats it with no id, so it can match a row from long before.
func anchors(records []incoming) []int {
	var ends []int // ends[n] is the record that ends a rising run of n+1 on the earliest row
	previous := make([]int, len(records))
	checkpoint := 0 // its row
	for i, record := range records {
		if record.Kind == conversation.CheckpointRecord {
			if checkpoint = record.at; record.at < 0 {
				checkpoint = math.MaxInt
			}
		}
		if record.at < 0 || record.Kind == conversation.ContextRecord && record.at < checkpoint {
			continue
		}
		n, _ := slices.BinarySearchFunc(ends, record.at, func(end, at int) int { return records[end].at - at })
		if n > 0 {
			previous[i] = ends[n-1]
		}
		if n == len(ends) {
			ends = append(ends, i)
		}
		ends[n] = i
	}
	for n := len(ends) - 1; n > 0; n-- {
		ends[n-1] = previous[ends[n]]
	}
	return ends
}

// merger writes the new order. After an error it does nothing.
type merger struct {
	Merged
	tx           *Tx
	conversation ID
	batch        Batch
	stored       []row
	seq          int64
	err          error
}

// gap merges the rows and the records that lie between two anchors.
func (m *merger) gap(rows []row, records []incoming) {
	isNew := func(record incoming) bool { return record.at < 0 && !m.omits(record) }
	compacted := slices.ContainsFunc(records, func(record incoming) bool { return record.Kind == conversation.CheckpointRecord })
	replaced := !m.batch.Partial && !compacted && slices.ContainsFunc(records, isNew)
	// An import has no checkpoints, and what it adds came before them.
	unseen := func(r row) bool { return !m.batch.Live && r.kind == conversation.CheckpointRecord }
	split := slices.IndexFunc(rows, unseen)
	if split < 0 {
		split = len(rows)
	}
	settle := func(rows []row) {
		for _, r := range rows {
			switch {
			case r.matched: // its record places it
			case replaced && !unseen(r):
				m.displace(r)
			default:
				m.keep(r)
			}
		}
	}
	settle(rows[:split])
	for _, record := range records {
		m.place(record)
	}
	settle(rows[split:])
}

func (m *merger) omits(record incoming) bool {
	return m.batch.Omit != nil && m.batch.Omit(record.index)
}

func (m *merger) load(record incoming) (whole conversation.Record) {
	if whole = *record.Record; m.batch.Load != nil && m.err == nil {
		whole, m.err = m.batch.Load(record.index)
	}
	return whole
}

// place gives a record the next sequence number.
func (m *merger) place(record incoming) {
	if record.at < 0 {
		if !m.omits(record) {
			m.insert(m.load(record))
			m.Added++
		}
		return
	}
	if r := m.stored[record.at]; r.ref == record.Ref || r.live && !m.batch.Live || m.omits(record) {
		if m.batch.Live && r.source != record.Source { // the next batch follows it by this source
			m.exec("UPDATE OR IGNORE records SET source = ?, live = 1 WHERE id = ?", record.Source, r.id)
		}
		m.keep(r)
	} else {
		m.displace(r)
		m.insert(m.load(record))
		m.Updated++
	}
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
	// An upsert can fail halfway, so SQLite would copy each page that it changes to a temporary file first.
	added, err := tx.change(`INSERT OR IGNORE INTO records (conversation, seq, live, `+recordColumns+`) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		int64(id), seq, live, int64(r.Ref), string(r.Kind), r.Time, r.Failed, r.Tool, r.Source, r.Input, r.Text, string(files))
	if err != nil || added > 0 {
		return err
	}
	return tx.exec("UPDATE records SET seq = ? WHERE ref = ? AND conversation = ? AND source = ?", seq, int64(r.Ref), int64(id), r.Source)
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

// AddAside stores records that are no part of the history. They are found by their ids alone.
func (tx *Tx) AddAside(id ID, time int64, records ...conversation.Record) (err error) {
	for _, record := range records {
		if record.Time = time; err == nil {
			err = tx.insert(id, sql.NullInt64{}, true, record)
		}
	}
	return err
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
