package memory

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/archive/archivetest"
	"fast-opencode-compaction/internal/conversation"
)

func tinyRecord(_ archivetest.Prose, i int) conversation.Record {
	return archivetest.Said(fmt.Sprintf("record-%06d: value=%07d; café 日本語 ok", i, 7*i))[0]
}

// realRecord averages 2 KB, in about the proportions of recorded coding sessions.
func realRecord(prose archivetest.Prose, i int) conversation.Record {
	path := `{"path":"src/part` + strconv.Itoa(i%40) + `/file` + strconv.Itoa(i%700) + `.go"`
	switch i % 20 {
	case 0:
		return archivetest.Said(prose.Text(300))[0]
	case 1, 6, 11, 19:
		return conversation.Record{Kind: conversation.AssistantRecord, Text: prose.Text(400)}
	case 2, 7, 12:
		return archivetest.Call("edit", path+`,"newString":`+string(gjson.AppendJSONString(nil, prose.Text(1200)))+`}`, "Edited.")
	case 3, 8, 13, 16:
		return archivetest.Call("read", path+"}", prose.Text(6000))
	}
	return archivetest.Call("shell", `{"command":"make record-`+fmt.Sprintf("%06d", i)+`"}`, prose.Text(1300))
}

// BenchmarkMemory builds each archive once, and then times what a request and a recall need of it.
func BenchmarkMemory(b *testing.B) {
	for _, size := range []struct {
		name   string
		count  int
		record func(archivetest.Prose, int) conversation.Record
	}{{"1k-real", 1000, realRecord}, {"100k-45B", 100_000, tinyRecord}, {"100k-real", 100_000, realRecord}} {
		b.Run(size.name, func(b *testing.B) {
			dir, ctx := b.TempDir(), b.Context()
			a, prose := archivetest.Open(b, dir), archivetest.NewProse()
			var storing time.Duration
			for i := 0; i < size.count; i += 1000 {
				records := make([]conversation.Record, 1000)
				for j := range records {
					records[j] = size.record(prose, i+j)
				}
				started := time.Now()
				archivetest.Add(b, a, archive.Conversation{Session: "s"}, records...)
				storing += time.Since(started)
			}
			growing := timed(b, func() error { return Grow(ctx, a, "s") })
			indexing := timed(b, func() error { return a.Index(ctx, 4<<20) })
			a.Close()
			file, err := os.Stat(filepath.Join(dir, archive.FileName))
			require.NoError(b, err)

			var view archive.View
			b.Run("reopen-and-first-view", func(b *testing.B) {
				for i := 0; b.Loop(); i++ {
					a, err := archive.Open(dir)
					require.NoError(b, err)
					view, err = Freeze(ctx, a, Spec{Session: "s", Style: Removed, Budget: 24_000, Chain: conversation.Ref(i)})
					require.NoError(b, err)
					a.Close()
				}
				require.Equal(b, size.count, view.Count)
				b.ReportMetric((storing + growing + indexing).Seconds(), "s-build")
				b.ReportMetric(storing.Seconds(), "s-store")
				b.ReportMetric(growing.Seconds(), "s-tree")
				b.ReportMetric(indexing.Seconds(), "s-index")
				b.ReportMetric(float64(file.Size())/1e6, "MB-disk")
				reportPeakMemory(b)
			})
			a = archivetest.Open(b, dir)
			b.Run("zoom", func(b *testing.B) {
				view, err := Freeze(ctx, a, Spec{Session: "s", Style: Summary, Budget: 24_000})
				require.NoError(b, err)
				top := partsOf(b, view.Text)[0]
				for part := top; b.Loop(); {
					zoomed, err := Zoom(a, archive.Scope{Session: "s"}, part.Ref)
					require.NoError(b, err)
					if part = zoomed.Halves[1]; part.Count == 1 {
						part = top
					}
				}
			})
			b.Run("search", func(b *testing.B) {
				for b.Loop() {
					hits := 0
					require.NoError(b, a.Snapshot(ctx, archive.Filter{Scope: archive.Scope{Session: "s"}}, func(s archive.Snapshot) error {
						return s.Substring("record-000004", func(hit archive.Hit) bool {
							hits += strings.Count(hit.Searchable(), "record-000004")
							return true
						})
					}))
					require.Positive(b, hits)
				}
			})
		})
	}
}

func timed(b *testing.B, work func() error) time.Duration {
	started := time.Now()
	require.NoError(b, work())
	return time.Since(started)
}

// reportPeakMemory asks Linux, since Go's own counters miss what SQLite allocates. The peak includes every build so far.
func reportPeakMemory(b *testing.B) {
	status, _ := os.ReadFile("/proc/self/status")
	if peak := regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status); peak != nil {
		kibibytes, _ := strconv.ParseFloat(string(peak[1]), 64)
		b.ReportMetric(kibibytes*1024/1e6, "MB-peak-rss")
	}
}
