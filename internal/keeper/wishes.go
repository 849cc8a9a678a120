package keeper

import (
	"context"
	"time"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/engine"
	"fast-opencode-compaction/internal/project"
	"fast-opencode-compaction/internal/prune"
)

// Several processes can have one conversation open. Its steering is stored in its state, but by a rule of its own: a command
// writes nothing else of the state, and no write replaces a newer steering.

// commandWait bounds a command's wait for its turn to write. SQLite's own wait comes on top, within the shim's 30 seconds.
const commandWait = 12 * time.Second

// upToDate is acquire for a command, which must not act on what another process has since changed. It also gives the
// conversation's state, from the archive if no request here is the newest.
func (k *Keeper) upToDate(id string) (_ *live, _ engine.State, release func()) {
	stored := k.state(id)
	l, release := k.live.acquire(id)
	l.engine.Steer(stored.Steering)
	state, started := l.engine.State()
	if started && stored.Time > state.Time && l.store.queue.idle() {
		l.engine.Reload()
		l.revision, started = "", false // the shim's edits are out of date too
	}
	if !started {
		stored.Steering = state.Steering
		state = stored
	}
	return l, state, release
}

// Steering implements engine.Store.
func (s *store) Steering() prune.Steering {
	if s.ephemeral {
		return prune.Steering{}
	}
	return s.state(s.id).Steering
}

func (s *shared) writeSteering(id string, wishes prune.Steering) error {
	disk, err := s.archives.disk()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(s.ctx, commandWait)
	defer cancel()
	key := s.project(project.Register)
	err = disk.Update(ctx, func(tx *archive.Tx) error {
		state, err := tx.State(id)
		if err != nil || steeredAt(state) > wishes.Time {
			return err
		}
		about := archive.Conversation{Session: id}
		if state == "" {
			about = archive.Conversation{Session: id, Host: s.Host, Directory: s.Directory, Project: key, Used: wishes.Time}
		}
		if about.State, err = sjson.Set(state, "steering", wishes); err == nil {
			_, err = tx.Touch(about)
		}
		return err
	})
	s.archives.failed(disk, err)
	return err
}

// withNewestSteering gives about with the stored steering, if that is newer than its own.
func withNewestSteering(tx *archive.Tx, about archive.Conversation) (archive.Conversation, error) {
	stored, err := tx.State(about.Session)
	if steeredAt(stored) > steeredAt(about.State) {
		about.State, err = sjson.SetRaw(about.State, "steering", gjson.Get(stored, "steering").Raw)
	}
	return about, err
}

func steeredAt(state string) int64 { return gjson.Get(state, "steering.time").Int() }

// inheritedSteering gives a fork its parent's. The host's word counts for more than a likeness of content.
func (s *store) inheritedSteering(alike prune.Steering) prune.Steering {
	if s.forkedFrom != nil && len(s.forkedFrom) == 0 {
		return prune.Steering{}
	}
	for _, ancestor := range s.forkedFrom {
		if theirs := s.state(ancestor); theirs.Time != 0 || theirs.Steering.Time != 0 {
			return theirs.Steering
		}
	}
	return alike
}
