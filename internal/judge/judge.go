// Package judge is the built-in judge.
package judge

import (
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/prune"
)

// Judge implements prune.Judge for one conversation.
type Judge struct{}

// New gives a judge for one conversation.
func New() *Judge { return &Judge{} }

// Assess keeps a result only while its file is being edited.
func (*Judge) Assess(c *conversation.Conversation, candidates []prune.Candidate) []prune.Assessment {
	editing := map[string]bool{}
	for _, call := range c.Calls[max(0, len(c.Calls)-10):] {
		for _, path := range call.Paths {
			editing[path] = editing[path] || call.Kind == conversation.EditTool
		}
	}
	assessments := make([]prune.Assessment, len(candidates))
	for i, call := range candidates {
		if len(call.Paths) > 0 && editing[call.Paths[0]] {
			assessments[i].Passages = []prune.Passage{{Span: prune.Span{0, len(call.Output)}, Need: 1}}
		}
	}
	return assessments
}
