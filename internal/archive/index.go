package archive

import (
	"context"
	"strings"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/textutil"
)

var indexes = []string{"words", "trigrams"}

// IdleBatch is how many bytes one indexing transaction takes on while a request may be waiting for its turn to write.
const IdleBatch = 64 << 10

// indexedBytes bounds the work of one record, whose transaction cannot be split. Snapshot.Substring visits every longer one.
const indexedBytes = 1 << 20

// overlong is a trigram that stands, in the index, for the unindexed rest of a record. It is made of private-use characters.
const overlong = "\uf8f0\uf8f1\uf8f2"

// Index brings the search indexes up to date, in transactions of about batch bytes. Writing does not do this, as it takes
// twenty times as long. A Snapshot's Substring and Phrase cover the records that are not yet indexed; its other methods do not.
func (a *Archive) Index(ctx context.Context, batch int) error {
	const unindexed = "SELECT EXISTS (SELECT 1 FROM records, indexed WHERE id > upto)"
	if behind, err := only(column[bool](a.reader, unindexed)); err != nil || !behind {
		return err
	}
	return a.inSteps(ctx, func(tx *Tx) (bool, error) {
		texts, err := tx.indexTexts(batch, "id > (SELECT upto FROM indexed) ORDER BY id")
		if err != nil || len(texts) == 0 {
			return false, err
		}
		if err := tx.writeIndexes(texts, false); err != nil {
			return false, err
		}
		if err := tx.exec("UPDATE indexed SET upto = ?", texts[len(texts)-1].id); err != nil {
			return false, err
		}
		return only(column[bool](tx.sql, unindexed))
	})
}

// Unindexed gives about how many records Index has yet to read.
func (a *Archive) Unindexed() (int, error) {
	return only(column[int](a.reader, "SELECT max(0, coalesce((SELECT max(id) FROM records), 0) - upto) FROM indexed"))
}

type indexText struct {
	id   int64
	text string
}

// indexTexts reads about batch bytes of records as the indexes see them. An index holds no text of its own, so removing a
// record from it takes exactly the text that went in.
func (tx *Tx) indexTexts(batch int, where string, args ...any) ([]indexText, error) {
	var texts []indexText
	var id int64
	var record conversation.Record
	err := scan(tx.sql, "SELECT id, input, text FROM records WHERE "+where, args, []any{&id, &record.Input, &record.Text}, func() bool {
		text := record.Searchable()
		if len(text) > indexedBytes {
			text = textutil.Head(text, indexedBytes) + overlong
		}
		texts = append(texts, indexText{id, strings.ReplaceAll(text, "\x00", " ")})
		batch -= len(text) + 32
		return batch > 0
	})
	return texts, err
}

// writeIndexes fills one index and then the other, because a statement on any other table makes FTS5 flush.
func (tx *Tx) writeIndexes(texts []indexText, remove bool) error {
	for _, table := range indexes {
		query := "INSERT INTO " + table + " (rowid, text) VALUES (?, ?)"
		if remove {
			query = "INSERT INTO " + table + " (" + table + ", rowid, text) VALUES ('delete', ?, ?)"
		}
		for _, text := range texts {
			if err := tx.exec(query, text.id, text.text); err != nil {
				return err
			}
		}
	}
	return nil
}

// rewriteIndex merges an index into one segment, which is when FTS5 lets go of what was deleted from it.
// Its secure-delete option would do that at once, but makes deleting eighty times as slow.
func (a *Archive) rewriteIndex(ctx context.Context, table string) error {
	const stepPages = 64
	pages := -stepPages // a negative count starts a merge of all segments, and a positive one goes on with it
	return a.inSteps(ctx, func(tx *Tx) (bool, error) {
		before, err := only(column[int64](tx.sql, "SELECT total_changes()"))
		if err == nil {
			err = tx.exec("INSERT INTO "+table+" ("+table+", rank) VALUES ('merge', ?)", pages)
		}
		if pages = stepPages; err != nil {
			return false, err
		}
		return only(column[bool](tx.sql, "SELECT total_changes() - ? > 1", before))
	})
}
