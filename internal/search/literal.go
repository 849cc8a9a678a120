package search

import (
	"cmp"
	"context"
	"strings"
	"unicode/utf8"

	"github.com/charlievieth/strcase"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/conversation"
)

// A lookup visits the records that may contain a text.
type lookup func(s archive.Snapshot, text string, visit func(archive.Hit) bool) error

// literal retrieves the records that contain the query's text, ignoring case, the last stored first.
func literal(a *archive.Archive, candidates lookup) retriever {
	return func(ctx context.Context, q Query) (hits []Hit, err error) {
		if q.Text == "" || q.Limit <= 0 {
			return nil, nil
		}
		seen := map[conversation.Ref]bool{}
		visit := func(stored archive.Hit) bool {
			if !seen[stored.Ref] && contains(stored.Searchable(), q.Text) {
				if record, masked := q.visible(stored); !masked || contains(record.Searchable(), q.Text) {
					seen[stored.Ref], hits = true, append(hits, Hit{Hit: record, Terms: []string{q.Text}})
				}
			}
			return len(hits) < q.Limit && ctx.Err() == nil
		}
		err = a.Snapshot(ctx, q.filter(), func(s archive.Snapshot) error { return candidates(s, q.Text, visit) })
		return hits, cmp.Or(err, ctx.Err())
	}
}

// indexOf finds query in text, ignoring case. Case folding can miss a query that is not UTF-8, so its bytes are tried first.
func indexOf(text, query string) int {
	if !utf8.ValidString(query) {
		if at := strings.Index(text, query); at >= 0 {
			return at
		}
	}
	return strcase.Index(text, query)
}

func contains(text, query string) bool { return indexOf(text, query) >= 0 }

const fewExact = 5

// namesNothing reports one ordinary word.
func namesNothing(text string) bool { return isProse(text) && len(strings.Fields(text)) == 1 }

// rareExact retrieves the records with the exact text if they are few, since the query then names them. Many say nothing of rank.
func rareExact(a *archive.Archive) retriever {
	return func(ctx context.Context, q Query) ([]Hit, error) {
		candidates := archive.Snapshot.Substring
		if q.Limit = fewExact + 1; namesNothing(q.Text) {
			return nil, nil
		} else if isProse(q.Text) {
			candidates = archive.Snapshot.Phrase
		}
		hits, err := literal(a, candidates)(ctx, q)
		if len(hits) > fewExact {
			return nil, err
		}
		for i := range hits {
			hits[i].exact = true
		}
		return hits, err
	}
}
