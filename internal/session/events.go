package session

import (
	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/telemetry"
)

// Event follows what happens to a conversation between requests.
func (s *Service) Event(event conversation.Event) {
	switch {
	case event.Session == "":
	case event.Deleted:
		s.deleted(event.Session)
	case event.Usage != nil && s.isLive(event.Session):
		live, release := s.acquire(event.Session)
		defer release()
		live.usage = &telemetry.Usage{InputTokens: event.Usage.Input, CacheRead: event.Usage.CacheRead, CacheWrite: event.Usage.CacheWrite}
	}
}

func (s *Service) deleted(id string) {
	s.flush(id)
	s.mu.Lock()
	delete(s.sessions, id)
	s.mu.Unlock()
	for _, a := range s.storage.all() {
		if s.Options.KeepDeleted {
			s.storage.failed(a, a.Keep(s.ctx, id))
		} else {
			_, err := a.Forget(s.ctx, archive.Scope{Session: id})
			s.storage.failed(a, err)
		}
	}
}
