package keeper_test

import (
	"database/sql"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/embedding"
	"fast-opencode-compaction/internal/embedding/embeddingtest"
	"fast-opencode-compaction/internal/format/opencode"
	. "fast-opencode-compaction/internal/format/opencode/opencodetest"
	"fast-opencode-compaction/internal/keeper"
	"fast-opencode-compaction/internal/recall"
	"fast-opencode-compaction/internal/telemetry"
)

// refuse makes every save fail with a message, or with "" lets them succeed again.
func (p *plugin) refuse(message string) {
	p.otherProcess()
	db, err := sql.Open("sqlite", archive.URI(filepath.Join(p.dir, archive.FileName), "_pragma=busy_timeout(60000)"))
	require.NoError(p, err)
	defer db.Close()
	statements := "DROP TRIGGER IF EXISTS refuse;"
	if message != "" {
		statements += "CREATE TRIGGER refuse BEFORE INSERT ON conversations BEGIN SELECT RAISE(ABORT, '" + message + "'); END"
	}
	_, err = db.Exec(statements)
	require.NoError(p, err)
}

func TestWhatTheDiskRefusedIsStoredWithoutAnotherRequest(t *testing.T) {
	c := start(t, nil).chat("s")
	c.refuse("no room")
	c.reads(40)
	compactedAway := c.conversation().Calls[1].Ref.String()
	c.messages = []string{User("<conversation-checkpoint>Notes were read.</conversation-checkpoint>"), User("Go on.")}
	for i := range 20 { // each undoes the one before
		c.messages = append(c.messages[:1:1], User("Attempt "+strconv.Itoa(i)))
		c.send()
	}
	c.Status("s")
	c.refuse("")
	c.restart()

	assert.Contains(t, c.recall(recall.Request{ID: compactedAway}).Text, File(3))
	prunes, err := c.otherProcess().Prunes("s")
	require.NoError(t, err)
	assert.NotEmpty(t, prunes)
	requests, err := c.otherProcess().Requests("s")
	require.NoError(t, err)
	assert.Len(t, requests, len(c.times))
}

func TestDecisionsThatTheDiskRefusedOutlastLeavingMemory(t *testing.T) {
	p := start(t, Object{"cacheTtlMs": 60_000})
	p.refuse("no room")
	c := p.chat("s")
	c.reads(30)
	c.pause().reads(3)
	c.Status("s")
	for i := range keeper.MaxConversations + 1 {
		p.chat(strconv.Itoa(i)).send()
		p.Status(strconv.Itoa(i))
	}
	require.False(t, c.isLive())
	breaks := c.breaks
	c.reads(1)
	assert.Equal(t, breaks, c.breaks)
}

// isLive reports whether the keeper still holds the conversation's messages.
func (c *chat) isLive() bool {
	request := c.Request
	request.Keep = len(c.held)
	reply := c.Keeper.Request(request, nil)
	c.Revision = reply.Revision
	return !reply.Resend
}

func TestForgettingReachesWhatIsOnlyInMemory(t *testing.T) {
	for name, options := range map[string]Object{"the disk refuses": nil, "no content is stored": {"archive": false}} {
		for _, scope := range []archive.Scope{{Session: "gone"}, {}} {
			p := start(t, options)
			if options == nil {
				p.refuse("no room")
			}
			p.chat("gone").send(User("The wombat is secret."))
			p.Status("gone")
			other, search := p.chat("other"), recall.Request{Query: "wombat", Scope: recall.ProjectScope}
			other.send()
			require.Contains(t, other.recall(search).Text, "is secret", name)

			_, err := p.otherProcess().Forget(t.Context(), scope)
			require.NoError(t, err)
			p.refuse("")
			assert.NotContains(t, other.recall(search).Text, "is secret", name)
			p.restart()
			assert.NotContains(t, other.recall(search).Text, "is secret", name)
		}
	}
}

func TestEachNewErrorIsLoggedAndTheUserToldOnce(t *testing.T) {
	c := start(t, nil).chat("s")
	for _, message := range []string{"first fault", "second fault"} {
		c.refuse(message)
		c.reads(1)
		c.Status("s")
		failure, _ := telemetry.LastError(c.dir)
		assert.Contains(t, failure.Message, message)
	}
	assert.Len(t, c.told(false), 1)
}

func TestUpkeepOutlastsAPanic(t *testing.T) {
	p := start(t, Object{"archiveMaxMb": 1})
	p.Close()
	p.Keeper = keeper.New(keeper.Config{Options: p.options, Format: opencode.Host{}, Directory: p.dir, StateDir: p.dir, Notify: func(n keeper.Notice) {
		if strings.Contains(n.Message, "being evicted") {
			panic("in the upkeep")
		}
	}})
	a := p.otherProcess()
	for round := range 2 {
		old, latest := "old"+strconv.Itoa(round), "latest"+strconv.Itoa(round)
		p.chat(old).send(User(strings.Repeat("A long paste. ", 100_000)))
		p.chat(latest).send()
		p.Status(old)
		p.Status(latest)
		require.Eventually(t, func() bool {
			_, stored, _ := a.Conversation(old)
			unindexed, err := a.Unindexed()
			return !stored && unindexed == 0 && err == nil
		}, 20*time.Second, 20*time.Millisecond)
	}
	failure, _ := telemetry.LastError(p.dir)
	assert.Contains(t, failure.Message, "in the upkeep")
}

func TestImagesCountByTheirBytes(t *testing.T) {
	p := start(t, Object{"archive": false})
	var chats []*chat
	for i := range 14 {
		c := p.chat(strconv.Itoa(i))
		image := Object{"type": "file", "mime": "image/png", "uri": "data:image/png;base64," + strings.Repeat("A", 6<<20) + c.Session}
		c.send(Message("assistant", Call("c", "read", Object{"path": "a.png"})), Result("c", "read", "content", []Object{Text("picture " + c.Session + "."), image}))
		require.Greater(t, c.conversation().Bytes, 6<<20)
		p.Status(c.Session)
		chats = append(chats, c)
	}
	first := chats[0].conversation().Calls[0].Ref
	inMemory := func(ref conversation.Ref) bool { return !chats[13].recall(recall.Request{ID: ref.String()}).Missed }
	assert.True(t, chats[11].isLive())
	assert.False(t, chats[10].isLive())
	chats[13].send()
	for deadline := time.Now().Add(20 * time.Second); inMemory(first); time.Sleep(time.Second) {
		require.True(t, time.Now().Before(deadline), "the archive in memory has not shrunk")
	}
	assert.True(t, inMemory(chats[13].conversation().Calls[0].Ref))
	chats[0].send()
	assert.False(t, chats[0].recall(recall.Request{ID: first.String()}).Missed)
}

func TestUpkeepEmbedsWhatIsNew(t *testing.T) {
	embeddingtest.Use(t)
	p := start(t, Object{})
	a := p.otherProcess()
	require.NoError(t, a.SetEmbedder(t.Context(), archive.Embedder{Model: embedding.LocalModel}))
	p.chat("earlier").send(User("We'll go with gitleaks for secret scanning in CI."))
	p.Status("earlier")
	require.Eventually(t, func() bool {
		left, _, err := a.Unembedded(1)
		return left == 0 && err == nil
	}, 20*time.Second, 20*time.Millisecond)
	reply, err := p.Recall("later", recall.Request{Query: "which tool detects leaked credentials?", Scope: recall.ProjectScope})
	require.NoError(t, err)
	assert.Contains(t, reply.Text, "gitleaks")
}
