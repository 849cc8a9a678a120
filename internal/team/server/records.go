package server

import (
	"cmp"
	"context"
	"crypto/sha256"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/project"
	"fast-opencode-compaction/internal/team"
)

const (
	maxLabelBytes = 400
	maxAround     = 100
)

var sharedKinds = []conversation.RecordKind{conversation.NoteRecord, conversation.UserRecord, conversation.AssistantRecord}

// actAs gives the author whose records a request changes.
func (c caller) actAs(author string) (string, error) {
	if author = cmp.Or(author, c.Name); author != c.Name && c.Role != team.Admin {
		return "", refuse(http.StatusForbidden, "only an admin can change another member's records")
	}
	return author, checkName(author)
}

func checkBatch(b team.Batch) error {
	switch {
	case !b.Project.Same(b.Project):
		return refuse(http.StatusBadRequest, "the batch names no project")
	case len(b.Records) > team.MaxBatch:
		return refuse(http.StatusRequestEntityTooLarge, "a batch has at most %d records", team.MaxBatch)
	}
	for _, r := range b.Records {
		switch {
		case !slices.Contains(sharedKinds, r.Kind):
			return refuse(http.StatusBadRequest, "only notes and messages can be shared")
		case len(r.Hash) != 2*sha256.Size || strings.Trim(r.Hash, "0123456789abcdef") != "":
			return refuse(http.StatusBadRequest, "a record's hash is 64 hex digits")
		case len(r.Text) > team.MaxTextBytes || max(len(r.Title), len(r.Session), len(b.Model)) > maxLabelBytes:
			return refuse(http.StatusRequestEntityTooLarge, "a text has at most %d bytes, and a title, a session or a model %d", team.MaxTextBytes, maxLabelBytes)
		case len(r.Vectors) > team.MaxVectors || slices.ContainsFunc(r.Vectors, func(v []byte) bool { return len(v) > team.MaxDimensions }):
			return refuse(http.StatusRequestEntityTooLarge, "a record has at most %d vectors of %d numbers", team.MaxVectors, team.MaxDimensions)
		}
	}
	return nil
}

// list writes numbers as PostgreSQL reads an array or a vector.
func list[T any](brackets string, values []T, write func([]byte, T) []byte) string {
	text := []byte{brackets[0]}
	for i, value := range values {
		if i > 0 {
			text = append(text, ',')
		}
		text = write(text, value)
	}
	return string(append(text, brackets[1]))
}

func arrayText(values []int64) string {
	return list("{}", values, func(to []byte, n int64) []byte { return strconv.AppendInt(to, n, 10) })
}

func modelName(model string, dimensions int) string { return model + "/" + strconv.Itoa(dimensions) }

// put is one transaction, and the reply follows its commit.
func (s *Store) put(ctx context.Context, c caller, b team.Batch) (count team.Count, _ error) {
	author, err := c.actAs(b.Author)
	if err := cmp.Or(err, checkBatch(b)); err != nil {
		return count, err
	}
	slices.SortFunc(b.Records, func(a, b team.Record) int {
		return cmp.Or(strings.Compare(a.Session, b.Session), cmp.Compare(a.Seq, b.Seq), strings.Compare(a.Hash, b.Hash))
	})
	var refs, times, seqs []int64
	var remarks, vectorsOnly []bool
	var kinds, hashes, sessions, titles, texts, words, embedded, models, vectors []string
	stems := newStemmer(c.space)
	for _, r := range b.Records {
		if slices.Contains(hashes, r.Hash) {
			continue
		}
		content := r.Content()
		refs, times, seqs = append(refs, int64(content.Ref)), append(times, cmp.Or(r.Time, time.Now().UnixMilli())), append(seqs, r.Seq)
		kinds, hashes, sessions = append(kinds, string(r.Kind)), append(hashes, r.Hash), append(sessions, r.Session)
		titles, texts, words = append(titles, r.Title), append(texts, r.Text), append(words, arrayText(stems.text(content.Searchable())))
		remarks, vectorsOnly = append(remarks, r.Remark), append(vectorsOnly, r.VectorsOnly)
		for _, v := range r.Vectors {
			if slices.ContainsFunc(v, func(n byte) bool { return n != 0 }) { // or it has no direction
				embedded, models = append(embedded, r.Hash), append(models, modelName(b.Model, len(v)))
				vectors = append(vectors, list("[]", v, func(to []byte, n byte) []byte { return strconv.AppendInt(to, int64(int8(n)), 10) }))
			}
		}
	}
	const named = "(SELECT id FROM records WHERE space = $1 AND author = $2 AND hash = h)"
	var batch pgx.Batch
	// One author's batches take turns, so that a repeat which overtakes the first attempt doubles no vectors.
	batch.Queue("SELECT pg_advisory_xact_lock($1, hashtext($2))", c.space, author)
	batch.Queue("INSERT INTO projects (space, identity) SELECT $1, $2 WHERE NOT EXISTS (SELECT FROM projects WHERE space = $1 AND identity = $2) ON CONFLICT DO NOTHING", c.space, b.Project)
	batch.Queue(`INSERT INTO records (space, author, project, ref, time, seq, kind, hash, session, title, text, words, remark)
		SELECT $1, $2, (SELECT id FROM projects WHERE space = $1 AND identity = $3), ref, time, seq, kind, hash, session, title, text, words::bigint[], remark
		FROM unnest($4::bigint[], $5::bigint[], $6::bigint[], $7::text[], $8::text[], $9::text[], $10::text[], $11::text[], $12::text[], $13::boolean[], $14::boolean[])
		AS r (ref, time, seq, kind, hash, session, title, text, words, remark, vectors_only) WHERE NOT vectors_only ON CONFLICT DO NOTHING`,
		c.space, author, b.Project, refs, times, seqs, kinds, hashes, sessions, titles, texts, words, remarks, vectorsOnly)
	batch.Queue("DELETE FROM chunks WHERE record = ANY (ARRAY(SELECT "+named+" FROM unnest($3::text[]) AS h))", c.space, author, embedded)
	batch.Queue(`INSERT INTO chunks SELECT id, project, model, binary_quantize(v), l2_normalize(v)
		FROM (SELECT h, model, v::halfvec FROM unnest($3::text[], $4::text[], $5::text[]) AS c (h, model, v) OFFSET 0) AS c,
		LATERAL (SELECT id, project FROM records WHERE space = $1 AND author = $2 AND hash = h OFFSET 0) AS r`, c.space, author, embedded, models, vectors)
	return team.Count{Records: int64(len(hashes))}, s.pool.SendBatch(ctx, &batch).Close()
}

func (s *Store) remove(ctx context.Context, c caller, r team.Removal) (count team.Count, _ error) {
	author, err := c.actAs(r.Author)
	where, args := "", []any{c.space, author}
	switch {
	case err != nil:
		return count, err
	case len(r.Hashes) > 0:
		where, args = " AND hash = ANY ($3)", append(args, r.Hashes)
	case r.ID != nil:
		where, args = " AND ref = $3", append(args, int64(*r.ID))
	case !r.All:
		return count, refuse(http.StatusBadRequest, "the request names nothing to remove")
	}
	var batch pgx.Batch
	batch.Queue("SELECT pg_advisory_xact_lock($1, hashtext($2))", c.space, author) // after a batch whose sender was killed
	batch.Queue("WITH gone AS (DELETE FROM records WHERE space = $1 AND author = $2"+where+" RETURNING 1) SELECT count(*) FROM gone", args...).
		QueryRow(func(row pgx.Row) error { return row.Scan(&count.Records) })
	err = s.pool.SendBatch(ctx, &batch).Close()
	return count, err
}

// projects gives the rows of the caller's space that are in scope. Every read is confined to these.
func (s *Store) projects(ctx context.Context, c caller, scope team.Scope) (ids []int32, _ error) {
	if !scope.All && !scope.Project.Same(scope.Project) {
		return nil, refuse(http.StatusBadRequest, "the request names no project, and does not ask for all")
	}
	type row struct {
		id       int32
		identity project.Identity
	}
	all, err := rows(ctx, s, func(r *row) []any { return []any{&r.id, &r.identity} }, "SELECT id, identity FROM projects WHERE space = $1", c.space)
	for _, r := range all {
		if scope.All || scope.Project.Same(r.identity) {
			ids = append(ids, r.id)
		}
	}
	return ids, err
}

// stored is a record with its row.
type stored struct {
	team.Found
	id int64
}

// read gives the records whose ids a query selects, in no order.
func (s *Store) read(ctx context.Context, ids string, args ...any) ([]stored, error) {
	return rows(ctx, s, func(r *stored) []any {
		return []any{&r.id, &r.Hash, &r.Kind, &r.Session, &r.Seq, &r.Title, &r.Time, &r.Text, &r.Remark, &r.Author, &r.Project}
	}, `SELECT id, hash, kind, session, seq, title, time, text, remark, author, (SELECT identity FROM projects WHERE id = project)
		FROM records WHERE id = ANY (ARRAY(`+ids+`))`, args...)
}

// answer puts records in order, and leaves out those past the size of one reply.
func answer(records []stored, order func(a, b stored) int) []team.Found {
	slices.SortFunc(records, order)
	found, room := []team.Found{}, team.MaxBodyBytes
	for _, r := range records {
		if room -= len(r.Text); room >= 0 {
			found = append(found, r.Found)
		}
	}
	return found
}

func (s *Store) get(ctx context.Context, c caller, l team.Lookup) ([]team.Found, error) {
	projects, err := s.projects(ctx, c, l.Scope)
	if err != nil {
		return nil, err
	}
	const beside = "(SELECT r.id FROM records AS r WHERE r.session = c.session AND c.session != '' AND (r.space, r.author) = (c.space, c.author) AND r.project + 0 = ANY ($1) AND "
	records, err := s.read(ctx, `SELECT near.id FROM (SELECT * FROM records WHERE ref = $2 AND project + 0 = ANY ($1) ORDER BY id + 0 LIMIT 1) AS c, LATERAL (SELECT c.id
		UNION ALL `+beside+`r.seq < c.seq ORDER BY r.seq DESC LIMIT $3) UNION ALL `+beside+`r.seq > c.seq ORDER BY r.seq LIMIT $3)) AS near`,
		projects, int64(l.ID), min(max(l.Around, 0), maxAround))
	return answer(records, func(a, b stored) int { return cmp.Compare(a.Seq, b.Seq) }), err
}
