package keeper

import (
	"encoding/json"
	"sync/atomic"
	"time"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/engine"
	"fast-opencode-compaction/internal/importer/source"
	"fast-opencode-compaction/internal/project"
	"fast-opencode-compaction/internal/prune"
)

// store is the engine.Store of one live conversation. What the disk does not take goes to an archive in memory, and is
// offered to the disk again with the next save, by the upkeep, and at Close.
type store struct {
	*shared
	id     string
	queue  queue
	behind atomic.Bool // the disk has yet to take a save

	// Guarded by live.mu.
	origin
	forkedFrom []string // see Request
	unchanged  int      // how many of the first messages are as they were at the last save
	copiedAt   *string  // the name of the checkpoint for which the host's copy has been read

	// Only the queue's jobs touch these.
	disk, memory mirror
	unsaved      []update  // what the disk has yet to take, oldest first
	failedAt     time.Time // when it last refused
	copyFailed   bool      // the host's copy could not be read or stored
}

// origin is what the last request said about its conversation.
type origin struct {
	agent, host, parent, stamp string
	ephemeral                  bool // the host stores nothing of it, so neither do we
	location                   source.Location
}

func newStore(s *shared, id string) *store {
	return &store{shared: s, id: id, queue: queue{shared: s}}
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

// load gives what is stored for the conversation, or else for the one that it seems to be a fork of.
func (s *store) load(c *conversation.Conversation) (state engine.State, prunes []prune.Prune, inherited bool) {
	var stored, held mirror
	disk, err := s.archives.disk()
	if err == nil && !s.ephemeral {
		state = stateIn(disk, s.id)
		prunes, err = disk.Prunes(s.id)
		stored = mirror{archive: disk, prunes: len(prunes)}
	}
	// The conversation may have been live before, with decisions that the disk did not take.
	if memory := s.archives.usedMemory(); memory != nil {
		theirs, _ := memory.Prunes(s.id)
		if newer := stateIn(memory, s.id); newer.Time > state.Time && len(theirs) >= len(prunes) {
			state, prunes = newer, theirs
		}
		held = mirror{prunes: min(len(theirs), len(prunes))}
	}
	s.queue.add(func() { s.disk, s.memory, s.unsaved = stored, held, nil })
	if stored.archive == nil {
		return state, prunes, false
	}
	own := state
	if err == nil && state.Time == 0 && len(prunes) == 0 && len(c.Steps) > 0 {
		var parent string
		if parent, prunes, err = s.parentOf(disk, c); parent != "" {
			state, inherited = s.state(parent), true
		}
	}
	if own.Steering.Time != 0 { // a fork can be steered before its first request
		state.Steering = own.Steering
	} else if own.Time == 0 {
		state.Steering = s.inheritedSteering(state.Steering)
	}
	s.archives.failed(disk, err)
	return state, prunes, inherited
}

// state gives the zero state for a conversation that has made no request, or whose archive cannot be read.
func (s *shared) state(id string) (last engine.State) {
	if disk, err := s.archives.disk(); err == nil {
		last = stateIn(disk, id)
	}
	return last
}

func stateIn(a *archive.Archive, id string) (last engine.State) {
	stored, _, _ := a.Conversation(id)
	_ = json.Unmarshal([]byte(stored.State), &last)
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
	if len(s.forkedFrom) > 0 && err == nil { // the host's stored copy of a fork can have another root than its requests
		relatives[s.forkedFrom[0]], err = disk.Prunes(s.forkedFrom[0])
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
