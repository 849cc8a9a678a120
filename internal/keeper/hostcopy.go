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
	"fast-opencode-compaction/internal/project"
	"fast-opencode-compaction/internal/telemetry"
)

// The host keeps its own copy of each conversation. That has what no request shows: the messages' times, all that came
// before a checkpoint, and a turn's last reply.

// hasCopy reports whether the host is one whose copies can be read.
func (s *shared) hasCopy() bool { return s.Host == transcript.OpenCode || s.Host == transcript.Pi }

// copyEarlier stores the host's copy of a conversation that began, or was compacted, without the plugin. A view queues behind this.
func (s *store) copyEarlier(c *conversation.Conversation) {
	from, _ := c.Checkpoint()
	if from < 0 && len(c.Steps) > 0 {
		from = c.Steps[0].Message
	}
	if s.ephemeral || from < 0 {
		return
	}
	if at, first := s.location, c.FirstRecord(from); first != nil {
		s.queue.add(func() {
			if a := s.contentArchive(); a != nil && !a.Holds(s.id, *first) {
				if first.Kind == conversation.CheckpointRecord {
					_ = s.reconcile("") // a fork must not inherit from a deleted parent; what fails here fails the copy too
				}
				s.copied(a, s.copyWhole(a, at, first))
			}
		})
	}
}

// copyLatest stores what the host has added since the last request.
func (s *store) copyLatest(c *conversation.Conversation) {
	if s.ephemeral || !s.Options.Archive || !s.hasCopy() {
		return
	}
	at := s.location
	at.Leaf = "" // the branch has grown
	message, record := lastStored(c)
	s.queue.add(func() {
		a := s.contentArchive()
		if a == nil || s.behind.Load() && a != s.archives.usedMemory() { // it would only wait for the same failure
			return
		}
		err := transcript.ErrNotFound
		if record != nil && !s.copyFailed {
			err = s.copyAfter(a, at, message, record)
		}
		if errors.Is(err, transcript.ErrNotFound) || errors.Is(err, archive.ErrGone) {
			err = s.copyWhole(a, at, nil)
		}
		s.copied(a, err)
	})
}

// copyAgain brings back what came before a live conversation's checkpoint once the archive has lost it, since the view
// that requests carry still names it.
func (s *store) copyAgain(a *archive.Archive, at source.Location, c *conversation.Conversation) {
	if checkpoint, _ := c.Checkpoint(); checkpoint < 0 {
		return
	}
	err := s.copyWhole(a, at, nil)
	if err == nil && s.Options.Memory != "off" {
		err = memory.Grow(s.ctx, a, s.id)
	}
	s.copied(a, err)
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
func (s *store) contentArchive() *archive.Archive {
	if disk, err := s.archives.disk(); err == nil && s.Options.Archive && disk.ReadOnly() == nil {
		return disk
	}
	held, _ := s.archives.memory() // the next save tells the user
	return held
}

// copyWhole reads all of a conversation. If mark is a checkpoint, a fork first inherits what its parent had before that.
func (s *store) copyWhole(a *archive.Archive, at source.Location, mark *conversation.Record) error {
	if !s.hasCopy() {
		return transcript.ErrNotFound
	}
	if disk, err := s.archives.disk(); err == nil && disk != a {
		if forgotten, _ := disk.IsForgotten(at.Session); forgotten {
			return importer.ErrForgotten
		}
	}
	t, err := source.Read(at, "")
	if t == nil {
		return unreadable{err}
	}
	about, batch := s.describeCopy(t), importer.Batch(t, importer.Verbatim)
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

func (s *store) copyAfter(a *archive.Archive, at source.Location, message string, record *conversation.Record) error {
	t, err := source.Read(at, message)
	if t == nil {
		return unreadable{err}
	}
	batch := importer.Batch(t, importer.Verbatim)
	batch.After, batch.Partial = record, err != nil
	about := s.describeCopy(t)
	return a.Update(s.ctx, func(tx *archive.Tx) error {
		_, err := importer.Store(tx, about, batch)
		return err
	})
}

// describeCopy puts the host's description under the names that the live conversation has.
func (s *store) describeCopy(t *transcript.Transcript) archive.Conversation {
	about := importer.Describe(t.Info)
	about.Session, about.Host, about.Project, about.Directory = s.id, s.Host, s.project(project.Register), s.Directory
	return about
}

// unreadable is an error of the host's storage, not of the archive.
type unreadable struct{ error }

func (u unreadable) Unwrap() error { return u.error }

// copied deals with the outcome of a copy.
func (s *store) copied(a *archive.Archive, err error) {
	s.copyFailed = err != nil && !errors.Is(err, transcript.ErrNotFound) && !errors.Is(err, importer.ErrForgotten)
	switch {
	case !s.copyFailed:
		s.wakeUpkeep()
	case errors.As(err, new(unreadable)):
		s.warn("host storage", "Cannot read the host's stored conversation, so the archive may lack its older messages and its last reply: "+err.Error())
	default:
		s.archives.failed(a, err)
	}
}

// catchUpOnCommits brings a project's commits up to date, if they have been imported before.
func (s *store) catchUpOnCommits() {
	if s.ephemeral || !s.Options.Archive {
		return
	}
	s.spawn(&s.chores, func() {
		disk, err := s.archives.disk()
		if err != nil {
			return
		}
		key, _ := project.FindRoot(s.ctx, disk, s.Directory) // the next save tells the user
		if _, imported, _ := disk.Conversation(importer.GitSession(key)); !imported {
			return
		}
		report, err := importer.Git(s.ctx, disk, importer.GitOptions{Directory: project.Root(s.Directory), MaxCount: importer.DefaultMaxCommits})
		if report.Added > 0 {
			s.wakeUpkeep()
		}
		if err != nil && s.ctx.Err() == nil && !errors.Is(err, git.ErrNoRepository) && !errors.Is(err, exec.ErrNotFound) {
			s.log.Warn().Err(err).Msg("import git")
			telemetry.NoteError(s.StateDir, "import git", err.Error())
		}
	})
}
