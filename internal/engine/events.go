package engine

import (
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/prune"
)

// usage pairs the provider's reports with their requests. A report can arrive after the next request has been planned.
type usage struct {
	sent     [2]prune.Sent // the last step's request, and the one before
	reported *conversation.Usage
}

// Observe takes in what the host has reported between requests. For a refusal, it reports whether the next request will be
// free of the cause, so that trying again is worth it.
func (e *Engine) Observe(event conversation.Event) (mended bool) {
	e.state.Time = max(e.state.Time, event.Warmed)
	if event.Usage != nil {
		e.next.Usage, e.usage.reported = event.Usage, event.Usage
	}
	return e.conv != nil && e.refused(event.Refusal)
}

func (e *Engine) noteSent(moment prune.Moment, extends bool) {
	sent := prune.Sent{Moment: moment, Messages: len(e.conv.Messages), Tokens: e.planner.Size(moment)}
	if e.Options.DryRun {
		sent.Tokens = moment.Overhead + e.conv.Tokens
	}
	if extends && moment.Model.Name() == e.state.Model {
		sent.Cached = e.state.After
	}
	e.usage.sent = [2]prune.Sent{sent, e.usage.sent[0]}
}

// learn corrects the meter by the newest report, now that the conversation has the step that it is about.
func (e *Engine) learn() {
	c, reported := e.conv, e.usage.reported
	if e.usage.reported = nil; reported == nil {
		return
	}
	for _, sent := range e.usage.sent {
		if sent.Messages == 0 || sent.Messages >= len(c.Messages) || sent.Model.Name() != e.state.Model {
			continue
		}
		if reply := &c.Messages[sent.Messages]; reply.Role == conversation.Assistant && (reported.Message == "" || reported.Message == reply.ID) {
			e.state.Learn(sent, reply.Tokens, *reported)
			return
		}
	}
}
