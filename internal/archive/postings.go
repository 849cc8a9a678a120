package archive

import (
	"slices"
	"strconv"
	"strings"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/textutil"
)

// What a ranked search reads of the word indexes. A term is a list of spellings, of which each is a word or a phrase.

// Size gives about how many records there are, whatever the filter.
func (s Snapshot) Size() (int, error) {
	return only(column[int](s.db, "SELECT (SELECT count(*) FROM speech_docsize) + (SELECT count(*) FROM words_docsize)"))
}

// Frequency gives the number of records with a term, whatever the filter. A large one is estimated from the newest matches.
func (s Snapshot) Frequency(index WordIndex, term []string) (records int, err error) {
	const sample = 500
	err = s.db.QueryRow(`SELECT iif(count(*) < ?2, count(*), ?2 * (upto - (SELECT min(id) FROM records) + 1) / (upto - min(found) + 1))
		FROM (SELECT rowid AS found FROM `+string(index)+`(?1) ORDER BY rowid DESC LIMIT ?2), indexed`, joinTerms(term, " OR "), sample).Scan(&records)
	return records, err
}

// Postings gives up to limit rows from first to last that have a term, whatever the filter, the last stored first.
func (s Snapshot) Postings(index WordIndex, term []string, first, last Row, limit int) ([]Row, error) {
	return s.rows("SELECT rowid AS id FROM "+string(index)+"(?) WHERE rowid BETWEEN ? AND ? ORDER BY rowid DESC LIMIT ?", joinTerms(term, " OR "), first, last, limit)
}

// InScope gives the rows of the filter's conversations in order, unless their histories are longer than most in all.
func (s Snapshot) InScope(most int) (rows []Row, listed bool, _ error) {
	size, err := only(column[int](s.db, `SELECT coalesce(sum((SELECT max(seq) FROM records WHERE conversation = conversations.id)), 0)
		FROM conversations WHERE ?1 IN ('', session) AND ?2 IN ('', project)`, s.filter.Session, s.filter.Project))
	if err != nil || size > most {
		return nil, false, err
	}
	rows, err = s.inScope("")
	return rows, true, err
}

// Notes gives the rows of the notes in scope, in order.
func (s Snapshot) Notes() ([]Row, error) { return s.inScope(NotesPrefix) }

func (s Snapshot) inScope(prefix string) ([]Row, error) {
	rows, err := s.rows("SELECT records.id FROM "+byConversation+" WHERE ?1 IN ('', session) AND ?2 IN ('', project) AND session GLOB ?3",
		s.filter.Session, s.filter.Project, prefix+"*")
	slices.Sort(rows)
	return rows, err
}

// rows reads a query's column id as one string, since each row that crosses the driver costs as much as ten inside SQLite.
func (s Snapshot) rows(query string, args ...any) (rows []Row, _ error) {
	list, err := only(column[string](s.db, "SELECT coalesce(group_concat(id, ' '), '') FROM ("+query+")", args...))
	for digits := range strings.FieldsSeq(list) {
		row, _ := strconv.ParseInt(digits, 10, 64)
		rows = append(rows, Row(row))
	}
	return rows, err
}

// Outline is what can be known of a record without reading its text.
type Outline struct {
	Row   Row
	Kind  conversation.RecordKind
	Bytes int
}

// Outlines describes those of rows that pass the filter.
func (s Snapshot) Outlines(rows []Row) ([]Outline, error) {
	where, args := s.filter.where()
	return collect(s.db, func(o *Outline) []any { return []any{(*int64)(&o.Row), (*string)(&o.Kind), &o.Bytes} },
		"SELECT records.id, kind, octet_length(input) + octet_length(text) FROM records NOT INDEXED"+withConversation+
			" WHERE "+where+" AND records.id IN (SELECT value FROM json_each(?))", append(args, string(textutil.JSON(rows)))...)
}

// BM25 visits those of rows that have a term, each with its score for that term. Higher is better.
func (s Snapshot) BM25(index WordIndex, term []string, rows []Row, visit func(Row, float64)) error {
	var row Row
	var score float64
	// The plus keeps the list from FTS5, which would count the term's records anew for each row.
	return scan(s.db, "SELECT rowid, -bm25("+string(index)+") FROM "+string(index)+"(?) WHERE rowid BETWEEN ? AND ? AND +rowid IN (SELECT value FROM json_each(?))",
		[]any{joinTerms(term, " OR "), slices.Min(rows), slices.Max(rows), string(textutil.JSON(rows))}, []any{(*int64)(&row), &score}, func() bool { visit(row, score); return true })
}

// NextKind gives the kind of the record that follows a row in its history, or "".
func (s Snapshot) NextKind(row Row) (conversation.RecordKind, error) {
	return only(column[conversation.RecordKind](s.db, `SELECT coalesce((SELECT kind FROM records AS next
		WHERE next.conversation = records.conversation AND next.seq > records.seq ORDER BY seq LIMIT 1), '') FROM records WHERE id = ?`, row))
}
