package keeper_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/format/opencode"
	"fast-opencode-compaction/internal/notes"
)

func (p *plugin) memory(arguments string) string {
	text, err := p.Memory("s", arguments)
	require.NoError(p, err)
	return text
}

// system repeats the last request, whole, and gives the conversation's own system text.
func (c *chat) system() string {
	request := c.Request
	request.Keep, request.Revision = 0, ""
	return *c.Keeper.Request(request, conversation.DecodeAll(opencode.Host{}, c.messages)).System
}

func TestAForkGetsThePinnedNotesOfItsParentAndNoLookalike(t *testing.T) {
	p := start(t, nil)
	chats := map[string]*chat{}
	for _, word := range []string{"wombat", "quokka"} {
		p.memory("add --pin --name pet " + word)
		chats[word] = p.chat(word)
		chats[word].send()
		chats[word].reads(1)
	}
	p.restart()
	for word, parent := range chats {
		fork := p.chat("fork of " + word)
		fork.ForkedFrom, fork.messages = []string{"one that made no request", word}, slices.Clone(chats["quokka"].messages)
		assert.Contains(t, fork.system(), word)
		assert.Contains(t, parent.system(), word)
	}
	assert.Contains(t, p.memory("rm pet"), "keep their copy")
	assert.Contains(t, chats["quokka"].system(), "quokka")
	assert.Empty(t, p.chat("new").system())
}

func TestAFirstRequestThatWentWithoutPinnedNotesSettlesIt(t *testing.T) {
	c := start(t, nil).chat("s")
	c.memory("add --pin wombat")
	require.Contains(t, c.system(), "wombat") // too late for the host
	c.Request.System = new("")
	c.reads(1)
	c.Request.System = nil
	c.restart()
	assert.Empty(t, c.system())
}

func TestReasoningFromALaterRequestWithoutPinnedNotesIsStale(t *testing.T) {
	p := start(t, nil)
	p.memory("add --pin wombat")
	c := p.thinker("claude-opus-5-5")
	c.work(3)
	c.memory("add --pin quokka")
	c.restart()
	c.work(1)
	require.Equal(t, 4, c.check())
	c.Request.System = new("")
	c.work(1)
	assert.Zero(t, c.check())
	assert.Contains(t, c.system(), "wombat")
}

func TestWithoutAnArchiveNoNoteIsSaved(t *testing.T) {
	p := start(t, map[string]any{"archive": false})
	_, err := p.Note(notes.Request{Text: "wombat"})
	assert.ErrorContains(t, err, `"archive": false`)
	assert.Equal(t, "This project has no notes.", p.memory("list"))
}
