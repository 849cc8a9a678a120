package endpoint

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"fast-opencode-compaction/internal/filelock"
	"fast-opencode-compaction/internal/textutil"

	atomicfile "github.com/natefinch/atomic"
)

const (
	usageFile = "usage.json"
	lockWait  = 5 * time.Second // then the holder is taken to be frozen
)

type dayCount struct {
	Day      string `json:"day"`
	Requests int    `json:"requests"`
}

// usage counts a day's requests across all processes that share the state folder.
type usage struct {
	dir    string
	limit  int
	notify func(cause, message string)

	reserving sync.Mutex
	unsaved   atomic.Pointer[dayCount] // the count, while the file cannot be written
}

// today counts a missing or broken file, or another day's, as no requests.
func (u *usage) today(now time.Time) dayCount {
	today := dayCount{Day: now.Local().Format(time.DateOnly)}
	var saved dayCount
	if data, err := os.ReadFile(filepath.Join(u.dir, usageFile)); err == nil && json.Unmarshal(data, &saved) == nil && saved.Day == today.Day {
		today.Requests = max(0, saved.Requests)
	}
	if unsaved := u.unsaved.Load(); unsaved != nil && unsaved.Day == today.Day {
		today.Requests = max(today.Requests, unsaved.Requests)
	}
	return today
}

// spent reports whether the cap is reached. It also tells the user, since a caller that checks first never reaches reserve.
func (u *usage) spent(now time.Time) bool {
	if u.today(now).Requests < u.limit {
		return false
	}
	u.notify(capFailure, u.capped().notice())
	return true
}

func (u *usage) capped() *failure {
	return &failure{kind: capFailure, message: fmt.Sprintf("the daily cap of %d endpoint requests is reached; wait for midnight, or raise dailyRequestCap", u.limit)}
}

// reserve counts one request, unless the cap is reached.
func (u *usage) reserve(now time.Time) *failure {
	u.reserving.Lock()
	defer u.reserving.Unlock()
	var count dayCount
	allowed := sync.OnceValue(func() bool { // once, under the lock or else without it
		count = u.today(now)
		count.Requests++
		return count.Requests <= u.limit
	})
	path := filepath.Join(u.dir, usageFile)
	err := filelock.With(path+".lock", lockWait, func() error {
		if !allowed() {
			return nil
		}
		return atomicfile.WriteFile(path, bytes.NewReader(textutil.JSON(count)))
	})
	switch {
	case !allowed():
		return u.capped()
	case err == nil:
		u.unsaved.Store(nil)
	default:
		u.unsaved.Store(&count)
		u.notify("usage", fmt.Sprintf("%s cannot be written (%v); the daily cap now holds for each process on its own.", usageFile, err))
	}
	return nil
}
