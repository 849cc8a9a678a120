package telemetry

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"

	"fast-opencode-compaction/internal/filelock"
)

const (
	rotateBytes = 5 << 20
	lockTimeout = 5 * time.Second // only a frozen process holds a lock this long
)

// locked runs change while no other goroutine or process changes path. The lock is a file of its own, since path gets
// renamed and replaced.
func locked(path string, change func() error) error {
	dir, name := filepath.Split(path)
	return filelock.With(filepath.Join(dir, "."+name+".lock"), lockTimeout, change)
}

// logFile is the path of a file of lines that rotates and that processes share.
type logFile string

func (l logFile) open() (*os.File, error) {
	return os.OpenFile(string(l), os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
}

// Write appends one whole line.
func (l logFile) Write(line []byte) (int, error) {
	path := string(l)
	err := locked(path, func() error {
		if info, err := os.Stat(path); err == nil && info.Size() >= rotateBytes {
			// Windows refuses while a reader has the file open; the next line tries again.
			_ = os.Rename(path, path+RotatedSuffix)
		}
		file, err := l.open()
		if err != nil {
			return err
		}
		text := line
		if endsInMidLine(file) {
			text = append([]byte{'\n'}, line...)
		}
		_, err = file.Write(text)
		return errors.Join(err, file.Close())
	})
	if err != nil {
		return 0, err
	}
	return len(line), nil
}

func endsInMidLine(file *os.File) bool {
	if _, err := file.Seek(-1, io.SeekEnd); err != nil {
		return false // empty
	}
	var last [1]byte
	n, _ := file.Read(last[:])
	return n == 1 && last[0] != '\n'
}
