package keeper

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/notes"
	"fast-opencode-compaction/internal/project"
	"fast-opencode-compaction/internal/search"
)

// Session gives the archive's name for a conversation that an application has named. That is the same name, unless another
// host or directory has taken it: two applications can easily both have a "user-1".
func (k *Keeper) Session(name string) string {
	qualified := k.qualifier() + name
	if strings.HasPrefix(name, archive.NotesPrefix) || strings.HasPrefix(name, archive.CommitsPrefix) || strings.HasPrefix(name, k.qualifier()) {
		return qualified
	}
	disk, err := k.archives.disk()
	if err != nil || name == "" {
		return name
	}
	if _, found, _ := disk.Conversation(qualified); found {
		return qualified
	}
	if stored, found, _ := disk.Conversation(name); found && (stored.Host != k.Host || stored.Directory != k.Directory) {
		return qualified
	}
	return name
}

// SessionName undoes Session.
func (k *Keeper) SessionName(session string) string {
	return strings.TrimPrefix(session, k.qualifier())
}

func (k *Keeper) qualifier() string {
	return fmt.Sprintf("%s-%08x:", k.Host, uint32(xxhash.Sum64String(k.Directory)))
}

// Search looks in the query's session or, if it names none, in the project. Secrets are masked in all but that session.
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
