package prune

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestBindingGoesByTheModelsName(t *testing.T) {
	for want, ids := range map[Binding][]string{
		AllBound: {"claude-opus-5-5", "anthropic/claude-fable-5.1", "us.anthropic.claude-haiku-5-5-20270101-v1:0", "claude-sonnet-6", "Claude-5.6-Opus", "opus5.5"},
		Unbound: {
			"claude-haiku-4-5-20251001", "claude-opus-5", "claude-opus-5-1m", "claude-sonnet-5-20260601", "claude-3-7-sonnet-latest", "claude-opus-4@20250514",
			"gpt-6.2", "gemini-4-pro", "kimi-k3", "deepseek-v4",
		},
		SignedBound: {"~anthropic/claude-opus-latest", "smart", "opus-1m", "claude-sonnet-64k", ""},
	} {
		for _, id := range ids {
			assert.Equal(t, want, Model{ID: id}.Binding(), id)
		}
	}
	assert.Equal(t, AllBound, Model{ID: "gpt-replacement", Upstream: "claude-opus-5-5"}.Binding())
}

func TestBindingOfARefusal(t *testing.T) {
	for refusal, want := range map[string]Binding{
		"400 messages.1.content.0: Invalid `signature` in `thinking` block.":               AllBound,
		"messages.3.content.0.type: Expected `thinking` or `redacted_thinking`, but found": Unbound,
		"thinking is enabled but reasoning_content is missing in assistant tool call":      Unbound,
		"429 Too many requests": "",
	} {
		assert.Equal(t, want, BindingOf(refusal), refusal)
	}
}
