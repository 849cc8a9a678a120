package archive_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/archive/archivetest"
)

// BenchmarkSearch searches one of two projects, in messages of 400 bytes. A word is named by its rank: of the messages,
// nearly all hold word 0, a quarter word 30, 3% word 300 and 0.3% word 3000.
func BenchmarkSearch(b *testing.B) {
	words := func(ranks ...int) string {
		var text []string
		for _, rank := range ranks {
			text = append(text, archivetest.Word(rank))
		}
		return strings.Join(text, " ")
	}
	for _, size := range []int{1000, 100_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			a, prose := archivetest.Open(b, b.TempDir()), archivetest.NewProse()
			for session := range size / 500 {
				texts := []string{fmt.Sprintf("第%d次数据库迁移失败", session)}
				for len(texts) < 500 {
					texts = append(texts, prose.Text(400))
				}
				archivetest.Add(b, a, archive.Conversation{Session: fmt.Sprint(session), Project: fmt.Sprint(session % 2)}, archivetest.Said(texts...)...)
			}
			require.NoError(b, a.Index(b.Context(), 8<<20))
			require.NoError(b, a.Checkpoint(b.Context()))

			for _, c := range []struct {
				name   string
				search searchFunc
				text   string
			}{
				{"literal/rare", a.Find, words(3000)},
				{"literal/common", a.Find, words(0)},
				{"literal/phrase", a.Find, words(30, 300)},
				{"literal/absent", a.Find, "no such text"},
				{"literal/two-characters-absent", a.Find, "qq"},
				{"ranked/rare", a.Rank, words(3000)},
				{"ranked/three-words", a.Rank, words(200, 300, 400)},
				{"ranked/question", a.Rank, words(12, 5, 2, 300, 0, 3000, 1, 800, 30)},
				{"ranked/common", a.Rank, words(30)},
				{"ranked/commonest", a.Rank, words(0, 1, 2)},
				{"ranked/chinese", a.Rank, "为什么数据库迁移失败"},
			} {
				b.Run(c.name, func(b *testing.B) {
					for b.Loop() {
						_, err := c.search(b.Context(), archive.Query{Scope: archive.Scope{Project: "0"}, Text: c.text, Limit: 20})
						require.NoError(b, err)
					}
				})
			}
		})
	}
}
