package prune

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"fast-opencode-compaction/internal/config"
	"fast-opencode-compaction/internal/conversation"
)

func TestDamagedSpansSpoilNoRequest(t *testing.T) {
	text := strings.Repeat("größe 漢字 line\n", 60)
	c := conversation.New(conversation.Message{Role: conversation.User, Parts: []conversation.Part{{Kind: conversation.Text, Text: "Read."}}})
	for i := range 8 {
		id := fmt.Sprint(i)
		c.Append(conversation.Message{Role: conversation.Assistant, Parts: []conversation.Part{
			{Kind: conversation.Text, Text: text[:57]}, {Kind: conversation.ToolCall, CallID: id, Tool: "write", Text: fmt.Sprintf(`{"path":%q,"content":%q}`, id, text)},
		}}, conversation.Message{Role: conversation.Tool, Parts: []conversation.Part{{Kind: conversation.ToolResult, CallID: id, Text: text}}})
	}
	random := rand.New(rand.NewPCG(1, 2))
	at := func() int { return random.IntN(1<<random.IntN(12)) - 2 }
	spans := func() []Span { return []Span{{at(), at()}, {at(), at()}, {at(), at()}} }
	for range 500 {
		stored := Prune{Trigger: Manual, Anchor: anchorAt(c)}
		for _, call := range c.Calls[:7] {
			stored.Decisions = append(stored.Decisions, Decision{
				Key: call.Key, Action: []Action{Truncate, Drop}[random.IntN(2)], Shows: spans(),
				Quotes: Quotes{Result: spans(), Input: spans(), Said: spans(), Mentions: []Mention{{Source(random.IntN(7)), spans()[0]}}},
			})
		}
		planner := NewPlanner(config.Default(), nil, []Prune{stored})
		planner.Update(c, nil, Unbound, false)
		require.NotEmpty(t, planner.Request().Edits)
		for _, edit := range planner.Request().Edits {
			require.True(t, utf8.ValidString(edit.Stub+edit.Note), edit)
		}
	}
}
