package telemetry

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/natefinch/atomic"
	"github.com/rs/zerolog"

	"fast-opencode-compaction/internal/filelock"
	"fast-opencode-compaction/internal/textutil"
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

func openLog(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
}

// appendLine adds one whole line to a log that rotates and that processes share.
func appendLine(path string, line []byte) error {
	return locked(path, func() error {
		if info, err := os.Stat(path); err == nil && info.Size() >= rotateBytes {
			// Windows refuses while a reader has the file open; the next line tries again.
			_ = os.Rename(path, path+RotatedSuffix)
		}
		file, err := openLog(path)
		if err != nil {
			return err
		}
		if endsInMidLine(file) {
			line = append([]byte{'\n'}, line...)
		}
		_, err = file.Write(line)
		return errors.Join(err, file.Close())
	})
}

func endsInMidLine(file *os.File) bool {
	if _, err := file.Seek(-1, io.SeekEnd); err != nil {
		return false // empty
	}
	var last [1]byte
	n, _ := file.Read(last[:])
	return n == 1 && last[0] != '\n'
}

// Logger appends to debug.log, which rotates as the ledger does. Without debug it does nothing.
func Logger(dir string, debug bool) zerolog.Logger {
	if !debug {
		return zerolog.Nop()
	}
	stamp := zerolog.HookFunc(func(event *zerolog.Event, _ zerolog.Level, _ string) {
		event.Str("at", timestamp(zerolog.TimestampFunc()))
	})
	return zerolog.New(debugLog(filepath.Join(dir, DebugFile))).Hook(stamp).With().Int("pid", os.Getpid()).Logger()
}

// debugLog hides failures, which zerolog would print for every line. The Recorder reports them once.
type debugLog string

func (d debugLog) Write(line []byte) (int, error) {
	_ = appendLine(string(d), line)
	return len(line), nil
}

const maxMessageRunes = 2000

// Failure is the newest thing that went wrong.
type Failure struct {
	At      time.Time `json:"at"`
	Source  string    `json:"source"` // the part that failed, such as endpoint or archive
	Message string    `json:"message"`
}

// NoteError replaces last-error.json. The message must hold no secret. If this fails too, there is nobody left to tell.
func NoteError(dir, source, message string) {
	failure := Failure{time.Now().UTC().Truncate(time.Millisecond), source, fmt.Sprintf("%.*s", maxMessageRunes, message)}
	if text, err := json.Marshal(failure); err == nil && os.MkdirAll(dir, 0o700) == nil {
		_ = atomic.WriteFile(filepath.Join(dir, LastErrorFile), bytes.NewReader(append(text, '\n')))
	}
}

// LastError gives what NoteError wrote last, in any process, and false when there is nothing to read.
func LastError(dir string) (Failure, bool) {
	file, err := os.Open(filepath.Join(dir, LastErrorFile))
	if err != nil {
		return Failure{}, false
	}
	defer file.Close()
	var failure Failure
	err = json.NewDecoder(textutil.Reader(file)).Decode(&failure)
	return failure, err == nil
}

// ForgetErrors deletes the last error and the debug log, whose messages may quote a conversation.
func ForgetErrors(dir string) (err error) {
	for _, name := range []string{LastErrorFile, DebugFile, DebugFile + RotatedSuffix} {
		if _, absent := os.Lstat(filepath.Join(dir, name)); absent == nil {
			err = errors.Join(err, os.Remove(filepath.Join(dir, name)))
		}
	}
	return err
}
