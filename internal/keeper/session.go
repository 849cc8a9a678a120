package keeper

import (
	"encoding/json"
	"slices"
	"sync"
	"time"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/importer/source"
	"fast-opencode-compaction/internal/judge"
	"fast-opencode-compaction/internal/prune"
	"fast-opencode-compaction/internal/telemetry"
)

// What stays in memory. A conversation that has left is sent again by the shim, and its decisions are read from the archive.
const (
	IdleAfter        = time.Hour
	MaxConversations = 48
	MaxTokens        = 1_000_000 // in all, besides the newest conversation
)

// session is one live conversation.
type session struct {
	id string

	// Guarded by Service.mu.
	used   time.Time
	tokens int
	users  int

	mu        sync.Mutex                // held for a whole request
	conv      conversation.Conversation // what the planner sees
	planner   *prune.Planner            // nil until the first request
	revision  string
	edits     []conversation.Edit // as last sent
	moment    prune.Moment        // of the last request
	state     state
	usage     *telemetry.Usage // reported since the last ledger line
	fresh     telemetry.Counts // not yet in the totals
	forced    bool             // the user asked for a prune before the conversation was here
	unsent    prune.Trigger    // of a prune between requests
	ephemeral bool
	stored    source.Location // of the last request
	asking
	remembering

	writer writer
}

// state is stored with each request, so that a restart goes on where the last process stopped.
type state struct {
	prune.Meter
	Tally    prune.Tally `json:"tally"`
	Requests int         `json:"requests"` // to the endpoint
	Saved    float64     `json:"saved"`    // dollars, estimated
}

// acquire gives the session locked, with the function that releases it.
func (s *Service) acquire(id string) (*session, func()) {
	s.mu.Lock()
	live := s.sessions[id]
	if live == nil {
		live = &session{id: id}
		if s.Options.Memory == "always" {
			live.history = &conversation.Conversation{}
		}
		s.sessions[id] = live
	}
	live.users++
	s.mu.Unlock()

	live.mu.Lock()
	return live, func() {
		tokens := live.whole().Tokens
		live.mu.Unlock()
		s.mu.Lock()
		defer s.mu.Unlock()
		live.users--
		live.used, live.tokens = time.Now(), tokens
		s.expire()
	}
}

// isLive reports whether this process has seen the conversation lately. Hosts send each event to every directory's plugin.
func (s *Service) isLive(id string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.sessions[id] != nil
}

// expire lets go of the conversations unused for longest. The caller holds s.mu.
func (s *Service) expire() {
	var idle []*session
	for _, live := range s.sessions {
		if live.users == 0 && live.writer.settled() {
			idle = append(idle, live)
		}
	}
	slices.SortFunc(idle, func(a, b *session) int { return b.used.Compare(a.used) })
	tokens := 0
	for i, live := range idle {
		if i > 0 {
			tokens += live.tokens
		}
		if i >= MaxConversations || tokens > MaxTokens || time.Since(live.used) > IdleAfter {
			delete(s.sessions, live.id)
		}
	}
}

// load reads a conversation's decisions, or takes over those of the conversation that it was forked from.
func (s *Service) load(live *session) {
	var prunes []prune.Prune
	var parent string
	if disk, err := s.storage.disk(); err == nil && !live.ephemeral {
		live.state = s.storedState(live.id)
		prunes, err = disk.Prunes(live.id)
		live.writer.disk = mirror{archive: disk, prunes: len(prunes)}
		if err == nil && live.state.Time == 0 && len(prunes) == 0 && len(live.conv.Steps) > 0 {
			parent, prunes, err = s.parentOf(disk, &live.conv)
		}
		s.storage.failed(disk, err)
	}
	live.planner = prune.NewPlanner(s.Options, judge.New(), &live.conv, prunes)
	if parent != "" { // its cache serves the fork too, and its re-runs are in the totals already
		live.planner.Update(false)
		live.state.Meter, live.state.Tally = s.storedState(parent).Meter, live.planner.Tally()
	}
}

// parentOf finds the conversation that shares the most prunes with c, if any, and gives those.
func (s *Service) parentOf(disk *archive.Archive, c *conversation.Conversation) (parent string, prunes []prune.Prune, _ error) {
	relatives, err := disk.Relatives(s.project, root(c))
	// A compaction can keep the newest messages with their prunes, which are filed under the root that it replaced.
	if at, _ := lastCheckpoint(c); at >= 0 && err == nil {
		for _, checkpoint := range c.Records(at, at+1) {
			if hit, found, _ := disk.Get(archive.Scope{Project: s.project}, checkpoint.Ref); found {
				relatives[hit.Session], err = disk.Prunes(hit.Session)
			}
		}
	}
	for relative, theirs := range relatives {
		if shared := prune.Inherited(c, theirs); len(shared) > len(prunes) {
			parent, prunes = relative, shared
		}
	}
	return parent, prunes, err
}

// overtaken reports whether another process has served the conversation since this one did. It reads the archive only when
// the new messages hold more than the one reply to the last request.
func (s *Service) overtaken(live *session, messages []conversation.Message) bool {
	replies := 0
	for _, message := range messages {
		if message.Role == conversation.Assistant {
			replies++
		}
	}
	return live.planner != nil && replies > 1 && live.writer.settled() && s.storedState(live.id).Time > live.state.Time
}

// storedState gives the zero state for a conversation that has made no request, or whose archive cannot be read.
func (s *Service) storedState(id string) (last state) {
	if disk, err := s.storage.disk(); err == nil {
		stored, _, _ := disk.Conversation(id)
		_ = json.Unmarshal([]byte(stored.State), &last)
	}
	return last
}

// root names the start of a history: all up to its first step.
func root(c *conversation.Conversation) conversation.Ref {
	if len(c.Steps) == 0 {
		return 0
	}
	return c.Messages[c.Steps[0].Message].Chain
}
