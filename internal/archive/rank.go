package archive

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/charlievieth/strcase"

	"fast-opencode-compaction/internal/conversation"
)

// Scoring every match of a common word would take hundreds of milliseconds in a large archive, so the work is bounded.
const (
	candidateBudget = 600    // records that are scored, unless the limit asks for more
	postingBudget   = 20_000 // index entries that are read for the words after the rarest
	sampleSize      = 500    // matches from which a word's frequency is estimated
	substringHits   = 100    // records that are read for each substring
)

// Rank gives the records that best match the query's words, by BM25. A record need not have them all. Equal records count once.
//
// Text that the word index cannot split, such as Chinese, is ranked by substrings. So is a query with no whole word in any record.
func (a *Archive) Rank(ctx context.Context, q Query) (hits []Hit, err error) {
	// On a full disk the indexes stay behind. Substrings are found without them, and any other fault shows again there.
	byWords := a.Index(ctx, 4*IdleBatch) == nil && !strings.ContainsFunc(q.Text, unspaced)
	err = a.snapshot(ctx, func(db *sql.Tx) error {
		if byWords {
			hits, err = rankWords(db, q)
		}
		if err == nil && len(hits) == 0 {
			hits, err = rankSubstrings(ctx, db, q)
		}
		return err
	})
	return hits, err
}

type term struct {
	text    string
	records int // about how many hold it, in the whole archive
}

// share is what one term adds to a record's score.
type share struct {
	term  string
	score float64
}

type candidate struct {
	id     int64
	shares []share
	score  float64
	hit    *Hit // once it has been read
}

func rankWords(db *sql.Tx, q Query) ([]Hit, error) {
	terms, err := rarestFirst(db, wordTerms(q.Text))
	if err != nil {
		return nil, err
	}
	terms, ids, err := gather(db, q, terms)
	if err != nil || len(ids) == 0 {
		return nil, err
	}
	candidates, err := score(db, terms, ids)
	if err != nil {
		return nil, err
	}
	return best(db, q, candidates)
}

// rarestFirst drops the words that no record holds, and sorts the rest.
func rarestFirst(db *sql.Tx, words []string) ([]term, error) {
	var terms []term
	for _, word := range words {
		var sampled, reach, all int
		err := db.QueryRow(`SELECT count(*), coalesce(upto - min(found) + 1, 0), coalesce(upto - (SELECT min(id) FROM records) + 1, 0)
			FROM (SELECT rowid AS found FROM words(?) ORDER BY rowid DESC LIMIT ?), indexed`, quote(word), sampleSize).Scan(&sampled, &reach, &all)
		switch {
		case err != nil:
			return nil, err
		case sampled == sampleSize:
			terms = append(terms, term{word, sampled * all / reach})
		case sampled > 0:
			terms = append(terms, term{word, sampled})
		}
	}
	slices.SortStableFunc(terms, func(a, b term) int { return a.records - b.records })
	return terms, nil
}

// gather chooses the records in scope to score, and the terms to score them by. It takes the records of the rarest terms,
// the newest first, and where that leaves some out, those that have several terms at once.
func gather(db *sql.Tx, q Query, terms []term) (used []term, ids []int64, err error) {
	take := func(limit int, terms ...term) (found int) {
		var phrases []string
		for _, t := range terms {
			phrases = append(phrases, quote(t.text))
		}
		from, args := q.matching("words", strings.Join(phrases, " AND "))
		more, failure := column[int64](db, "SELECT found FROM "+from+" LIMIT ?", append(args, limit)...)
		ids, err = append(ids, more...), errors.Join(err, failure)
		return len(more)
	}
	budget, postings := max(candidateBudget, 4*min(q.Limit, math.MaxInt32/4)), 0
	var partial []term // those with records that were not taken
	for _, t := range terms {
		room := budget - len(ids)
		if len(used) > 0 && postings+t.records > postingBudget && len(ids) >= q.Limit {
			break
		}
		found := 0
		if room > 0 {
			if found = take(room, t); found == 0 {
				continue
			}
		}
		if used, postings = append(used, t), postings+t.records; found >= room {
			partial = append(partial, t)
		}
	}
	// A term too common to score can still pick out the best records of one that is scored.
	if len(partial) == 1 && used[len(used)-1] != terms[len(terms)-1] {
		partial = append(partial, terms[slices.Index(terms, partial[0])+1])
	}
	for n := min(len(partial), 3); n >= 2; n-- {
		take(budget/4, partial[:n]...)
	}
	return used, ids, err
}

// score asks for each term's share apart, so that a masked term's can be taken back. BM25 is their sum.
func score(db *sql.Tx, terms []term, ids []int64) ([]*candidate, error) {
	byID := map[int64]*candidate{}
	list, _ := json.Marshal(ids) // numbers cannot fail
	for _, t := range terms {
		// The plus keeps the list from FTS5, which would count the term's records anew for each id.
		err := each(db, "SELECT rowid, -bm25(words) FROM words(?) WHERE rowid >= ? AND +rowid IN (SELECT value FROM json_each(?))",
			[]any{quote(t.text), slices.Min(ids), string(list)}, func(rows *sql.Rows) (bool, error) {
				var id int64
				part := share{term: t.text}
				err := rows.Scan(&id, &part.score)
				if byID[id] == nil {
					byID[id] = &candidate{id: id}
				}
				byID[id].shares, byID[id].score = append(byID[id].shares, part), byID[id].score+part.score
				return true, err
			})
		if err != nil {
			return nil, err
		}
	}
	return slices.SortedFunc(maps.Values(byID), byScore), nil
}

func byScore(a, b *candidate) int {
	return cmp.Or(cmp.Compare(b.score, a.score), cmp.Compare(b.id, a.id))
}

// best reads candidates in order. One with masked text keeps only the shares of terms that still show, and queues again.
func best(db *sql.Tx, q Query, queue []*candidate) ([]Hit, error) {
	var hits []Hit
	seen := map[conversation.Ref]bool{}
	for len(queue) > 0 && len(hits) < q.Limit {
		c := queue[0]
		if queue = queue[1:]; c.hit == nil {
			masked := false
			err := eachHit(db, "records"+withConversation+" WHERE records.id = ?", []any{c.id}, func(hit Hit) bool {
				hit, masked = q.visible(hit)
				c.hit = &hit
				return false
			})
			if err != nil {
				return nil, err
			}
			if masked {
				if c.keepVisible(); len(c.shares) > 0 {
					at, _ := slices.BinarySearchFunc(queue, c, byScore)
					queue = slices.Insert(queue, at, c)
				}
				continue
			}
		}
		if hit := *c.hit; !seen[hit.Ref] {
			seen[hit.Ref], hit.Score = true, c.score
			for _, part := range c.shares {
				hit.Terms = append(hit.Terms, part.term)
			}
			hits = append(hits, hit)
		}
	}
	return hits, nil
}

func (c *candidate) keepVisible() {
	text := c.hit.Searchable()
	c.shares = slices.DeleteFunc(c.shares, func(part share) bool { return !strcase.Contains(text, part.term) })
	c.score = 0
	for _, part := range c.shares {
		c.score += part.score
	}
}

// rankSubstrings scores a record by the substrings that it holds, a rare one counting for more.
func rankSubstrings(ctx context.Context, db *sql.Tx, q Query) ([]Hit, error) {
	var lists [][]Hit
	for _, text := range substringTerms(q.Text) {
		part := q
		part.Text, part.Limit = text, max(substringHits, q.Limit)
		found, err := find(ctx, db, part)
		if err != nil {
			return nil, err
		}
		if len(found) > 0 {
			lists = append(lists, found)
		}
	}
	slices.SortStableFunc(lists, func(a, b []Hit) int { return len(a) - len(b) })

	var hits []Hit
	seen := map[conversation.Ref]bool{}
	for _, hit := range slices.Concat(lists...) {
		if seen[hit.Ref] {
			continue
		}
		seen[hit.Ref], hit.Terms = true, nil
		text := hit.Searchable()
		for _, list := range lists {
			if term := list[0].Terms[0]; strcase.Contains(text, term) {
				hit.Terms, hit.Score = append(hit.Terms, term), hit.Score+math.Log1p(substringHits/float64(len(list)))
			}
		}
		hits = append(hits, hit)
	}
	slices.SortStableFunc(hits, func(a, b Hit) int { return cmp.Compare(b.Score, a.Score) })
	return hits[:max(0, min(len(hits), q.Limit))], nil
}
