package keeper

import (
	"context"
	"errors"
	"fmt"
	"time"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/memory"
)

// summaryPause keeps a broken model from using up the day's calls.
const summaryPause = 2 * time.Minute

// growTrees keeps the next view quick to draw, and has the summary model write what is new.
func (s *Service) growTrees(sessions []string) {
	if s.Options.Memory == "off" {
		return
	}
	for _, a := range s.storage.all() {
		for _, id := range sessions {
			if err := memory.Grow(s.ctx, a, id); !errors.Is(err, archive.ErrAbsent) && s.ctx.Err() == nil {
				s.storage.failed(a, err)
			}
		}
	}
	if s.Options.SummaryModel != "" && s.Generate != nil && !s.Options.DryRun && s.summarising.TryLock() {
		s.spawn(&s.chores, func() {
			defer s.summarising.Unlock()
			s.summarise(sessions)
		})
	}
}

func (s *Service) summarise(sessions []string) {
	disk, err := s.storage.disk()
	if err != nil {
		return // the cap is counted there
	}
	summariser := memory.Summariser{Usage: disk, DailyCap: s.Options.SummaryDailyCap, Now: time.Now,
		Generate: func(ctx context.Context, prompt string) (string, error) {
			return s.Generate(ctx, s.Options.SummaryModel, prompt)
		}}
	for _, a := range s.storage.all() {
		for _, id := range sessions {
			switch err := summariser.Run(s.ctx, a, id); {
			case err == nil:
				continue
			case s.ctx.Err() != nil:
			case errors.Is(err, memory.ErrCapped):
				s.warn("summary cap", fmt.Sprintf("The daily cap of %d calls to summaryModel is reached, so summaries are extracts until midnight. Raise summaryDailyCap for more.", s.Options.SummaryDailyCap))
			case errors.As(err, new(memory.ModelError)):
				s.warn("summary model", fmt.Sprintf("summaryModel %s failed (%v). Summaries are extracts until it works.", s.Options.SummaryModel, err))
				select {
				case <-s.ctx.Done():
				case <-time.After(summaryPause):
				}
			default:
				s.storage.failed(a, err)
			}
			return
		}
	}
}

// memoryStatus describes the view and the summary model's day, where there are any.
func (s *Service) memoryStatus(live *session) (lines []string) {
	if live.frame.at > 0 {
		lines = append(lines, fmt.Sprintf("Memory: %d earlier records in a view of about %s tokens", live.frame.records, thousands(len(live.frame.edits[0].Insert)/conversation.BytesPerToken)))
	}
	if disk, err := s.storage.disk(); err == nil && s.Options.SummaryModel != "" {
		usage, err := disk.SummaryUsage(memory.Day(time.Now()))
		s.storage.failed(disk, err)
		lines = append(lines, fmt.Sprintf("Summaries: %s, %d of %d calls today, %d failed, about %s tokens sent",
			s.Options.SummaryModel, usage.Calls, s.Options.SummaryDailyCap, usage.Failed, thousands(usage.Sent/conversation.BytesPerToken)))
	}
	return lines
}
