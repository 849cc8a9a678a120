// Package replay runs the engine over a recorded conversation and estimates what it would have saved and hidden.
package replay

import (
	"slices"

	"fast-opencode-compaction/internal/config"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/engine"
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
	Options  config.Options
	Model    prune.Model
	Judge    prune.Judge     // nil for the built-in one
	Endpoint engine.Endpoint // nil for none
}

// Side is the requests with or without pruning.
type Side struct {
	Bill         float64 `json:"bill"`    // in uncached input tokens
	Dollars      float64 `json:"dollars"` // 0 for a model without prices
	Tokens       int     `json:"tokens"`  // of all requests
	Peak         int     `json:"peak"`
	CacheBreaks  int     `json:"cacheBreaks"`
	BlindSteps   int     `json:"blindSteps"`
	BlindEdits   int     `json:"blindEdits"`
	BlindReplies int     `json:"blindReplies"`
	MidTaskEdits int     `json:"midTaskEdits"`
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
	*s = Side{s.Bill + o.Bill, s.Dollars + o.Dollars, s.Tokens + o.Tokens, max(s.Peak, o.Peak), s.CacheBreaks + o.CacheBreaks, s.BlindSteps + o.BlindSteps, s.BlindEdits + o.BlindEdits, s.BlindReplies + o.BlindReplies, s.MidTaskEdits + o.MidTaskEdits}
}

// Run replays one conversation, a model step at a time. Both sides start afresh with each stretch.
func Run(setup Setup, stretches ...[]conversation.Message) (score Score) {
	for _, messages := range stretches {
		for len(messages) > 0 {
			messages = score.addStretch(setup, messages)
		}
	}
	score.Conversations = min(1, score.Steps)
	return score
}

// addStretch replays messages until even the pruned request fills the window. The host would compact there, so it gives the
// history that would follow: the newest prompt, and the steps still to come.
func (s *Score) addStretch(setup Setup, messages []conversation.Message) (rest []conversation.Message) {
	if setup.Judge == nil {
		setup.Judge = judge.New()
	}
	var last engine.Report
	price := setup.Model.Prices.Input / 1e6
	c, hindsight := conversation.New(), judge.NewHindsight(messages)
	setup.Options.DryRun = false // a replay is one anyway, and needs the edits
	e := engine.New(engine.Config{Options: setup.Options, Judge: setup.Judge, Endpoint: setup.Endpoint, Observer: func(r engine.Report) { last = r }})
	for index := range conversation.Requests(messages) {
		c.Append(messages[len(c.Messages):index]...)
		now := max(last.State.Time, messages[index].Time)
		if messages[index].Time == 0 {
			now += stepMs
		}
		plan := e.Plan(c, engine.Moment{Hook: engine.StepHook, Now: now, Model: setup.Model, Overhead: Overhead})
		miss, before, after := hindsight.Step(index, plan.Edits), last.State.Baseline(), last.State.After
		if ceiling := setup.Model.Ceiling(); ceiling > 0 && after > ceiling && len(c.Steps) > 0 {
			return append(newestPrompt(c), messages[index:]...)
		}
		s.Add(Score{Steps: 1, Edits: one(miss.Edit), Unpruned: Side{Bill: last.CostBefore, Dollars: last.CostBefore * price, Tokens: before, Peak: before},
			Pruned: Side{last.CostAfter, last.CostAfter * price, after, after, one(last.CacheBroken), one(miss.Blind), one(miss.BlindEdit), one(miss.BlindReply), one(plan.Changed && !c.BetweenTurns())}})
	}
	return nil
}

func newestPrompt(c *conversation.Conversation) []conversation.Message {
	for _, entry := range slices.Backward(c.Messages) {
		if entry.IsPrompt() {
			return []conversation.Message{entry.Message}
		}
	}
	return []conversation.Message{c.Messages[0].Message}
}

func one(set bool) int {
	if set {
		return 1
	}
	return 0
}
