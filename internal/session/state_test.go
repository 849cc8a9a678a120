package session_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/conversation"
	. "fast-opencode-compaction/internal/opencode/opencodetest"
	"fast-opencode-compaction/internal/recall"
)

func TestUndoLiftsLaterDecisionsAndRedoRestoresThem(t *testing.T) {
	c := start(t, nil).chat("s")
	c.reads(18)
	c.send(Reply("Done."), User("Go on."))
	point := slices.Clone(c.messages[:len(c.messages)-1])
	require.Equal(t, c.messages, c.sent)
	pruned, all := c.reads(25), c.messages
	require.False(t, c.whole(File(3)))

	c.messages = point
	c.send(User("No, stop there."))
	assert.Equal(t, c.messages, c.sent)

	c.messages = all
	assert.Equal(t, pruned, c.send())
}

func TestAForkKeepsDecisionsAndRecall(t *testing.T) {
	p := start(t, nil)
	parent := p.chat("parent")
	pruned := parent.reads(45)
	p.restart()
	fork := p.chat("fork")
	fork.Now, fork.messages = parent.Now, slices.Clone(parent.messages)
	for i := range fork.messages {
		fork.messages[i], _ = sjson.Set(fork.messages[i], "id", "renamed_"+string(rune('a'+i)))
	}
	fork.send()
	for i := range fork.sent {
		fork.sent[i], _ = sjson.Delete(fork.sent[i], "id")
	}
	assert.Equal(t, pruned, fork.text())

	p.Event(conversation.Event{Session: "parent", Deleted: true})
	assert.Contains(t, fork.recall(recall.Request{ID: fork.conversation().Calls[1].Ref.String()}).Text, File(3))
}

func TestAnOverwrittenSourceIsStillRecalled(t *testing.T) {
	c := start(t, nil).chat("s")
	c.send(Step("a", "read", Object{"path": "x"}, File(500))...)
	c.send(Step("b", "read", Object{"path": "x"}, File(501))...)
	c.reads(40)
	require.False(t, c.whole(File(500)))
	id := c.conversation().Calls[0].Ref.String()

	c.messages = []string{User("<conversation-checkpoint>Notes were read.</conversation-checkpoint>"), User("Go on.")}
	c.send()
	c.restart()
	assert.Contains(t, c.recall(recall.Request{ID: id}).Text, File(500))
	assert.Contains(t, c.recall(recall.Request{Query: "FILE 500 LINE 77 "}).Text, id)
}

func TestTheLastLedgerLineGivesTheQualitySignal(t *testing.T) {
	c := start(t, serve(t, always(0)).options(0.5)).chat("s")
	c.reads(1)
	c.reads(2, Text("Narrated."))
	c.reads(22)
	c.pause().reads(1)
	first := c.lastLine()
	require.EqualValues(t, 3, first.Get("truncated").Int())
	require.EqualValues(t, 20, first.Get("dropped").Int())

	calls := c.conversation().Calls
	c.send(Read(7)...)
	c.send(Read(3)...)
	c.send(Step("other output", "read", Object{"path": "notes/9.txt"}, "It has changed.")...)
	c.send(Step("r1", "recall", Object{"id": calls[2].Ref}, "…")...)
	c.send(Step("r2", "recall", Object{"id": calls[9].Ref}, "…")...)
	c.Event(conversation.Event{Session: "s", Usage: &conversation.Usage{Input: 5, CacheRead: 700, CacheWrite: 30}})
	c.send()
	assert.JSONEq(t, `[700,30]`, c.lastLine().Get("[cacheRead,cacheWrite]").Raw)
	for range 10 {
		c.send(Step("t", "shell", Object{"command": "date"}, "Monday")...)
	}
	const counts = "[dropped,truncated,rerunAfterDrop,rerunAfterTruncate,recallAfterDrop,recallAfterTruncate]"
	assert.JSONEq(t, `[20,3,1,1,1,1]`, c.lastLine().Get(counts).Raw)
	assert.JSONEq(t, `[20,3,1,1,1,1]`, gjson.Get(c.read("stats.json"), counts).Raw, "each counts once")
	assert.NotContains(t, c.read("ledger.jsonl"), "notes/")
}

func TestDeletion(t *testing.T) {
	for _, keep := range []bool{false, true} {
		c := start(t, Object{"keepDeleted": keep}).chat("s")
		c.reads(3)
		c.Event(conversation.Event{Session: "s", Deleted: true})
		assert.Equal(t, keep, strings.Contains(c.read(archive.FileName), "file 3 line 77"))
	}
}

func TestWithoutAnArchiveOnlyDecisionsAreStored(t *testing.T) {
	c := start(t, Object{"archive": false}).chat("s")
	pruned := c.reads(40)
	stored := c.read(archive.FileName)
	assert.NotContains(t, stored, "anybody")
	assert.NotContains(t, stored, "notes")
	assert.Equal(t, pruned, c.send())
	assert.Contains(t, c.recall(recall.Request{ID: c.conversation().Calls[1].Ref.String()}).Text, File(3))
}

func TestACorruptArchiveIsSetAsideAndRefilled(t *testing.T) {
	c := start(t, nil).chat("s")
	c.reads(40)
	c.Close()
	damage := strings.Repeat("not a database ", 1000)
	require.NoError(t, os.WriteFile(filepath.Join(c.dir, archive.FileName), []byte(damage), 0o600))
	c.Service = nil
	c.restart()

	assert.Contains(t, c.send(), marker)
	assert.Contains(t, c.recall(recall.Request{ID: c.conversation().Calls[1].Ref.String()}).Text, File(3))
	aside, _ := filepath.Glob(filepath.Join(c.dir, "archive.db.corrupt-*[0-9]"))
	require.Len(t, aside, 1)
	assert.Equal(t, damage, c.read(filepath.Base(aside[0])))
	require.Len(t, c.told(false), 1)
	assert.Contains(t, c.told(false)[0], aside[0])
}
