package keeper

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"fast-opencode-compaction/internal/archive"
)

const reopenAfter = 2 * time.Second

// archives holds the archive on disk, and the one in memory for what may not or cannot be stored there.
type archives struct {
	dir  string
	warn func(cause, message string)

	mu       sync.Mutex
	onDisk   *archive.Archive
	file     os.FileInfo
	err      error // of the last attempt to open
	tried    time.Time
	inMemory *archive.Archive

	erasing sync.Mutex
	erased  int64 // the time up to which inMemory has followed the disk's erasures
}

// disk gives the archive, and tells the user when there is none.
func (s *archives) disk() (*archive.Archive, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.onDisk != nil && !s.onDisk.Replaced() {
		if s.onDisk.ReadOnly() != nil && time.Since(s.tried) >= reopenAfter {
			s.reopenToWrite()
		}
		return s.onDisk, nil
	}
	s.closeDisk()
	if s.err != nil && time.Since(s.tried) < reopenAfter {
		return nil, s.err
	}
	s.open()
	if archive.IsCorrupt(s.err) {
		s.setAside()
		s.open()
	}
	if s.err != nil {
		s.cannotStore(s.err)
	} else if err := s.onDisk.ReadOnly(); err != nil {
		s.cannotStore(err)
	}
	return s.onDisk, s.err
}

// reopenToWrite keeps the archive that callers are reading, unless it can now have a better one.
func (s *archives) reopenToWrite() {
	a, err := archive.Open(s.dir)
	if s.tried = time.Now(); err != nil {
		return
	}
	if a.ReadOnly() == nil {
		a, s.onDisk = s.onDisk, a
	}
	a.Close()
}

func (s *archives) open() {
	s.file, _ = os.Stat(filepath.Join(s.dir, archive.FileName))
	s.onDisk, s.err = archive.Open(s.dir)
	if s.tried = time.Now(); s.file == nil {
		s.file, _ = os.Stat(filepath.Join(s.dir, archive.FileName))
	}
}

// failed deals with the error, if any, of an operation on a.
func (s *archives) failed(a *archive.Archive, err error) {
	if err == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case a != s.onDisk: // closed under the caller, or in memory
	case errors.Is(err, archive.ErrStillRead): // that reader finishes the work, or else the upkeep
	case archive.IsCorrupt(err) && a.ReadOnly() == nil: // a read-only one may have been changed under its reader
		s.closeDisk()
		s.setAside()
	default:
		s.cannotStore(err)
	}
}

func (s *archives) cannotStore(err error) {
	message := "Cannot write the archive: " + err.Error() + ". Pruning goes on, and originals are recalled from memory"
	if !errors.Is(err, archive.ErrNewer) {
		message += " until " + s.dir + " can be written again"
	}
	s.warn("archive", message+".")
}

func (s *archives) setAside() {
	aside, err := archive.SetAside(s.dir, s.file)
	switch {
	case err != nil:
		s.cannotStore(err)
	case aside != "":
		s.warn("corrupt archive", "The archive was corrupt. It is set aside as "+aside+", and a new one has been started. Deleting a conversation does not reach that file.")
	}
}

func (s *archives) memory() (_ *archive.Archive, err error) {
	s.mu.Lock()
	if s.inMemory == nil {
		s.erased = time.Now().UnixNano()
		s.inMemory, err = archive.OpenMemory()
	}
	s.mu.Unlock()
	return s.usedMemory(), err
}

// all gives the archives that can be read, the one in memory first since it has what is newest.
func (s *archives) all() []*archive.Archive {
	var archives []*archive.Archive
	if memory := s.usedMemory(); memory != nil {
		archives = append(archives, memory)
	}
	if disk, err := s.disk(); err == nil {
		archives = append(archives, disk)
	}
	return archives
}

// usedMemory gives the archive in memory, if there is one, less what any process has forgotten since it was stored there.
func (s *archives) usedMemory() *archive.Archive {
	s.mu.Lock()
	memory := s.inMemory
	s.mu.Unlock()
	if memory == nil {
		return nil
	}
	if disk, err := s.disk(); err == nil {
		s.erasing.Lock()
		defer s.erasing.Unlock()
		erasures, _ := disk.Erasures(s.erased) // after a failure, the next call tries again
		if len(erasures) > 0 && erase(memory, erasures) == nil {
			s.erased = erasures[len(erasures)-1].Time
		}
	}
	return memory
}

func erase(memory *archive.Archive, erasures []archive.Erasure) error {
	held, err := memory.Conversations()
	for _, c := range held {
		if err == nil && slices.ContainsFunc(erasures, func(e archive.Erasure) bool { return e.Covers(c) }) {
			_, err = memory.Forget(context.Background(), archive.Scope{Session: c.Session})
		}
	}
	return err
}

func (s *archives) holdsInMemory(session string) (found bool) {
	if memory := s.usedMemory(); memory != nil {
		_, found, _ = memory.Conversation(session)
	}
	return found
}

func (s *archives) closeDisk() {
	if s.onDisk != nil {
		s.onDisk.Close()
		s.onDisk = nil
	}
}

func (s *archives) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closeDisk()
	if s.inMemory != nil {
		s.inMemory.Close()
	}
}
