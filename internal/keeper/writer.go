package keeper

import (
	"context"
	"encoding/json"
	"errors"
	"sync/atomic"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/prune"
)

// writer stores one conversation, in order and off the request path.
type writer struct {
	// Guarded by session.mu.
	last    chan struct{} // closed when the newest job is done
	changed int           // the first message that differs from the last save's, plus one; 0 for none
	agent   string

	pending      atomic.Int32
	disk, memory mirror // only jobs touch these
	onDisk       bool   // or this, which says whether the disk took the last save
}

// mirror is how much of the conversation one archive has.
type mirror struct {
	archive          *archive.Archive
	id               archive.ID
	messages, prunes int
}

// snapshot is a conversation as it was when a save was asked for.
type snapshot struct {
	archive.Conversation
	conv    *conversation.Conversation
	root    conversation.Ref
	prunes  []prune.Prune
	request *archive.Request
}

func (w *writer) settled() bool { return w.pending.Load() == 0 }

func (w *writer) rewind(keep int) {
	if w.changed == 0 || keep < w.changed {
		w.changed = keep + 1
	}
}

// enqueue runs job after the conversation's earlier ones, and gives a channel that closes when it is done.
func (s *Service) enqueue(live *session, job func()) <-chan struct{} {
	previous, done := live.writer.last, make(chan struct{})
	live.writer.last = done
	live.writer.pending.Add(1)
	s.spawn(&s.writes, func() {
		defer close(done)
		defer live.writer.pending.Add(-1)
		if previous != nil {
			<-previous
		}
		job()
	})
	return done
}

// save stores all that is new. What the disk does not take goes to memory, and is offered to the disk again with the next save.
func (s *Service) save(live *session, now int64, request *archive.Request) <-chan struct{} {
	w, at, ephemeral, changed := &live.writer, live.stored, live.ephemeral, live.writer.changed
	w.changed = 0
	snap := s.snapshot(live, now, request)

	return s.enqueue(live, func() {
		if changed > 0 {
			w.disk.messages, w.memory.messages = min(w.disk.messages, changed-1), min(w.memory.messages, changed-1)
		}
		defer s.wakeUpkeep()
		if !ephemeral {
			was := w.disk
			disk, err := s.storage.disk()
			if err == nil {
				err = w.disk.write(disk, snap, s.Options.Archive)
				s.storage.failed(disk, err)
			}
			if w.onDisk = err == nil; w.onDisk && s.Options.Archive {
				if was.lost(disk, w.disk.id) {
					live.missed = !s.copyAgain(disk, at, snap.conv)
				}
				return
			}
		}
		s.holdInMemory(&w.memory, snap)
	})
}

func (s *Service) holdInMemory(m *mirror, snap snapshot) {
	memory, err := s.storage.memory()
	if err == nil {
		err = m.write(memory, snap, true)
	}
	if err != nil {
		s.warn("memory archive", "Cannot hold originals in memory, so recall may miss some: "+err.Error())
	}
}

func (s *Service) snapshot(live *session, now int64, request *archive.Request) snapshot {
	state, _ := json.Marshal(live.state) // numbers and strings cannot fail
	return snapshot{conv: live.whole().Snapshot(), root: root(&live.conv), prunes: live.planner.Prunes(), request: request,
		Conversation: archive.Conversation{
			Session: live.id, Host: s.HostName, Project: s.project, Directory: s.Directory,
			Agent: live.writer.agent, Model: live.state.Model, Used: now, State: string(state),
		}}
}

// lost reports whether what the mirror counts has been set aside, evicted or forgotten, given where the conversation is now.
func (m *mirror) lost(a *archive.Archive, id archive.ID) bool {
	return m.archive != nil && m.archive != a || m.id != 0 && m.id != id
}

func (m *mirror) write(a *archive.Archive, snap snapshot, content bool) error {
	next := *m
	err := a.Update(context.Background(), func(tx *archive.Tx) error {
		id, err := tx.Touch(snap.Conversation)
		if err != nil {
			return err
		}
		if next.lost(a, id) {
			next = mirror{}
		}
		next.archive, next.id = a, id
		if content {
			if err := mergeRecords(tx, id, snap, next.messages); err != nil {
				return err
			}
			next.messages = len(snap.conv.Messages)
		}
		for ; next.prunes < len(snap.prunes); next.prunes++ {
			if err := tx.AddPrune(id, snap.root, snap.prunes[next.prunes]); err != nil {
				return err
			}
		}
		if snap.request == nil {
			return nil
		}
		return tx.AddRequest(id, *snap.request)
	})
	if err == nil {
		*m = next
	}
	return err
}

func mergeRecords(tx *archive.Tx, id archive.ID, snap snapshot, from int) error {
	c := snap.conv
	batch := archive.Batch{Records: c.Records(from, len(c.Messages)), Live: true}
	if len(batch.Records) == 0 {
		return nil
	}
	for i := range batch.Records {
		if batch.Records[i].Time == 0 {
			batch.Records[i].Time = snap.Used
		}
	}
	for before := from - 1; before >= 0 && batch.After == nil; before-- {
		if records := c.Records(before, before+1); len(records) > 0 {
			batch.After = &records[len(records)-1]
		}
	}
	if first := batch.Records[0]; first.Kind == conversation.CheckpointRecord {
		if err := tx.Inherit(id, first.Ref); err != nil {
			return err
		}
	}
	_, err := tx.Merge(id, batch)
	if errors.Is(err, archive.ErrGone) {
		return mergeRecords(tx, id, snap, 0)
	}
	return err
}
