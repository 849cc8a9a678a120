package keeper

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/engine"
)

func TestWaitingSavesAreMergedWhereThatLosesNothing(t *testing.T) {
	q, blocked := queue{shared: &shared{}}, make(chan struct{})
	q.add(func() { <-blocked })
	var written [][3]int
	ledgerLines := 0
	save := func(unchanged, messages int) {
		c := &conversation.Conversation{Messages: make([]conversation.Entry, messages)}
		q.addSave(update{Snapshot: engine.Snapshot{Conversation: c}, unchanged: unchanged, requests: make([]archive.Request, 1)}, func(u update) {
			written = append(written, [3]int{u.unchanged, len(u.Conversation.Messages), len(u.requests)})
		})
		q.attach(func() { ledgerLines++ })
	}
	for n := range 500 {
		save(n, n+1)
	}
	save(7, 8) // an undo
	save(8, 9)
	q.add(func() { assert.Len(t, written, 2) })
	save(9, 10)

	close(blocked)
	q.writes.Wait()
	assert.Equal(t, [][3]int{{0, 500, 500}, {7, 9, 2}, {9, 10, 1}}, written)
	assert.Equal(t, 503, ledgerLines)
	assert.True(t, q.idle())
}
