package importer

import (
	"context"
	"time"

	"fast-opencode-compaction/internal/archive"
)

// A writer in another process polls for the archive's lock every 100 ms, so back-to-back transactions would starve it.
const (
	workTime = 1500 * time.Millisecond
	restTime = 110 * time.Millisecond
)

// indexBatch is larger than a sidecar's, since each transaction leaves a segment that has to be merged later.
const indexBatch = 1 << 20

// pace leaves a running plugin its turns to write.
type pace struct{ since time.Time }

// rest is called between transactions.
func (p *pace) rest() {
	if p.since.IsZero() {
		p.since = time.Now()
	} else if time.Since(p.since) >= workTime {
		time.Sleep(restTime)
		p.since = time.Now()
	}
}

// Index brings the search indexes up to date, so that the first search need not. While that lasts, it tells progress how
// many records are left.
func Index(ctx context.Context, a *archive.Archive, progress func(left int)) error {
	for {
		stretch, cancel := context.WithTimeout(ctx, time.Second)
		err := a.Index(stretch, indexBatch)
		cutShort := err != nil && err == stretch.Err() && ctx.Err() == nil
		if cancel(); !cutShort {
			return err
		}
		left, err := a.Unindexed()
		if err != nil {
			return err
		}
		progress(left)
	}
}
