package keeper

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/engine"
	"fast-opencode-compaction/internal/project"
)

// maxUnsaved bounds the histories of one conversation that wait for a failing disk. Each undo or compaction starts one.
const maxUnsaved = 8

// update is a snapshot with all else that storing it takes.
type update struct {
	engine.Snapshot
	origin
	about     archive.Conversation
	requests  []archive.Request
	unchanged int // how many of the first messages are as in the update before
	made      time.Time
}

// displaces counts the messages of the update before u that u lacks.
func (u update) displaces(before update) int { return len(before.Conversation.Messages) - u.unchanged }

// absorb gives u as it has to be if the update before it is never stored. Every snapshot has all the prunes so far.
func (u update) absorb(before update) update {
	u.unchanged, u.requests = min(u.unchanged, before.unchanged), append(before.requests, u.requests...)
	return u
}

// Commit implements engine.Store.
func (s *store) Commit(snapshot engine.Snapshot, deadline time.Time) {
	s.await(s.save(s.describe(snapshot)), deadline)
}

func (s *store) await(written <-chan struct{}, deadline time.Time) {
	select {
	case <-written:
	case <-time.After(time.Until(deadline)):
		s.warn("slow archive", "The archive is slow or locked by another program. Pruning goes on, and is stored as soon as it can be.")
	}
}

// Save implements engine.Store.
func (s *store) Save(snapshot engine.Snapshot) { s.save(s.describe(snapshot)) }

func (s *store) describe(snapshot engine.Snapshot) update {
	state, _ := json.Marshal(snapshot.State) // numbers and strings cannot fail
	u := update{Snapshot: snapshot, origin: s.origin, unchanged: s.unchanged, made: time.Now(), about: archive.Conversation{
		Session: s.id, Host: cmp.Or(s.host, s.Host), Directory: s.Directory, Parent: s.parent, Stamp: s.stamp,
		Agent: s.agent, Model: snapshot.State.Model, Used: snapshot.Time, State: string(state),
	}}
	if r := u.Report; r != nil {
		u.requests = []archive.Request{{Time: u.Time, TokensBefore: u.State.Baseline(), TokensAfter: u.State.After, Trigger: r.Trigger, CacheBroken: r.CacheBroken}}
	}
	return u
}

func (s *store) save(u update) <-chan struct{} {
	s.unchanged = len(u.Conversation.Messages)
	return s.queue.addSave(u, s.write)
}

func (s *store) write(u update) {
	defer s.wakeUpkeep()
	s.memory.messages = min(s.memory.messages, u.unchanged)
	if !u.ephemeral {
		s.unsaved = shorten(append(s.unsaved, u))
		// Each of those that waited behind a failure would otherwise wait as long again.
		if s.behind.Store(true); u.made.After(s.failedAt) && s.writeUnsaved() && s.Options.Archive {
			return
		}
	}
	was := s.memory
	s.holdInMemory(&s.memory, u)
	if !u.ephemeral && was.lost(s.memory.archive, s.memory.id) {
		s.copyAgain(s.memory.archive, u.location, u.Conversation)
	}
}

// shorten merges updates where nothing is lost by that. Past maxUnsaved it merges those that lose the fewest messages,
// which the archive in memory still has.
func shorten(updates []update) []update {
	for len(updates) > 1 {
		least := 1
		for i := 2; i < len(updates); i++ {
			if updates[i].displaces(updates[i-1]) < updates[least].displaces(updates[least-1]) {
				least = i
			}
		}
		if updates[least].displaces(updates[least-1]) > 0 && len(updates) <= maxUnsaved {
			break
		}
		updates = slices.Replace(updates, least-1, least+1, updates[least].absorb(updates[least-1]))
	}
	return updates
}

// writeUnsaved offers the disk what it has yet to take, and reports whether it took all.
func (s *store) writeUnsaved() bool {
	disk, err := s.archives.disk()
	for err == nil && len(s.unsaved) > 0 {
		if err = s.writeToDisk(disk, s.unsaved[0]); err == nil {
			s.unsaved = slices.Delete(s.unsaved, 0, 1)
		}
		s.archives.failed(disk, err)
	}
	if s.behind.Store(err != nil); err != nil {
		s.failedAt = time.Now()
	}
	return err == nil
}

func (s *store) writeToDisk(disk *archive.Archive, u update) error {
	s.disk.messages, u.about.Project = min(s.disk.messages, u.unchanged), s.project(project.Register)
	erasures, err := disk.Erasures(u.made.UnixNano())
	if err != nil || slices.ContainsFunc(erasures, func(e archive.Erasure) bool { return e.Covers(u.about) }) {
		return err // forgetting is how a user makes room, and must not be undone by what waited for that
	}
	was := s.disk
	if err = s.disk.write(disk, u, s.Options.Archive); err == nil && s.Options.Archive && was.lost(disk, s.disk.id) {
		s.copyAgain(disk, u.location, u.Conversation)
	}
	if err == nil && was.id != s.disk.id {
		s.track(u.origin) // and again whenever a turn ends
	}
	return err
}

// retry offers the disk again what it did not take, and reports whether there is any such thing.
func (s *store) retry() bool {
	behind := s.behind.Load()
	if behind && s.queue.idle() {
		s.queue.add(func() { s.writeUnsaved() })
	}
	return behind
}

func (s *store) holdInMemory(m *mirror, u update) {
	u.about.Project = s.project(project.Peek)
	memory, err := s.archives.memory()
	if err == nil {
		err = m.write(memory, u, true)
	}
	if err != nil {
		s.warn("memory archive", "Cannot hold originals in memory, so recall may miss some: "+err.Error())
	}
}
