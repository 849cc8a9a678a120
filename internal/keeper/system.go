package keeper

import (
	"fmt"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/engine"
	"fast-opencode-compaction/internal/notes"
	"fast-opencode-compaction/internal/project"
	"fast-opencode-compaction/internal/prune"
)

// System gives the system text of a conversation that starts now: the project's pinned notes.
func (s *shared) System() string {
	disk, err := s.archives.disk()
	if err != nil || s.Options.DryRun {
		return ""
	}
	text, omitted, err := notes.Book{Archive: disk, Project: s.project(project.Peek)}.System()
	s.archives.failed(disk, err)
	if omitted > 0 {
		s.warn("pinned notes", fmt.Sprintf("The pinned notes are over their budget of %d bytes, so the model lacks %d of them. See /memory list.", notes.PinnedBytes, omitted))
	}
	return text
}

// Load implements engine.Store. A conversation that has no state of its own gets its system text here, for good.
func (s *store) Load(c *conversation.Conversation) (engine.State, []prune.Prune, bool) {
	state, prunes, inherited := s.load(c)
	switch {
	case state.Time != 0 && !inherited:
	case s.HostKeepsSystem:
		state.System = ""
	case c.IsNew(), s.stamp != "" && !inherited: // an unnamed one may have shared its first request with another
		state.System = s.System()
	case s.forkedFrom != nil: // the host's word counts for more than a likeness of content
		state.System = ""
		for _, ancestor := range s.forkedFrom {
			if theirs := s.state(ancestor); theirs.Time != 0 {
				state.System = theirs.System
				break
			}
		}
	}
	return state, prunes, inherited
}
