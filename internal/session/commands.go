package session

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"fast-opencode-compaction/internal/prune"
)

// PruneNow prunes a conversation whatever the saving, and says what happened.
func (s *Service) PruneNow(id string, now int64) string {
	live, release := s.acquire(id)
	defer release()
	live.forced = true
	if live.planner == nil {
		return "The next request will be pruned."
	}
	moment := live.moment
	moment.Now = now
	whole, saved := moment.Overhead+live.conv.Tokens, live.planner.Request().Saved
	if s.plan(live, moment, time.Now().Add(replyBy)) == "" {
		return "Nothing more is worth pruning."
	}
	live.unsent = prune.Manual
	message := prunedMessage(whole-saved, whole-live.planner.Request().Saved)
	if s.Options.DryRun {
		message += " (dryRun: nothing is changed)"
	}
	return message
}

// Status describes a conversation in a few lines.
func (s *Service) Status(id string) string {
	s.flush(id)
	live, release := s.acquire(id)
	defer release()
	state := live.state
	if live.planner == nil {
		state = s.storedState(id)
	}
	judge := "Judge: built-in"
	if s.endpoint != nil {
		judge = fmt.Sprintf("Judge: %s, %d requests, last error: %s", s.Options.Provider, state.Requests, cmp.Or(live.lastError, "none"))
	}
	if state.Time == 0 {
		return "No request in this conversation yet.\n" + judge
	}
	tally := state.Tally
	lines := []string{
		fmt.Sprintf("Last request: about %s of %s tokens", thousands(state.After), thousands(state.Before)),
		fmt.Sprintf("Calls: %d dropped, %d truncated; %d recalled, %d run again", tally.Dropped, tally.Truncated,
			tally.RecallAfterDrop+tally.RecallAfterTruncate, tally.RerunAfterDrop+tally.RerunAfterTruncate),
		fmt.Sprintf("Saved: about $%.2f, net of cache rewrites", state.Saved),
		judge,
	}
	if state.After >= state.Before && state.Before < s.Options.ThresholdTokens {
		lines[1], lines = "Pruning starts at "+thousands(s.Options.ThresholdTokens)+" tokens", append(lines[:2], judge)
	}
	lines = append(lines, s.memoryStatus(live)...)
	if s.Options.DryRun {
		lines = append(lines, "dryRun: nothing is changed")
	}
	return strings.Join(lines, "\n")
}

func prunedMessage(before, after int) string {
	return fmt.Sprintf("Pruned the request from about %s to %s tokens", thousands(before), thousands(after))
}

func thousands(n int) string { return fmt.Sprintf("%dk", (n+500)/1000) }
