package keeper

import (
	"fmt"
	"maps"
	"runtime/debug"
	"slices"
	"time"

	"fast-opencode-compaction/internal/archive"
)

const (
	quietTime       = 700 * time.Millisecond // without a write; a model's step takes longer
	longestDelay    = 30 * time.Second
	memoryArchiveMB = 64
)

func (s *Service) wakeUpkeep() {
	select {
	case s.written <- struct{}{}:
	default:
	}
}

// upkeep does the slow work between requests: summaries, indexing, eviction and giving memory back.
func (s *Service) upkeep() {
	_, _ = s.storage.disk() // before the first request needs it; it tells the user of a failure itself
	for {
		select {
		case <-s.ctx.Done():
			return
		case <-time.After(IdleAfter / 4):
		case <-s.written:
		}
		for deadline, quiet := time.Now().Add(longestDelay), false; !quiet && time.Now().Before(deadline); {
			select {
			case <-s.ctx.Done():
				return
			case <-s.written:
			case <-time.After(quietTime):
				quiet = true
			}
		}
		s.tidy()
	}
}

func (s *Service) tidy() {
	s.mu.Lock()
	s.expire()
	live := slices.Collect(maps.Keys(s.sessions))
	s.mu.Unlock()
	debug.FreeOSMemory() // indexing can take long
	defer debug.FreeOSMemory()

	s.growTrees(live)
	if memory := s.storage.usedMemory(); memory != nil {
		_, _ = memory.Evict(s.ctx, memoryArchiveMB<<20, live...) // at worst it stays larger
	}
	disk, err := s.storage.disk()
	if err != nil {
		return
	}
	evicted, err := s.evict(disk)
	if evicted > 0 {
		s.warn("eviction", fmt.Sprintf("The archive reached its limit of %d MB, so the conversations unused for longest are being evicted. Raise archiveMaxMb to keep more.", s.Options.ArchiveMaxMB))
	}
	if err == nil {
		err = disk.Index(s.ctx, archive.IdleBatch)
	}
	if err == nil {
		err = disk.Checkpoint(s.ctx)
	}
	if s.ctx.Err() == nil {
		s.storage.failed(disk, err)
	}
}

// evict spares the newest conversation, and any with a request under way. Another that goes on is stored again.
func (s *Service) evict(disk *archive.Archive) (int, error) {
	var spare []string
	var newest *session
	s.mu.Lock()
	for _, live := range s.sessions {
		if newest == nil || live.used.After(newest.used) {
			newest = live
		}
		if live.users > 0 {
			spare = append(spare, live.id)
		}
	}
	if newest != nil {
		spare = append(spare, newest.id)
	}
	s.mu.Unlock()
	return disk.Evict(s.ctx, int64(s.Options.ArchiveMaxMB)<<20, spare...)
}
