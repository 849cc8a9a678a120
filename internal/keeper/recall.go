package keeper

import (
	"time"

	"fast-opencode-compaction/internal/engine"
	"fast-opencode-compaction/internal/project"
	"fast-opencode-compaction/internal/recall"
)

// storeWait is how long a tool or a command waits for the archive, which another program may have locked.
const storeWait = 2 * time.Second

// Recall answers the model's recall tool.
func (k *Keeper) Recall(id string, request recall.Request) (recall.Reply, error) {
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
	return recall.Reader{Archives: k.archives.all(), Session: id, Project: k.project(project.Peek)}.Recall(k.ctx, request)
}

// withSnapshot does nothing for a conversation that has made no request.
func (k *Keeper) withSnapshot(id string, use func(*store, engine.Snapshot)) {
	l, release := k.live.acquire(id)
	defer release()
	if state, started := l.engine.State(); started {
		use(l.store, l.engine.Snapshot(state.Time))
	}
}
