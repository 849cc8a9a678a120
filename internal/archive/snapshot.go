package archive

import (
	"context"
	"database/sql"
	"slices"
	"strings"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/textutil"
)

// Filter picks among the records that are in a history.
type Filter struct {
	Scope
	Kinds        []conversation.RecordKind // nil for all
	Since, Until int64                     // Unix milliseconds; 0 for no bound
	SkipTools    []string                  // GLOB patterns of tool names
}

// where gives the conditions on records and conversations, with their arguments.
func (f Filter) where() (string, []any) {
	conditions, args := "seq IS NOT NULL", []any{}
	add := func(wanted bool, condition string, value any) {
		if wanted {
			conditions, args = conditions+" AND "+condition, append(args, value)
		}
	}
	add(f.Session != "", "session = ?", f.Session)
	add(f.Project != "", "project = ?", f.Project)
	add(f.Since != 0, "time >= ?", f.Since)
	add(f.Until != 0, "time <= ?", f.Until)
	add(len(f.Kinds) > 0, "kind IN (SELECT value FROM json_each(?))", string(textutil.JSON(f.Kinds)))
	for _, pattern := range f.SkipTools {
		add(true, "tool NOT GLOB ?", pattern)
	}
	return conditions, args
}

// Snapshot reads the full-text indexes and the records behind them as they are at one moment. Text that it is given is
// never FTS5 syntax. A visit function must not use the archive, and returns false to stop.
type Snapshot struct {
	db     querier
	filter Filter
}

// Row names a stored record within a snapshot. A later record has a higher one.
type Row int64

// Snapshot calls read with the records that pass filter.
func (a *Archive) Snapshot(ctx context.Context, filter Filter, read func(Snapshot) error) error {
	return a.read(ctx, func(tx *sql.Tx) error { return read(Snapshot{tx, filter}) })
}

// Substring visits every record that may contain text, in any case, the last stored first. The caller checks that it does.
func (s Snapshot) Substring(text string, visit func(Hit) bool) error {
	const enough = 16 // trigrams of a long text, evenly spread
	var trigrams []string
	runes := []rune(text)
	for end := len(runes); end >= 3; end -= 1 + len(runes)/enough {
		trigrams = append(trigrams, string(runes[end-3:end]))
	}
	if slices.Sort(trigrams); len(trigrams) > 0 {
		return s.candidates("trigrams", "("+allOf(slices.Compact(trigrams)...)+") OR "+allOf(overlong), visit)
	}
	where, args := s.filter.where()
	if s.filter.Session != "" {
		return eachHit(s.db, byConversation+" WHERE "+where+" ORDER BY seq DESC", args, visit)
	}
	return eachHit(s.db, "records NOT INDEXED"+withConversation+" WHERE "+where+" ORDER BY records.id DESC", args, visit)
}

// Phrase is Substring on the word index, which is several times faster. It passes over a match that starts or ends inside
// a word, or lies beyond what is indexed of a long record.
func (s Snapshot) Phrase(text string, visit func(Hit) bool) error {
	return s.candidates("words", allOf(text), visit)
}

// candidates visits the records that are not indexed yet, and then those that an index matches.
func (s Snapshot) candidates(index, match string, visit func(Hit) bool) error {
	where, args := s.filter.where()
	more := true
	err := eachHit(s.db, "records NOT INDEXED"+withConversation+" WHERE records.id > (SELECT upto FROM indexed) AND "+where+" ORDER BY records.id DESC",
		args, func(hit Hit) bool { more = visit(hit); return more })
	if err != nil || !more {
		return err
	}
	from, args := s.matching(index, match)
	return eachHit(s.db, from, args, visit)
}

// Rows gives the last stored records, up to limit, that have all the terms. A term is a word or a phrase.
func (s Snapshot) Rows(terms []string, limit int) ([]Row, error) {
	from, args := s.matching("words", allOf(terms...))
	return column[Row](s.db, "SELECT found FROM "+from+" LIMIT ?", append(args, limit)...)
}

// Frequency gives the number of records with a term, whatever the filter. A large one is estimated from the newest matches.
func (s Snapshot) Frequency(term string) (records int, err error) {
	const sample = 500
	err = s.db.QueryRow(`SELECT iif(count(*) < ?2, count(*), ?2 * (upto - (SELECT min(id) FROM records) + 1) / (upto - min(found) + 1))
		FROM (SELECT rowid AS found FROM words(?1) ORDER BY rowid DESC LIMIT ?2), indexed`, allOf(term), sample).Scan(&records)
	return records, err
}

// BM25 visits those of rows that have a term, each with its score for that term. Higher is better.
func (s Snapshot) BM25(term string, rows []Row, visit func(Row, float64)) error {
	var row Row
	var score float64
	// The plus keeps the list from FTS5, which would count the term's records anew for each row.
	return scan(s.db, "SELECT rowid, -bm25(words) FROM words(?) WHERE rowid >= ? AND +rowid IN (SELECT value FROM json_each(?))",
		[]any{allOf(term), slices.Min(rows), string(textutil.JSON(rows))}, []any{&row, &score}, func() bool { visit(row, score); return true })
}

// Record reads the record in a row.
func (s Snapshot) Record(row Row) (Hit, error) {
	return only(collect(s.db, (*Hit).fields, selectHits+"records"+withConversation+" WHERE records.id = ?", row))
}

// matching gives the FROM clause, and all that follows it, for the records that an index matches, the last stored first.
func (s Snapshot) matching(index, match string) (string, []any) {
	where, args := s.filter.where()
	bounds, first := "", []any{match}
	if s.filter.Session != "" { // spares the walk through all that came before the conversation
		bounds = " WHERE rowid >= (SELECT min(+records.id) FROM " + byConversation + " WHERE session = ?)"
		first = append(first, s.filter.Session)
	}
	return "(SELECT rowid AS found FROM " + index + "(?)" + bounds + ") CROSS JOIN records ON records.id = found" + withConversation +
		" WHERE " + where + " ORDER BY found DESC", append(first, args...)
}

var ftsEscaper = strings.NewReplacer(`"`, `""`, "\x00", " ")

// allOf gives the FTS5 query for records that have every term.
func allOf(terms ...string) string {
	quoted := make([]string, len(terms))
	for i, term := range terms {
		quoted[i] = `"` + ftsEscaper.Replace(term) + `"`
	}
	return strings.Join(quoted, " AND ")
}
