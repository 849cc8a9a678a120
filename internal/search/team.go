package search

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/redact"
	"fast-opencode-compaction/internal/team"
)

// Outbox gives an archive's outbox, which sends the vectors that are stored here along with their records.
func Outbox(a *archive.Archive) team.Outbox { return team.Outbox{Archive: a, Vectors: chunkVectors} }

// shared retrieves the team's records. The server scores them by words and meaning, and they are reranked as the archive's are.
func shared(a *archive.Archive) retriever {
	return func(ctx context.Context, q Query) ([]Hit, error) {
		ask := team.Query{Kinds: q.Kinds, Since: q.Since, Until: q.Until, Limit: min(team.MaxHits, ((min(q.Limit, team.MaxHits)-1)/reranked+1)*reranked)}
		if e, err := a.Embedder(); err == nil && !q.Literal && len(q.Text) <= MaxQueryBytes {
			ask.Model, ask.Vector = e.Model, q.vector(ctx, a)
		}
		// A word may look like an id. Two requests still get one wait and one notice.
		ctx, cancel := context.WithTimeout(ctx, team.Patience)
		defer cancel()
		if refs := IDs(q.Text); len(refs) > 0 {
			quiet := *q.Team
			quiet.Failed = nil
			if hit, all := quiet.Get(ctx, a, refs[0], 0); all != nil {
				visible, _ := q.visible(hit)
				return []Hit{{Hit: visible, exact: true}}, nil
			}
		}
		// The query leaves the machine too.
		text := strings.ReplaceAll(redact.Text(q.Text), "\x00", " ")
		if len(q.Text) > MaxQueryBytes || text == "" || q.Literal && text != q.Text {
			return nil, nil
		}
		terms := wordTerms(strings.ReplaceAll(text, redact.Mask, " "))
		if q.Literal {
			ask.Literal = text
		} else {
			ask.Terms, ask.WordWeight = terms, wordWeight
		}
		var hits []Hit
		for block := range slices.Chunk(q.Team.Search(ctx, a, ask), reranked) {
			candidates := make([]*candidate, len(block))
			for i, f := range block {
				c := &candidate{row: archive.Row(-i)} // of equal scores, the higher row comes first
				c.Hit.Hit, _ = q.visible(f.Hit())
				if c.Score, c.spellings = f.Score*kindWeight(f.Kind), terms; q.Literal {
					c.Terms, c.spellings = []string{q.Text}, nil
				}
				candidates[i] = c
			}
			_ = rerank(func(row archive.Row) (bool, error) { return block[-row].Remark, nil }, q, candidates) // only that function could fail
			for _, c := range candidates {
				hits = append(hits, c.Hit)
			}
		}
		hits = fuse([][]Hit{hits})
		if q.Literal {
			return slices.DeleteFunc(hits, func(hit Hit) bool { return !contains(hit.Searchable(), q.Text) }), nil
		}
		markRareExact(hits, q.Text)
		return hits, nil
	}
}

// markRareExact does for a list what rareExact does for an archive.
func markRareExact(hits []Hit, text string) {
	var exact []int
	for i, hit := range hits {
		if contains(hit.Searchable(), text) {
			exact = append(exact, i)
		}
	}
	for _, i := range exact {
		hits[i].exact = len(exact) <= fewExact && !namesNothing(text)
	}
	slices.SortStableFunc(hits, byExactThenScore)
}

func byExactThenScore(a, b Hit) int {
	switch {
	case a.exact == b.exact:
		return cmp.Compare(b.Score, a.Score)
	case a.exact:
		return -1
	}
	return 1
}

// mergeShared puts the team's hits among the local ones, and keeps the order of each list. Of equal records the local one stays.
func mergeShared(local, shared []Hit, literal bool) (hits []Hit) {
	order := byExactThenScore
	if literal {
		order = func(a, b Hit) int { return cmp.Or(byExactThenScore(a, b), cmp.Compare(b.Time, a.Time)) }
	}
	shared = fuse([][]Hit{local, shared})[len(local):]
	for len(local) > 0 && len(shared) > 0 {
		next := &local
		if order(shared[0], local[0]) < 0 {
			next = &shared
		}
		hits, *next = append(hits, (*next)[0]), (*next)[1:]
	}
	return slices.Concat(hits, local, shared)
}
