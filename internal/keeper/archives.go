package keeper

import (
	"errors"
	"os"
	"path/filepath"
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
}

// disk gives the archive, and tells the user when there is none.
func (s *archives) disk() (*archive.Archive, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.onDisk != nil && !s.onDisk.Replaced() {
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
	}
	return s.onDisk, s.err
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
	case archive.IsCorrupt(err):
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
		s.warn("corrupt archive", "The archive was corrupt. It is set aside as "+aside+", and a new one has been started.")
	}
}

func (s *archives) memory() (_ *archive.Archive, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.inMemory == nil {
		s.inMemory, err = archive.OpenMemory()
	}
	return s.inMemory, err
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

func (s *archives) usedMemory() *archive.Archive {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.inMemory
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
