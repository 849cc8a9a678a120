package telemetry

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"fast-opencode-compaction/internal/textutil"

	"github.com/natefinch/atomic"
)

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
