package keeper

import (
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"time"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/project"
	"fast-opencode-compaction/internal/search"
	"fast-opencode-compaction/internal/team"
)

const (
	quietTime       = 700 * time.Millisecond // without a write; a model's step takes longer
	longestDelay    = 30 * time.Second
	retryEvery      = 10 * time.Second // while the disk has yet to take a save
	memoryArchiveMB = 64
)

// upkeep does the slow work between requests: summaries, indexing, sharing, eviction and giving memory back.
type upkeep struct {
	*shared
	live        *registry
	summarising sync.Mutex // held while the summary model is at work
}

func (u *upkeep) run() {
	u.onDisk(u.locate)     // which also opens it before the first request needs it
	u.onDisk(u.checkpoint) // for the reserve
	u.onDisk(func(disk *archive.Archive) error { return project.Pin(u.ctx, disk) })
	for rest := IdleAfter / 4; ; {
		select {
		case <-u.ctx.Done():
			return
		case <-time.After(rest):
		case <-u.written:
		}
		for deadline, quiet := time.Now().Add(longestDelay), false; !quiet && time.Now().Before(deadline); {
			select {
			case <-u.ctx.Done():
				return
			case <-u.written:
			case <-time.After(quietTime):
				quiet = true
			}
		}
		if rest = IdleAfter / 4; u.live.retry() {
			rest = retryEvery
		}
		u.tidy()
	}
}

// tidy does each chore whatever became of the others, since one that fails or panics may do so every time.
func (u *upkeep) tidy() {
	debug.FreeOSMemory() // indexing can take long
	defer debug.FreeOSMemory()

	live, _ := u.live.list()
	u.onDisk(func(*archive.Archive) error { return u.reconcile("") })
	u.guard(func() { u.growTrees(live) })
	u.guard(u.trimMemory)
	u.onDisk(func(disk *archive.Archive) error { return disk.FillOutbox(u.ctx) }) // so that eviction spares what waits
	u.onDisk(u.evict)
	u.onDisk(func(disk *archive.Archive) error { return disk.Index(u.ctx, archive.IdleBatch) })
	u.onDisk(u.checkpoint)
	// These can take minutes, which the next tidy must not wait for. What gets a vector later is sent again with it.
	u.spawn(&u.chores, func() { u.onDisk(u.share); u.onDisk(u.embed); u.onDisk(u.share) })
}

// share leaves what fails in the outbox, for the next tidy.
func (u *upkeep) share(disk *archive.Archive) error {
	if _, err := search.Outbox(disk).Sync(u.ctx, time.Second); err != nil && !errors.Is(err, team.ErrBusy) && u.ctx.Err() == nil {
		u.warn("team", "What you share waits on this machine, and is tried again: "+err.Error()+".")
	}
	return nil
}

func (u *upkeep) embed(disk *archive.Archive) error {
	worked := false
	err := search.Embed(u.ctx, disk, func(int) { worked = true })
	if worked {
		debug.FreeOSMemory()
	}
	if errors.Is(err, search.ErrModel) && u.ctx.Err() == nil {
		u.warn("embedding", "New records can be found only by their words, since "+err.Error()+".")
	}
	if errors.Is(err, search.ErrModel) || errors.Is(err, archive.ErrEmbedding) {
		return nil
	}
	return err
}

func (u *upkeep) checkpoint(disk *archive.Archive) error { return disk.Checkpoint(u.ctx) }

func (u *upkeep) onDisk(chore func(*archive.Archive) error) {
	u.guard(func() {
		if disk, err := u.archives.disk(); err == nil && disk.ReadOnly() == nil {
			if err := chore(disk); u.ctx.Err() == nil {
				u.archives.failed(disk, err)
			}
		}
	})
}

func (u *upkeep) trimMemory() {
	if memory := u.archives.usedMemory(); memory != nil {
		_, active := u.live.list()
		if _, err := memory.Evict(u.ctx, memoryArchiveMB<<20, active...); err != nil && u.ctx.Err() == nil {
			u.warn("memory archive", "Cannot free the memory of older conversations: "+err.Error())
		}
	}
}

func (u *upkeep) evict(disk *archive.Archive) error {
	_, active := u.live.list() // another conversation that goes on is stored again
	evicted, err := disk.Evict(u.ctx, int64(u.Options.ArchiveMaxMB)<<20, active...)
	if evicted > 0 {
		u.warn("eviction", fmt.Sprintf("The archive reached its limit of %d MB, so the conversations unused for longest are being evicted. Raise archiveMaxMb to keep more.", u.Options.ArchiveMaxMB))
	}
	return err
}
