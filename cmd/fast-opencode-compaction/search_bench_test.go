package main

import (
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"fast-opencode-compaction/internal/archive/archivetest"
	"fast-opencode-compaction/internal/project"
)

// BenchmarkArchiveReaders times whole commands but for the start of the process, and MCP calls over the pipe.
// A search covers one of two projects.
func BenchmarkArchiveReaders(b *testing.B) {
	words := archivetest.Words
	ranked := [][2]string{
		{"rare", words(3000)}, {"three-words", words(200, 300, 400)}, {"question", words(12, 5, 2, 300, 0, 3000, 1, 800, 30)},
		{"common", words(30)}, {"commonest", words(0, 1, 2)}, {"chinese", "为什么数据库迁移失败"},
	}
	literal := [][2]string{{"rare", words(3000)}, {"phrase", words(30, 300)}, {"absent", "no such text"}, {"two-characters-absent", "qq"}}

	for _, size := range []int{1000, 100_000} {
		b.Run(fmt.Sprint(size, "-messages"), func(b *testing.B) {
			state, shop := b.TempDir(), project.Root(b.TempDir())
			b.Setenv("FAST_OPENCODE_COMPACTION_STATE_DIR", state)
			a := archivetest.Open(b, state)
			archivetest.Fill(b, a, size, shop, "/other")
			a.Close()
			run := func(b *testing.B, args ...string) {
				root := newRootCommand()
				root.SetArgs(args)
				root.SetOut(io.Discard)
				root.SetErr(io.Discard)
				require.NoError(b, root.ExecuteContext(b.Context()))
			}
			id := archivetest.Said("第0次数据库迁移失败")[0].Hash().String()

			for _, q := range ranked {
				benchMedian(b, "search/"+q[0], func(b *testing.B) { run(b, "search", "--project", shop, q[1]) })
			}
			for _, q := range literal {
				benchMedian(b, "literal/"+q[0], func(b *testing.B) { run(b, "search", "--project", shop, "--literal", q[1]) })
			}
			benchMedian(b, "show", func(b *testing.B) { run(b, "show", id) })

			client := startMCP(b, state, shop)
			for _, q := range ranked[:3] {
				benchMedian(b, "mcp/search/"+q[0], func(b *testing.B) { require.Contains(b, client.call("search", "query", q[1]), "id=") })
			}
			benchMedian(b, "mcp/get", func(b *testing.B) { require.Contains(b, client.call("get", "id", id), "数据库") })

			benchMedian(b, "inspect", func(b *testing.B) { run(b, "archive", "inspect") })
			benchMedian(b, "export", func(b *testing.B) { run(b, "archive", "export", "-") })
			export := filepath.Join(b.TempDir(), "export.jsonl")
			run(b, "archive", "export", export)
			benchMedian(b, "restore", func(b *testing.B) {
				b.Setenv("FAST_OPENCODE_COMPACTION_STATE_DIR", b.TempDir())
				run(b, "archive", "restore", export)
			})
			b.Run("forget", func(b *testing.B) {
				for b.Loop() {
					run(b, "forget", "--yes", "0")
					b.StopTimer()
					run(b, "archive", "restore", "--keep-existing", export)
					b.StartTimer()
				}
			})
		})
	}
}

// benchMedian adds the median to a benchmark's mean.
func benchMedian(b *testing.B, name string, do func(*testing.B)) {
	b.Run(name, func(b *testing.B) {
		var times []float64
		for b.Loop() {
			started := time.Now()
			do(b)
			times = append(times, time.Since(started).Seconds()*1000)
		}
		slices.Sort(times)
		b.ReportMetric(times[len(times)/2], "median-ms")
	})
}
