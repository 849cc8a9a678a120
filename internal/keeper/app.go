package keeper

import (
	"context"
	"time"

	"fast-opencode-compaction/internal/notes"
	"fast-opencode-compaction/internal/project"
	"fast-opencode-compaction/internal/search"
	"fast-opencode-compaction/internal/team"
)

// Search looks in the query's session or, if it names none, in the project. That includes the team's records unless
// conversations are isolated. Secrets are masked in all but that session.
func (k *Keeper) Search(q search.Query) ([]search.Found, error) {
	live, _ := k.live.list()
	deadline := time.Now().Add(storeWait)
	for _, id := range live {
		k.live.flush(id, time.After(time.Until(deadline)))
	}
	if q.Session == "" {
		if q.Project = k.project(project.Peek); q.Project == "" { // that would be every project
			return search.Describe(nil), nil
		}
		if err := k.reconcile(q.Project); err != nil {
			return nil, err
		}
		if !k.Isolated {
			q.Team = &team.Source{StateDir: k.StateDir, Project: q.Project, Directory: k.Directory, Failed: func(notice string) { k.warn("team search", notice) }}
		}
	}
	q.Mask, q.Notice = search.Mask{OwnSession: q.Session}.Record, k.searchNotice
	hits, err := search.Run(k.ctx, q, k.archives.all()...)
	return search.Describe(hits), err
}

// AddNote saves a note in the project.
func (k *Keeper) AddNote(note notes.Note) (notes.Note, error) {
	_, err := k.withNotes(true, func(ctx context.Context, book notes.Book) (_ string, err error) {
		note, err = book.Add(ctx, note)
		return "", err
	})
	return note, err
}

// RemoveNote removes the note with an id or a name.
func (k *Keeper) RemoveNote(id string) (note notes.Note, _ error) {
	_, err := k.withNotes(false, func(ctx context.Context, book notes.Book) (_ string, err error) {
		note, err = book.Remove(ctx, id)
		return "", err
	})
	return note, err
}

// Notes lists the project's notes.
func (k *Keeper) Notes() (list []notes.Note, _ error) {
	_, err := k.withNotes(false, func(_ context.Context, book notes.Book) (_ string, err error) {
		list, err = book.List()
		return "", err
	})
	return list, err
}
