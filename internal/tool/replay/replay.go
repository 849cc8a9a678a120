// Package replay runs the planner over a recorded conversation and estimates what it would have saved and hidden.
package replay

import (
	"slices"

	"fast-opencode-compaction/internal/config"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/judge"
	"fast-opencode-compaction/internal/prune"
)

const (
	// Overhead stands for the system prompt and tools, which recordings lack.
	Overhead = 10_700
	stepMs   = 10_000 // for recordings without times
)

// Setup says how to replay.
type Setup struct {
	Options config.Options
	Model   prune.Model
	Judge   prune.Judge // nil for the built-in one
	Ask     Ask         // nil for no endpoint
}

// Side is the requests with or without pruning.
type Side struct {
	Bill        float64 `json:"bill"`   // in uncached input tokens
	Tokens      int     `json:"tokens"` // of all requests
	Peak        int     `json:"peak"`
	CacheBreaks int     `json:"cacheBreaks"`
	BlindSteps  int     `json:"blindSteps"`
	BlindEdits  int     `json:"blindEdits"`
}

// Score is the outcome of one replay, or the sum of several.
type Score struct {
	Conversations int  `json:"conversations"`
	Steps         int  `json:"steps"`
	Edits         int  `json:"edits"`
	Unpruned      Side `json:"unpruned"`
	Pruned        Side `json:"pruned"`
}

// Add adds another replay's score.
func (s *Score) Add(other Score) {
	s.Conversations, s.Steps, s.Edits = s.Conversations+other.Conversations, s.Steps+other.Steps, s.Edits+other.Edits
	s.Unpruned.add(other.Unpruned)
	s.Pruned.add(other.Pruned)
}

func (s *Side) add(o Side) {
	*s = Side{s.Bill + o.Bill, s.Tokens + o.Tokens, max(s.Peak, o.Peak), s.CacheBreaks + o.CacheBreaks, s.BlindSteps + o.BlindSteps, s.BlindEdits + o.BlindEdits}
}

// Run replays one conversation, a model step at a time. Both sides start afresh with each stretch.
func Run(setup Setup, stretches ...[]conversation.Message) (score Score) {
	for _, messages := range stretches {
		score.Add(runStretch(setup, messages))
	}
	score.Conversations = min(1, score.Steps)
	return score
}

func runStretch(setup Setup, messages []conversation.Message) Score {
	if setup.Judge == nil {
		setup.Judge = judge.New()
	}
	var score Score
	hindsight := judge.NewHindsight(messages)
	c := conversation.New()
	planner := prune.NewPlanner(setup.Options, setup.Judge, c, nil)
	var meter prune.Meter
	for index, next := range messages {
		if next.Role != conversation.Assistant || index == 0 {
			continue
		}
		c.Append(messages[len(c.Messages):index]...)
		planner.Update(false)
		now := max(meter.Time, next.Time)
		if next.Time == 0 {
			now += stepMs
		}
		moment, sent := planner.Moment(meter, now, setup.Model, Overhead), planner.Request().Edits
		if planner.Due(moment) {
			proposal := planner.Propose(moment)
			var answers map[conversation.Ref]prune.Answer
			if calls := proposal.Questions(); setup.Ask != nil && len(calls) > 0 {
				answers = setup.Ask(c, calls)
			}
			planner.Add(proposal.Decide(answers))
		}

		request := planner.Request()
		edited := !slices.Equal(sent, request.Edits)
		before, after := Overhead+c.Tokens, Overhead+c.Tokens-request.Saved
		unpruned, pruned := meter.Charge(moment, before, after, false, edited)
		miss := hindsight.Step(index, request.Edits)
		score.Add(Score{Steps: 1, Edits: one(miss.Edit), Unpruned: Side{Bill: unpruned, Tokens: before, Peak: before},
			Pruned: Side{pruned, after, after, one(edited && !moment.Cold), one(miss.Blind), one(miss.BlindEdit)}})
	}
	return score
}

func one(set bool) int {
	if set {
		return 1
	}
	return 0
}
