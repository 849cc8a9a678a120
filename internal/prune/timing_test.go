package prune

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"fast-opencode-compaction/internal/config"
	"fast-opencode-compaction/internal/conversation"
)

// What the planner sends is tested with real judges and a real archive, in package keeper.

func TestCacheFollowsTheModel(t *testing.T) {
	assert.Equal(t, Cache{0.1, 1.25, 5 * time.Minute}, Model{}.Cache())
	assert.Equal(t, Cache{0.25, 1, 30 * time.Minute}, Model{ID: "gpt-5", Prices: Prices{Input: 2, CacheRead: 0.5}}.Cache())
	assert.Equal(t, 1.0, Model{Prices: Prices{Input: 2}}.Cache().Read, "no cache at all")
}

func TestTrigger(t *testing.T) {
	dear, none := Model{}.Cache(), Model{Prices: Prices{Input: 2}}.Cache()
	for name, test := range map[string]struct {
		tokens, saving int
		last           conversation.Role
		moment         Moment
		want           Trigger
	}{
		"below the threshold":        {50_000, 45_000, conversation.User, Moment{Cold: true}, ""},
		"below it in a small window": {25_000, 5000, conversation.Tool, Moment{Model: Model{Window: 40_000}}, Window},
		"cold":                       {80_000, 1000, conversation.Tool, Moment{Cold: true}, Cold},
		"at a turn":                  {80_000, 48_000, conversation.User, Moment{Cache: dear}, Saving},
		"the same in mid-task":       {80_000, 48_000, conversation.Tool, Moment{Cache: dear}, ""},
		"with no cache to lose":      {80_000, 9000, conversation.Tool, Moment{Cache: none}, Saving},
		"a trifle":                   {80_000, 2000, conversation.Tool, Moment{Cache: none}, ""},
	} {
		c := &conversation.Conversation{Tokens: test.tokens, Messages: []conversation.Entry{{Message: conversation.Message{Role: test.last}}}}
		planner := NewPlanner(config.Default(), nil, nil)
		planner.Update(c, nil, false)
		assert.Equal(t, test.want, planner.trigger(test.moment, test.saving), name)
	}
}

func TestChargeCountsARewrittenCache(t *testing.T) {
	m, meter := Moment{Cache: Cache{Read: 0.1, Write: 1.25}, Overhead: 100}, Meter{Before: 1000, After: 1000}
	unpruned, pruned := meter.Charge(m, 1100, 500, false, true)
	assert.InDelta(t, 100+125, unpruned, 1e-9)
	assert.InDelta(t, 10+500, pruned, 1e-9)
	_, pruned = meter.Charge(m, 1200, 600, false, false)
	assert.InDelta(t, 50+125, pruned, 1e-9)
}
