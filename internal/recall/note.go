package recall

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/conversation"
)

// SaveNote adds a note to a project, where searches find it and eviction spares it. The same text is stored once.
func SaveNote(ctx context.Context, a *archive.Archive, project, text string) (conversation.Ref, error) {
	switch {
	case strings.TrimSpace(text) == "":
		return 0, errors.New("the note is empty")
	case len(text) > pageBytes:
		return 0, fmt.Errorf("the note has %d bytes, and the limit is %d", len(text), pageBytes)
	}
	note := conversation.Record{Kind: conversation.NoteRecord, Time: time.Now().UnixMilli(), Text: text}
	note.Ref = note.Hash()
	note.Source = note.Ref.String()
	return note.Ref, a.Update(ctx, func(tx *archive.Tx) error {
		id, err := tx.Touch(archive.Conversation{Session: "notes:" + project, Project: project, Title: "Notes", Used: note.Time, Kept: true})
		if err != nil {
			return err
		}
		return tx.Append(id, note)
	})
}
