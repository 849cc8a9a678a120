package archive

import (
	"cmp"
	"context"
	"database/sql"
	"slices"
	"strings"

	"github.com/charlievieth/strcase"

	"fast-opencode-compaction/internal/conversation"
)

// Query is a search. Its text is only ever text: no character in it has a meaning of its own.
type Query struct {
	Scope
	Text         string
	Kinds        []conversation.RecordKind // nil for all
	Since, Until int64                     // Unix milliseconds; 0 for no bound
	Limit        int

	// WholeWords lets Find look a phrase up in the word index, which is several times faster. It then passes over a match
	// that starts or ends inside a word, or lies beyond what is indexed of a long record.
	WholeWords bool

	// Mask, if set, gives a hit as the searcher may see it. What it hides neither matches nor counts towards a rank.
	// It must not use the archive.
	Mask func(Hit) Hit
}

// visible applies the mask, and reports whether that changed what a search runs over.
func (q Query) visible(hit Hit) (_ Hit, masked bool) {
	if q.Mask == nil {
		return hit, false
	}
	seen := q.Mask(hit)
	return seen, seen.Text != hit.Text || seen.Input != hit.Input
}

// filter gives the conditions on records and conversations, with their arguments.
func (q Query) filter() (string, []any) {
	// What recall or the MCP server returned is a copy, and a search for it would find the search.
	conditions, args := []string{"seq IS NOT NULL", "tool != 'recall'", "NOT instr(tool, 'fast-opencode-compaction')"}, []any{}
	add := func(wanted bool, condition string, values ...any) {
		if wanted {
			conditions, args = append(conditions, condition), append(args, values...)
		}
	}
	add(q.Session != "", "session = ?", q.Session)
	add(q.Project != "", "project = ?", q.Project)
	add(q.Since != 0, "time >= ?", q.Since)
	add(q.Until != 0, "time <= ?", q.Until)
	var kinds []any
	for _, kind := range q.Kinds {
		kinds = append(kinds, string(kind))
	}
	add(len(kinds) > 0, "kind IN (?"+strings.Repeat(", ?", max(0, len(kinds)-1))+")", kinds...)
	return strings.Join(conditions, " AND "), args
}

// Find gives the records that hold the query's text, ignoring case, the last stored first. Equal records count once.
func (a *Archive) Find(ctx context.Context, q Query) (hits []Hit, err error) {
	err = a.snapshot(ctx, func(db *sql.Tx) error {
		hits, err = find(ctx, db, q)
		return err
	})
	return hits, err
}

// find needs one snapshot, so that no record falls between the scan and the index.
func find(ctx context.Context, db *sql.Tx, q Query) ([]Hit, error) {
	if q.Text == "" || q.Limit <= 0 {
		return nil, nil
	}
	var hits []Hit
	seen := map[conversation.Ref]bool{}
	visit := func(hit Hit) bool {
		if !seen[hit.Ref] && strcase.Contains(hit.Searchable(), q.Text) {
			if hit, masked := q.visible(hit); !masked || strcase.Contains(hit.Searchable(), q.Text) {
				seen[hit.Ref], hit.Terms = true, []string{q.Text}
				hits = append(hits, hit)
			}
		}
		return len(hits) < q.Limit && ctx.Err() == nil
	}

	where, args := q.filter()
	index, match := "trigrams", trigramQuery(q.Text)
	if q.WholeWords && isPhrase(q.Text) {
		index, match = "words", quote(strings.ReplaceAll(q.Text, "\x00", " "))
	}
	scan, order := "records NOT INDEXED"+withConversation+" WHERE ", " ORDER BY records.id DESC"
	if q.Session != "" && match == "" {
		scan, order = "conversations CROSS JOIN records ON conversations.id = conversation WHERE ", " ORDER BY seq DESC"
	}
	if match != "" {
		scan += "records.id > (SELECT upto FROM indexed) AND "
	}
	err := eachHit(db, scan+where+order, args, visit)
	if err == nil && match != "" && len(hits) < q.Limit {
		from, args := q.matching(index, match)
		err = eachHit(db, from, args, visit)
	}
	return hits, cmp.Or(err, ctx.Err())
}

// matching gives the FROM clause, and all that follows it, for the records in scope that an index matches, the last stored first.
func (q Query) matching(index, match string) (string, []any) {
	where, args := q.filter()
	bounds, first := "", []any{match}
	if q.Session != "" { // spares the walk through all that came before the conversation
		bounds = " WHERE rowid >= (SELECT min(+records.id) FROM conversations CROSS JOIN records ON conversations.id = conversation WHERE session = ?)"
		first = append(first, q.Session)
	}
	return "(SELECT rowid AS found FROM " + index + "(?)" + bounds + ") CROSS JOIN records ON records.id = found" + withConversation +
		" WHERE " + where + " ORDER BY found DESC", append(first, args...)
}

// trigramQuery asks for records that have enough of the text's trigrams to be worth reading. It gives "" for a text with none.
func trigramQuery(text string) string {
	const enough = 16
	runes := []rune(strings.ReplaceAll(text, "\x00", " "))
	var terms []string
	for end := len(runes); end >= 3; end -= 1 + len(runes)/enough {
		terms = append(terms, quote(string(runes[end-3:end])))
	}
	if len(terms) == 0 {
		return ""
	}
	slices.Sort(terms)
	return "(" + strings.Join(slices.Compact(terms), " AND ") + ") OR " + quote(overlong)
}

func quote(term string) string { return `"` + strings.ReplaceAll(term, `"`, `""`) + `"` }
