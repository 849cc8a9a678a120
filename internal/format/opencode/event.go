package opencode

import (
	"strings"

	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/conversation"
)

const (
	stepEnded = "session.step.ended"
	retry     = "retry" // the hook in which the host decides whether to send a failed request again
	deleted   = "session.deleted"
	execution = "session.execution." // the host sends no session.idle
)

// Events implements conversation.Host.
func (Host) Events() []string {
	return []string{stepEnded, retry, deleted, execution + "succeeded", execution + "failed", execution + "interrupted"}
}

// Event implements conversation.Host.
func (Host) Event(kind, raw string) conversation.Event {
	data := gjson.Parse(raw)
	event := conversation.Event{Session: data.Get("sessionID").Str, Deleted: kind == deleted, Idle: strings.HasPrefix(kind, execution)}
	if kind == retry {
		event.Refusal = data.Get("error.message").Str + " " + data.Get("error.response.body").Str
	}
	if tokens := data.Get("tokens"); kind == stepEnded && tokens.Exists() {
		event.Usage = &conversation.Usage{
			Message:    data.Get("assistantMessageID").Str,
			Output:     int(tokens.Get("output").Int() + tokens.Get("reasoning").Int()),
			Input:      int(tokens.Get("input").Int()),
			CacheRead:  int(tokens.Get("cache.read").Int()),
			CacheWrite: int(tokens.Get("cache.write").Int()),
		}
	}
	return event
}
