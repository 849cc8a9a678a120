package proxy

import (
	"slices"
	"strings"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/format/wire"
	"fast-opencode-compaction/internal/prune"
)

// repeat applies those of last's edits whose messages the request still has, without the keeper. It gives nil for a request
// that needs none, and has no recall tool for our text to speak of.
func (p *Proxy) repeat(s sender, last *history, request wire.Request) *turn {
	lacking := make([]int, len(last.request.Messages)+1) // how many of the messages before each index
	for i := range last.request.Messages {
		if lacking[i+1] = lacking[i]; !last.shares(request, i) {
			lacking[i+1]++
		}
	}
	edits := slices.DeleteFunc(slices.Clone(last.exchange.Patches), func(patch conversation.Patch) bool {
		return lacking[patch.Needs[1]+1] != lacking[patch.Needs[0]]
	})
	if len(edits) == 0 && !s.recalls && !p.awaitsTools(s) {
		return nil
	}
	request = request.Restored(last.request, edits)
	outgoing, err := request.Patch(slices.Concat(p.withHead(last.exchange, s, request).Offered().Offer, edits), wire.Outgoing{}, 0)
	if err != nil {
		outgoing, _ = request.Patch(nil, wire.Outgoing{}, 0)
	}
	return &turn{sender: s, request: request, outgoing: outgoing}
}

// orStored gives last or, if that is not at hand, the request with the edits that the archive has for it.
func (p *Proxy) orStored(s sender, last *history, request wire.Request) *history {
	if len(last.request.Messages) > 0 {
		return last
	}
	stored := &history{sender: s, request: request, size: sizeOf(request), model: s.modelOf(request.Model(), p.Window), stuck: last.stuck}
	if ok, _ := p.patiently(func() {
		stored.exchange = p.keeper.Stored(p.withHead(last.exchange, s, request), p.ask(s, stored.model), s.decode(request.Messages))
	}); !ok {
		return last
	}
	return stored
}

// mend gives the request to send in place of one that the provider has refused, or nil if no other would do better.
func (p *Proxy) mend(t *turn, refusal string) *turn {
	if t.history != nil {
		var retry bool
		if ok, _ := p.patiently(func() { retry = p.keeper.Event(conversation.Event{Session: t.session, Refusal: refusal}) }); ok && retry {
			return p.prune(t.sender, t.history, t.request, len(t.request.Messages))
		} else if ok {
			return nil
		}
	}
	if prune.BindingOf(refusal) != prune.AllBound || p.keeper.Options.DryRun {
		return nil
	}
	return t.withoutReasoning()
}

// withoutReasoning is for when only the keeper could say which of it is stale. It gives nil if there is none.
func (t *turn) withoutReasoning() *turn {
	sent, err := wire.ParseRequest([]byte(strings.Join(t.outgoing.Pieces(), "")), t.list, maxDepth)
	c := conversation.New(t.decode(sent.Messages)...)
	var edits []conversation.Edit
	for i := range c.Messages {
		for j, part := range slices.Backward(c.Messages[i].Parts) { // so that each removal leaves the other indexes as they are
			if part.Kind == conversation.Reasoning {
				edits = append(edits, conversation.Edit{Place: conversation.Place{Message: i, Part: j}, Omit: true})
			}
		}
	}
	if err != nil || len(edits) == 0 {
		return nil
	}
	outgoing, err := sent.Patch(c.Patches(t.format, edits), wire.Outgoing{}, 0)
	if err != nil {
		return nil
	}
	return &turn{sender: t.sender, request: sent, outgoing: outgoing}
}
