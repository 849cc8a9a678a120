package keeper_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fast-opencode-compaction/internal/conversation"
)

func TestWithoutRecallOnlyTheWindowPrunes(t *testing.T) {
	c := start(t, nil).chat("s")
	c.Withheld, c.Model.Window = []string{"recall"}, 200_000
	c.reads(3)
	assert.Empty(t, c.told(false), "nothing would be pruned yet")
	c.reads(30)
	assert.Contains(t, c.PruneNow("s", c.Now), "recall tool is off")
	require.NotContains(t, c.pause().reads(1), marker)
	for range 40 {
		require.Less(t, conversation.Tokens(len(c.reads(1))), c.Model.Window)
	}
	assert.Contains(t, c.text(), marker)
	require.Len(t, c.told(false), 1)
	assert.Contains(t, c.told(false)[0], "recall tool is off")
}
