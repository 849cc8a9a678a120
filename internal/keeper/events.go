package keeper

import (
	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/telemetry"
	"fast-opencode-compaction/internal/tool/setup"
)

// Event follows what happens to a conversation between requests.
func (s *Service) Event(event conversation.Event) {
	switch {
	case event.Session == "":
	case event.Deleted:
		s.deleted(event.Session)
	case event.Idle && s.isLive(event.Session):
		live, release := s.acquire(event.Session)
		defer release()
		s.capture(live)
	case event.Warmed > 0 && s.isLive(event.Session):
		live, release := s.acquire(event.Session)
		defer release()
		live.state.Time = max(live.state.Time, event.Warmed)
	case event.Usage != nil && s.isLive(event.Session):
		live, release := s.acquire(event.Session)
		defer release()
		live.usage = &telemetry.Usage{InputTokens: event.Usage.Input, CacheRead: event.Usage.CacheRead, CacheWrite: event.Usage.CacheWrite}
	}
}

func (s *Service) deleted(id string) {
	s.flush(id, nil)
	s.mu.Lock()
	delete(s.sessions, id)
	s.mu.Unlock()
	for _, a := range s.storage.all() {
		stored, found, err := a.Conversation(id)
		if found && s.keepsDeleted(stored.Directory) {
			err = a.Keep(s.ctx, id)
		} else if found {
			_, err = a.Forget(s.ctx, archive.Scope{Session: id})
		}
		s.storage.failed(a, err)
	}
}

// keepsDeleted goes by the options of the conversation's own directory, since the event reaches every directory's plugin.
// Where they cannot be read, nothing is destroyed.
func (s *Service) keepsDeleted(directory string) bool {
	if directory == "" || directory == s.Directory {
		return s.Options.KeepDeleted
	}
	theirs, err := setup.Options(directory)
	return theirs.KeepDeleted || err != nil
}
