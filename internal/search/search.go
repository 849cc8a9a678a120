// Package search is the one search behind the recall tool, MCP, the command line and the local page. Retrievers find records,
// [Run] fuses their lists, a [Mask] hides secrets from the match as well as from the reader, and [Excerpt] shows why a record matched.
package search

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/team"
)

// MaxQueryBytes is the length of the longest query.
const MaxQueryBytes = 2000

// TooLong reports a text that is no query. A marker may be longer than other text, and is then searched for by its ids alone.
func TooLong(text string) bool { return len(text) > MaxQueryBytes && len(IDs(text)) == 0 }

// Query is a search. Its text is only ever text: no character in it has a meaning of its own.
type Query struct {
	archive.Scope
	Text         string
	Literal      bool                      // only records with the exact text, ignoring case, the last stored first
	Kinds        []conversation.RecordKind // nil for all
	Since, Until int64                     // Unix milliseconds; 0 for no bound
	Limit        int

	// Mask, if set, gives a record as the searcher may see it. What it hides neither matches nor counts towards a rank.
	Mask func(archive.Hit) archive.Hit
	// Notice, if set, gets a message for the user when the search is not all that it could be.
	Notice func(string)
	// Team, if set, is searched too, unless the scope is one session.
	Team *team.Source

	vectors map[*archive.Archive]func() []float32 // of the text, made once by each archive's model
}

// Hit is a record that a search found.
type Hit struct {
	archive.Hit
	Score float64  // higher is better; 0 if it was not ranked
	Terms []string // the parts of the query that it has as they stand, the rarest first

	spellings [][]string // of each of the query's terms that it has as words, the rarest first
	nearest   int        // where the part that is nearest in meaning starts
	exact     bool       // the query names it, so it comes before those that are ranked
}

// A retriever gives up to q.Limit different records, the best first. It applies the query's filter and mask.
type retriever func(ctx context.Context, q Query) ([]Hit, error)

// Run gives the records whose ids the query names, and then the best hits of each archive in turn: a rare exact match, then
// the ranked ones. The team's are merged in by their scores. Equal records count once.
func Run(ctx context.Context, q Query, archives ...*archive.Archive) ([]Hit, error) {
	var retrievers []retriever
	q.vectors = map[*archive.Archive]func() []float32{}
	for _, a := range archives {
		q.vectors[a] = sync.OnceValue(func() []float32 { return queryVector(ctx, a, q) })
		retrievers = append(retrievers, named(a))
	}
	for _, a := range archives {
		switch {
		case len(q.Text) > MaxQueryBytes: // a long marker
		case q.Literal:
			retrievers = append(retrievers, literal(a, archive.Snapshot.Substring))
		default:
			retrievers = append(retrievers, exactThenRanked(a))
		}
	}
	local := len(retrievers)
	if q.Team != nil && q.Session == "" && len(archives) > 0 {
		retrievers = append(retrievers, shared(archives[len(archives)-1]))
	}
	lists, err := retrieve(ctx, q, retrievers...)
	if err != nil {
		return nil, err
	}
	return q.first(mergeShared(fuse(lists[:local]), fuse(lists[local:]), q.Literal)), nil
}

func retrieve(ctx context.Context, q Query, retrievers ...retriever) ([][]Hit, error) {
	lists := make([][]Hit, len(retrievers))
	var group errgroup.Group
	for i, run := range retrievers {
		group.Go(func() (err error) { lists[i], err = run(ctx, q); return err })
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return lists, nil
}

func exactThenRanked(a *archive.Archive) retriever {
	return func(ctx context.Context, q Query) ([]Hit, error) {
		q.Limit = max(q.Limit, reranked) // which are read anyway, and give the exact matches their scores
		lists, err := retrieve(ctx, q, rareExact(a), ranked(a))
		if err != nil {
			return nil, err
		}
		hits := fuse(lists)
		slices.SortStableFunc(hits[:len(lists[0])], func(a, b Hit) int { return cmp.Compare(b.Score, a.Score) })
		return hits, nil
	}
}

// fuse joins lists in order. A record that is in several stays where it first is, with the first score that it was given.
func fuse(lists [][]Hit) (hits []Hit) {
	index := map[conversation.Ref]int{}
	for _, hit := range slices.Concat(lists...) {
		if i, seen := index[hit.Ref]; seen {
			hits[i].Score = cmp.Or(hits[i].Score, hit.Score)
		} else {
			index[hit.Ref], hits = len(hits), append(hits, hit)
		}
	}
	return hits
}

func (q Query) first(hits []Hit) []Hit { return hits[:max(0, min(len(hits), q.Limit))] }

// filter leaves out what recall or the MCP server returned: that is a copy, and a search for it would find the search.
func (q Query) filter() archive.Filter {
	return archive.Filter{Scope: q.Scope, Kinds: q.Kinds, Since: q.Since, Until: q.Until, SkipTools: []string{"recall", "note", "*save_note", "*fast-opencode-compaction*"}}
}

// visible applies the mask, and reports whether that changed what a search runs over.
func (q Query) visible(stored archive.Hit) (_ archive.Hit, masked bool) {
	if q.Mask == nil {
		return stored, false
	}
	seen := q.Mask(stored)
	return seen, seen.Text != stored.Text || seen.Input != stored.Input
}

func (q Query) notice(message string) {
	if q.Notice != nil {
		q.Notice(message)
	}
}
