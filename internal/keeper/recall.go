package keeper

import (
	"time"

	"fast-opencode-compaction/internal/recall"
)

// storeWait is how long a tool or a command waits for the archive, which another program may have locked.
const storeWait = 2 * time.Second

// Recall answers the model's recall tool.
func (s *Service) Recall(id string, request recall.Request) (recall.Reply, error) {
	reply, err := s.read(id, request)
	if err == nil && !reply.Missed {
		return reply, nil
	}
	// The archive may have been set aside or evicted since the last request, and then the conversation here can refill it.
	if disk, openErr := s.storage.disk(); openErr == nil {
		s.storage.failed(disk, err)
	}
	live, release := s.acquire(id)
	if live.planner != nil {
		s.save(live, live.state.Time, nil)
	}
	release()
	return s.read(id, request)
}

// read recalls once the conversation is stored or, if the disk is slow to take it, copied to memory.
func (s *Service) read(id string, request recall.Request) (recall.Reply, error) {
	if !s.flush(id, time.After(storeWait)) {
		live, release := s.acquire(id)
		if live.planner != nil {
			snap := s.snapshot(live, live.state.Time, nil)
			snap.prunes = nil
			s.holdInMemory(new(mirror), snap)
		}
		release()
	}
	return recall.Reader{Archives: s.storage.all(), Session: id, Project: s.project}.Recall(s.ctx, request)
}

// flush waits until all that the conversation has sent so far is stored, and reports whether that came before the timeout.
func (s *Service) flush(id string, timeout <-chan time.Time) bool {
	live, release := s.acquire(id)
	last := live.writer.last
	release()
	if last == nil {
		return true
	}
	select {
	case <-last:
		return true
	case <-timeout:
		return false
	}
}
