package search

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/conversation"
)

// Scoring every match of a common word would take hundreds of milliseconds in a large archive, so the work is bounded.
// Records are narrowed down by which of the words they have, then by their kind and length; age only breaks ties.
const (
	postingBudget = 20_000 // index entries that are read for the words after the rarest
	outlineBudget = 2000   // records whose kind and length are read
	scoreBudget   = 300    // records that are scored, unless the limit asks for more
	smallScope    = 10_000 // records of a scope that is cheaper to list than to check for
)

var wordIndexes = []archive.WordIndex{archive.Speech, archive.Output}

// term is a word or a phrase of the query.
type term struct {
	spellings []string
	records   map[archive.WordIndex]int
	idf       float64
}

// wordRanker ranks the records of a snapshot by BM25+. A record need not have all the terms.
type wordRanker struct {
	terms []*term // those that a record has, the rarest first
	scale float64
	limit int

	scope, notes []archive.Row // scope is nil if it is large
	shortlists   []shortlist
}

// shortlist is what has been found in one index.
type shortlist struct {
	index    archive.WordIndex
	terms    []*term                 // those that were worth their cost
	coverage map[archive.Row]float64 // the sum of the weights of the terms that a record has
	best     []archive.Outline
	partial  bool // some index entries were not read
}

// gather finds the records that are worth scoring.
func gather(s archive.Snapshot, q Query) (*wordRanker, error) {
	r, err := newWordRanker(s, q)
	if err != nil {
		return nil, err
	}
	for _, index := range wordIndexes {
		var list shortlist
		// What the budget reaches may all fail the filter. Then a slow answer is better than none.
		for _, budget := range []int{postingBudget, math.MaxInt} {
			if list, err = r.cover(s, index, budget); err != nil {
				return nil, err
			}
			if list.best, err = r.narrow(s, list.coverage); err != nil {
				return nil, err
			}
			if !list.partial || len(list.best) >= r.limit {
				break
			}
		}
		r.shortlists = append(r.shortlists, list)
	}
	return r, nil
}

func newWordRanker(s archive.Snapshot, q Query) (_ *wordRanker, err error) {
	size, err := s.Size()
	if err != nil {
		return nil, err
	}
	idf := func(records int) float64 {
		return math.Log1p((float64(max(size-records, 0)) + 0.5) / (float64(records) + 0.5))
	}
	r, all := &wordRanker{limit: min(q.Limit, math.MaxInt32/4)}, wordTerms(q.Text)
	// Scores are set against those of a record that has every term, each as rare as can be. The terms' real counts would
	// make a better yardstick, but would let a masked word move other records.
	r.scale = 1 / (float64(len(all)) * idf(0))
	for _, spellings := range all {
		t, records, err := countTerm(s, spellings)
		if parts := splits(spellings[0]); err == nil && records == 0 && len(parts) > 0 {
			t, records, err = countTerm(s, parts)
		}
		if err != nil {
			return nil, err
		}
		if t.idf = idf(records); records > 0 {
			r.terms = append(r.terms, t)
		}
	}
	slices.SortStableFunc(r.terms, func(a, b *term) int { return cmp.Compare(b.idf, a.idf) })
	switch r.notes, err = s.Notes(); {
	case err != nil:
	case slices.Equal(q.Kinds, []conversation.RecordKind{conversation.NoteRecord}):
		r.scope = r.notes
	case q.Scope != (archive.Scope{}):
		var small bool
		if r.scope, small, err = s.InScope(smallScope); small && r.scope == nil {
			r.terms = nil
		}
	}
	return r, err
}

func countTerm(s archive.Snapshot, spellings []string) (t *term, records int, err error) {
	t = &term{spellings: spellings, records: map[archive.WordIndex]int{}}
	for _, index := range wordIndexes {
		if t.records[index], err = s.Frequency(index, spellings); err != nil {
			break
		}
		records += t.records[index]
	}
	return t, records, err
}

// score adds the shortlisted records to candidates, and scores them and those that are there already.
func (r *wordRanker) score(s archive.Snapshot, candidates map[archive.Row]*candidate) error {
	for _, list := range r.shortlists {
		for _, o := range list.best {
			if candidates[o.Row] == nil {
				candidates[o.Row] = newCandidate(o.Row, o.Kind)
			}
		}
		rows := slices.DeleteFunc(slices.Collect(maps.Keys(candidates)), func(row archive.Row) bool { return list.coverage[row] == 0 })
		if len(rows) == 0 {
			continue
		}
		for _, t := range list.terms {
			scores, total := map[archive.Row]float64{}, 0.0
			if err := s.BM25(list.index, t.spellings, rows, func(row archive.Row, score float64) { scores[row], total = score, total+score }); err != nil {
				return err
			}
			// FTS5 weighs a term by its rarity in this index alone. Dividing by the mean leaves the share of frequency and length.
			const most = 2.2 // k1 + 1
			for row, score := range scores {
				c := candidates[row]
				c.matches = append(c.matches, match{t, r.scale * t.idf * (1 + min(most, score*float64(len(scores))/total))})
			}
		}
	}
	return nil
}

// cover reads the index entries of the rarest terms, about budget of them.
func (r *wordRanker) cover(s archive.Snapshot, index archive.WordIndex, budget int) (shortlist, error) {
	first, last, limit := archive.Row(0), archive.Row(math.MaxInt64), budget
	if r.scope != nil {
		first, last, limit = r.scope[0], r.scope[len(r.scope)-1], math.MaxInt
	}
	list, postings := shortlist{index: index, coverage: map[archive.Row]float64{}}, 0
	for _, t := range r.terms {
		if t.records[index] == 0 {
			continue
		}
		if postings += t.records[index]; postings > budget && len(list.coverage) >= r.limit {
			list.partial = true
			break
		}
		rows, err := s.Postings(index, t.spellings, first, last, limit)
		if err != nil {
			return list, err
		}
		if list.terms = append(list.terms, t); len(rows) == limit {
			rows, list.partial = append(rows, r.notesBefore(rows[limit-1])...), true
		}
		for _, row := range rows {
			if _, inScope := slices.BinarySearch(r.scope, row); inScope || r.scope == nil {
				list.coverage[row] += t.idf
			}
		}
	}
	return list, nil
}

// notesBefore stands in for the postings that were not read. Scoring tells which of the notes have the term.
func (r *wordRanker) notesBefore(row archive.Row) []archive.Row {
	count, _ := slices.BinarySearch(r.notes, row)
	return r.notes[:count]
}

// narrow gives the records that pass the filter and are likeliest to score well.
func (r *wordRanker) narrow(s archive.Snapshot, coverage map[archive.Row]float64) (outlines []archive.Outline, _ error) {
	type covered struct {
		row    archive.Row
		weight float64
	}
	queue := make([]covered, 0, len(coverage))
	for row, weight := range coverage {
		if _, note := slices.BinarySearch(r.notes, row); note { // which is always looked at
			weight = math.Inf(1)
		}
		queue = append(queue, covered{row, weight})
	}
	slices.SortFunc(queue, func(a, b covered) int { return cmp.Or(cmp.Compare(b.weight, a.weight), cmp.Compare(b.row, a.row)) })
	budget := max(scoreBudget, 2*r.limit)
	for batch := range slices.Chunk(queue, scoreBudget) {
		// Past the records that will be scored, only those that tie with them are looked at.
		if len(outlines) >= max(budget, outlineBudget) || len(outlines) >= budget && batch[0].weight < coverage[outlines[budget-1].Row] {
			break
		}
		rows := make([]archive.Row, len(batch))
		for i, c := range batch {
			rows[i] = c.row
		}
		more, err := s.Outlines(rows)
		if err != nil {
			return nil, err
		}
		slices.SortFunc(more, func(a, b archive.Outline) int { return cmp.Compare(coverage[b.Row], coverage[a.Row]) })
		outlines = append(outlines, more...)
	}
	promise := func(o archive.Outline) float64 {
		return coverage[o.Row] * kindWeight(o.Kind) / (1 + float64(o.Bytes)/20_000)
	}
	slices.SortFunc(outlines, func(a, b archive.Outline) int {
		return cmp.Or(cmp.Compare(promise(b), promise(a)), cmp.Compare(b.Row, a.Row))
	})
	return outlines[:min(len(outlines), budget)], nil
}
