package replay

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"fast-opencode-compaction/internal/config"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/prune"
)

func TestTheHostCompactsWhatPruningCannotShrink(t *testing.T) {
	var messages []conversation.Message
	for range 200 {
		for _, role := range []conversation.Role{conversation.User, conversation.Assistant} {
			messages = append(messages, conversation.Message{Role: role, Parts: []conversation.Part{{Kind: conversation.Text, Text: strings.Repeat("Only talk. ", 300)}}})
		}
	}
	model := prune.Model{Window: 64_000}
	score := Run(Setup{Options: config.Default(), Model: model}, messages)
	assert.Equal(t, 200, score.Steps)
	assert.LessOrEqual(t, score.Pruned.Peak, model.Ceiling())
	assert.Equal(t, score.Unpruned, score.Pruned)
}
