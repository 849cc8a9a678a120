package pi

import (
	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/conversation"
)

const (
	replied = "message_end"
	settled = "agent_settled" // a retry or a queued message can still follow agent_end
	warming = "cache_warming_decision"
)

// Events implements conversation.Host.
func (Host) Events() []string { return []string{replied, settled, warming} }

// Event implements conversation.Host. Pi's events name no conversation, so the shim gives their data.
func (Host) Event(kind, raw string) conversation.Event {
	data := gjson.Parse(raw)
	event := conversation.Event{Session: data.Get("session").Str, Idle: kind == settled, Refusal: data.Get("error").Str}
	if data.Get("action").Str == "warm" {
		event.Warmed = data.Get("now").Int()
	}
	usage := conversation.Usage{
		Input:      int(data.Get("usage.input").Int()),
		CacheRead:  int(data.Get("usage.cacheRead").Int()),
		CacheWrite: int(data.Get("usage.cacheWrite").Int()),
	}
	if usage != (conversation.Usage{}) { // a request that failed has zeros
		usage.Output, usage.LongCache = int(data.Get("usage.output").Int()), data.Get("usage.cacheWrite1h").Int() > 0
		if at := data.Get("timestamp").Int(); at != 0 {
			usage.Message = MessageID("assistant", at)
		}
		event.Usage = &usage
	}
	return event
}
