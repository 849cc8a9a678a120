package importer

import (
	"cmp"
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"fast-opencode-compaction/internal/archive"
)

// A commit writes every index page that it touched, so small transactions are slow; large ones keep a running plugin waiting.
const (
	groupRecords = 10_000
	groupBytes   = 16 << 20
)

// restTime lets in a writer of another process, which polls for the lock every 100 ms.
const restTime = 110 * time.Millisecond

type job struct {
	about archive.Conversation
	batch archive.Batch
	known bool // the archive had it before
}

// writer stores one group of conversations while the next is being read.
type writer struct {
	ctx     context.Context
	archive *archive.Archive
	dryRun  bool

	group          []job
	records, bytes int
	writing        errgroup.Group

	// Only the goroutine that is writing touches these.
	ended                              time.Time
	merged                             archive.Merged
	new, changed, unchanged, forgotten int
}

func (w *writer) add(j job) error {
	w.group, w.records = append(w.group, j), w.records+len(j.batch.Records)
	for _, record := range j.batch.Records {
		w.bytes += len(record.Input) + len(record.Text)
		for _, file := range record.Files {
			w.bytes += len(file.URI)
		}
	}
	if w.records < groupRecords && w.bytes < groupBytes {
		return nil
	}
	return w.flush()
}

func (w *writer) flush() error {
	group := w.group
	w.group, w.records, w.bytes = nil, 0, 0
	if err := w.writing.Wait(); err != nil || len(group) == 0 {
		return err
	}
	w.writing.Go(func() error { return w.write(group) })
	return nil
}

// wait stores all that has been added.
func (w *writer) wait() error { return cmp.Or(w.flush(), w.writing.Wait()) }

// finish stores the rest, and adds what was stored to the report.
func (w *writer) finish(report *Report) error {
	if err := w.wait(); err != nil {
		return err
	}
	report.New, report.Changed, report.Records = w.new, w.changed, w.merged
	if report.Unchanged += w.unchanged; w.forgotten > 0 {
		report.Skipped[Forgotten] += w.forgotten
	}
	return nil
}

var errDryRun = errors.New("dry run")

func (w *writer) write(group []job) error {
	time.Sleep(restTime - time.Since(w.ended))
	err := w.archive.Update(w.ctx, func(tx *archive.Tx) error {
		for _, j := range group {
			if err := w.store(tx, j); err != nil {
				return err
			}
		}
		if w.dryRun {
			return errDryRun
		}
		return nil
	})
	if w.ended = time.Now(); errors.Is(err, errDryRun) {
		return nil
	}
	return err
}

func (w *writer) store(tx *archive.Tx, j job) error {
	merged, err := Store(tx, j.about, j.batch)
	switch {
	case errors.Is(err, ErrForgotten): // since the import began
		w.forgotten++
	case err != nil:
		return err
	case !j.known:
		w.new++
	case merged != archive.Merged{}:
		w.changed++
	default:
		w.unchanged++
	}
	w.merged.Added += merged.Added
	w.merged.Updated += merged.Updated
	return nil
}
