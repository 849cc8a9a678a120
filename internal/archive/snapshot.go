package archive

import (
	"context"
	"database/sql"
	"slices"
	"strings"
	"unicode/utf8"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/textutil"
	"fast-opencode-compaction/internal/words"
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
		// SQLite decodes bytes that are not UTF-8 in its own way, and may join them to the character before.
		if !slices.Contains(runes[end-3:min(len(runes), end+1)], utf8.RuneError) {
			trigrams = append(trigrams, string(runes[end-3:end]))
		}
	}
	if slices.Sort(trigrams); len(trigrams) > 0 {
		return s.candidates(visit, "("+allOf(slices.Compact(trigrams)...)+") OR "+allOf(overlong), "trigrams")
	}
	where, args := s.filter.where()
	if s.filter.Session != "" {
		return eachHit(s.db, byConversation+" WHERE "+where+" ORDER BY seq DESC", args, visit)
	}
	return eachHit(s.db, "records NOT INDEXED"+withConversation+" WHERE "+where+" ORDER BY records.id DESC", args, visit)
}

// Phrase is Substring on the word indexes, which is several times faster. It passes over a match that starts or ends inside
// a word, or lies beyond what is indexed of a long record. What was said comes before the rest.
func (s Snapshot) Phrase(text string, visit func(Hit) bool) error {
	return s.candidates(visit, allOf(strings.Join(words.Plain(text), " ")), string(Speech), string(Output))
}

// candidates visits the records that are not indexed yet, and then those that each index matches.
func (s Snapshot) candidates(visit func(Hit) bool, match string, indexes ...string) error {
	where, args := s.filter.where()
	more := true
	noting := func(hit Hit) bool { more = visit(hit); return more }
	err := eachHit(s.db, "records NOT INDEXED"+withConversation+" WHERE records.id > (SELECT upto FROM indexed) AND "+where+" ORDER BY records.id DESC", args, noting)
	for _, index := range indexes {
		if err == nil && more {
			from, args := s.matching(index, match)
			err = eachHit(s.db, from, args, noting)
		}
	}
	return err
}

// Record reads the record in a row, or gives ErrAbsent if none there passes the filter.
func (s Snapshot) Record(row Row) (Hit, error) {
	where, args := s.filter.where()
	return only(collect(s.db, (*Hit).fields, selectHits+"records NOT INDEXED"+withConversation+" WHERE "+where+" AND records.id = ?", append(args, row)...))
}

const shortHistory = "2000" // records

// matching gives the FROM clause, and all that follows it, for the records that an index matches, the last stored first.
func (s Snapshot) matching(index, match string) (string, []any) {
	where, args := s.filter.where()
	bounds, first := "", []any{match}
	// This spares the walk through all that came before the conversation, unless finding its first row would be a long walk too.
	if s.filter.Session != "" {
		bounds = ` WHERE rowid >= (SELECT iif((SELECT max(seq) FROM records WHERE conversation = conversations.id) > ` + shortHistory + `, 0,
			(SELECT min(+id) FROM records WHERE conversation = conversations.id)) FROM conversations WHERE session = ?)`
		first = append(first, s.filter.Session)
	}
	return "(SELECT rowid AS found FROM " + index + "(?)" + bounds + ") CROSS JOIN records ON records.id = found" + withConversation +
		" WHERE " + where + " ORDER BY found DESC", append(first, args...)
}

var ftsEscaper = strings.NewReplacer(`"`, `""`, "\x00", " ")

// allOf gives the FTS5 query for records that have every term.
func allOf(terms ...string) string { return joinTerms(terms, " AND ") }

func joinTerms(terms []string, operator string) string {
	quoted := make([]string, len(terms))
	for i, term := range terms {
		quoted[i] = `"` + ftsEscaper.Replace(term) + `"`
	}
	return strings.Join(quoted, operator)
}
