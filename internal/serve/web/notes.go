package web

import (
	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/notes"
)

type note struct {
	notes.Note
	Seq int64 `json:"seq"`
}

// notesOf lists a project's notes as the note command does. The result is never nil.
func notesOf(a *archive.Archive, project string, past *history) ([]note, error) {
	listed, err := notes.Book{Archive: a, Project: project}.List()
	seqs := make(map[conversation.Ref]int64, len(past.entries))
	for _, e := range past.entries {
		seqs[e.Ref] = e.Seq
	}
	shown := make([]note, len(listed))
	for i, n := range listed {
		shown[i] = note{n, seqs[n.ID]}
	}
	return shown, err
}
