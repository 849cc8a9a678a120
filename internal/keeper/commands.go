package keeper

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"fast-opencode-compaction/internal/prune"
	"fast-opencode-compaction/internal/recall"
	"fast-opencode-compaction/internal/tool/report"
)

const memoryUsage = `/memory status: what pruning has saved in this conversation
/memory search QUERY: search this project's conversations, notes and commits
/memory zoom ID: an original, or a summary's two halves; with no id, the view that the model has
A long answer ends with an offset=N to add for its next page.`

// memoryArguments matches any text, as a verb, a subject and an offset.
var memoryArguments = regexp.MustCompile(`(?s)^(\S*)\s*(.*?)(?:\s+offset=(\d{1,9}))?$`)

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
	s.flush(id, time.After(storeWait))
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
	lines := []string{"Last request: about " + thousands(state.After) + " tokens"}
	if state.After < state.Before { // a view can make it larger
		lines[0] = fmt.Sprintf("Last request: about %s tokens before pruning, %s after", thousands(state.Before), thousands(state.After))
	}
	if tally := state.Tally; tally == (prune.Tally{}) && state.Before < s.Options.ThresholdTokens {
		lines = append(lines, "Pruning starts at "+thousands(s.Options.ThresholdTokens)+" tokens")
	} else {
		lines = append(lines, fmt.Sprintf("Calls: %d dropped, %d truncated; %d recalled, %d run again", tally.Dropped, tally.Truncated,
			tally.RecallAfterDrop+tally.RecallAfterTruncate, tally.RerunAfterDrop+tally.RerunAfterTruncate))
	}
	if state.Saved != 0 { // a subscription or a local model lists no prices
		lines = append(lines, "Saved: about "+report.Dollars(state.Saved)+", net of cache rewrites")
	}
	lines = append(lines, judge)
	lines = append(lines, s.memoryStatus(live)...)
	if s.Options.DryRun {
		lines = append(lines, "dryRun: nothing is changed")
	}
	return strings.Join(lines, "\n")
}

// Memory answers the memory command, with what the model's recall tool would give.
func (s *Service) Memory(id, arguments string) (string, error) {
	words := memoryArguments.FindStringSubmatch(strings.TrimSpace(arguments))
	verb, subject := words[1], words[2]
	var request recall.Request
	request.Offset, _ = strconv.Atoi(words[3]) // 0 when there is none
	switch {
	case verb == "" || verb == "status":
		return s.Status(id), nil
	case verb == "search" && subject != "":
		request.Query, request.Scope = subject, recall.ProjectScope
	case verb == "zoom" && subject != "":
		request.ID = subject
	case verb == "zoom":
		return s.viewInForce(id), nil
	default:
		return memoryUsage, nil
	}
	reply, err := s.Recall(id, request)
	for _, file := range reply.Files {
		reply.Text += "\n[attachment: " + file.Mime + "]"
	}
	return strings.TrimSpace(reply.Text), err
}

func (s *Service) viewInForce(id string) string {
	live, release := s.acquire(id)
	defer release()
	if live.frame.at == 0 {
		return "No view of earlier history has been sent yet. Give an id from /memory search."
	}
	return live.frame.edits[0].Insert
}

func prunedMessage(before, after int) string {
	return fmt.Sprintf("Pruned the request from about %s to %s tokens", thousands(before), thousands(after))
}

func thousands(n int) string { return fmt.Sprintf("%dk", (n+500)/1000) }
