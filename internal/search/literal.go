package search

import (
	"cmp"
	"context"
	"strings"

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
			if !seen[stored.Ref] && strcase.Contains(stored.Searchable(), q.Text) {
				if record, masked := q.visible(stored); !masked || strcase.Contains(record.Searchable(), q.Text) {
					seen[stored.Ref], hits = true, append(hits, Hit{Hit: record, Terms: []string{q.Text}})
				}
			}
			return len(hits) < q.Limit && ctx.Err() == nil
		}
		err = a.Snapshot(ctx, q.filter(), func(s archive.Snapshot) error { return candidates(s, q.Text, visit) })
		return hits, cmp.Or(err, ctx.Err())
	}
}

// rareExact retrieves the records with the exact text if they are few, since the query then names them. Many say nothing of rank.
func rareExact(a *archive.Archive) retriever {
	const few = 5
	return func(ctx context.Context, q Query) ([]Hit, error) {
		candidates := archive.Snapshot.Substring
		if q.Limit = few + 1; isProse(q.Text) {
			if candidates = archive.Snapshot.Phrase; len(strings.Fields(q.Text)) == 1 { // one word names nothing
				return nil, nil
			}
		}
		hits, err := literal(a, candidates)(ctx, q)
		if len(hits) > few {
			return nil, err
		}
		return hits, err
	}
}
