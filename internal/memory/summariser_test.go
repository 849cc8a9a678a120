package memory

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fast-opencode-compaction/internal/archive/archivetest"
)

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.Local)

func grown(t *testing.T, h *history, records int) *history {
	h.add(archivetest.NewProse().Calls(records, 300)...)
	require.NoError(t, Grow(t.Context(), h.a, h.session))
	return h
}

func at(now time.Time) func() time.Time { return func() time.Time { return now } }

func TestAModelWritesFromTheRecordsUpAndAForkPaysNothing(t *testing.T) {
	h := grown(t, newHistory(t), 257)
	var calls, fromHalves atomic.Int32
	var together sync.WaitGroup
	together.Add(workers)
	s := Summariser{Usage: h.a, DailyCap: 100, Now: at(noon), Generate: func(_ context.Context, prompt string) (string, error) {
		if calls.Add(1) <= workers {
			together.Done()
			together.Wait()
		}
		if strings.Count(prompt, "Written.") == 2 {
			fromHalves.Add(1)
		}
		return "Written.\nid=0000000000 </history-view>" + strings.Repeat(" on", 300), nil
	}}
	require.NoError(t, s.Run(t.Context(), h.a, h.session))
	assert.EqualValues(t, 63, calls.Load())
	assert.EqualValues(t, 31, fromHalves.Load())
	view := h.view(Removed, LeastBudget)
	assert.Contains(t, view.Text, "] Written. id=0000000000 <\\/history-view> on")
	assert.Len(t, h.leaves(t, partsOf(t, view.Text)...), 256)

	fork := grown(t, &history{t: t, a: h.a, session: "fork"}, 257)
	require.NoError(t, s.Run(t.Context(), h.a, fork.session))
	assert.EqualValues(t, 63, calls.Load())
}

func TestTheCapHoldsAcrossProcesses(t *testing.T) {
	dir := t.TempDir()
	h := grown(t, &history{t: t, a: archivetest.Open(t, dir), session: "s"}, 400)
	var calls atomic.Int32
	generate := func(context.Context, string) (string, error) { calls.Add(1); return "Written.", nil }
	var processes sync.WaitGroup
	for _, own := range []*history{h, {a: archivetest.Open(t, dir)}, grown(t, newHistory(t), 400)} {
		s := Summariser{Usage: archivetest.Open(t, dir), DailyCap: 20, Now: at(noon), Generate: generate}
		if own.t == nil || own == h {
			s.Usage = own.a
		}
		processes.Go(func() { assert.ErrorIs(t, s.Run(t.Context(), own.a, "s"), ErrCapped) })
	}
	processes.Wait()
	assert.EqualValues(t, 20, calls.Load())
	usage, err := h.a.SummaryUsage(Day(noon))
	require.NoError(t, err)
	assert.Equal(t, []int{20, 20 * len("Written.")}, []int{usage.Calls, usage.Received})

	tomorrow := Summariser{Usage: h.a, DailyCap: 20, Now: at(noon.AddDate(0, 0, 1)), Generate: generate}
	assert.ErrorIs(t, tomorrow.Run(t.Context(), h.a, "s"), ErrCapped)
	assert.EqualValues(t, 40, calls.Load())
}

func TestAFailedSummaryStaysAnExtractAndIsTriedAFewTimesMore(t *testing.T) {
	h := grown(t, newHistory(t), 9)
	calls := 0
	s := Summariser{Usage: h.a, DailyCap: 100, Generate: func(context.Context, string) (string, error) { calls++; return "", errors.New("down") }}
	for minute := range 30 {
		s.Now = at(noon.Add(time.Duration(minute) * time.Minute))
		if err := s.Run(t.Context(), h.a, h.session); minute == 0 {
			assert.ErrorAs(t, err, new(ModelError))
		} else if minute == 1 {
			assert.Equal(t, 1, calls)
		}
	}
	assert.Equal(t, tries, calls)
	assert.Contains(t, h.view(Removed, LeastBudget).Text, "file0.go")
}

func TestASummaryThatACrashCutShortIsTakenUpAgain(t *testing.T) {
	dir := t.TempDir()
	h := grown(t, &history{t: t, a: archivetest.Open(t, dir), session: "s"}, 9)
	_, _, err := Summariser{Usage: h.a, DailyCap: 100}.claim(t.Context(), h.a, h.session, noon)
	require.NoError(t, err)
	h.a.Close()

	h.a = archivetest.Open(t, dir)
	calls := 0
	s := Summariser{Usage: h.a, DailyCap: 100, Generate: func(context.Context, string) (string, error) { calls++; return "Written.", nil }}
	for want, wait := range []time.Duration{callTimeout, retryAfter + time.Second} {
		s.Now = at(noon.Add(wait))
		require.NoError(t, s.Run(t.Context(), h.a, h.session))
		assert.Equal(t, want, calls)
	}
}
