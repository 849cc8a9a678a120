package archive

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"math"
	"path/filepath"

	"github.com/gofrs/flock"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/textutil"
)

// A search reads every sketch in scope from the index alone, and then the vectors of the most promising records.
const vectorTables = `
CREATE TABLE embedder (model TEXT NOT NULL, url TEXT NOT NULL, key_variable TEXT NOT NULL, upto INTEGER NOT NULL, offered INTEGER NOT NULL);
INSERT INTO embedder VALUES ('', '', '', 0, 0);
CREATE TABLE vectors (
	record       INTEGER PRIMARY KEY REFERENCES records ON DELETE CASCADE,
	conversation INTEGER NOT NULL,
	kind         TEXT NOT NULL,
	time         INTEGER NOT NULL,
	sketch       BLOB NOT NULL,
	chunks       BLOB NOT NULL
);
CREATE INDEX sketches ON vectors (conversation, kind, time, sketch);
CREATE TRIGGER embed_unhidden AFTER UPDATE OF project ON conversations WHEN old.project = '' AND new.project != '' BEGIN
	UPDATE embedder SET upto = min(upto, coalesce((SELECT min(id) - 1 FROM records WHERE conversation = new.id), upto));
END;
`

// Embedder says what makes an archive's vectors. It is kept here and not among a project's options, since all projects
// share the vectors, and no project's files may say where the text of the others goes.
type Embedder struct {
	Model       string // "" for none
	URL         string // "" for the model on this machine
	KeyVariable string // the environment variable with the endpoint's key
}

// Embedder gives the one in use.
func (a *Archive) Embedder() (Embedder, error) { return embedderOf(a.reader) }

// EmbedderAt is Embedder for a file that must stay untouched. One that is older or cannot be read has none.
func EmbedderAt(path string) (e Embedder) {
	if db, _, err := OpenUntouched(path); err == nil {
		defer db.Close()
		e, _ = embedderOf(db)
	}
	return e
}

func embedderOf(db querier) (Embedder, error) {
	return only(collect(db, func(e *Embedder) []any { return []any{&e.Model, &e.URL, &e.KeyVariable} }, "SELECT model, url, key_variable FROM embedder"))
}

// SetEmbedder also removes the vectors that another model made.
func (a *Archive) SetEmbedder(ctx context.Context, e Embedder) error {
	return a.Update(ctx, func(tx *Tx) error {
		changed, err := tx.change("UPDATE embedder SET upto = 0 WHERE model != ? OR url != ?", e.Model, e.URL)
		if changed > 0 {
			err = tx.exec("DELETE FROM vectors")
		}
		return cmp.Or(err, tx.exec("UPDATE embedder SET model = ?, url = ?, key_variable = ?, offered = 1", e.Model, e.URL, e.KeyVariable))
	})
}

// FirstOffer reports true once in the life of an archive on disk, for telling the user that there is search by meaning.
func (a *Archive) FirstOffer(ctx context.Context) bool {
	if offered, err := only(column[bool](a.reader, "SELECT offered FROM embedder")); offered || err != nil || a.path == "" {
		return false
	}
	var changed int64
	err := a.Update(ctx, func(tx *Tx) (err error) {
		changed, err = tx.change("UPDATE embedder SET offered = 1 WHERE NOT offered")
		return err
	})
	return err == nil && changed > 0
}

// Passage is a record to be embedded.
type Passage struct {
	Row    Row
	Text   string
	Before string // the message before it, if it is one itself

	Sketch, Chunks []byte // for the caller to fill in; both stay empty if there is nothing to embed
}

var unembedded = " FROM records WHERE id > (SELECT upto FROM embedder) AND kind IN (SELECT value FROM json_each('" + string(textutil.JSON(SpeechKinds)) + `'))
	AND conversation NOT IN (SELECT conversation FROM origins WHERE hidden_from IS NOT NULL)
	AND NOT EXISTS (SELECT 1 FROM vectors WHERE record = records.id)`

// Unembedded counts the records that wait for a vector, and their bytes, up to limit records.
func (a *Archive) Unembedded(limit int) (records, bytes int, err error) {
	err = a.reader.QueryRow("SELECT count(*), coalesce(sum(size), 0) FROM (SELECT octet_length(text) AS size"+unembedded+" LIMIT ?)", limit).Scan(&records, &bytes)
	return records, bytes, err
}

// ErrEmbedding means that another goroutine or process is making the vectors.
var ErrEmbedding = errors.New("the archive is already being embedded")

// Embed has fill work through the records that have no vector, about batch bytes at a time, outside any transaction.
// It stops early if the archive's embedder is no longer e.
func (a *Archive) Embed(ctx context.Context, e Embedder, batch int, fill func([]Passage) error) error {
	if a.readOnly != nil {
		return a.readOnly
	}
	if a.path != "" { // however many hosts are open, this takes one core
		lock := flock.New(filepath.Join(filepath.Dir(a.path), "embed.lock"))
		if locked, err := lock.TryLock(); !locked {
			return cmp.Or(err, ErrEmbedding)
		}
		defer lock.Unlock()
	}
	for {
		from, err := only(column[Row](a.reader, "SELECT upto FROM embedder"))
		if err != nil {
			return err
		}
		passages, err := a.nextPassages(batch)
		if now, nowErr := a.Embedder(); err != nil || nowErr != nil || len(passages) == 0 || now != e {
			return cmp.Or(err, nowErr)
		}
		if err := fill(passages); err != nil {
			return err
		}
		if err := a.Update(ctx, func(tx *Tx) error { return tx.storeVectors(e, from, passages) }); err != nil {
			return err
		}
	}
}

func (a *Archive) nextPassages(batch int) (passages []Passage, _ error) {
	var p Passage
	err := scan(a.reader, `SELECT id, text, coalesce((SELECT text FROM records AS other WHERE other.conversation = records.conversation
		AND other.seq < records.seq AND other.kind IN ('user', 'assistant') ORDER BY seq DESC LIMIT 1), '')`+unembedded+" ORDER BY id",
		nil, []any{&p.Row, &p.Text, &p.Before}, func() bool {
			passages, batch = append(passages, p), batch-len(p.Text)-200
			return batch > 0
		})
	return passages, err
}

// storeVectors passes over a record that has been removed meanwhile.
func (tx *Tx) storeVectors(e Embedder, from Row, passages []Passage) error {
	current, err := tx.change("UPDATE embedder SET upto = ? WHERE model = ? AND url = ? AND upto = ?", passages[len(passages)-1].Row, e.Model, e.URL, from)
	for _, p := range passages {
		if err == nil && current > 0 && len(p.Chunks) > 0 {
			err = tx.exec("INSERT OR REPLACE INTO vectors SELECT id, conversation, kind, time, ?, ? FROM records WHERE id = ?", p.Sketch, p.Chunks, p.Row)
		}
	}
	return err
}

// Sketches visits the sketches of each conversation in scope, joined. Some may be of records that are out of the history.
func (s Snapshot) Sketches(visit func([]byte)) error {
	where, args := "", []any{}
	if len(s.filter.Kinds) > 0 || s.filter.Since != 0 || s.filter.Until != 0 {
		kinds := s.filter.Kinds
		if len(kinds) == 0 {
			kinds = SpeechKinds
		}
		where = " AND kind IN (SELECT value FROM json_each(?)) AND time BETWEEN ? AND ?"
		args = append(args, string(textutil.JSON(kinds)), cmp.Or(s.filter.Since, math.MinInt64), cmp.Or(s.filter.Until, math.MaxInt64))
	}
	var joined sql.RawBytes
	return scan(s.db, "SELECT (SELECT CAST(group_concat(sketch, '') AS BLOB) FROM vectors INDEXED BY sketches WHERE conversation = conversations.id"+where+
		") FROM conversations WHERE ? IN ('', session) AND ? IN ('', project)", append(args, s.filter.Session, s.filter.Project), []any{&joined},
		func() bool { visit(joined); return true })
}

// Chunks visits those of rows that pass the filter and have vectors.
func (s Snapshot) Chunks(rows []Row, visit func(Row, conversation.RecordKind, []byte)) error {
	var o Outline
	var chunks sql.RawBytes
	where, args := s.filter.where()
	return scan(s.db, "SELECT records.id, kind, coalesce((SELECT chunks FROM vectors WHERE record = records.id), x'') FROM records NOT INDEXED"+withConversation+
		" WHERE "+where+" AND records.id IN (SELECT value FROM json_each(?))", append(args, string(textutil.JSON(rows))),
		[]any{(*int64)(&o.Row), (*string)(&o.Kind), &chunks}, func() bool { visit(o.Row, o.Kind, chunks); return true })
}
