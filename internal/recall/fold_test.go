package recall_test

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/config"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/prune"
	"fast-opencode-compaction/internal/recall"
	"fast-opencode-compaction/internal/redact"
	"fast-opencode-compaction/internal/textutil"
)

// listOf gives the list of a fold that holds one command, and the id of that call.
func listOf(t *testing.T, command string) (conversation.Record, string) {
	c := conversation.New(conversation.Message{Role: conversation.User, Parts: []conversation.Part{{Kind: conversation.Text, Text: "Deploy."}}})
	for i, command := range []string{"true", command, "true"} {
		call := conversation.Part{Kind: conversation.ToolCall, CallID: strconv.Itoa(i), Tool: "bash", Text: string(textutil.JSON(map[string]string{"command": command}))}
		c.Append(conversation.Message{Role: conversation.Assistant, Parts: []conversation.Part{call}},
			conversation.Message{Role: conversation.Tool, Parts: []conversation.Part{{Kind: conversation.ToolResult, CallID: call.CallID, Text: "done"}}})
	}
	planner := prune.NewPlanner(config.Options{}, nil, []prune.Prune{{
		Anchor: prune.Anchor{Step: c.Mark(c.Steps[2].Message)}, Decisions: []prune.Decision{{Key: c.Calls[1].Key, Action: prune.Drop}},
	}})
	planner.Update(c, nil, prune.Unbound, false)
	require.Len(t, planner.Request().Lists, 1)
	return planner.Request().Lists[0], c.Calls[1].Ref.String()
}

func TestAFoldsListHidesASecretThatItsLabelHasCut(t *testing.T) {
	const secret = "trdywvygx"
	command := "pg_dump --no-owner --no-privileges --format=custom --dbname postgres://deploy:" + secret + "@db.internal/shop"
	require.NotContains(t, redact.Text(command), secret)
	list, call := listOf(t, command)
	require.Contains(t, list.Text, secret)

	m := newModel(t)
	store := func(in archive.Conversation) {
		require.NoError(t, m.a.Update(t.Context(), func(tx *archive.Tx) error {
			id, err := tx.Touch(in)
			require.NoError(t, err)
			return tx.AddAside(id, 1, list)
		}))
	}
	store(earlier)
	seen := m.ask(recall.Request{ID: list.Ref.String()}).Text
	assert.NotContains(t, seen+m.search("project", "pg_dump"), secret)
	assert.Contains(t, seen, "1. bash; recall id="+call)

	store(own)
	assert.Contains(t, m.ask(recall.Request{ID: list.Ref.String()}).Text, list.Text)
}
