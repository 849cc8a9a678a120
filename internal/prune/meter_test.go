package prune

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"fast-opencode-compaction/internal/config"
	"fast-opencode-compaction/internal/conversation"
)

var claude = Model{ID: "claude-opus-5-5", Window: 200_000, Prices: Prices{Input: 4, Output: 20, CacheRead: 0.2, CacheWrite: 5}}

func TestRatesFollowTheModel(t *testing.T) {
	assert.Equal(t, Rates{0.1, 1.25, 5}, Model{}.Cache(0).Rates(1))
	assert.Equal(t, Rates{1, 1, 5}, Model{Prices: Prices{Input: 2}}.Cache(0).Rates(1), "no cache at all")
	assert.Equal(t, Rates{0.05, 1.25, 5}, claude.Cache(0).Rates(1))

	hour := claude
	hour.CacheSeconds = 3600
	assert.Equal(t, time.Hour, hour.Cache(0).Lifetime)
	assert.Equal(t, 2.0, hour.Cache(0).Rates(1).Write)
	assert.Equal(t, 2.0, claude.Cache(time.Hour).Rates(1).Write)
	assert.Equal(t, 1.0, Model{ID: "deepseek-v4", Prices: Prices{Input: 1, CacheRead: 0.02}}.Cache(0).Rates(1).Write, "a write that costs no extra never does")

	tiered := Model{Prices: Prices{Input: 2, CacheRead: 0.2, Tiers: []Prices{{Above: 272_000, Input: 8, CacheRead: 0.8}, {Above: 100_000, Input: 4, CacheRead: 0.4}}}}.Cache(0)
	for tokens, read := range map[int]float64{100_000: 0.1, 100_001: 0.2, 300_000: 0.4} {
		assert.Equal(t, read, tiered.Rates(tokens).Read)
	}
}

// after gives the moment of a request that comes that long after the meter's last.
func after(last Meter, idle time.Duration, model Model) Moment {
	last.Time, last.Model = 1, model.Name()
	return NewPlanner(config.Default(), nil, nil).Moment(last, 1+idle.Milliseconds(), model, 1000)
}

func TestAMinimumLifetimeIsColdOnlyOnceUsageShowsIt(t *testing.T) {
	gpt, meter := Model{ID: "gpt-6.2"}, Meter{}
	assert.True(t, after(meter, 6*time.Minute, claude).Cold)
	assert.False(t, after(meter, 2*time.Hour, gpt).Cold)
	assert.True(t, after(meter, 25*time.Hour, gpt).Cold)

	sent := Sent{Moment: after(meter, time.Hour, gpt), Tokens: 50_000, Cached: 49_000}
	meter.Learn(sent, 0, conversation.Usage{Input: 49_000, CacheRead: 1000})
	assert.True(t, after(meter, 2*time.Hour, gpt).Cold)
	assert.False(t, after(meter, 40*time.Minute, gpt).Cold)

	meter.Learn(sent, 0, conversation.Usage{Input: 1000, CacheRead: 49_000})
	assert.False(t, after(meter, 2*time.Hour, gpt).Cold)
}

func TestUsageShowsALongerCache(t *testing.T) {
	var warm, long Meter
	warm.Learn(Sent{Moment: after(warm, 20*time.Minute, claude), Tokens: 50_000, Cached: 49_000}, 0, conversation.Usage{Input: 1000, CacheRead: 49_000})
	assert.False(t, after(warm, 15*time.Minute, claude).Cold)
	assert.True(t, after(warm, 25*time.Minute, claude).Cold)

	long.Learn(Sent{}, 0, conversation.Usage{CacheWrite: 900, LongCache: true})
	assert.False(t, after(long, 50*time.Minute, claude).Cold)
	assert.Equal(t, 2.0, after(long, 0, claude).Cache.Rates(1).Write)
}

func TestReportsCorrectTheEstimate(t *testing.T) {
	var meter Meter
	meter.Learn(Sent{Tokens: 39_000}, 1000, conversation.Usage{Input: 10, CacheRead: 114_990, Output: 5000})
	m := after(meter, 0, claude)
	assert.Equal(t, 130_000, m.Counted(50_000), "a new result hides nothing")
	assert.Equal(t, 60_000, m.Counted(20_000), "what is pruned takes its share along")

	meter.Learn(Sent{Tokens: 39_000}, 0, conversation.Usage{Input: 2000})
	assert.Equal(t, 120_000, meter.Reported, "no tokenizer is that good")
}

func TestChargeCountsARewrittenCache(t *testing.T) {
	m, meter := Moment{Overhead: 100}, Meter{Before: 1000, After: 1000}
	unpruned, pruned := meter.Charge(m, 1100, 500, false, true)
	assert.InDelta(t, 100+125, unpruned, 1e-9)
	assert.InDelta(t, 10+500, pruned, 1e-9)
	_, pruned = meter.Charge(m, 1200, 600, false, false)
	assert.InDelta(t, 50+125, pruned, 1e-9)
}

func TestTheBaselineCompactsAsTheHostWould(t *testing.T) {
	m, meter := Moment{Model: claude, Cache: claude.Cache(0), Overhead: 10_000}, Meter{Before: 169_000, After: 50_000}
	unpruned, _ := meter.Charge(m, 172_000, 53_000, false, false)
	assert.Equal(t, 32_000, meter.Baseline())
	assert.InDelta(t, (169_000*0.05+3000*1.25)+2000*5+(10_000*0.05+22_000*1.25), unpruned, 1e-6)

	for before := 175_000; before < 1_200_000; before += 3000 {
		meter.Charge(m, before, 50_000, false, false)
		assert.LessOrEqual(t, meter.Baseline(), claude.Ceiling())
	}
	meter.Charge(m, 15_000, 15_000, true, false)
	assert.Equal(t, 15_000, meter.Baseline(), "the host has really compacted")
}
