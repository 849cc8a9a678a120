package search

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"fast-opencode-compaction/internal/archive"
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
	archive.Snapshot
	terms []*term // those that a record has, the rarest first
	scale float64
	limit int

	scope, notes []archive.Row // scope is nil if it is large
}

func newWordRanker(s archive.Snapshot, q Query) (_ *wordRanker, err error) {
	size, err := s.Size()
	if err != nil {
		return nil, err
	}
	idf := func(records int) float64 {
		return math.Log1p((float64(max(size-records, 0)) + 0.5) / (float64(records) + 0.5))
	}
	r, all := &wordRanker{Snapshot: s, limit: min(q.Limit, math.MaxInt32/4)}, wordTerms(q.Text)
	// Scores are set against those of a record that has every term, each as rare as can be. The terms' real counts would
	// make a better yardstick, but would let a masked word move other records.
	r.scale = 1 / (float64(len(all)) * idf(0))
	for _, spellings := range all {
		t, records, err := r.count(spellings)
		if parts := splits(spellings[0]); err == nil && records == 0 && len(parts) > 0 {
			t, records, err = r.count(parts)
		}
		if err != nil {
			return nil, err
		}
		if t.idf = idf(records); records > 0 {
			r.terms = append(r.terms, t)
		}
	}
	slices.SortStableFunc(r.terms, func(a, b *term) int { return cmp.Compare(b.idf, a.idf) })
	if q.Scope != (archive.Scope{}) {
		if r.scope, err = s.InScope(smallScope + 1); len(r.scope) > smallScope {
			r.scope = nil
		} else if len(r.scope) == 0 {
			r.terms = nil
		}
	}
	if err == nil {
		r.notes, err = s.Notes()
	}
	return r, err
}

func (r *wordRanker) count(spellings []string) (t *term, records int, err error) {
	t = &term{spellings: spellings, records: map[archive.WordIndex]int{}}
	for _, index := range wordIndexes {
		if t.records[index], err = r.Frequency(index, spellings); err != nil {
			break
		}
		records += t.records[index]
	}
	return t, records, err
}

// score adds the best matches in an index to candidates, and scores them and those that are there already.
func (r *wordRanker) score(index archive.WordIndex, candidates map[archive.Row]*candidate) error {
	terms, coverage, err := r.cover(index)
	if err != nil {
		return err
	}
	outlines, err := r.narrow(coverage)
	if err != nil || len(outlines) == 0 {
		return err
	}
	for _, o := range outlines {
		if candidates[o.Row] == nil {
			candidates[o.Row] = newCandidate(o.Row, o.Kind)
		}
	}
	rows := slices.DeleteFunc(slices.Collect(maps.Keys(candidates)), func(row archive.Row) bool { return coverage[row] == 0 })
	for _, t := range terms {
		scores, total := map[archive.Row]float64{}, 0.0
		if err := r.BM25(index, t.spellings, rows, func(row archive.Row, score float64) { scores[row], total = score, total+score }); err != nil {
			return err
		}
		// FTS5 weighs a term by its rarity in this index alone. Dividing by the mean leaves the share of frequency and length.
		const most = 2.2 // k1 + 1
		for row, score := range scores {
			c := candidates[row]
			c.matches = append(c.matches, match{t, r.scale * t.idf * (1 + min(most, score*float64(len(scores))/total))})
		}
	}
	return nil
}

// cover gives the terms that are worth their cost in an index, and for each record the sum of the weights of those it has.
func (r *wordRanker) cover(index archive.WordIndex) (used []*term, coverage map[archive.Row]float64, _ error) {
	first, last := archive.Row(0), archive.Row(math.MaxInt64)
	if r.scope != nil && len(r.terms) > 0 {
		first, last = r.scope[0], r.scope[len(r.scope)-1]
	}
	coverage, postings := map[archive.Row]float64{}, 0
	for _, t := range r.terms {
		if t.records[index] == 0 {
			continue
		}
		if postings += t.records[index]; postings > postingBudget && len(coverage) >= r.limit {
			break
		}
		limit := postingBudget
		if r.scope != nil {
			limit = -1 // the newest may all be another project's
		}
		rows, err := r.Postings(index, t.spellings, first, last, limit)
		if err != nil {
			return nil, nil, err
		}
		if used = append(used, t); len(rows) == limit {
			rows = append(rows, r.notesBefore(rows[limit-1])...)
		}
		for _, row := range rows {
			if _, inScope := slices.BinarySearch(r.scope, row); inScope || r.scope == nil {
				coverage[row] += t.idf
			}
		}
	}
	return used, coverage, nil
}

// notesBefore stands in for the postings that were not read. Scoring tells which of the notes have the term.
func (r *wordRanker) notesBefore(row archive.Row) []archive.Row {
	count, _ := slices.BinarySearch(r.notes, row)
	return r.notes[:count]
}

// narrow gives the records that pass the filter and are likeliest to score well.
func (r *wordRanker) narrow(coverage map[archive.Row]float64) (outlines []archive.Outline, _ error) {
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
		more, err := r.Outlines(rows)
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
