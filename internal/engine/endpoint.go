package engine

import (
	"maps"
	"slices"
	"time"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/judge/endpoint"
	"fast-opencode-compaction/internal/prune"
)

// Endpoint starts to ask a decision endpoint, and gives the channel on which the outcome will arrive. It gives nil when the
// endpoint cannot be asked just now.
type Endpoint func(endpoint.Inquiry) <-chan endpoint.Outcome

// advice is what the endpoint has been asked, and what it has answered.
type advice struct {
	pending   <-chan endpoint.Outcome           // nil unless a question is in flight
	calls     int                               // how many of the conversation's first calls that covers
	deferred  prune.Trigger                     // the prune that waits for it
	answers   map[conversation.Ref]prune.Answer // not yet part of a prune
	lastError string
}

// LastError gives the kind of the endpoint's last failure, or "".
func (e *Engine) LastError() string { return e.advice.lastError }

// usesEndpoint reports whether there is an endpoint, and the options leave it in place for this model.
func (e *Engine) usesEndpoint(model prune.Model) bool {
	return e.Endpoint != nil && e.Options.For(model.Name()).Provider == e.Options.Provider
}

// ask consults the endpoint about a proposal, and reports whether to decide now. If the answers are late and the prune is
// only about money, it waits one request for them, since pruning twice would cost the cache twice.
func (e *Engine) ask(proposal *prune.Proposal, moment prune.Moment, deadline time.Time) bool {
	a := &e.advice
	if !e.usesEndpoint(moment.Model) || a.pending != nil {
		return true
	}
	calls := slices.DeleteFunc(proposal.Questions(), func(call *conversation.Call) bool {
		_, answered := a.answers[call.Key]
		return answered
	})
	if len(calls) == 0 {
		return true
	}
	a.pending = e.Endpoint(endpoint.Inquiry{Now: time.UnixMilli(moment.Now), Messages: e.conv.Messages, Calls: e.conv.Calls, Candidates: calls})
	a.calls = calls[len(calls)-1].Index + 1
	wait := min(time.Duration(e.current.WaitMs)*time.Millisecond, time.Until(deadline))
	if a.pending != nil && !e.receiveAnswers(time.Now().Add(wait)) && proposal.Trigger == prune.Saving {
		a.deferred = proposal.Trigger
	}
	return a.deferred == ""
}

// collectAnswers takes in answers that came after their request had gone. It reports whether they, or the end of the wait
// for them, make a prune due, and then changes the moment to say so.
func (e *Engine) collectAnswers(moment *prune.Moment) bool {
	a := &e.advice
	if !e.usesEndpoint(moment.Model) { // the conversation may have left the endpoint's models since it was asked
		e.receiveAnswers(time.Time{})
		a.deferred, a.answers = "", nil
		return false
	}
	if a.pending == nil {
		return false
	}
	trigger := a.deferred
	a.deferred = ""
	if e.receiveAnswers(time.Time{}) && trigger == "" && e.planner.Overrules(a.answers) {
		trigger = prune.Answers
	}
	if trigger != "" {
		moment.Forced, moment.Calls = trigger, a.calls
	}
	return trigger != ""
}

func (e *Engine) receiveAnswers(deadline time.Time) bool {
	a, spent := &e.advice, &e.next.Endpoint
	outcome, arrived := receive(a.pending, deadline)
	if !arrived {
		return false
	}
	if a.pending = nil; a.answers == nil {
		a.answers = map[conversation.Ref]prune.Answer{}
	}
	maps.Copy(a.answers, outcome.Answers)
	e.state.Requests += outcome.Requests
	spent.Requests += outcome.Requests
	spent.Cost += outcome.Cost
	spent.Stage, spent.Error, a.lastError = outcome.Stage, outcome.Error, outcome.Error
	return true
}
