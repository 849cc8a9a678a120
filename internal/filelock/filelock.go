// Package filelock lets goroutines and processes take turns, through a lock file.
package filelock

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

const retry = 2 * time.Millisecond

// With runs do while it holds the lock at path, creating the file and its folder for the user alone. It gives up after
// wait, since a frozen process never lets go.
func With(path string, wait time.Duration, do func() error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), wait)
	defer cancel()
	lock := flock.New(path, flock.SetPermissions(0o600))
	if _, err := lock.TryLockContext(ctx, retry); errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("another process has held %s for %v", path, wait)
	} else if err != nil {
		return err
	}
	defer lock.Close()
	return do()
}
