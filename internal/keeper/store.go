package keeper

import (
	"encoding/json"
	"time"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/engine"
	"fast-opencode-compaction/internal/importer/source"
	"fast-opencode-compaction/internal/project"
	"fast-opencode-compaction/internal/prune"
)

// store is the engine.Store of one live conversation. What the disk does not take goes to an archive in memory, and is
// offered to the disk again with the next save.
type store struct {
	*shared
	id    string
	queue queue

	// Guarded by live.mu.
	origin
	unchanged int     // how many of the first messages are as they were at the last save
	copiedAt  *string // the name of the checkpoint for which the host's copy has been read

	// Only the queue's jobs touch these.
	disk, memory mirror
	onDisk       bool // the disk took the last save
	copyFailed   bool // the host's copy could not be read or stored
}

// origin is what the last request said about its conversation.
type origin struct {
	agent     string
	ephemeral bool // the host stores nothing of it, so neither do we
	location  source.Location
}

func newStore(s *shared, id string) *store {
	return &store{shared: s, id: id, queue: queue{spawn: func(job func()) { s.spawn(&s.writes, job) }}}
}

// follow takes note of a request, of which the first keep messages are as they were.
func (s *store) follow(c *conversation.Conversation, keep int, from origin) {
	s.origin, s.unchanged = from, min(s.unchanged, keep)
	if _, name := c.Checkpoint(); s.copiedAt == nil || *s.copiedAt != name {
		if s.copiedAt == nil {
			s.catchUpOnCommits()
		}
		s.copiedAt = &name
		s.copyEarlier(c)
	}
}

// Load implements engine.Store.
func (s *store) Load(c *conversation.Conversation) (state engine.State, prunes []prune.Prune, inherited bool) {
	disk, err := s.archives.disk()
	if err != nil || s.ephemeral {
		return state, nil, false
	}
	state = s.state(s.id)
	prunes, err = disk.Prunes(s.id)
	stored := mirror{archive: disk, prunes: len(prunes)}
	s.queue.add(func() { s.disk = stored })
	if err == nil && state.Time == 0 && len(prunes) == 0 && len(c.Steps) > 0 {
		var parent string
		if parent, prunes, err = s.parentOf(disk, c); parent != "" {
			state, inherited = s.state(parent), true
		}
	}
	s.archives.failed(disk, err)
	return state, prunes, inherited
}

// state gives the zero state for a conversation that has made no request, or whose archive cannot be read.
func (s *store) state(id string) (last engine.State) {
	if disk, err := s.archives.disk(); err == nil {
		stored, _, _ := disk.Conversation(id)
		_ = json.Unmarshal([]byte(stored.State), &last)
	}
	return last
}

// parentOf finds the conversation that shares the most prunes with c, if any, and gives those.
func (s *store) parentOf(disk *archive.Archive, c *conversation.Conversation) (parent string, prunes []prune.Prune, _ error) {
	key := s.project(project.Peek)
	relatives, err := disk.Relatives(key, root(c))
	// A compaction can keep the newest messages with their prunes, which are filed under the root that it replaced.
	if at, _ := c.Checkpoint(); at >= 0 && err == nil {
		for _, checkpoint := range c.Records(at, at+1) {
			if hit, found, _ := disk.Get(archive.Scope{Project: key}, checkpoint.Ref); found {
				relatives[hit.Session], err = disk.Prunes(hit.Session)
			}
		}
	}
	// A parent with no prunes still says under which system text the fork's reasoning was written.
	if step := c.FirstRecord(c.Steps[len(c.Steps)-1].Message); step != nil {
		if hit, found, _ := disk.Get(archive.Scope{Project: key}, step.Ref); found && hit.Session != s.id && len(relatives[hit.Session]) == 0 {
			parent = hit.Session
		}
	}
	for relative, theirs := range relatives {
		if shared := prune.Inherited(c, theirs); len(shared) > len(prunes) {
			parent, prunes = relative, shared
		}
	}
	return parent, prunes, err
}

// root names the start of a history: all up to its first step.
func root(c *conversation.Conversation) conversation.Ref {
	if len(c.Steps) == 0 {
		return 0
	}
	return c.Messages[c.Steps[0].Message].Chain
}

// Commit implements engine.Store.
func (s *store) Commit(snapshot engine.Snapshot, deadline time.Time) {
	select {
	case <-s.save(s.describe(snapshot)):
	case <-time.After(time.Until(deadline)):
		s.warn("slow archive", "The archive is slow or locked by another program. Pruning goes on, and is stored as soon as it can be.")
	}
}

// Save implements engine.Store.
func (s *store) Save(snapshot engine.Snapshot) { s.save(s.describe(snapshot)) }

func (s *store) describe(snapshot engine.Snapshot) update {
	state, _ := json.Marshal(snapshot.State) // numbers and strings cannot fail
	return update{snapshot, archive.Conversation{
		Session: s.id, Host: s.Host, Directory: s.Directory,
		Agent: s.agent, Model: snapshot.State.Model, Used: snapshot.Time, State: string(state),
	}}
}

func (s *store) save(u update) <-chan struct{} {
	from, unchanged := s.origin, s.unchanged
	s.unchanged = len(u.Conversation.Messages)
	return s.queue.add(func() {
		defer s.wakeUpkeep()
		s.disk.messages, s.memory.messages = min(s.disk.messages, unchanged), min(s.memory.messages, unchanged)
		if !from.ephemeral {
			u.about.Project = s.project(project.Register)
			was := s.disk
			disk, err := s.archives.disk()
			if err == nil {
				err = s.disk.write(disk, u, s.Options.Archive)
				s.archives.failed(disk, err)
			}
			if s.onDisk = err == nil; s.onDisk && s.Options.Archive {
				if was.lost(disk, s.disk.id) {
					s.copyAgain(disk, from.location, u.Conversation)
				}
				return
			}
		}
		s.holdInMemory(&s.memory, u)
	})
}

func (s *store) holdInMemory(m *mirror, u update) {
	if u.about.Project == "" {
		u.about.Project = s.project(project.Peek)
	}
	memory, err := s.archives.memory()
	if err == nil {
		err = m.write(memory, u, true)
	}
	if err != nil {
		s.warn("memory archive", "Cannot hold originals in memory, so recall may miss some: "+err.Error())
	}
}
