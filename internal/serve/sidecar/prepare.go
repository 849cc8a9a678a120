package sidecar

import (
	"errors"
	"slices"
	"strings"
	"sync"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/format/wire"
	"fast-opencode-compaction/internal/keeper"
)

// exchange is what a conversation's last request and reply leave for the next, so that what is unchanged is not sent again.
type exchange struct {
	session  string   // the archive's name
	withheld []string // those of our tools that the request cannot take
	keeper.Exchange
}

// exchanges holds them by revision. When it is full the oldest goes, and that request is sent whole once more.
type exchanges struct {
	mu   sync.Mutex
	held []exchange
}

func (e *exchanges) take(revision string) (exchange, bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for i, last := range e.held {
		if last.Revision == revision {
			e.held = slices.Delete(e.held, i, i+1)
			return last, true
		}
	}
	return exchange{}, false
}

func (e *exchanges) put(last exchange) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.held = append(e.held, last)
	e.held = slices.Delete(e.held, 0, max(0, len(e.held)-keeper.MaxConversations))
}

// prepare prunes a provider's own request, and adds what an agent's shim would register with its host.
func (s *server) prepare(call incoming, request keeper.Request, messages []conversation.Message) (any, error) {
	api, err := apiOf(call)
	if err != nil {
		return nil, err
	}
	next, known := s.exchanges.take(request.Revision)
	switch {
	case request.Keep+len(messages) == 0:
		return nil, errors.New("the request has no messages")
	case call.head.Exists():
		head, err := wire.ParseRequest([]byte(call.head.Raw), "messages", MaxDepth)
		if err != nil {
			return nil, err
		}
		var tools []wire.Tool
		for _, t := range s.setup.Tools {
			tools = append(tools, wire.Tool{Name: t.Name, Description: t.Description, Input: t.Input})
		}
		next = exchange{s.session(request.Session), withheld(api, head, tools), next.WithHead(api, strings.Clone(call.params.Get("format").Str), head, s.setup.System, tools)}
	case !known:
		return keeper.Reply{Resend: true}, nil
	}
	var reply prepared
	request.Session, request.Withheld = next.session, next.withheld
	if next.Exchange, reply.Reply = s.keeper.Prepare(next.Exchange, request, messages); reply.Resend {
		return reply, nil
	}
	if next.Offer == nil {
		next.Exchange = next.Offered()
		reply.Offer = next.Offer
	}
	s.exchanges.put(next)
	return reply, nil
}

// withheld names the tools that cannot be added to a request, as when another has the name, and that it does not have already.
func withheld(api wire.API, head wire.Request, tools []wire.Tool) (names []string) {
	for _, t := range tools {
		if len(api.Offer(head, "", []wire.Tool{t})) == 0 && !strings.Contains(head.Head, t.Description) {
			names = append(names, t.Name)
		}
	}
	return names
}
