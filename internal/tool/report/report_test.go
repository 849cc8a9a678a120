package report

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fast-opencode-compaction/internal/telemetry"
)

const rotated = telemetry.LedgerFile + telemetry.RotatedSuffix

func step(session string, day int, changes ...func(*telemetry.Run)) telemetry.Run {
	run := telemetry.Run{Entry: telemetry.Entry{
		At: time.Date(2026, 3, day, 23, 59, 0, 0, time.Local), Session: session, Provider: "local",
		TokensBefore: 100_000, TokensAfter: 40_000, Dropped: 30, Truncated: 10, CostBefore: 0.5, CostAfter: 0.25,
	}}
	for _, change := range changes {
		change(&run)
	}
	return run
}

func prunes(run *telemetry.Run) {
	run.Fresh, run.CacheBroken, run.CostAfter = telemetry.Counts{Dropped: 30, Truncated: 10}, true, 1
}

func asksInVain(run *telemetry.Run) {
	run.Dropped, run.Truncated, run.TokensAfter, run.CostAfter = 0, 0, run.TokensBefore, run.CostBefore
	run.Requests, run.EndpointCost = 2, 0.125
}

func unpriced(run *telemetry.Run) { run.CostBefore, run.CostAfter = 0, 0 }

func record(dir string, runs ...telemetry.Run) string {
	recorder := telemetry.Open(dir, nil)
	for _, run := range runs {
		recorder.Record(run)
	}
	recorder.Close()
	return dir
}

func write(t *testing.T, dir, name, text string) string {
	t.Helper()
	require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	return dir
}

func build(t *testing.T, dir string, by Grouping) *Report {
	t.Helper()
	r, err := Build(dir, by)
	require.NoError(t, err)
	return r
}

func referenceLine(session string, calls, dropped, reruns int) string {
	return fmt.Sprintf(`{"at":"2026-03-01T12:00:00.000Z","session":%q,"provider":"zen","model":"jev","reason":"step",`+
		`"stage":"","tokensBefore":900,"tokensAfter":400,"tokensSaved":500,"calls":%d,"dropped":%d,"truncated":0,`+
		`"requests":1,"ms":9,"rerunAfterDrop":%d,"rerunAfterTruncate":0}`+"\n", session, calls, dropped, reruns)
}

func twoDays(t *testing.T) string {
	return record(t.TempDir(),
		step("a", 1, prunes),
		step("b", 1, asksInVain, func(run *telemetry.Run) { run.Provider, run.Model = "zen", "jev" }),
		step("a", 2, func(run *telemetry.Run) {
			run.RerunAfterDrop, run.RecallAfterTruncate = 1, 2
			run.Fresh = telemetry.Counts{RerunAfterDrop: 1, RecallAfterTruncate: 2}
			run.Usage = &telemetry.Usage{CacheRead: 900, CacheWrite: 60, InputTokens: 40}
		}),
		step("a", 2, func(run *telemetry.Run) { run.RerunAfterDrop, run.RecallAfterTruncate, run.CostAfter = 1, 2, 0.105 }),
	)
}

func TestTable(t *testing.T) {
	assert.Equal(t, `
DAY         REQUESTS  TOKENS SAVED  NET SAVED  ENDPOINT  CACHE HITS  PRUNED  RE-RUNS  RECALLS
2026-03-01         1   60.0k (60%)     -$0.62     $0.12           -      40        0        0
2026-03-02         2  120.0k (60%)      $0.65     $0.00         90%       0        1        2
total              3  180.0k (60%)      $0.02     $0.12         90%      40   1 (2%)   2 (5%)

`[1:]+legend+"\n", build(t, twoDays(t), ByDay).Text())
}

func TestGroupingsAgreeWithAllTimeTotals(t *testing.T) {
	dir := twoDays(t)
	for by, want := range map[Grouping][]string{ByProvider: {"zen:jev", "local"}, ByConversation: {"b", "a"}} {
		r := build(t, dir, by)
		require.Len(t, r.Rows, 2)
		assert.Equal(t, want, []string{r.Rows[0].Key, r.Rows[1].Key})
		assert.Equal(t, -0.125, *r.Rows[0].MoneySaved, "a run that changed nothing still cost something")
		assert.InDelta(t, r.AllTime.CostBefore-r.AllTime.CostAfter-r.AllTime.EndpointCost, *r.Total.MoneySaved, 1e-9)
		assert.EqualValues(t, r.AllTime.Dropped, r.Total.Dropped)
		assert.False(t, r.Partial)
	}
}

func TestConversation(t *testing.T) {
	r, err := Build(twoDays(t), ByConversation)
	require.NoError(t, err)
	bySession := map[string]Totals{}
	for _, row := range r.Rows {
		bySession[row.Key] = row.Totals
	}
	totals := bySession["a"]
	assert.Equal(t, []int{3, 40, 1, 2, 1}, []int{totals.Requests, totals.Removed(), totals.Reruns(), totals.Recalls(), totals.CacheBreaks})
	assert.Zero(t, bySession["other"])
}

func TestReferenceLevelsCountOnce(t *testing.T) {
	ledger := referenceLine("a", 20, 5, 0) + referenceLine("b", 20, 3, 0) + strings.Repeat(referenceLine("a", 21, 8, 1), 11) +
		referenceLine("a", 22, 2, 0) + referenceLine("a", 23, 8, 1) + // restarted, and decided the same again
		referenceLine("a", 9, 1, 0) + referenceLine("a", 12, 4, 1) // compacted, and dropped three more
	r := build(t, write(t, t.TempDir(), telemetry.LedgerFile, ledger), ByDay)
	assert.Equal(t, []int{8 + 3 + 3, 2}, []int{r.Total.Dropped, r.Total.RerunAfterDrop})
	assert.Nil(t, r.Total.MoneySaved)
	assert.Contains(t, r.Text(), "The TypeScript plugin wrote 17 lines")
}

func TestMoneyMarksRequestsWithoutPrices(t *testing.T) {
	r := build(t, record(t.TempDir(), step("a", 1, unpriced), step("a", 2, unpriced), step("a", 2)), ByDay)
	assert.Equal(t, []string{"-*", "$0.25*"}, []string{r.Rows[0].Money(), r.Rows[1].Money()})
	assert.Contains(t, r.Text(), "* Money leaves out 2 requests without prices.")
}

func TestDryRunsAreNotSavings(t *testing.T) {
	dry := func(run *telemetry.Run) { run.DryRun, run.EndpointCost = true, 0.05 }
	r := build(t, record(t.TempDir(), step("a", 1, dry)), ByDay)
	assert.Zero(t, r.Total.TokensSaved)
	assert.Equal(t, "-$0.05", r.Total.Money())
	assert.Contains(t, r.Text(), "1 request would have saved 60.0k tokens (net money: $0.20)")
}

func TestAdviceWhenMuchComesBack(t *testing.T) {
	dir := record(t.TempDir(), step("a", 1, prunes), step("a", 1, func(run *telemetry.Run) { run.Fresh.RerunAfterDrop = 4 }))
	assert.NotContains(t, build(t, dir, ByDay).Text(), "keepThreshold")
	record(dir, step("a", 1, func(run *telemetry.Run) { run.Fresh.RecallAfterDrop = 4 }))
	assert.Regexp(t, `(?s)20% of the pruned calls.*keepThreshold.*preserveRecent.*thresholdTokens.*protectTools`, build(t, dir, ByDay).Text())
}

func TestRotation(t *testing.T) {
	dir := t.TempDir()
	rotate := func() {
		require.NoError(t, os.Rename(filepath.Join(dir, telemetry.LedgerFile), filepath.Join(dir, rotated)))
	}
	record(dir, step("a", 1, asksInVain), step("a", 1, prunes))
	rotate()
	r := build(t, record(dir, step("a", 2)), ByDay)
	assert.Equal(t, 2, r.Total.Requests)
	assert.NotContains(t, r.Text(), "rotated")

	rotate()
	r = build(t, record(dir, step("a", 3)), ByDay)
	assert.Len(t, r.Rows, 2)
	assert.Zero(t, r.Total.Dropped, "the levels that later lines repeat are not new")
	assert.Contains(t, r.Text(), "this covers 2 of 3 changed requests, from 2026-03-02.\n"+
		"All time: 180.0k tokens saved, -$0.12 net where prices were known; $0.12 spent on the endpoint.")
}

func TestBadLinesAreSkippedAndCounted(t *testing.T) {
	good := referenceLine("a", 1, 1, 0)
	bad := []string{
		good[:90], good[:90] + strings.TrimSpace(good), "{}", "[1]", "\x00\x00", strings.Repeat("x", 3*maxLineBytes),
		strings.Replace(good, "500", `"500"`, 1), strings.Replace(good, "500", "null", 1),
		strings.Replace(good, "500", "1e999", 1), strings.Replace(good, "2026-03", "03", 1),
	}
	ledger := "\uFEFF" + strings.TrimSpace(good) + "\r\n\r\n" + strings.Join(bad, "\n") + "\n" + strings.TrimSpace(good)
	dir := write(t, write(t, t.TempDir(), telemetry.LedgerFile, ledger), telemetry.StatsFile, "{")
	r := build(t, dir, ByDay)
	assert.Equal(t, []int{2, len(bad)}, []int{r.Total.Requests, r.BadLines})
	assert.Contains(t, r.Text(), "Skipped 10 lines")
	assert.Contains(t, r.Text(), "all-time totals could not be read")
}

func TestUnreadableLedgerIsNotCalledEmpty(t *testing.T) {
	assert.Regexp(t, "^Skipped 1 line ", build(t, write(t, t.TempDir(), telemetry.LedgerFile, "[]"), ByDay).Text())
}

func TestKeysCannotControlTheTerminal(t *testing.T) {
	assert.Contains(t, build(t, record(t.TempDir(), step("\x1b[2J\tx", 1)), ByConversation).Text(), `\x1b[2J\tx`)
}

func TestFollowSurvivesRotation(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "not yet there")
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var seen []int
	require.NoError(t, Follow(ctx, dir, ByDay, time.Millisecond, func(r *Report) error {
		switch seen = append(seen, r.Total.Requests); len(seen) {
		case 2:
			require.NoError(t, os.Rename(filepath.Join(dir, telemetry.LedgerFile), filepath.Join(dir, rotated)))
		case 4:
			cancel()
			return nil
		}
		record(dir, step(strings.Repeat("a", len(seen)), 1))
		return nil
	}))
	assert.Equal(t, []int{0, 1, 2, 3}, seen)
}

func FuzzLedger(f *testing.F) {
	f.Add(referenceLine("a", 2, 1, 1) + `{"at":"2026-03-01T12:00:00Z","tokensSaved":1,"costBefore":1e11,"new":{"dropped":2}}`)
	f.Add("\xff\xfe{\x00")
	f.Fuzz(func(t *testing.T, ledger string) {
		r := build(t, write(t, t.TempDir(), telemetry.LedgerFile, ledger), ByConversation)
		assert.NotContains(t, r.Text(), "\x1b")
		_, err := json.Marshal(r)
		assert.NoError(t, err)
	})
}
