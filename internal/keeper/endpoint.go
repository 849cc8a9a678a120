package keeper

import (
	"maps"
	"slices"
	"time"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/judge/endpoint"
	"fast-opencode-compaction/internal/prune"
)

// asking is a conversation's dealings with the endpoint.
type asking struct {
	inquiry   *inquiry                          // in flight
	answers   map[conversation.Ref]prune.Answer // not yet part of a prune
	spent     endpoint.Outcome                  // since the last run in the ledger
	lastError string
}

type inquiry struct {
	done     chan struct{}
	outcome  endpoint.Outcome // set once done is closed
	calls    int              // how many of the conversation's first calls it covers
	deferred prune.Trigger    // the prune that waits for it
}

// ask consults the endpoint about a proposal, and reports whether to decide now. If the answers are late and the prune is
// only about money, it waits one request for them, since pruning twice would cost the cache twice.
func (s *Service) ask(live *session, proposal *prune.Proposal, moment prune.Moment, deadline time.Time) bool {
	now := time.UnixMilli(moment.Now)
	if s.endpoint == nil || live.inquiry != nil {
		return true
	}
	calls := slices.DeleteFunc(proposal.Questions(), func(call *conversation.Call) bool {
		_, answered := live.answers[call.Key]
		return answered
	})
	if len(calls) == 0 || !s.endpoint.Ready(now) {
		return true
	}

	question := endpoint.Inquiry{Session: live.id, Now: now, Messages: live.conv.Messages, Calls: live.conv.Calls, Candidates: calls}
	pending := &inquiry{done: make(chan struct{}), calls: calls[len(calls)-1].Index + 1}
	live.inquiry = pending
	s.spawn(&s.chores, func() {
		defer close(pending.done)
		pending.outcome = s.endpoint.Ask(s.ctx, question)
	})
	select {
	case <-pending.done:
		live.absorb()
	case <-time.After(min(time.Duration(s.Options.WaitMs)*time.Millisecond, time.Until(deadline))):
		if proposal.Trigger == prune.Saving {
			pending.deferred = proposal.Trigger
		}
	}
	return pending.deferred == ""
}

// collect takes in answers that came after their request had gone. It reports whether they, or the end of the wait for them,
// make a prune due, and then changes the moment to say so.
func (live *session) collect(moment *prune.Moment) bool {
	pending := live.inquiry
	if pending == nil {
		return false
	}
	trigger := pending.deferred
	pending.deferred = ""
	select {
	case <-pending.done:
		live.absorb()
		if trigger == "" && live.planner.Overrules(live.answers) {
			trigger = prune.Answers
		}
	default:
	}
	if trigger != "" {
		moment.Forced, moment.Calls = trigger, pending.calls
	}
	return trigger != ""
}

func (live *session) absorb() {
	outcome := live.inquiry.outcome
	live.inquiry = nil
	if live.answers == nil {
		live.answers = map[conversation.Ref]prune.Answer{}
	}
	maps.Copy(live.answers, outcome.Answers)
	live.state.Requests += outcome.Requests
	live.spent.Requests += outcome.Requests
	live.spent.Cost += outcome.Cost
	live.spent.Stage, live.spent.Error, live.lastError = outcome.Stage, outcome.Error, outcome.Error
}
