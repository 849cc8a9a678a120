package keeper

import (
	"cmp"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/telemetry"
)

// Event follows what happens to a conversation between requests. It reports whether a request that the provider
// has refused is worth sending again.
func (k *Keeper) Event(event conversation.Event) (retry bool) {
	switch {
	case event.Session == "":
	case event.Deleted:
		k.deleted(event.Session)
	case k.live.has(event.Session): // hosts send each event to every directory's plugin
		l, release := k.live.acquire(event.Session)
		defer release()
		retry = l.engine.Observe(event)
		if _, started := l.engine.State(); started && event.Idle {
			from := l.store.origin
			l.store.queue.attach(func() {
				if !l.store.behind.Load() { // or it would wait for the same failure
					l.store.track(from)
				}
			})
			l.store.copyLatest(&l.conv)
		}
	}
	return retry
}

func (k *Keeper) deleted(id string) {
	k.live.flush(id, nil)
	k.live.remove(id)
	defer k.wakeUpkeep() // which tells the team's server
	for _, a := range k.archives.all() {
		stored, found, err := a.Conversation(id)
		if found && k.keepsDeleted(stored.Directory) {
			err = a.Keep(k.ctx, id)
		} else if found {
			_, err = a.Forget(k.ctx, archive.Scope{Session: id})
			err = cmp.Or(err, telemetry.ForgetErrors(k.StateDir))
		} else if a.HasShared(archive.Scope{Session: id}) && !k.Options.KeepDeleted { // and evicted since
			err = a.Unshare(k.ctx, archive.Scope{Session: id})
		}
		k.archives.failed(a, err)
	}
}

// keepsDeleted goes by the options of the conversation's own directory, since the event reaches every directory's plugin.
// Where they cannot be read, nothing is destroyed.
func (s *shared) keepsDeleted(directory string) bool {
	theirs, _, err := s.optionsOf(s.Host, directory)
	return theirs.KeepDeleted || err != nil
}
