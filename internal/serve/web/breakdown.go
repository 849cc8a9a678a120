package web

import (
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/engine"
	"fast-opencode-compaction/internal/prune"
)

// breakdown divides the last request by kind. The archive has no system text or tools, so they are what its records do not
// account for. It gives nil where the records are not what was sent: for none, and when a memory view stands for them.
func (h *history) breakdown(last engine.State) []prune.Share {
	if len(h.stretches) == 0 {
		return nil
	}
	s := h.stretches[len(h.stretches)-1]
	request := s.request
	request.Stale = last.Stale
	shares := prune.Shares(request.Items(s.conv), last.Before, last.After)
	if rest := shares[0]; rest.Before < 0 || rest.After < 0 {
		return nil
	}
	return shares
}

func (e *entry) textTokens() int {
	return (&conversation.Part{Text: e.Text, Files: e.Files}).Size().Tokens
}
