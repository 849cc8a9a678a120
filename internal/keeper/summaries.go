package keeper

import (
	"context"
	"errors"
	"fmt"
	"time"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/memory"
)

// summaryPause keeps a broken model from using up the day's calls.
const summaryPause = 2 * time.Minute

// growTrees keeps the next view quick to draw, and has the summary model write what is new.
func (u *upkeep) growTrees(sessions []string) {
	if u.Options.Memory == "off" {
		return
	}
	for _, a := range u.archives.all() {
		for _, id := range sessions {
			if err := memory.Grow(u.ctx, a, id); !errors.Is(err, archive.ErrAbsent) && u.ctx.Err() == nil {
				u.archives.failed(a, err)
			}
		}
	}
	if u.Options.SummaryModel != "" && u.Generate != nil && !u.Options.DryRun && u.summarising.TryLock() {
		u.spawn(&u.chores, func() {
			defer u.summarising.Unlock()
			u.summarise(sessions)
		})
	}
}

func (u *upkeep) summarise(sessions []string) {
	disk, err := u.archives.disk()
	if err != nil {
		return // the cap is counted there
	}
	summariser := memory.Summariser{Usage: disk, DailyCap: u.Options.SummaryDailyCap, Now: time.Now,
		Generate: func(ctx context.Context, prompt string) (string, error) {
			return u.Generate(ctx, u.Options.SummaryModel, prompt)
		}}
	for _, a := range u.archives.all() {
		for _, id := range sessions {
			switch err := summariser.Run(u.ctx, a, id); {
			case err == nil:
				continue
			case u.ctx.Err() != nil:
			case errors.Is(err, memory.ErrCapped):
				u.warn("summary cap", fmt.Sprintf("The daily cap of %d calls to summaryModel is reached, so summaries are extracts until midnight. Raise summaryDailyCap for more.", u.Options.SummaryDailyCap))
			case errors.As(err, new(memory.ModelError)):
				u.warn("summary model", fmt.Sprintf("summaryModel %s failed (%v). Summaries are extracts until it works.", u.Options.SummaryModel, err))
				select {
				case <-u.ctx.Done():
				case <-time.After(summaryPause):
				}
			default:
				u.archives.failed(a, err)
			}
			return
		}
	}
}
