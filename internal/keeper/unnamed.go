package keeper

import (
	"crypto/rand"
	"encoding/binary"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"

	"fast-opencode-compaction/internal/conversation"
)

// A conversation that its client does not name is known by its stamp: a hash of its last request's messages.

// stamps yields the hash of each prefix. System messages are left out, since some clients put the time in theirs.
func stamps(c *conversation.Conversation) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		hash := xxhash.New()
		var key [8]byte
		for i := range c.Messages {
			if entry := &c.Messages[i]; entry.Role != conversation.System {
				_, _ = hash.Write(binary.LittleEndian.AppendUint64(key[:0], uint64(entry.Key))) // it cannot fail
				if !yield(hash.Sum64()) {
					return
				}
			}
		}
	}
}

func stampOf(c *conversation.Conversation) string {
	var last uint64
	for last = range stamps(c) {
	}
	return strconv.FormatUint(last, 36)
}

// Recognize gives the session of the longest unnamed conversation that the messages extend, and reports whether there is one.
// If not, it gives a new session. One that only begins like another is new, and inherits the prunes that they share.
func (k *Keeper) Recognize(messages []conversation.Message) (session string, known bool) {
	lengths := map[string]int{}
	for stamp := range stamps(conversation.New(messages...)) {
		lengths[strconv.FormatUint(stamp, 36)] = len(lengths) + 1
	}
	found := map[string]string{}
	if disk, err := k.archives.disk(); err == nil {
		found, err = disk.Stamped(k.Host, k.Directory, slices.Collect(maps.Keys(lengths)))
		k.archives.failed(disk, err)
	}
	k.live.mu.Lock()
	for id, l := range k.live.byID { // these may be ahead of the archive
		if stamp := l.stamp.Load(); stamp != nil {
			found[id] = *stamp
		}
	}
	k.live.mu.Unlock()

	session, longest := k.Host+"-"+strings.ToLower(rand.Text()[:16]), 0
	for id, stamp := range found {
		if lengths[stamp] > longest {
			session, longest = id, lengths[stamp]
		}
	}
	return session, longest > 0
}
