package report

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"fast-opencode-compaction/internal/telemetry"
)

func BenchmarkStats(b *testing.B) {
	// A thousand lines with every field, as the recorder writes them, are repeated to make the larger ledgers.
	dir := b.TempDir()
	recorder := telemetry.Open(dir, nil)
	for i := range 1000 {
		recorder.Record(telemetry.Run{Entry: telemetry.Entry{
			At: time.Date(2026, 3, 1, 0, 40*i, 0, 0, time.UTC), Session: fmt.Sprintf("ses_%026d", i/20),
			Provider: "zen", Model: "jev-1.13-free", Reason: "step", Stage: "full", TokensBefore: 150000 + i,
			TokensAfter: 60000, Calls: 120, Dropped: 40, Truncated: 25, Ms: 3, Judge: "blend", SessionRequests: 4,
			Usage:     &telemetry.Usage{CacheRead: 58000, CacheWrite: 1900, InputTokens: 100},
			ChatModel: "anthropic/claude-sonnet", CostBefore: 0.052125, CostAfter: 0.024825,
		}})
	}
	recorder.Close()
	path := filepath.Join(dir, telemetry.LedgerFile)
	thousand, err := os.ReadFile(path)
	require.NoError(b, err)

	for _, lines := range []int{1000, 100_000} {
		require.NoError(b, os.WriteFile(path, bytes.Repeat(thousand, lines/1000), 0o600))
		b.Run(fmt.Sprintf("%d lines", lines), func(b *testing.B) {
			b.SetBytes(int64(len(thousand) * lines / 1000))
			for b.Loop() {
				r, err := Build(dir, ByDay)
				require.NoError(b, err)
				require.Equal(b, lines, r.Total.Requests)
				require.NotEmpty(b, r.Text())
			}
		})
	}
}
