package telemetry

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"
)

// flushDelay gathers a burst of runs into one replacement of stats.json.
const flushDelay = time.Second

// Recorder writes the ledger and the totals. It is safe for concurrent use.
type Recorder struct {
	dir  string
	warn Warn

	flushing sync.Mutex // held through a flush, so that Close waits for one in progress

	mu      sync.Mutex // guards the rest
	pending Stats      // not yet in stats.json
	timer   *time.Timer
	started bool
	closed  bool
}

// Open creates the folder and an empty ledger. It never fails: warn, which may be nil, hears of each cause of
// trouble once, from any goroutine, and every later write tries again.
func Open(dir string, warn Warn) *Recorder {
	r := &Recorder{dir: dir, warn: func(string, string) {}}
	if warn != nil {
		r.warn = Once(warn)
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		r.warnOfWrite(err)
	} else if ledger, err := openLog(filepath.Join(dir, LedgerFile)); err != nil {
		r.warnOfWrite(err)
	} else {
		ledger.Close()
	}
	return r
}

// Record writes the run's ledger line, if it has one, and adds it to the totals. It waits for the disk, so call it
// after the reply.
func (r *Recorder) Record(run Run) {
	run.complete()
	if name := run.file(); name != "" {
		if err := appendLine(filepath.Join(r.dir, name), run.line()); err != nil {
			r.warnOfWrite(err)
		}
	}

	r.mu.Lock()
	r.pending.add(statsOf(&run))
	now := !r.started || r.closed
	r.started = true
	if !now && r.timer == nil {
		r.timer = time.AfterFunc(flushDelay, r.flush)
	}
	r.mu.Unlock()
	if now {
		r.flush()
	}
}

// Close writes the pending totals. A run that is recorded later is written at once.
func (r *Recorder) Close() {
	r.mu.Lock()
	r.closed = true
	r.mu.Unlock()
	r.flush()
}

func (r *Recorder) flush() {
	r.flushing.Lock()
	defer r.flushing.Unlock()

	r.mu.Lock()
	batch := r.pending
	r.pending = Stats{}
	if r.timer != nil {
		r.timer.Stop()
		r.timer = nil
	}
	r.mu.Unlock()
	if batch.Runs == 0 {
		return
	}

	aside, err := addToFile(filepath.Join(r.dir, StatsFile), batch)
	if aside != "" {
		r.warn("telemetry-stats", fmt.Sprintf("%s could not be read, so totals start again; the old file is %s", StatsFile, aside))
	}
	if err != nil {
		r.mu.Lock()
		r.pending.add(batch)
		r.mu.Unlock()
		r.warnOfWrite(err)
	}
}

// warnOfWrite has one cause for all files, since a full disk fails them all.
func (r *Recorder) warnOfWrite(err error) {
	r.warn("telemetry-write", fmt.Sprintf("cannot write telemetry (%v); pruning goes on, but the ledger will have gaps", err))
}

// Warn tells the user of trouble. The cause names its kind, and the message says what happened.
type Warn func(cause, message string)

// Once gives a Warn that passes on only the first message of each cause. It is safe for concurrent use.
func Once(warn Warn) Warn {
	var told sync.Map
	return func(cause, message string) {
		if _, again := told.LoadOrStore(cause, true); !again {
			warn(cause, message)
		}
	}
}
