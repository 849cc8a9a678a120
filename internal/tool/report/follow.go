package report

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"fast-opencode-compaction/internal/telemetry"
)

// Follow shows a report now, and a new one whenever the ledger has changed, until ctx ends or show fails. Each is
// built afresh: the ledger is small, and so rotation, truncation and deletion need no care.
func Follow(ctx context.Context, dir string, by Grouping, interval time.Duration, show func(*Report) error) error {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		shown := stampsOf(dir)
		r, err := Build(dir, by)
		if err != nil {
			return err
		}
		if err := show(r); err != nil {
			return err
		}
		for changed := false; !changed; changed = stampsOf(dir) != shown {
			select {
			case <-ctx.Done():
				return nil
			case <-ticker.C:
			}
		}
	}
}

type stamp struct{ size, modified int64 }

func stampsOf(dir string) (stamps [2]stamp) {
	for i, name := range []string{telemetry.LedgerFile, telemetry.OverheadFile} {
		if info, err := os.Stat(filepath.Join(dir, name)); err == nil {
			stamps[i] = stamp{info.Size(), info.ModTime().UnixNano()}
		}
	}
	return stamps
}
