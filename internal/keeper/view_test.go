package keeper_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/engine"
	. "fast-opencode-compaction/internal/format/opencode/opencodetest"
	"fast-opencode-compaction/internal/recall"
)

// view gives the one view in the last request, or "".
func (c *chat) view() (view string) {
	for _, message := range c.sent {
		if text := gjson.Get(message, "content.0.text").Str; strings.Contains(text, "<history-view") {
			require.Empty(c, view, "a second view")
			view = text
		}
	}
	return view
}

func (c *chat) leaveOnlyACheckpoint(summary string) {
	c.messages = nil
	c.send(User("<conversation-checkpoint>\n"+summary+"\n</conversation-checkpoint>"), User("Go on."))
}

func TestAutoPutsAFrozenViewAfterTheHostsSummary(t *testing.T) {
	c := start(t, nil).chat("s")
	for turn := range 120 {
		c.send(Reply(strings.Repeat("A finding. ", 40)), User(fmt.Sprintf("Request %d.", turn)))
	}
	require.Empty(t, c.view())
	c.leaveOnlyACheckpoint("Notes were read.")
	view, breaks := c.view(), c.breaks
	assert.Contains(t, c.sent[0], "Notes were read.")
	assert.Contains(t, c.sent[1], "user: Look through the notes.")
	assert.Contains(t, view, "user: Request 119.")
	assert.InDelta(t, 7500, conversation.Tokens(len(view)), 500)

	c.reads(3)
	c.restart()
	c.send(Reply("Done."), User("Next."))
	assert.Equal(t, view, c.view())
	assert.Equal(t, breaks, c.breaks)
}

func TestMemoryOffAddsNoView(t *testing.T) {
	c := start(t, Object{"memory": "off"}).chat("s")
	c.reads(3)
	c.leaveOnlyACheckpoint("Notes were read.")
	assert.Equal(t, c.messages, c.sent)
}

func TestAlwaysSendsTheViewAndTheLiveTurn(t *testing.T) {
	for _, archived := range []bool{true, false} {
		c := start(t, Object{"memory": "always", "archive": archived}).chat("s")
		c.reads(3)
		require.Equal(t, c.messages, c.sent)
		c.send(Reply("Done."), User("Now the rest."))
		c.reads(2)
		c.send(User("And be quick.")) // said while tools run, so no new turn
		assert.Equal(t, c.messages[len(c.messages)-6:], c.sent[1:])
		assert.Equal(t, 1, c.breaks)

		id := regexp.MustCompile(`id=(\w+) read: notes/1.txt`).FindStringSubmatch(c.view())
		require.NotNil(t, id)
		assert.Contains(t, c.recall(recall.Request{ID: id[1]}).Text, File(1))
	}
}

func TestAlwaysPrunesALongTurnBehindALongerHistory(t *testing.T) {
	c := start(t, Object{"memory": "always"}).chat("s")
	c.reads(40)
	c.send(Reply("Done."), User("Now the rest."))
	view := c.view()
	require.NotPanics(t, func() {
		c.reads(30, Text("One more.")) // a step with text is truncated, never dropped
		c.pause().reads(1)
	}, "a frame's edits count messages in the whole conversation, not in the live turn")
	assert.Contains(t, c.text(), marker)
	assert.Equal(t, view, c.view())
}

func TestAlwaysKeepsItsViewToTheWindow(t *testing.T) {
	c := start(t, Object{"memory": "always"}).chat("s")
	for turn := range 60 {
		c.send(Reply(strings.Repeat(fmt.Sprint("Finding ", turn, ". "), 40)), User("More."))
	}
	require.Greater(t, conversation.Tokens(len(c.view())), 8000)
	c.Model.ID, c.Model.Window = "small", 40_000
	c.reads(1)
	assert.Contains(t, c.view(), "user: Look through the notes.")
	assert.Less(t, conversation.Tokens(len(c.view())), 4000)
}

func TestOnlyAlwaysAnswersTheHostsCompaction(t *testing.T) {
	for setting, answers := range map[string]bool{"always": true, "auto": false} {
		c := start(t, Object{"memory": setting}).chat("s")
		c.reads(3)
		request := c.Request
		request.Hook, request.Keep = engine.CompactionHook, len(c.messages)
		assert.Equal(t, answers, strings.Contains(c.Keeper.Request(request, nil).Summary, "user: Look through the notes."), setting)
	}
}
