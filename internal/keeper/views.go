package keeper

import (
	"errors"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/engine"
	"fast-opencode-compaction/internal/memory"
)

// StoredView implements engine.Store. A view that cannot be read is drawn again.
func (s *store) StoredView(spec memory.Spec) (engine.View, bool) {
	spec.Session = s.id
	for _, a := range s.archives.all() {
		if view, err := memory.Frozen(a, spec); err == nil {
			return engine.View{Text: view.Text, Records: view.Count}, true
		}
	}
	return engine.View{}, false
}

// DrawView implements engine.Store.
func (s *store) DrawView(snapshot engine.Snapshot, spec memory.Spec) <-chan engine.View {
	drawn, u, durable := make(chan engine.View, 1), s.describe(snapshot), s.Options.Archive && !s.ephemeral
	spec.Session = s.id
	s.save(u)
	s.queue.add(func() {
		defer close(drawn)
		if view, err := s.draw(u, spec, durable); err != nil {
			s.warn("view", "Cannot build the view of this conversation's history, so requests go without it: "+err.Error())
		} else {
			drawn <- engine.View{Text: view.Text, Records: view.Count}
		}
	})
	return drawn
}

// draw falls back on the archive in memory when content may not be stored, or the disk is full.
func (s *store) draw(u update, spec memory.Spec, durable bool) (archive.View, error) {
	if durable && !s.behind.Load() && s.disk.archive != nil {
		view, err := memory.Freeze(s.ctx, s.disk.archive, spec)
		if err == nil {
			return view, nil
		}
		if !errors.Is(err, archive.ErrAbsent) {
			s.archives.failed(s.disk.archive, err)
		}
	}
	held, err := s.archives.memory()
	if err == nil {
		err = s.memory.write(held, u, true)
	}
	if err == nil && durable {
		err = s.copyOlderFromDisk(held)
	}
	if err != nil {
		return archive.View{}, err
	}
	return memory.Freeze(s.ctx, held, spec)
}

// copyOlderFromDisk adds the history that a full disk can still give.
func (s *store) copyOlderFromDisk(held *archive.Archive) error {
	disk, err := s.archives.disk()
	if err != nil {
		return nil // the user has been told
	}
	older := archive.Batch{Partial: true}
	s.archives.failed(disk, disk.History(s.id, 0, func(hit archive.Hit) bool {
		if hit.Kind != conversation.CheckpointRecord {
			older.Records = append(older.Records, hit.Record)
		}
		return true
	}))
	return held.Update(s.ctx, func(tx *archive.Tx) error {
		_, err := tx.Merge(s.memory.id, older)
		return err
	})
}
