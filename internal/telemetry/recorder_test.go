package telemetry

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding/unicode"
)

func pruned() Run {
	return Run{
		Entry: Entry{Session: "ses_1", Provider: "zen", Model: "jev-1.13-free", TokensBefore: 1000, TokensAfter: 400, Dropped: 2, Truncated: 1},
		Fresh: Counts{Dropped: 2, Truncated: 1},
	}
}

type notices struct {
	sync.Mutex
	causes, messages []string
}

func (n *notices) add(cause, message string) {
	n.Lock()
	defer n.Unlock()
	n.causes, n.messages = append(n.causes, cause), append(n.messages, message)
}

func record(t *testing.T, dir string, runs ...Run) {
	t.Helper()
	r := Open(dir, func(_, message string) { t.Error(message) })
	for _, run := range runs {
		r.Record(run)
	}
	r.Close()
}

func read(t *testing.T, dir, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(dir, name))
	require.NoError(t, err)
	return string(text)
}

func write(t *testing.T, dir, name, text string) {
	t.Helper()
	require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
}

func stats(t *testing.T, dir string) Stats {
	t.Helper()
	s, err := ReadStats(dir)
	require.NoError(t, err)
	return s
}

func keys(object gjson.Result) (names []string) {
	for key := range object.ForEach {
		names = append(names, key.Str)
	}
	return names
}

func TestOpenCreatesAnEmptyLedgerAndKeepsAnOldOne(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new", "state")
	record(t, dir)
	assert.Empty(t, read(t, dir, LedgerFile))
	record(t, dir, pruned())
	record(t, dir)
	assert.Equal(t, 1, strings.Count(read(t, dir, LedgerFile), "\n"))
}

func TestLedgerLine(t *testing.T) {
	dir := t.TempDir()
	full := Run{Entry: Entry{
		At: time.Date(2026, 3, 1, 13, 0, 0, 500_000_001, time.FixedZone("", 3600)), Session: "ses_1", Provider: "zen",
		Model: "jev", Reason: "step", Stage: "full", TokensBefore: 1000, TokensAfter: 400, Calls: 9, Dropped: 4, Truncated: 3,
		Requests: 1, Ms: 7, RerunAfterDrop: 2, RecallAfterTruncate: 1, Judge: "blend", Trigger: "cold", SessionRequests: 5,
		LastError: "quota", CacheBroken: true, Usage: &Usage{CacheWrite: 390, InputTokens: 10}, ChatModel: "a/b",
		CostBefore: 0.30000000000000004, CostAfter: 0.25, EndpointCost: 0.001,
	}, Fresh: Counts{Dropped: 1}}
	bare := pruned()
	bare.CostBefore, bare.CostAfter = math.NaN(), math.Inf(1)
	record(t, dir, full, bare)

	lines := strings.Split(read(t, dir, LedgerFile), "\n")
	assert.Equal(t, `{"at":"2026-03-01T12:00:00.500Z","session":"ses_1","provider":"zen","model":"jev","reason":"step",`+
		`"stage":"full","tokensBefore":1000,"tokensAfter":400,"tokensSaved":600,"calls":9,"dropped":4,"truncated":3,`+
		`"requests":1,"ms":7,"rerunAfterDrop":2,"rerunAfterTruncate":0,"recallAfterDrop":0,"recallAfterTruncate":1,`+
		`"judge":"blend","trigger":"cold","sessionRequests":5,"lastError":"quota","cacheBroken":true,"cacheRead":0,`+
		`"cacheWrite":390,"inputTokens":10,"chatModel":"a/b","costBefore":0.3,"costAfter":0.25,"endpointCost":0.001,`+
		`"dryRun":false,"new":{"dropped":1}}`, lines[0])
	assert.Contains(t, lines[1], `"cacheBroken":false,"endpointCost":0,`, "what is unknown is absent")
	assert.WithinDuration(t, time.Now(), gjson.Get(lines[1], "at").Time(), time.Minute)
}

func TestWhichRunsGetALine(t *testing.T) {
	for name, c := range map[string]struct {
		run              Run
		ledger, overhead bool
	}{
		"untouched":         {run: Run{Entry: Entry{TokensBefore: 9, TokensAfter: 9}}},
		"failed early":      {run: Run{Entry: Entry{TokensBefore: 9}, Failed: true}},
		"pruned":            {run: Run{Entry: Entry{TokensBefore: 9, TokensAfter: 9, Truncated: 1}}, ledger: true},
		"grown by a view":   {run: Run{Entry: Entry{TokensBefore: 9, TokensAfter: 12}}, ledger: true},
		"asked for nothing": {run: Run{Entry: Entry{TokensBefore: 9, TokensAfter: 9, EndpointCost: 0.5}}, overhead: true},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			record(t, dir, c.run)
			assert.Equal(t, c.ledger, read(t, dir, LedgerFile) != "")
			_, err := os.Stat(filepath.Join(dir, OverheadFile))
			assert.Equal(t, c.overhead, err == nil)
			s := stats(t, dir)
			assert.EqualValues(t, 1, s.Runs)
			assert.Zero(t, s.TokensSaved)
			assert.Equal(t, c.ledger, s.Changed == 1)
			assert.Equal(t, c.run.Failed, s.Failures == 1)
			assert.Equal(t, c.run.EndpointCost, s.EndpointCost)
		})
	}
}

func TestTornLastLineDoesNotSpoilTheNext(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, LedgerFile, `{"at":"2026-03-01T1`)
	record(t, dir, pruned())
	lines := strings.Split(read(t, dir, LedgerFile), "\n")
	require.Len(t, lines, 3)
	assert.True(t, json.Valid([]byte(lines[1])))
}

func TestOneRerunThenTenStepsCountsOnce(t *testing.T) {
	dir := t.TempDir()
	step := pruned()
	step.RerunAfterDrop, step.Fresh = 1, Counts{RerunAfterDrop: 1}
	runs := []Run{pruned(), step}
	step.Fresh = Counts{}
	for range 10 {
		runs = append(runs, step)
	}
	record(t, dir, runs...)
	s := stats(t, dir)
	want := ProviderStats{Runs: 12, Changed: 12, TokensSaved: 7200, Counts: Counts{Dropped: 2, Truncated: 1, RerunAfterDrop: 1}}
	assert.Equal(t, map[string]ProviderStats{"zen:jev-1.13-free": want}, s.ByProvider)
	assert.Equal(t, []int{12, 2, 1, 1, 7200}, []int{s.Changed, s.Dropped, s.Truncated, s.RerunAfterDrop, s.TokensSaved})
}

func TestDryRunSpendsAndDoesNotSave(t *testing.T) {
	dir := t.TempDir()
	run := pruned()
	run.DryRun, run.Requests, run.EndpointCost, run.CostBefore, run.CostAfter = true, 1, 0.25, 3, 1
	record(t, dir, run)
	assert.Contains(t, read(t, dir, LedgerFile), `"dryRun":true`)
	s := stats(t, dir)
	s.UpdatedAt = ""
	assert.Equal(t, Stats{
		ProviderStats: ProviderStats{Runs: 1, Requests: 1}, DryRuns: 1, EndpointCost: 0.25, TokensBefore: 1000, TokensAfter: 1000,
		ByProvider: map[string]ProviderStats{"zen:jev-1.13-free": {Runs: 1, Requests: 1}},
	}, s)
}

func TestStatsLayout(t *testing.T) {
	dir := t.TempDir()
	record(t, dir, pruned())
	text := read(t, dir, StatsFile)
	assert.True(t, strings.HasPrefix(text, "{\n  \"runs\": 1,\n") && strings.HasSuffix(text, "\n}\n"), text)
	const shared = "runs changed dropped truncated requests tokensSaved rerunAfterDrop rerunAfterTruncate recallAfterDrop recallAfterTruncate"
	assert.ElementsMatch(t, strings.Fields(shared), keys(gjson.Get(text, "byProvider.zen*")))
	assert.ElementsMatch(t, strings.Fields(shared+" calls failures tokensBefore tokensAfter ms byProvider updatedAt dryRuns costBefore costAfter endpointCost"),
		keys(gjson.Parse(text)))
}

func TestStatsKeepWhatWasThere(t *testing.T) {
	const saved = `{
  "runs": 10,
  "dropped": "many",
  "costAfter": [], "updatedAt": 1, "ms": 1.25e3,
  "tokensSaved": 5000000000,
  "mine": {"big": 12345678901234567890},
  "byProvider": {"zen:jev-1.13-free": {"runs": 7, "note": "x"}, "odd": 5, "typesafe:jev-latest": {"runs": 3}}
}
`
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(saved)
	require.NoError(t, err)
	for name, text := range map[string]string{
		"plain":        saved,
		"BOM and CRLF": "\uFEFF" + strings.ReplaceAll(saved, "\n", "\r\n"),
		"UTF-16":       wide,
		"comments":     strings.Replace(saved, "}}\n}\n", "}}, /* a */\n} // b", 1),
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			write(t, dir, StatsFile, text)
			assert.EqualValues(t, 5_000_000_000, stats(t, dir).TokensSaved)
			record(t, dir, pruned())
			after := read(t, dir, StatsFile)
			require.True(t, json.Valid([]byte(after)))
			assert.Equal(t, `[1250,11,2,5000000600,12345678901234567890,8,"x",3]`,
				gjson.Get(after, "[ms,runs,dropped,tokensSaved,mine.big,byProvider.zen*.runs,byProvider.zen*.note,byProvider.type*.runs]").Raw)
		})
	}
}

func TestUnreadableStatsAreSetAside(t *testing.T) {
	for _, text := range []string{`{"runs": 10, "chan`, `[1]`, strings.Repeat("[", 1<<20), "\x00\x00\x00"} {
		dir := t.TempDir()
		write(t, dir, StatsFile, text)
		_, err := ReadStats(dir)
		require.ErrorContains(t, err, StatsFile)

		var heard notices
		r := Open(dir, heard.add)
		r.Record(pruned())
		r.Close()
		assert.EqualValues(t, 1, stats(t, dir).Runs)
		aside, _ := filepath.Glob(filepath.Join(dir, StatsFile+".unreadable-*"))
		require.Len(t, aside, 1)
		assert.Equal(t, text, read(t, "", aside[0]))
		require.Len(t, heard.messages, 1)
		assert.Contains(t, heard.messages[0], aside[0])
	}
}

func TestTotalsAreWrittenFirstThenSoonThenAtClose(t *testing.T) {
	dir := t.TempDir()
	r := Open(dir, nil)
	r.Record(pruned())
	assert.EqualValues(t, 1, stats(t, dir).Runs)
	r.Record(pruned())
	assert.Eventually(t, func() bool { s, _ := ReadStats(dir); return s.Runs == 2 }, time.Minute, 20*time.Millisecond)
	r.Record(pruned())
	r.Close()
	assert.EqualValues(t, 3, stats(t, dir).Runs)
	r.Record(pruned())
	assert.EqualValues(t, 4, stats(t, dir).Runs)
}

func TestUnwritableFolderIsOneNoticeAndLosesNoTotals(t *testing.T) {
	parent := t.TempDir()
	write(t, parent, "obstacle", "")
	dir := filepath.Join(parent, "obstacle", "state")
	var heard notices
	r := Open(dir, heard.add)
	for range 3 {
		r.Record(pruned())
	}
	r.flush()
	require.Equal(t, []string{"telemetry-write"}, heard.causes)
	assert.Contains(t, heard.messages[0], "obstacle")

	require.NoError(t, os.Remove(filepath.Join(parent, "obstacle")))
	r.Close()
	assert.EqualValues(t, 3, stats(t, dir).Runs)
}

func TestLogger(t *testing.T) {
	dir := t.TempDir()
	off := Logger(dir, false)
	off.Info().Msg("unseen")
	assert.NoFileExists(t, filepath.Join(dir, DebugFile))

	on := Logger(dir, true)
	for range 24 {
		on.Debug().Msg(strings.Repeat("x", 1<<20))
	}
	on.Debug().Msg("last")
	assert.Less(t, len(read(t, dir, DebugFile))+len(read(t, dir, DebugFile+RotatedSuffix)), 12<<20)
	assert.Regexp(t, `"at":"[^"]+Z","message":"last"}\n$`, read(t, dir, DebugFile))
}

func TestLastError(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "state")
	_, ok := LastError(dir)
	assert.False(t, ok)

	NoteError(dir, "archive", "disk full")
	NoteError(dir, "endpoint", strings.Repeat("é", 5000))
	failure, ok := LastError(dir)
	require.True(t, ok)
	assert.Equal(t, "endpoint", failure.Source)
	assert.Equal(t, strings.Repeat("é", maxMessageRunes), failure.Message)
	assert.WithinDuration(t, time.Now(), failure.At, time.Minute)
}

func BenchmarkRecord(b *testing.B) {
	r := Open(b.TempDir(), func(_, message string) { b.Error(message) })
	defer r.Close()
	for b.Loop() {
		r.Record(pruned())
	}
}
