package keeper

import (
	"time"

	"fast-opencode-compaction/internal/engine"
	"fast-opencode-compaction/internal/importer"
	"fast-opencode-compaction/internal/importer/source"
	"fast-opencode-compaction/internal/project"
	"fast-opencode-compaction/internal/recall"
)

// storeWait is how long a tool or a command waits for the archive, which another program may have locked.
const storeWait = 2 * time.Second

// Recall answers the model's recall tool.
func (k *Keeper) Recall(id string, request recall.Request) (recall.Reply, error) {
	if !k.Options.Archive && !k.archives.holdsInMemory(id) && !k.withSnapshot(id, (*store).Save) {
		k.copyFromHost(id)
	}
	reply, err := k.read(id, request)
	if err == nil && !reply.Missed {
		return reply, nil
	}
	// The archive may have been set aside or evicted since the last request, and then the conversation here can refill it.
	if disk, openErr := k.archives.disk(); openErr == nil {
		k.archives.failed(disk, err)
	}
	k.withSnapshot(id, (*store).Save)
	return k.read(id, request)
}

// read recalls once the conversation is stored or, if the disk is slow to take it, copied to memory.
func (k *Keeper) read(id string, request recall.Request) (recall.Reply, error) {
	if !k.live.flush(id, time.After(storeWait)) {
		k.withSnapshot(id, func(s *store, snapshot engine.Snapshot) {
			snapshot.Prunes = nil
			s.holdInMemory(new(mirror), s.describe(snapshot))
		})
	}
	reader := recall.Reader{Session: id, Notice: k.searchNotice, StateDir: k.StateDir, Directory: k.Directory}
	if k.Isolated {
		reader.Archives, request.Scope = k.archives.all(), recall.ConversationScope
		return reader.Recall(k.ctx, request)
	}
	if request.Query == "" { // most ids are the conversation's own, and need no look at the hosts' stores
		reader.Archives = k.archives.all()
		if reply, err := reader.Recall(k.ctx, request); err != nil || !reply.Missed {
			return reply, err
		}
	}
	if reader.Project = k.project(project.Peek); request.ID != "" || request.Scope == recall.ProjectScope { // these can reach other conversations
		if err := k.reconcile(reader.Project); err != nil && request.ID == "" {
			return recall.Reply{}, err
		} else if err != nil {
			reader.Project = ""
		}
	}
	reader.Archives = k.archives.all() // only now, so that the one in memory has followed
	return reader.Recall(k.ctx, request)
}

// copyFromHost stands in for the request that a conversation has yet to make since a restart.
func (k *Keeper) copyFromHost(id string) {
	l, release := k.live.acquire(id)
	defer release()
	l.store.queue.add(func() {
		at := source.Location{Session: id}
		if disk, err := k.archives.disk(); err == nil {
			at = importer.LocationOf(disk, id)
		}
		if a := l.store.contentArchive(); a != nil {
			l.store.copied(a, l.store.copyWhole(a, at, nil))
		}
	})
}

// withSnapshot reports whether the conversation has made a request, and does nothing if not.
func (k *Keeper) withSnapshot(id string, use func(*store, engine.Snapshot)) bool {
	l, release := k.live.acquire(id)
	defer release()
	state, started := l.engine.State()
	if started {
		use(l.store, l.engine.Snapshot(state.Time))
	}
	return started
}

// searchNotice passes on the first thing that a search has to tell the user.
func (k *Keeper) searchNotice(message string) {
	k.searchNoticed.Do(func() { k.Notify(Notice{Message: message, Quiet: true}) })
}
