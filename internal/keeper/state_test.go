package keeper_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/engine"
	. "fast-opencode-compaction/internal/format/opencode/opencodetest"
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
	c.reads(2, Object{"type": "future"}) // a step with a part that we do not know must stay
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
	c.Keeper = nil
	c.restart()

	assert.Contains(t, c.send(), marker)
	assert.Contains(t, c.recall(recall.Request{ID: c.conversation().Calls[1].Ref.String()}).Text, File(3))
	aside, _ := filepath.Glob(filepath.Join(c.dir, "archive.db.corrupt-*[0-9]"))
	require.Len(t, aside, 1)
	assert.Equal(t, damage, c.read(filepath.Base(aside[0])))
	require.Len(t, c.told(false), 1)
	assert.Contains(t, c.told(false)[0], aside[0])
}

func TestAForkSharesItsParentsCacheAndCountsNothingTwice(t *testing.T) {
	p := start(t, Object{"cacheTtlMs": 60_000})
	parent := p.chat("parent")
	parent.reads(45)
	parent.send(Read(3)...)
	parent.pause().reads(1)
	breaks := parent.breaks
	parent.reads(7) // for longer than the cache lives
	require.Equal(t, breaks, parent.breaks)
	reruns := func() string { return gjson.Get(p.read("stats.json"), "[rerunAfterDrop,rerunAfterTruncate]").Raw }
	counted := reruns()
	require.Contains(t, counted, "1")

	fork := p.chat("fork")
	fork.Now, fork.messages, fork.sent = parent.Now, parent.messages, parent.sent
	fork.send(Step("t", "shell", Object{"command": "date"}, "Monday")...)
	assert.Zero(t, fork.breaks)
	assert.Equal(t, counted, reruns())
}

func TestTwoHostsTakeTurnsInOneConversation(t *testing.T) {
	first := start(t, nil)
	second := &plugin{T: t, dir: first.dir}
	second.configure(nil)
	defer second.Close()
	here, there := first.chat("s"), second.chat("s")
	here.reads(3)
	first.Status("s") // waits for the writes

	there.Now, there.messages = here.Now, here.messages
	require.Contains(t, there.reads(30), marker)
	second.Status("s")

	here.Now, here.messages = there.Now, there.messages
	assert.True(t, here.reads(1) == start(t, nil).chat("alone").reads(34), "the request differs from that of one host")
}

func TestCacheWarmingDoesNotBringBackWhatWasForgotten(t *testing.T) {
	c := start(t, nil).chat("s")
	c.reads(3)
	c.Status("s")
	_, err := c.otherProcess().Forget(t.Context(), archive.Scope{Session: "s"})
	require.NoError(t, err)
	c.Hook = engine.GenerateHook
	c.send(Reply("Done."))
	c.restart()
	assert.Contains(t, c.recall(recall.Request{Query: "file 3 line 77"}).Text, "No match")
}

func TestALockedArchiveHoldsUpNeitherARequestNorRecall(t *testing.T) {
	hung := make(chan struct{})
	options := serve(t, func(string, string) float64 { <-hung; return 0 }).options(nil)
	options["waitMs"] = 4000
	c := start(t, options).chat("s")
	defer close(hung)
	locked := make(chan struct{})
	go c.otherProcess().Update(t.Context(), func(*archive.Tx) error { close(locked); <-hung; return nil })
	<-locked

	// This request waits for its view, for the endpoint and for its commit.
	c.messages = []string{User("<conversation-checkpoint>Notes were read.</conversation-checkpoint>")}
	for n := range 40 {
		c.messages = append(c.messages, Read(n)...)
	}
	started := time.Now()
	require.Contains(t, c.send(), marker)
	assert.Less(t, time.Since(started), 5900*time.Millisecond, "the waits share one deadline")
	assert.Contains(t, c.recall(recall.Request{ID: c.conversation().Calls[3].Ref.String()}).Text, File(3))
	assert.Less(t, time.Since(started), 15*time.Second, "the shim kills a sidecar whose tool takes 30 s")
}

func TestTheEndpointGetsNoOutputThatTheHostHasQuoted(t *testing.T) {
	e := serve(t, always(0))
	c := start(t, e.options(nil)).chat("s")
	c.messages = []string{
		User("<conversation-checkpoint>\n<summary>\nThe summary.\n</summary>\n\n<recent-context>\n[Tool result]: private\n</recent-context>\n</conversation-checkpoint>"),
		User("The following shell command was executed by the user:\n<shell command=\"cat diary\">\nprivate\n</shell>"),
		User("Instructions from: /a/AGENTS.md\nprivate"),
		Message("user", Text("The task."), Object{"type": "text", "text": "Attached file: diary\n\nprivate", "metadata": Object{"attachment": Object{"name": "diary"}}}),
	}
	c.reads(40)
	require.NotZero(t, e.requests())
	assert.Contains(t, e.bodies[0], "The summary.")
	assert.Contains(t, e.bodies[0], "The task.")
	assert.Zero(t, strings.Count(e.bodies[0], "private"))
}

func (p *plugin) otherProcess() *archive.Archive {
	a, err := archive.Open(p.dir)
	require.NoError(p, err)
	p.Cleanup(func() { a.Close() })
	return a
}
