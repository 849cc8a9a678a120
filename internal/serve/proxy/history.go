package proxy

import (
	"slices"
	"sync"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/format/wire"
	"fast-opencode-compaction/internal/keeper"
	"fast-opencode-compaction/internal/prune"
)

// What is kept of last requests. A conversation that has left is read whole once more.
const (
	maxHistories    = 256
	maxHistoryBytes = 64 << 20 // besides the newest
)

// history is a conversation's last request that the keeper has answered, with the answer. It never changes.
type history struct {
	sender
	request  wire.Request
	size     int
	exchange keeper.Exchange
	model    prune.Model
	outgoing wire.Outgoing

	missed bool            // a later request went without the keeper's answer
	stuck  <-chan struct{} // closes when the keeper is done with that one
}

// busy reports whether the keeper is still at work on an earlier request.
func (h *history) busy() bool {
	select {
	case <-h.stuck:
		return false
	default:
		return h.stuck != nil
	}
}

// missedBy gives the history after a step that went without the keeper's answer.
func (h history) missedBy(s sender, stuck <-chan struct{}) *history {
	h.sender, h.missed, h.stuck = s, true, stuck
	return &h
}

// common counts the first messages that a request has too, of which kept are known to be the same bytes.
func (h *history) common(request wire.Request, kept int) int {
	for h.shares(request, kept) {
		kept++
	}
	return kept
}

func (h *history) extendedBy(request wire.Request, kept int) bool {
	return h.common(request, kept) == len(h.request.Messages)
}

// amendedBy reports whether a request has all of this one's steps and another, with a change only between them. Some clients
// add a reminder to whichever message is the last, and each of their requests would otherwise be archived whole.
func (h *history) amendedBy(request wire.Request, kept int) bool {
	n := h.common(request, kept)
	return n > 0 && h.speaksIn(request.Messages[:n]) && !h.speaksIn(h.request.Messages[n:]) && h.speaksIn(request.Messages[n:])
}

// interruptedBy reports whether a request starts afresh although this conversation is under way, as one for a title does. If it
// is a new start after all, the next request shows that.
func (h *history) interruptedBy(request wire.Request) bool {
	return len(h.request.Messages) > 0 && !h.speaksIn(request.Messages) && h.speaksIn(h.request.Messages) && conversation.New(h.decode(request.Messages)...).IsNew()
}

// shares reports whether a request has the message at index, cache marks aside.
func (h *history) shares(request wire.Request, index int) bool {
	if index >= len(h.request.Messages) || index >= len(request.Messages) {
		return false
	}
	if h.request.Messages[index] == request.Messages[index] {
		return true
	}
	was := h.format.Decode(h.request.Messages[index])
	return was.SameContent(h.format.Decode(request.Messages[index]))
}

func sizeOf(request wire.Request) int {
	size := 2 * len(request.Head)
	for _, raw := range request.Messages {
		size += len(raw)
	}
	return size
}

// none stands for a conversation whose last request is not at hand.
var none = &history{}

type histories struct {
	mu     sync.Mutex
	list   []*history // the newest last
	claims sync.Map   // by session, a channel that closes when its request has been planned
}

func (hs *histories) get(api *protocol, session string) *history {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	for _, h := range hs.list {
		if h.session == session && h.protocol == api {
			return h
		}
	}
	return none
}

// claim reserves a conversation for one request. It fails, after waiting for any that came first, if last is no longer the last.
func (hs *histories) claim(s sender, last *history) (release func(), current bool) {
	done := make(chan struct{})
	if theirs, taken := hs.claims.LoadOrStore(s.session, done); taken {
		<-theirs.(chan struct{})
		return nil, false
	}
	release = func() { hs.claims.Delete(s.session); close(done) }
	if current = hs.get(s.protocol, s.session) == last; !current {
		release()
	}
	return release, current
}

// closest gives the unnamed conversation with which a body has the most bytes in common. Of equals it gives the shortest.
func (hs *histories) closest(api *protocol, data []byte) *history {
	hs.mu.Lock()
	list := slices.Clone(hs.list)
	hs.mu.Unlock()
	best, most := none, -1
	for _, h := range slices.Backward(list) {
		if h.unnamed && h.protocol == api && len(h.request.Messages) > 0 {
			if _, end := h.request.Shared(data); end > most || end == most && end > 0 && len(h.request.Messages) < len(best.request.Messages) {
				best, most = h, end
			}
		}
	}
	return best
}

func (hs *histories) put(h *history) {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	hs.list = append(slices.DeleteFunc(hs.list, func(other *history) bool { return other.session == h.session }), h)
	for i, size := len(hs.list)-2, 0; i >= 0; i-- {
		if size += hs.list[i].size; size > maxHistoryBytes || len(hs.list)-i > maxHistories {
			hs.list = slices.Delete(hs.list, 0, i+1)
			break
		}
	}
}
