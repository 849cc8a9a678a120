package keeper

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/engine"
)

// What stays in memory. A conversation that has left is sent again by the shim, and its decisions are read from the archive.
const (
	IdleAfter        = time.Hour
	MaxConversations = 48
	MaxTokens        = 1_000_000 // in all, besides the newest conversation
	MaxBytes         = 16 << 20  // likewise; an image counts for few tokens, whatever its size
)

// live is a conversation that is held in memory.
type live struct {
	// Guarded by registry.mu.
	used          time.Time
	tokens, bytes int
	users         int

	stamp atomic.Pointer[string] // of an unnamed conversation

	mu       sync.Mutex // guards the rest, and is held for a whole request
	conv     conversation.Conversation
	engine   *engine.Engine
	store    *store
	revision string
	arrived  time.Time // when the request under way did
}

// registry holds the live conversations, and lets go of those that have been unused for longest.
type registry struct {
	start func(id string) *live

	mu     sync.Mutex
	byID   map[string]*live
	closed bool
}

// acquire gives a conversation locked, with the function that releases it.
func (r *registry) acquire(id string) (*live, func()) {
	r.mu.Lock()
	l := r.byID[id]
	if l == nil {
		l = r.start(id)
		r.byID[id] = l
	}
	l.users++
	r.mu.Unlock()

	l.mu.Lock()
	return l, func() {
		tokens, bytes := l.conv.Tokens, l.conv.Bytes
		l.mu.Unlock()
		r.mu.Lock()
		defer r.mu.Unlock()
		l.users--
		l.used, l.tokens, l.bytes = time.Now(), tokens, bytes
		r.expire()
	}
}

func (r *registry) has(id string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.byID[id] != nil
}

func (r *registry) remove(id string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.byID, id)
}

// list gives the conversations that are still live, and of those the newest and any with a request under way.
func (r *registry) list() (all, active []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.expire()
	for i, l := range r.newestFirst() {
		if all = append(all, l.store.id); i == 0 || l.users > 0 {
			active = append(active, l.store.id)
		}
	}
	return all, active
}

// retry offers the disk again what it did not take, and reports whether there is any such thing.
func (r *registry) retry() (behind bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, l := range r.byID {
		behind = !r.closed && l.store.retry() || behind
	}
	return behind
}

// close ends the upkeep's retries, and makes a last one.
func (r *registry) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
	for _, l := range r.byID {
		l.store.queue.add(func() {
			if len(l.store.unsaved) > 0 {
				l.store.writeUnsaved()
			}
		})
	}
}

func (r *registry) newestFirst() []*live {
	return slices.SortedFunc(maps.Values(r.byID), func(a, b *live) int { return b.used.Compare(a.used) })
}

// expire needs r.mu.
func (r *registry) expire() {
	tokens, bytes := 0, 0
	for i, l := range slices.DeleteFunc(r.newestFirst(), func(l *live) bool { return l.users > 0 || !l.store.queue.idle() }) {
		if i > 0 {
			tokens, bytes = tokens+l.tokens, bytes+l.bytes
		}
		if i >= MaxConversations || tokens > MaxTokens || bytes > MaxBytes || time.Since(l.used) > IdleAfter {
			delete(r.byID, l.store.id)
		}
	}
}

// flush waits until all that a conversation has sent so far is stored, and reports whether that came before the timeout.
func (r *registry) flush(id string, timeout <-chan time.Time) bool {
	l, release := r.acquire(id)
	done := l.store.queue.drained()
	if release(); done == nil {
		return true
	}
	select {
	case <-done:
		return true
	case <-timeout:
		return false
	}
}
