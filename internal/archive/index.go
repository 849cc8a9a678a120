package archive

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/textutil"
	"fast-opencode-compaction/internal/words"
)

// WordIndex names a full-text index of words. What was said has its own, so that tool output cannot crowd it out.
type WordIndex string

// The word indexes. Each record is in one.
const (
	Speech WordIndex = "speech"
	Output WordIndex = "words"
)

const trigrams = "trigrams"

var indexes = []string{string(Speech), string(Output), trigrams}

// SpeechKinds are the records that someone wrote to be read.
var SpeechKinds = []conversation.RecordKind{conversation.UserRecord, conversation.AssistantRecord, conversation.NoteRecord, conversation.CommitRecord}

// Format 1 put every record into words as it stood. Indexing anew would make the migration take minutes, so the records up
// to unsplit.upto stay that way until Index reaches them.
const speechIndex = `
CREATE VIRTUAL TABLE speech USING fts5 (text, content = '', tokenize = 'porter unicode61 remove_diacritics 2');
CREATE TABLE unsplit (upto INTEGER NOT NULL);
INSERT INTO unsplit SELECT upto FROM indexed;
`

// IdleBatch is how many bytes one indexing transaction takes on while a request may be waiting for its turn to write.
const IdleBatch = 64 << 10

// indexedBytes bounds the work of one record, whose transaction cannot be split. Snapshot.Substring visits every longer one.
const indexedBytes = 1 << 20

// overlong is a trigram that stands, in the index, for the unindexed rest of a record. It is made of private-use characters.
const overlong = "\uf8f0\uf8f1\uf8f2"

// Index brings the search indexes up to date, in transactions of about batch bytes. Writing does not do this, as it takes
// twenty times as long. A Snapshot's Substring and Phrase cover the records that are not yet indexed; its other methods do not.
func (a *Archive) Index(ctx context.Context, batch int) error {
	if err := a.IndexNew(ctx, batch); err != nil {
		return err
	}
	return a.indexWhile(ctx, "SELECT upto > 0 FROM unsplit", func(tx *Tx) error { return tx.split(batch) })
}

// IndexNew is the part of Index that a search has to wait for.
func (a *Archive) IndexNew(ctx context.Context, batch int) error {
	return a.indexWhile(ctx, "SELECT EXISTS (SELECT 1 FROM records, indexed WHERE id > indexed.upto)", func(tx *Tx) error {
		texts, err := tx.indexTexts(batch, "id > (SELECT upto FROM indexed) ORDER BY id")
		if err != nil || len(texts) == 0 {
			return err
		}
		if err := tx.writeIndexes(texts, false); err != nil {
			return err
		}
		return tx.exec("UPDATE indexed SET upto = ?", texts[len(texts)-1].id)
	})
}

func (a *Archive) indexWhile(ctx context.Context, behind string, step func(*Tx) error) error {
	if more, err := only(column[bool](a.reader, behind)); err != nil || !more {
		return err
	}
	return a.inSteps(ctx, func(tx *Tx) (bool, error) {
		if err := step(tx); err != nil {
			return false, err
		}
		return only(column[bool](tx.sql, behind))
	})
}

// split replaces the newest of format 1's entries in the word index.
func (tx *Tx) split(batch int) error {
	texts, err := tx.indexTexts(batch, "id <= (SELECT upto FROM unsplit) ORDER BY id DESC")
	if err != nil || len(texts) == 0 {
		return cmp.Or(err, tx.exec("UPDATE unsplit SET upto = 0"))
	}
	slices.Reverse(texts) // FTS5 flushes whenever the ids go down
	err = tx.writeIndex(string(Output), texts, true)
	for i := range texts {
		texts[i].unsplit = false
	}
	return cmp.Or(err, tx.writeIndex(string(Output), texts, false), tx.writeIndex(string(Speech), texts, false),
		tx.exec("UPDATE unsplit SET upto = ?", texts[0].id-1))
}

// Unindexed gives about how many records Index has yet to read.
func (a *Archive) Unindexed() (int, error) {
	return only(column[int](a.reader, `SELECT max(0, coalesce((SELECT max(id) FROM records), 0) - upto) +
		(SELECT count(*) FROM records WHERE id <= (SELECT upto FROM unsplit)) FROM indexed`))
}

type indexText struct {
	id      int64
	kind    conversation.RecordKind
	unsplit bool
	text    string
}

// entry gives what an index holds of the record, and whether it holds the record at all.
func (t indexText) entry(index string) (string, bool) {
	if index == trigrams || t.unsplit {
		return t.text, index != string(Speech)
	}
	if slices.Contains(SpeechKinds, t.kind) != (index == string(Speech)) {
		return "", false
	}
	return words.Indexed(t.text), true
}

// indexTexts reads about batch bytes of records as the indexes see them. An index holds no text of its own, so removing a
// record from it takes exactly the text that went in.
func (tx *Tx) indexTexts(batch int, where string, args ...any) ([]indexText, error) {
	var texts []indexText
	var next indexText
	var record conversation.Record
	fields := []any{&next.id, (*string)(&next.kind), &next.unsplit, &record.Input, &record.Text}
	err := scan(tx.sql, "SELECT id, kind, id <= (SELECT upto FROM unsplit), input, text FROM records WHERE "+where, args, fields, func() bool {
		text := record.Searchable()
		if len(text) > indexedBytes {
			text = textutil.Head(text, indexedBytes) + overlong
		}
		next.text = strings.ReplaceAll(text, "\x00", " ")
		texts = append(texts, next)
		batch -= len(text) + 32
		return batch > 0
	})
	return texts, err
}

// writeIndexes fills one index and then the next, because a statement on any other table makes FTS5 flush.
func (tx *Tx) writeIndexes(texts []indexText, remove bool) error {
	for _, table := range indexes {
		if err := tx.writeIndex(table, texts, remove); err != nil {
			return err
		}
	}
	return nil
}

func (tx *Tx) writeIndex(table string, texts []indexText, remove bool) error {
	query := "INSERT INTO " + table + " (rowid, text) VALUES (?, ?)"
	if remove {
		query = "INSERT INTO " + table + " (" + table + ", rowid, text) VALUES ('delete', ?, ?)"
	}
	for _, text := range texts {
		if entry, held := text.entry(table); held {
			if err := tx.exec(query, text.id, entry); err != nil {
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
