package proxy

import (
	"slices"
	"sync"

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

// extendedBy reports whether a request has all of this one's messages, of which the first kept are known to be the same bytes.
func (h *history) extendedBy(request wire.Request, kept int) bool {
	for i := kept; i < len(h.request.Messages); i++ {
		if !h.shares(request, i) {
			return false
		}
	}
	return true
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

type histories struct {
	mu   sync.Mutex
	list []*history // the newest last
}

func (hs *histories) get(api *protocol, session string) *history {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	for _, h := range hs.list {
		if h.session == session && h.protocol == api {
			return h
		}
	}
	return &history{}
}

// closest gives the unnamed conversation with which a body has the most bytes in common. Of equals it gives the shortest.
func (hs *histories) closest(api *protocol, data []byte) *history {
	hs.mu.Lock()
	list := slices.Clone(hs.list)
	hs.mu.Unlock()
	best, most := &history{}, -1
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
