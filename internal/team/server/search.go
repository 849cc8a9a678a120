package server

import (
	"cmp"
	"context"
	"maps"
	"math"
	"net/http"
	"slices"
	"strconv"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/embedding"
	"fast-opencode-compaction/internal/team"
)

const (
	maxSpellings = 1000
	sketchBudget = 300 // chunks whose records are compared by their whole vectors
	nearestKept  = 200
	related      = 0.4 // the least that counts as the top, so that a small team's nearest record is not always near
)

// scope is what a search may read. In SQL it is $1 to $4.
type scope struct {
	projects     []int32
	kinds        []conversation.RecordKind
	since, until int64
}

const inScope = "project = ANY ($1) AND kind = ANY ($2) AND time BETWEEN $3 AND $4"

func (sc scope) with(args ...any) []any {
	return append([]any{sc.projects, sc.kinds, sc.since, sc.until}, args...)
}

// search scores as the archive's does, so that the client can merge the two lists.
func (s *Store) search(ctx context.Context, c caller, q team.Query) ([]team.Found, error) {
	if q.Limit < 1 || q.Limit > team.MaxHits || len(slices.Concat(q.Terms...)) > maxSpellings || len(q.Vector) > team.MaxDimensions || math.Abs(q.WordWeight) > 100 {
		return nil, refuse(http.StatusBadRequest, "a search has a limit of 1 to %d, and at most %d words, %d numbers and a weight of 100", team.MaxHits, maxSpellings, team.MaxDimensions)
	}
	projects, err := s.projects(ctx, c, q.Scope)
	if err != nil || len(projects) == 0 {
		return []team.Found{}, err
	}
	sc := scope{projects, sharedKinds, cmp.Or(q.Since, math.MinInt64), cmp.Or(q.Until, math.MaxInt64)}
	if len(q.Kinds) > 0 {
		sc.kinds = q.Kinds
	}
	var records []stored
	if q.Literal != "" {
		records, err = s.read(ctx, "SELECT id FROM records WHERE "+inScope+
			" AND (strpos(lower(text), lower($5)) > 0 OR kind = 'note' AND strpos(lower(title), lower($5)) > 0) ORDER BY id + 0 DESC LIMIT $6", sc.with(q.Literal, q.Limit)...)
	} else {
		records, err = s.ranked(ctx, newStemmer(c.space), sc, q)
	}
	return answer(records, func(a, b stored) int { return cmp.Or(cmp.Compare(b.Score, a.Score), cmp.Compare(b.id, a.id)) }), err
}

func (s *Store) ranked(ctx context.Context, stems stemmer, sc scope, q team.Query) ([]stored, error) {
	scores, err := s.nearest(ctx, sc, q)
	if err != nil {
		return nil, err
	}
	byWords, err := s.bm25(ctx, sc, stems.terms(q.Terms), slices.Collect(maps.Keys(scores)), q.Limit)
	if err != nil {
		return nil, err
	}
	for id, score := range byWords {
		scores[id] += q.WordWeight * score
	}
	records, err := s.read(ctx, "SELECT unnest($1::bigint[])", best(scores, q.Limit))
	for i := range records {
		records[i].Score = scores[records[i].id]
	}
	return records, err
}

// best gives the ids with the highest scores, the newest first among equals.
func best(scores map[int64]float64, limit int) []int64 {
	type scored struct {
		id    int64
		score float64
	}
	all := make([]scored, 0, len(scores))
	for id, score := range scores {
		all = append(all, scored{id, score})
	}
	slices.SortFunc(all, func(a, b scored) int { return cmp.Or(cmp.Compare(b.score, a.score), cmp.Compare(b.id, a.id)) })
	ids := make([]int64, min(limit, len(all)))
	for i := range ids {
		ids[i] = all[i].id
	}
	return ids
}

// nearest reads the sketch of every chunk in scope. An approximate index over all spaces would have to filter afterwards, and
// could then find nothing in a small project.
func (s *Store) nearest(ctx context.Context, sc scope, q team.Query) (map[int64]float64, error) {
	scores := map[int64]float64{}
	if !slices.ContainsFunc(q.Vector, func(n float32) bool { return n != 0 }) {
		return scores, nil
	}
	filter := "$2::text[] IS NOT NULL AND $3::bigint <= $4::bigint" // always so; it only gives the parameters their types
	if len(q.Kinds) > 0 || q.Since != 0 || q.Until != 0 {
		filter = "record IN (SELECT id FROM records WHERE " + inScope + ")"
	}
	type near struct {
		id     int64
		cosine float64
	}
	vector := list("[]", q.Vector, func(to []byte, n float32) []byte { return strconv.AppendFloat(to, float64(n), 'g', 4, 32) })
	// The mean of two cosines, as in the archive: with the nearest chunk, and with the record as a whole.
	found, err := rows(ctx, s, func(n *near) []any { return []any{&n.id, &n.cosine} }, `WITH query AS MATERIALIZED (SELECT $6::text::halfvec AS v)
		SELECT record, 1 - (min(embedding <=> (SELECT v FROM query)) + (sum(embedding) <=> (SELECT v FROM query))) / 2 AS cosine FROM chunks
		WHERE record = ANY (ARRAY(SELECT record FROM chunks WHERE project = ANY ($1) AND model = $5 AND `+filter+`
			ORDER BY sketch::"bit" <~> (SELECT binary_quantize(v) FROM query) LIMIT $7))
		AND model || '' = $5 GROUP BY record ORDER BY cosine DESC`, sc.with(modelName(q.Model, len(q.Vector)), vector, sketchBudget)...)
	floor := embedding.Unrelated
	if found = slices.DeleteFunc(found, func(n near) bool { return !(n.cosine > floor) }); len(found) > nearestKept {
		found, floor = found[:nearestKept], found[nearestKept].cosine-0.01
	}
	for _, n := range found {
		scores[n.id] = (n.cosine - floor) / (max(found[0].cosine, related) - floor)
	}
	return scores, err
}
