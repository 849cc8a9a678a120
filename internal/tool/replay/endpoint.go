package replay

import (
	"context"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"fast-opencode-compaction/internal/config"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/judge/endpoint"
	"fast-opencode-compaction/internal/prune"
)

// Ask gives an endpoint's answers about some of a conversation's calls.
type Ask func(c *conversation.Conversation, calls []*conversation.Call) map[conversation.Ref]prune.Answer

// Endpoint asks the endpoint of the options, counts its requests in dir, and warns of each cause of failure once.
func Endpoint(ctx context.Context, options config.Options, dir string, warn func(message string)) Ask {
	var told sync.Map
	client := endpoint.New(options, dir, func(cause, message string) {
		if _, again := told.LoadOrStore(cause, true); !again {
			warn(message)
		}
	}, zerolog.Nop())
	return func(c *conversation.Conversation, calls []*conversation.Call) map[conversation.Ref]prune.Answer {
		return client.Ask(ctx, endpoint.Inquiry{Now: time.Now(), Messages: c.Messages, Calls: c.Calls, Candidates: calls}).Answers
	}
}
