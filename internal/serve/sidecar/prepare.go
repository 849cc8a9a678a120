package sidecar

import (
	"cmp"
	"errors"
	"reflect"
	"slices"
	"strings"
	"sync"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/format/wire"
	"fast-opencode-compaction/internal/keeper"
	"fast-opencode-compaction/internal/prune"
)

// exchange is what a conversation's last request and reply leave for the next, so that what is unchanged is not sent again.
type exchange struct {
	session  string // the archive's name
	head     wire.Request
	model    prune.Model // as far as the head says
	overhead int
	system   string // the conversation's own
	patches  []conversation.Patch
}

// exchanges holds them by revision. When it is full the oldest goes, and that request is sent whole once more.
type exchanges struct {
	mu   sync.Mutex
	held []revised
}

type revised struct {
	revision string
	exchange
}

func (e *exchanges) take(revision string) (exchange, bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for i, last := range e.held {
		if last.revision == revision {
			e.held = slices.Delete(e.held, i, i+1)
			return last.exchange, true
		}
	}
	return exchange{}, false
}

func (e *exchanges) put(revision string, last exchange) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.held = append(e.held, revised{revision, last})
	e.held = slices.Delete(e.held, 0, max(0, len(e.held)-keeper.MaxConversations))
}

// prepare prunes a provider's own request, and adds what an agent's shim would register with its host.
func (s *server) prepare(call incoming, request keeper.Request, messages []conversation.Message) (any, error) {
	api, err := apiOf(call)
	if err != nil {
		return nil, err
	}
	last, known := s.exchanges.take(request.Revision)
	next := last
	switch {
	case request.Keep+len(messages) == 0:
		return nil, errors.New("the request has no messages")
	case call.head.Exists():
		if next, err = s.readHead(call, request.Session); err != nil {
			return nil, err
		}
	case !known:
		return keeper.Reply{Resend: true}, nil
	}
	model := &request.Model
	model.Provider, model.ID = cmp.Or(model.Provider, next.model.Provider), cmp.Or(model.ID, next.model.ID)
	model.CacheSeconds = cmp.Or(next.model.CacheSeconds, model.CacheSeconds)
	request.Session, request.Format, request.Overhead = next.session, api, next.overhead

	reply := prepared{Reply: s.keeper.Request(request, messages)}
	if reply.Resend {
		return reply, nil
	}
	if next.patches = last.patches; reply.Patches != nil {
		if next.patches = reply.Patches; known && reflect.DeepEqual(reply.Patches, last.patches) { // as when a cache mark has moved
			reply.Patches = nil
		}
	}
	if next.system = reply.OwnSystem; call.head.Exists() || next.system != last.system {
		var tools []wire.Tool
		for _, t := range s.setup.Tools {
			tools = append(tools, wire.Tool{Name: t.Name, Description: t.Description, Input: t.Input})
		}
		reply.Offer = append([]conversation.Patch{}, api.Offer(next.head, strings.TrimSpace(s.setup.System+"\n\n"+next.system), tools)...)
	}
	s.exchanges.put(reply.Revision, next)
	return reply, nil
}

func (s *server) readHead(call incoming, session string) (exchange, error) {
	head, err := wire.ParseRequest([]byte(call.head.Raw), "messages", MaxDepth)
	read := exchange{
		session: s.session(session), head: head, overhead: head.Overhead() + len(s.setup.System),
		model: prune.Model{Provider: strings.Clone(call.params.Get("format").Str), ID: head.Model(), CacheSeconds: head.CacheSeconds()},
	}
	for _, t := range s.setup.Tools {
		read.overhead += len(t.Description) + len(t.Input)
	}
	return read, err
}
