package chat

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/recall"
)

// BenchmarkChat times a start up to the page's first turns, a search, and a turn with a model that answers at once.
func BenchmarkChat(b *testing.B) {
	for _, messages := range []int{1000, 100_000} {
		b.Run(strconv.Itoa(messages), func(b *testing.B) {
			cfg, _ := scripted(b, agree)
			cfg.Window = largeWindow
			c := start(b, cfg)
			c.say("My project is Aurora")
			c.fill(messages, prose())
			a, err := c.thread.Queue.Archive()
			require.NoError(b, err)
			require.NoError(b, a.Index(b.Context(), 4<<20))
			c.close()

			b.Run("open", func(b *testing.B) {
				for b.Loop() {
					c := start(b, cfg)
					require.Len(b, c.firstUpdate().Get("turns").Array(), turnsPerPage)
					c.close()
				}
			})
			b.Run("recall", func(b *testing.B) {
				c := start(b, cfg)
				for b.Loop() {
					reply, err := c.thread.Recall(c.thread.ID, recall.Request{Query: "Aurora"})
					require.NoError(b, err)
					require.Contains(b, reply.Text, "My project")
				}
			})
			b.Run("turn", func(b *testing.B) {
				c := start(b, cfg)
				for i := 0; b.Loop(); i++ {
					require.Equal(b, archive.Done, c.say("Message "+strconv.Itoa(i)).State)
				}
			})
		})
	}
}
