package server

import (
	"context"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"

	"fast-opencode-compaction/internal/words"
)

const (
	postingBudget = 500 // records that are read for one word or phrase
	scoreBudget   = 100 // records that are scored for their words alone, unless the limit asks for more
)

// stemmer turns text into the numbers that are indexed. It splits words as the archive does; PostgreSQL's own parser would
// not find userId by user_id, or any Chinese word. The space goes into each number, so a lookup reads no other space's entries.
type stemmer struct {
	space string
	known map[string]int64
}

func newStemmer(space int32) stemmer {
	return stemmer{strconv.Itoa(int(space)) + " ", map[string]int64{}}
}

func (s stemmer) text(text string) []int64 { return s.phrase(words.Indexed(text)) }

func (s stemmer) phrase(phrase string) (numbers []int64) {
	for word := range strings.FieldsSeq(phrase) {
		number, ok := s.known[word]
		if !ok {
			number = int64(xxhash.Sum64String(s.space + words.Stem(word)))
			s.known[word] = number
		}
		numbers = append(numbers, number)
	}
	return numbers
}

// A term is the phrases that count as one word of a query.
type term [][]int64

func (s stemmer) terms(spellings [][]string) []term {
	terms := make([]term, len(spellings))
	for i, all := range spellings {
		for _, spelling := range all {
			if phrase := s.phrase(spelling); len(phrase) > 0 && !slices.ContainsFunc(terms[i], func(p []int64) bool { return slices.Equal(p, phrase) }) {
				terms[i] = append(terms[i], phrase)
			}
		}
	}
	return terms
}

func (t term) countIn(text []int64) (count float64) {
	for _, phrase := range t {
		for at := 0; at+len(phrase) <= len(text); at++ {
			if text[at] == phrase[0] && slices.Equal(text[at:at+len(phrase)], phrase) {
				count++
			}
		}
	}
	return count
}

// postings gives, for each term, records that have all the words of one of its phrases, and whether there are more.
func (s *Store) postings(ctx context.Context, sc scope, terms []term) (lists []map[int64]bool, more []bool, _ error) {
	var owners []int32
	var phrases []string
	for i, t := range terms {
		lists = append(lists, map[int64]bool{})
		for _, phrase := range t {
			owners, phrases = append(owners, int32(i)), append(phrases, arrayText(phrase))
		}
	}
	type posting struct {
		term int32
		ids  []int64
	}
	// OFFSET 0 keeps the planner to the index of words.
	found, err := rows(ctx, s, func(p *posting) []any { return []any{&p.term, &p.ids} }, `SELECT term, ARRAY(SELECT id
		FROM (SELECT id, project, kind, time FROM records WHERE words @> phrase OFFSET 0) AS r WHERE `+inScope+` LIMIT $7)
		FROM (SELECT term, phrase::bigint[] FROM unnest($5::integer[], $6::text[]) AS t (term, phrase) OFFSET 0) AS t`, sc.with(owners, phrases, postingBudget)...)
	more = make([]bool, len(terms))
	for _, p := range found {
		more[p.term] = more[p.term] || len(p.ids) == postingBudget
		for _, id := range p.ids {
			lists[p.term][id] = true
		}
	}
	return lists, more, err
}

// shortlist gives the records that have the most of the rarest terms, and each term's weight.
func (s *Store) shortlist(ctx context.Context, sc scope, terms []term, limit int) (ids []int64, weights []float64, _ error) {
	var size float64
	if err := s.pool.QueryRow(ctx, "SELECT count(*) FROM records WHERE project = ANY ($1)", sc.projects).Scan(&size); err != nil {
		return nil, nil, err
	}
	idf := func(records float64) float64 { return math.Log1p((max(size-records, 0) + 0.5) / (records + 0.5)) }
	lists, more, err := s.postings(ctx, sc, terms)
	coverage, common := map[int64]float64{}, []int64{}
	for i, list := range lists {
		records := float64(len(list))
		if more[i] { // somewhere between those that were read and all
			records, common = math.Sqrt(records*size), append(common, terms[i][0]...)
		}
		weights = append(weights, idf(records)/(float64(len(terms))*idf(0)))
		for id := range list {
			coverage[id] += weights[i]
		}
	}
	if ids = best(coverage, limit); err != nil || len(common) < 2 {
		return ids, weights, err
	}
	// A common word's list is cut off, and what was cut may hold a record that has them all.
	together, err := rows(ctx, s, func(id *int64) []any { return []any{id} }, `SELECT id FROM (SELECT id, project, kind, time FROM records
		WHERE words @> $5 OFFSET 0) AS r WHERE `+inScope+" LIMIT $6", sc.with(common, limit/2)...)
	return append(ids, together...), weights, err
}

// bm25 scores the shortlist, and the records in also, by BM25+.
func (s *Store) bm25(ctx context.Context, sc scope, terms []term, also []int64, limit int) (map[int64]float64, error) {
	if len(terms) == 0 {
		return nil, nil
	}
	ids, weights, err := s.shortlist(ctx, sc, terms, max(scoreBudget, limit))
	if err != nil {
		return nil, err
	}
	type text struct {
		id    int64
		words []int64
	}
	texts, err := rows(ctx, s, func(t *text) []any { return []any{&t.id, &t.words} }, "SELECT id, words FROM records WHERE id = ANY ($1)", append(ids, also...))
	var length float64
	for _, t := range texts {
		length += float64(len(t.words)) / float64(len(texts))
	}
	const k1, b = 1.2, 0.75
	scores := map[int64]float64{}
	for i, term := range terms {
		shares, total := map[int64]float64{}, 0.0
		for _, t := range texts {
			if count := term.countIn(t.words); count > 0 {
				shares[t.id] = count / (count + k1*(1-b+b*float64(len(t.words))/length))
				total += shares[t.id]
			}
		}
		for id, share := range shares {
			scores[id] += weights[i] * (1 + min(k1+1, share*float64(len(shares))/total))
		}
	}
	return scores, err
}
