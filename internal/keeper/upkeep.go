package keeper

import (
	"fmt"
	"runtime/debug"
	"sync"
	"time"

	"fast-opencode-compaction/internal/archive"
)

const (
	quietTime       = 700 * time.Millisecond // without a write; a model's step takes longer
	longestDelay    = 30 * time.Second
	memoryArchiveMB = 64
)

// upkeep does the slow work between requests: summaries, indexing, eviction and giving memory back.
type upkeep struct {
	*shared
	live        *registry
	summarising sync.Mutex // held while the summary model is at work
}

func (u *upkeep) run() {
	_, _ = u.archives.disk() // before the first request needs it; it tells the user of a failure itself
	for {
		select {
		case <-u.ctx.Done():
			return
		case <-time.After(IdleAfter / 4):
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
		u.tidy()
	}
}

func (u *upkeep) tidy() {
	live, _ := u.live.list()
	debug.FreeOSMemory() // indexing can take long
	defer debug.FreeOSMemory()

	u.growTrees(live)
	if memory := u.archives.usedMemory(); memory != nil {
		_, _ = memory.Evict(u.ctx, memoryArchiveMB<<20, live...) // at worst it stays larger
	}
	disk, err := u.archives.disk()
	if err != nil {
		return
	}
	_, active := u.live.list() // another conversation that goes on is stored again
	evicted, err := disk.Evict(u.ctx, int64(u.Options.ArchiveMaxMB)<<20, active...)
	if evicted > 0 {
		u.warn("eviction", fmt.Sprintf("The archive reached its limit of %d MB, so the conversations unused for longest are being evicted. Raise archiveMaxMb to keep more.", u.Options.ArchiveMaxMB))
	}
	if err == nil {
		err = disk.Index(u.ctx, archive.IdleBatch)
	}
	if err == nil {
		err = disk.Checkpoint(u.ctx)
	}
	if u.ctx.Err() == nil {
		u.archives.failed(disk, err)
	}
}
