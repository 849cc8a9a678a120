package search

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/conversation"
)

const substringHits = 100 // records that are read for each substring

// wordWeight sets a score by words against one by meaning, which is at most 1. At this weight a record that has all of a
// query's words comes first, and one that has a few of them needs its meaning too.
const wordWeight = 2.5

// ranked retrieves the records that best match the query, by the sum of their scores for words and for meaning.
// A query with no whole word in any record is ranked by substrings too.
func ranked(a *archive.Archive) retriever {
	return func(ctx context.Context, q Query) (hits []Hit, err error) {
		var near []*candidate
		var byWords *wordRanker
		var group errgroup.Group
		group.Go(func() error {
			vector := q.vector(ctx, a)
			if vector == nil {
				return nil
			}
			return a.Snapshot(ctx, q.filter(), func(s archive.Snapshot) (err error) { near, err = nearest(s, vector); return err })
		})
		// On a full disk the indexes stay behind. Substrings are found without them, and any other fault shows again there.
		if a.IndexNew(ctx, 4*archive.IdleBatch) == nil {
			// Entries of an older format match in fewer spellings. Where no plugin runs, searches renew them a little at a time.
			brief, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
			_ = a.Index(brief, archive.IdleBatch)
			cancel()
			err = a.Snapshot(ctx, q.filter(), func(s archive.Snapshot) (err error) { byWords, err = gather(s, q); return err })
		}
		if err = cmp.Or(err, group.Wait()); err == nil {
			err = a.Snapshot(ctx, q.filter(), func(s archive.Snapshot) (err error) { hits, err = rank(s, q, byWords, near); return err })
		}
		if err != nil || slices.ContainsFunc(hits, func(hit Hit) bool { return len(hit.spellings) > 0 }) {
			return hits, err
		}
		pieces, err := rankSubstrings(ctx, literal(a, archive.Snapshot.Substring), q)
		if isProse(q.Text) {
			return q.first(fuse([][]Hit{hits, pieces})), err
		}
		return q.first(fuse([][]Hit{pieces, hits})), err
	}
}

// candidate is a record with each term's score apart, so that a masked term's can be taken back.
type candidate struct {
	Hit
	row     archive.Row
	matches []match
	meaning float64
	read    bool
}

type match struct {
	*term
	score float64
}

func newCandidate(row archive.Row, kind conversation.RecordKind) *candidate {
	c := &candidate{row: row}
	c.Kind = kind
	return c
}

func (c *candidate) total() {
	c.Score, c.spellings = c.meaning, nil
	for _, m := range c.matches {
		c.Score, c.spellings = c.Score+wordWeight*m.score, append(c.spellings, m.spellings)
	}
	c.Score *= kindWeight(c.Kind)
}

func byScore(a, b *candidate) int {
	return cmp.Or(cmp.Compare(b.Score, a.Score), cmp.Compare(b.row, a.row))
}

// rank scores what either retriever found by both, so that one that the other just missed loses nothing.
func rank(s archive.Snapshot, q Query, byWords *wordRanker, near []*candidate) (hits []Hit, err error) {
	candidates := map[archive.Row]*candidate{}
	for _, c := range near {
		candidates[c.row] = c
	}
	if byWords != nil {
		if err := byWords.score(s, candidates); err != nil {
			return nil, err
		}
	}
	for _, c := range candidates {
		c.total()
	}
	maps.DeleteFunc(candidates, func(_ archive.Row, c *candidate) bool { return c.Score == 0 })
	next := func(row archive.Row) (bool, error) {
		kind, err := s.NextKind(row)
		return kind == conversation.ToolRecord, err
	}
	// Each page of a long list is a search of its own, so what is reordered must not depend on the limit.
	for queue, seen := slices.SortedFunc(maps.Values(candidates), byScore), map[conversation.Ref]bool{}; len(queue) > 0 && len(hits) < q.Limit; {
		var block []*candidate
		if block, queue, err = best(s, q, queue, seen); err != nil {
			return nil, err
		}
		if err := rerank(next, q, block); err != nil {
			return nil, err
		}
		for _, c := range block {
			hits = append(hits, c.Hit)
		}
	}
	return q.first(hits), nil
}

// best reads the next candidates, as many as are reranked together. One with masked text keeps only the scores of terms
// that still show, and queues again.
func best(s archive.Snapshot, q Query, queue []*candidate, seen map[conversation.Ref]bool) (block, rest []*candidate, _ error) {
	for len(queue) > 0 && len(block) < reranked {
		c, masked := queue[0], false
		if queue = queue[1:]; !c.read {
			stored, err := s.Record(c.row)
			if errors.Is(err, archive.ErrAbsent) { // removed since it was found
				continue
			} else if err != nil {
				return nil, nil, err
			}
			c.Hit.Hit, masked = q.visible(stored)
			c.read = true
		}
		if masked {
			shown := map[int]bool{}
			for _, place := range locate(c.Searchable(), c.spellings) {
				shown[place.term] = true
			}
			i := -1
			c.matches = slices.DeleteFunc(c.matches, func(match) bool { i++; return !shown[i] })
			c.total()
			if at, _ := slices.BinarySearchFunc(queue, c, byScore); c.Score > 0 {
				queue = slices.Insert(queue, at, c)
			}
		} else if !seen[c.Ref] {
			seen[c.Ref], block = true, append(block, c)
		}
	}
	return block, queue, nil
}

// rankSubstrings scores a record by the substrings that it holds, a rare one counting for more.
func rankSubstrings(ctx context.Context, find retriever, q Query) ([]Hit, error) {
	var lists [][]Hit
	for _, text := range substringTerms(q.Text) {
		part := q
		part.Text, part.Limit = text, max(substringHits, q.Limit)
		found, err := find(ctx, part)
		if err != nil {
			return nil, err
		}
		if len(found) > 0 {
			lists = append(lists, found)
		}
	}
	slices.SortStableFunc(lists, func(a, b []Hit) int { return len(a) - len(b) })

	hits := fuse(lists)
	for i := range hits {
		hit, text := &hits[i], hits[i].Searchable()
		hit.Terms = nil
		for _, list := range lists {
			if term := list[0].Terms[0]; contains(text, term) {
				hit.Terms, hit.Score = append(hit.Terms, term), hit.Score+math.Log1p(substringHits/float64(len(list)))
			}
		}
	}
	slices.SortStableFunc(hits, func(a, b Hit) int { return cmp.Compare(b.Score, a.Score) })
	return q.first(hits), nil
}
