package archive

import (
	"cmp"
	"context"
	"slices"
	"time"

	"fast-opencode-compaction/internal/conversation"
)

const pinTable = `
CREATE TABLE pins (
	conversation INTEGER NOT NULL REFERENCES conversations ON DELETE CASCADE,
	ref          INTEGER NOT NULL,
	PRIMARY KEY (conversation, ref)
) WITHOUT ROWID;
CREATE TABLE note_places (record INTEGER PRIMARY KEY REFERENCES records ON DELETE CASCADE, tree TEXT NOT NULL);
`

// Note is a record of the kind note.
type Note struct {
	conversation.Record
	Pinned bool
	Shared bool   // with a team; PutNote does not read it
	Tree   string // the work tree in which it is written, if known; only PutNote reads it
}

// Notes gives a project's notes, oldest first.
func (a *Archive) Notes(project string) ([]Note, error) { return notes(a.reader, project, "") }

// Notes reads inside the transaction, so that no other writer comes between a check and a change.
func (tx *Tx) Notes(project string) ([]Note, error) { return notes(tx.sql, project, "") }

// PinnedNotes is Notes for the pinned ones alone.
func (a *Archive) PinnedNotes(project string) ([]Note, error) {
	return notes(a.reader, project, "AND pinned")
}

func notes(db querier, project, filter string) ([]Note, error) {
	return collect(db, func(n *Note) []any { return []any{(*int64)(&n.Ref), &n.Time, &n.Input, &n.Text, &n.Pinned, &n.Shared} },
		`SELECT ref, time, input, text, (conversation, ref) IN (SELECT conversation, ref FROM pins) AS pinned,
		EXISTS (SELECT 1 FROM outbox WHERE record = records.id AND outbox.state != 'remove') FROM `+byConversation+`
		WHERE session = ? AND seq IS NOT NULL `+filter+` ORDER BY seq`, NotesPrefix+project)
}

// PutNote adds a note to a project. Of one that is there already, only the pin changes.
func (tx *Tx) PutNote(project string, note Note) error {
	id, err := tx.Touch(Conversation{Session: NotesPrefix + project, Project: project, Title: "Notes", Used: time.Now().UnixMilli(), Kept: true})
	if err != nil {
		return err
	}
	note.Kind, note.Source = conversation.NoteRecord, note.Ref.String()
	pin := "DELETE FROM pins WHERE conversation = ? AND ref = ?"
	if note.Pinned {
		pin = "INSERT OR IGNORE INTO pins VALUES (?, ?)"
	}
	return cmp.Or(tx.Append(id, note.Record), tx.exec(pin, id, int64(note.Ref)),
		tx.exec("INSERT OR IGNORE INTO note_places SELECT id, ? FROM records WHERE conversation = ? AND ref = ?", note.Tree, id, int64(note.Ref)))
}

// moveNotes gives another project the notes that were written in a work tree.
func (tx *Tx) moveNotes(from, into, tree string) error {
	refs, placeErr := column[int64](tx.sql, "SELECT ref FROM "+byConversation+" JOIN note_places ON record = records.id WHERE session = ? AND tree = ?", NotesPrefix+from, tree)
	all, err := tx.Notes(from)
	for _, note := range all {
		if note.Tree = tree; slices.Contains(refs, int64(note.Ref)) {
			err = cmp.Or(err, tx.RemoveNote(from, note.Ref), tx.PutNote(into, note))
		}
	}
	return cmp.Or(placeErr, err)
}

// RemoveNote takes a note out of the archive and its searches. The next Erase, Forget or Evict overwrites its traces.
func (tx *Tx) RemoveNote(project string, ref conversation.Ref) error {
	id, err := only(column[ID](tx.sql, "SELECT id FROM conversations WHERE session = ?", NotesPrefix+project))
	if err != nil {
		return err
	}
	const note = "conversation = ?1 AND ref = ?2"
	indexed, err := tx.indexTexts(1, note+" AND id <= (SELECT upto FROM indexed)", id, int64(ref))
	if err := cmp.Or(err, tx.writeIndexes(indexed, true)); err != nil {
		return err
	}
	_, err = tx.sql.Exec("DELETE FROM records WHERE "+note+"; DELETE FROM pins WHERE "+note+"; "+countRemoval, id, int64(ref))
	return err
}

// NoteProjects gives the keys of the projects that have a note with this id.
func (a *Archive) NoteProjects(ref conversation.Ref) ([]string, error) {
	return column[string](a.reader, "SELECT project FROM records"+withConversation+" WHERE ref = ? AND session = ? || project", int64(ref), NotesPrefix)
}

// SessionsGiven gives the sessions in whose system text, as their state has it, text occurs.
func (a *Archive) SessionsGiven(text string) ([]string, error) {
	return column[string](a.reader, "SELECT session FROM conversations WHERE instr(iif(json_valid(state), state ->> 'system', ''), ?) ORDER BY used DESC", text)
}

// Erase makes a change that removes notes, on a full disk too, and overwrites them as Forget does.
func (a *Archive) Erase(ctx context.Context, remove func() error) error {
	removed := false
	return a.evenIfFull(func() error {
		if !removed {
			if err := remove(); err != nil {
				return err
			}
		}
		removed = true
		return a.purge(ctx, readerWait)
	})
}
