package archive

import (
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
}

// filter gives the conditions on records and conversations, with their arguments.
func (q Query) filter() (string, []any) {
	// What recall returned is a copy, and a search for it would find the search.
	conditions, args := []string{"seq IS NOT NULL", "tool != 'recall'"}, []any{}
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

// Find gives the records that hold the query's text, ignoring case, the newest first. Equal records count once.
func (a *Archive) Find(ctx context.Context, q Query) ([]Hit, error) {
	// One snapshot, so that no record falls between the scan and the index.
	tx, err := a.reader.BeginTx(context.WithoutCancel(ctx), &sql.TxOptions{ReadOnly: true})
	if err != nil {
		return nil, err
	}
	defer tx.Rollback()

	var hits []Hit
	seen := map[conversation.Ref]bool{}
	visit := func(hit Hit) bool {
		if !seen[hit.Ref] && strcase.Contains(hit.Searchable(), q.Text) {
			seen[hit.Ref] = true
			hits = append(hits, hit)
		}
		return len(hits) < q.Limit && ctx.Err() == nil
	}
	where, args := q.filter()
	match := trigramQuery(q.Text)
	switch {
	case match == "" && q.Session != "":
		err = eachHit(tx, "conversations CROSS JOIN records ON conversations.id = conversation WHERE "+where+" ORDER BY seq DESC", args, visit)
	case match == "":
		err = eachHit(tx, "records NOT INDEXED"+withConversation+" WHERE "+where+" ORDER BY records.id DESC", args, visit)
	default:
		err = eachHit(tx, "records NOT INDEXED"+withConversation+" WHERE records.id > (SELECT upto FROM indexed) AND "+where+" ORDER BY records.id DESC", args, visit)
		if err == nil && len(hits) < q.Limit {
			err = eachHit(tx, "(SELECT rowid AS found FROM trigrams(?) ORDER BY rowid DESC) CROSS JOIN records ON records.id = found"+withConversation+" WHERE "+where+" ORDER BY found DESC",
				append([]any{match}, args...), visit)
		}
	}
	if err == nil {
		err = ctx.Err()
	}
	return hits, err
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
