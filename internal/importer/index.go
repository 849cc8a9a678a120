package importer

import (
	"context"
	"time"

	"fast-opencode-compaction/internal/archive"
)

// indexBatch is larger than a sidecar's, since each transaction leaves a segment that has to be merged later.
const indexBatch = 4 << 20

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
