package keeper

import (
	"errors"
	"os/exec"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/format/transcript"
	"fast-opencode-compaction/internal/importer"
	"fast-opencode-compaction/internal/importer/git"
	"fast-opencode-compaction/internal/importer/source"
	"fast-opencode-compaction/internal/memory"
	"fast-opencode-compaction/internal/telemetry"
)

// takeIn stores the host's copy of a conversation that began, or was compacted, while the archive was not looking. That copy
// has the messages' times, and all that came before the checkpoint, which is an index or -1. A view queues behind this.
func (s *Service) takeIn(live *session, checkpoint int) {
	c, at := live.whole(), live.stored
	if live.ephemeral || checkpoint < 0 && len(c.Steps) == 0 {
		return
	}
	from := checkpoint
	if from < 0 {
		from = c.Steps[0].Message
	}
	mark := cut{at: from}.firstUncovered(c)
	if mark == nil {
		return
	}
	s.enqueue(live, func() {
		if a := s.contentArchive(); a != nil && !a.Holds(at.Session, *mark) {
			live.missed = !s.copied(a, s.copyWhole(a, at, mark))
		}
	})
}

// capture stores what the host has added since the last request: a turn's last reply is in none.
func (s *Service) capture(live *session) {
	if live.planner == nil || live.ephemeral || !s.Options.Archive {
		return
	}
	at := live.stored
	at.Leaf = "" // the branch has grown
	message, record := lastStored(live.whole())
	s.enqueue(live, func() {
		a := s.contentArchive()
		if a == nil {
			return
		}
		err := transcript.ErrNotFound
		if record != nil && !live.missed {
			err = s.copyAfter(a, at, message, record)
		}
		if errors.Is(err, transcript.ErrNotFound) || errors.Is(err, archive.ErrGone) {
			err = s.copyWhole(a, at, nil)
		}
		live.missed = !s.copied(a, err)
	})
}

// copyAgain brings back what came before a live conversation's checkpoint, once the archive has lost it: the view in force
// still names it. It reports whether there is nothing to try again.
func (s *Service) copyAgain(disk *archive.Archive, at source.Location, c *conversation.Conversation) bool {
	if checkpoint, _ := lastCheckpoint(c); checkpoint < 0 {
		return true
	}
	err := s.copyWhole(disk, at, nil)
	if err == nil && s.Options.Memory != "off" {
		err = memory.Grow(s.ctx, disk, at.Session)
	}
	return s.copied(disk, err)
}

// lastStored gives the id of the last message that has one, and the last record of that message and its results.
func lastStored(c *conversation.Conversation) (string, *conversation.Record) {
	for i := len(c.Messages) - 1; i >= 0; i-- {
		if c.Messages[i].ID == "" {
			continue
		}
		end := i + 1
		for end < len(c.Messages) && c.Messages[end].Role == conversation.Tool {
			end++
		}
		if records := c.Records(i, end); len(records) > 0 {
			return c.Messages[i].ID, &records[len(records)-1]
		}
	}
	return "", nil
}

// contentArchive gives the archive that may hold a conversation's text, or nil if there is none.
func (s *Service) contentArchive() *archive.Archive {
	if disk, err := s.storage.disk(); err == nil && s.Options.Archive {
		return disk
	}
	held, _ := s.storage.memory() // the next save tells the user
	return held
}

// copyWhole reads all of a conversation. If mark is a checkpoint, a fork first inherits what its parent had before that.
func (s *Service) copyWhole(a *archive.Archive, at source.Location, mark *conversation.Record) error {
	if disk, err := s.storage.disk(); err == nil && disk != a {
		if forgotten, _ := disk.IsForgotten(at.Session); forgotten {
			return importer.ErrForgotten
		}
	}
	t, err := source.Read(at, "")
	if t == nil {
		return unreadable{err}
	}
	about, batch := s.describe(t, at), importer.Batch(t, importer.Verbatim)
	batch.Partial = err != nil
	return a.Update(s.ctx, func(tx *archive.Tx) error {
		if mark != nil && mark.Kind == conversation.CheckpointRecord {
			id, err := tx.Touch(about)
			if err == nil {
				err = tx.Inherit(id, mark.Ref)
			}
			if err != nil {
				return err
			}
		}
		_, err := importer.Store(tx, about, batch)
		return err
	})
}

func (s *Service) copyAfter(a *archive.Archive, at source.Location, message string, record *conversation.Record) error {
	t, err := source.Read(at, message)
	if t == nil {
		return unreadable{err}
	}
	batch := importer.Batch(t, importer.Verbatim)
	batch.After, batch.Partial = record, err != nil
	return a.Update(s.ctx, func(tx *archive.Tx) error {
		_, err := importer.Store(tx, s.describe(t, at), batch)
		return err
	})
}

// describe puts the host's description under the names that the live conversation has.
func (s *Service) describe(t *transcript.Transcript, at source.Location) archive.Conversation {
	about := importer.Describe(t.Info)
	about.Session, about.Host, about.Project, about.Directory = at.Session, s.HostName, s.project, s.Directory
	return about
}

// unreadable is an error of the host's storage, not of the archive.
type unreadable struct{ error }

func (u unreadable) Unwrap() error { return u.error }

// copied deals with the outcome of a copy, and reports whether there is nothing to try again.
func (s *Service) copied(a *archive.Archive, err error) bool {
	switch {
	case err == nil:
		s.wakeUpkeep()
		return true
	case errors.Is(err, transcript.ErrNotFound), errors.Is(err, importer.ErrForgotten):
		return true
	case errors.As(err, new(unreadable)):
		s.warn("host storage", "Cannot read the host's stored conversation, so the archive may lack its older messages and its last reply: "+err.Error())
	default:
		s.storage.failed(a, err)
	}
	return false
}

// catchUpOnCommits brings a project's commits up to date, if they have been imported before.
func (s *Service) catchUpOnCommits(live *session) {
	if live.ephemeral || !s.Options.Archive {
		return
	}
	s.spawn(&s.chores, func() {
		disk, err := s.storage.disk()
		if err != nil {
			return
		}
		if _, imported, _ := disk.Conversation(importer.GitSession(s.project)); !imported {
			return
		}
		report, err := importer.Git(s.ctx, disk, importer.GitOptions{Project: s.project, MaxCount: importer.DefaultMaxCommits})
		if report.Added > 0 {
			s.wakeUpkeep()
		}
		if err != nil && s.ctx.Err() == nil && !errors.Is(err, git.ErrNoRepository) && !errors.Is(err, exec.ErrNotFound) {
			s.log.Warn().Err(err).Msg("import git")
			telemetry.NoteError(s.StateDir, "import git", err.Error())
		}
	})
}
