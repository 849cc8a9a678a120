package session

import (
	"fast-opencode-compaction/internal/recall"
)

// Recall answers the model's recall tool.
func (s *Service) Recall(id string, request recall.Request) (recall.Reply, error) {
	s.flush(id)
	reply, err := s.reader(id).Recall(s.ctx, request)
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
	s.flush(id)
	return s.reader(id).Recall(s.ctx, request)
}

func (s *Service) reader(id string) recall.Reader {
	return recall.Reader{Archives: s.storage.all(), Session: id, Project: s.project}
}

// flush waits until all that the conversation has sent so far is stored.
func (s *Service) flush(id string) {
	live, release := s.acquire(id)
	last := live.writer.last
	release()
	if last != nil {
		<-last
	}
}
