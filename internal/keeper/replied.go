package keeper

import (
	"errors"
	"time"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/conversation"
)

// Served reports whether the archive has a request of the conversation, and not only an import of it.
func (k *Keeper) Served(id string) bool {
	disk, err := k.archives.disk()
	return err == nil && stateIn(disk, id).Time != 0
}

// Replied stores what the model said to the request of that revision, for a host whose own copy is not read. No request ever
// shows a conversation's last reply. It is stored as an import would be, so that a later request's record takes it over.
func (k *Keeper) Replied(id, revision, text string) {
	if text == "" || !k.Options.Archive || !k.live.has(id) {
		return
	}
	l, release := k.live.acquire(id)
	defer release()
	last := recordBefore(&l.conv, len(l.conv.Messages))
	if l.revision != revision || l.store.ephemeral || last == nil {
		return
	}
	reply := conversation.Record{Kind: conversation.AssistantRecord, Source: "reply-" + revision + "#a0", Time: time.Now().UnixMilli(), Text: text}
	reply.Ref = reply.Hash()
	s := l.store
	s.queue.add(func() {
		disk := s.disk.archive
		if disk == nil || s.behind.Load() {
			return
		}
		err := disk.Update(s.ctx, func(tx *archive.Tx) error {
			_, err := tx.Merge(s.disk.id, archive.Batch{After: last, Records: []conversation.Record{reply}})
			return err
		})
		if s.wakeUpkeep(); !errors.Is(err, archive.ErrGone) { // as after forget
			s.archives.failed(disk, err)
		}
	})
}
