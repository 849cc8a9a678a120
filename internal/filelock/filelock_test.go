package filelock

import (
	"io"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestOneHolderAtATime(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "a.lock")
	err := With(path, time.Minute, func() error {
		return With(path, 10*time.Millisecond, func() error { return nil })
	})
	assert.ErrorContains(t, err, "another process has held "+path)
	assert.Equal(t, io.EOF, With(path, time.Minute, func() error { return io.EOF }), "a failure releases the lock")
}
