package prune

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"fast-opencode-compaction/internal/config"
	"fast-opencode-compaction/internal/conversation"
)

// What the planner sends is tested with real judges and a real archive, in package keeper.

func TestTrigger(t *testing.T) {
	dear, none := Model{}.Cache(0), Model{Prices: Prices{Input: 2}}.Cache(0)
	warm := Moment{Cache: dear}
	for name, test := range map[string]struct {
		tokens, saving, missed int
		last                   conversation.Role
		moment                 Moment
		want                   Trigger
	}{
		"below the threshold":         {50_000, 45_000, 0, conversation.User, Moment{Cold: true}, ""},
		"below it in a small window":  {25_000, 5000, 0, conversation.Tool, Moment{Model: Model{Window: 40_000}}, Window},
		"cold":                        {80_000, 1000, 0, conversation.User, Moment{Cold: true}, Cold},
		"not worth the reasoning":     {80_000, 1000, 0, conversation.Tool, Moment{Cold: true}, ""},
		"at a turn":                   {80_000, 56_000, 0, conversation.User, warm, Saving},
		"the same in mid-task":        {80_000, 56_000, 0, conversation.Tool, warm, ""},
		"while much is nearly needed": {80_000, 56_000, 30_000, conversation.User, warm, ""},
		"with no cache to lose":       {80_000, 9000, 0, conversation.Tool, Moment{Cache: none}, Saving},
		"a trifle":                    {80_000, 2000, 0, conversation.User, Moment{Cache: none}, ""},
	} {
		c := &conversation.Conversation{Size: conversation.Size{Tokens: test.tokens}, Messages: []conversation.Entry{{Message: conversation.Message{Role: test.last}}}}
		planner := NewPlanner(config.Default(), nil, nil)
		planner.Update(c, nil, Unbound, false)
		assert.Equal(t, test.want, planner.trigger(test.moment, conversation.Size{Tokens: test.saving}, test.missed), name)
	}
}
