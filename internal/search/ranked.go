package search

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/charlievieth/strcase"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/conversation"
)

// Scoring every match of a common word would take hundreds of milliseconds in a large archive, so the work is bounded.
const (
	candidateBudget = 600    // records that are scored, unless the limit asks for more
	postingBudget   = 20_000 // index entries that are read for the words after the rarest
	substringHits   = 100    // records that are read for each substring
)

// ranked retrieves the records that best match the query's words, by BM25. A record need not have them all.
// Text that the word index cannot split, such as Chinese, is ranked by substrings. So is a query with no whole word in any record.
func ranked(a *archive.Archive) retriever {
	return func(ctx context.Context, q Query) (hits []Hit, err error) {
		// On a full disk the indexes stay behind. Substrings are found without them, and any other fault shows again there.
		if a.Index(ctx, 4*archive.IdleBatch) == nil && !strings.ContainsFunc(q.Text, unspaced) {
			err = a.Snapshot(ctx, q.filter(), func(s archive.Snapshot) error { hits, err = rankWords(s, q); return err })
		}
		if err != nil || len(hits) > 0 {
			return hits, err
		}
		return rankSubstrings(ctx, literal(a, archive.Snapshot.Substring), q)
	}
}

// candidate is a record with each term's score apart, so that a masked term's can be taken back. BM25 is their sum.
type candidate struct {
	Hit
	row    archive.Row
	scores []float64 // of Terms
	read   bool
}

func (c *candidate) add(term string, score float64) {
	c.Terms, c.scores, c.Score = append(c.Terms, term), append(c.scores, score), c.Score+score
}

func byScore(a, b *candidate) int {
	return cmp.Or(cmp.Compare(b.Score, a.Score), cmp.Compare(b.row, a.row))
}

func rankWords(s archive.Snapshot, q Query) ([]Hit, error) {
	terms, rows, err := gather(s, q)
	if err != nil {
		return nil, err
	}
	candidates := map[archive.Row]*candidate{}
	for _, term := range terms {
		err := s.BM25(term, rows, func(row archive.Row, score float64) {
			if candidates[row] == nil {
				candidates[row] = &candidate{row: row}
			}
			candidates[row].add(term, score)
		})
		if err != nil {
			return nil, err
		}
	}
	return best(s, q, slices.SortedFunc(maps.Values(candidates), byScore))
}

// gather chooses the records to score, and the terms to score them by. It takes the records of the rarest terms,
// the newest first, and where that leaves some out, those that have several terms at once.
func gather(s archive.Snapshot, q Query) (used []string, rows []archive.Row, err error) {
	terms, frequency := wordTerms(q.Text), map[string]int{}
	for _, term := range terms {
		if frequency[term], err = s.Frequency(term); err != nil {
			return nil, nil, err
		}
	}
	terms = slices.DeleteFunc(terms, func(term string) bool { return frequency[term] == 0 })
	slices.SortStableFunc(terms, func(a, b string) int { return frequency[a] - frequency[b] })

	take := func(limit int, terms ...string) (found int) {
		more, failure := s.Rows(terms, limit)
		rows, err = append(rows, more...), errors.Join(err, failure)
		return len(more)
	}
	budget, postings := max(candidateBudget, 4*min(q.Limit, math.MaxInt32/4)), 0
	var partial []string // terms with records that were not taken
	for _, term := range terms {
		room := budget - len(rows)
		if len(used) > 0 && postings+frequency[term] > postingBudget && len(rows) >= q.Limit {
			break
		}
		found := 0
		if room > 0 {
			if found = take(room, term); found == 0 {
				continue
			}
		}
		if used, postings = append(used, term), postings+frequency[term]; found >= room {
			partial = append(partial, term)
		}
	}
	// A term too common to score can still pick out the best records of one that is scored.
	if len(partial) == 1 && used[len(used)-1] != terms[len(terms)-1] {
		partial = append(partial, terms[slices.Index(terms, partial[0])+1])
	}
	for n := min(len(partial), 3); n >= 2; n-- {
		take(budget/4, partial[:n]...)
	}
	return used, rows, err
}

// best reads candidates in order. One with masked text keeps only the scores of terms that still show, and queues again.
func best(s archive.Snapshot, q Query, queue []*candidate) (hits []Hit, _ error) {
	seen := map[conversation.Ref]bool{}
	for len(queue) > 0 && len(hits) < q.Limit {
		c, masked := queue[0], false
		if queue = queue[1:]; !c.read {
			stored, err := s.Record(c.row)
			if err != nil {
				return nil, err
			}
			c.Hit.Hit, masked = q.visible(stored)
		}
		if masked {
			rest, text := &candidate{Hit: Hit{Hit: c.Hit.Hit}, row: c.row, read: true}, c.Searchable()
			for i, term := range c.Terms {
				if strcase.Contains(text, term) {
					rest.add(term, c.scores[i])
				}
			}
			if at, _ := slices.BinarySearchFunc(queue, rest, byScore); len(rest.Terms) > 0 {
				queue = slices.Insert(queue, at, rest)
			}
		} else if !seen[c.Ref] {
			seen[c.Ref], hits = true, append(hits, c.Hit)
		}
	}
	return hits, nil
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
			if term := list[0].Terms[0]; strcase.Contains(text, term) {
				hit.Terms, hit.Score = append(hit.Terms, term), hit.Score+math.Log1p(substringHits/float64(len(list)))
			}
		}
	}
	slices.SortStableFunc(hits, func(a, b Hit) int { return cmp.Compare(b.Score, a.Score) })
	return q.first(hits), nil
}
