// Package engine turns one request of a conversation into a plan: the edits with which it should be sent.
//
// It opens no file, starts no goroutine and knows no host. Its store, judges and observer are handed to it, so the same
// code serves a live conversation and the replay of a recorded one.
package engine

import (
	"cmp"
	"time"

	"fast-opencode-compaction/internal/config"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/prune"
)

// Config is all that an Engine works with.
type Config struct {
	Options  config.Options
	Store    Store // nil to store nothing, and draw no views
	Judge    prune.Judge
	Endpoint Endpoint // nil for none
	Observer Observer // may be nil
}

// The hooks that a request can come from. Only a step prunes anew; the others repeat its edits.
const (
	StepHook       = "step"
	CompactionHook = "compaction"
	GenerateHook   = "generate"
)

// Moment is all that matters about a request besides its messages.
type Moment struct {
	Hook     string
	Missed   bool  // the last request went without its plan, so the model may have seen another history
	NoRecall bool  // the request does not offer the recall tool
	Now      int64 // Unix milliseconds, by the host's clock
	Model    prune.Model
	Overhead int       // tokens of system text and tool definitions
	System   *string   // the conversation's own system text as the host last sent it, if it says
	Deadline time.Time // after which the engine waits for neither its store nor its endpoint
}

// Plan says how to send a request.
type Plan struct {
	Edits   []conversation.Edit
	Changed bool   // the edits are not those of the last request
	Summary string // answers a compaction in place of the model
}

// Engine plans the requests of one conversation. It is not safe for concurrent use.
type Engine struct {
	Config
	conv    *conversation.Conversation // nil until the first request
	seen    conversation.Prefix        // all messages of the last request
	current config.Options             // for the model of the last step
	planner *prune.Planner
	step    prune.Moment // of the last step
	state   State
	forced  bool // the user asked for a prune that has to wait for a request
	unsaved bool // this request has made reasoning stale, which a restart must know
	views   views
	advice  advice
	usage   usage
	next    Report // what has happened since the last report
}

// New gives an engine that reads its store with the first request.
func New(cfg Config) *Engine {
	if cfg.Store == nil {
		cfg.Store, cfg.Options.Memory = noStore{}, "off"
	}
	return &Engine{Config: cfg}
}

// Plan decides how to send c. Any prune is committed before it returns.
func (e *Engine) Plan(c *conversation.Conversation, m Moment) Plan {
	first := e.conv == nil
	if first || m.Hook == StepHook { // other requests repeat a step's edits, whatever their model
		e.current = e.Options.For(m.Model.Name())
	}
	if first {
		e.load(c)
	}
	rewound := !c.Extends(e.seen)
	e.conv, e.seen = c, c.Prefix(len(c.Messages))
	e.planner.Configure(e.current)
	e.planner.Update(c, e.view(m), e.binding(m.Model), rewound)
	e.settleSystem(m.System)
	e.checkReasoning(m)
	e.learn()

	moment := e.planner.Moment(e.state.Meter, m.Now, m.Model, m.Overhead+conversation.Tokens(len(e.state.System)))
	moment.NoRecall = m.NoRecall
	e.countRefetches()
	if first || m.Hook == StepHook {
		e.step = moment
	}
	if m.Hook == CompactionHook || c.BetweenTurns() || e.planner.Due(moment) { // any other step does not use the store
		e.Steer(e.Store.Steering())
	}
	// A generate request only reads the cache that the last one left, and no prune makes room in a compaction.
	if m.Hook == StepHook || m.Hook == CompactionHook && e.hasRoom(moment) {
		e.steer(moment, m.Deadline, false)
		e.state.Heeded = e.state.Steering.Time
	}
	if m.Hook == StepHook {
		e.state.Window = m.Model.Window
		e.prune(moment, m.Deadline, false)
	}
	if e.unsaved { // no prune has stored it along with itself
		e.Store.Commit(e.Snapshot(m.Now), m.Deadline)
	}

	request := e.planner.Request()
	plan := Plan{Edits: request.Edits, Changed: request.Digest != e.state.Edits || request.Stale != e.state.Stale, Summary: e.summary(m)}
	if e.Options.DryRun {
		plan.Edits = nil
	}
	e.state.Edits, e.state.Stale = request.Digest, request.Stale
	e.account(m.Hook, moment, rewound, plan.Changed)
	return plan
}

// PruneNow prunes whatever the saving, and gives the request's size before and after. Before the first request, or the
// first since a compaction, it only notes the wish, and gives zeros.
func (e *Engine) PruneNow(now int64, deadline time.Time) (before, after int) {
	if e.forced = true; e.conv == nil || e.state.Compacting {
		return 0, 0
	}
	moment := e.step
	moment.Now = now
	if prunes := e.planner.Prunes(); len(prunes) > 0 { // an undo names a prune by its time
		moment.Now = max(now, prunes[len(prunes)-1].Time+1)
	}
	e.state.Steering = e.state.Steering.At(now) // a command that no request has followed
	e.steer(moment, deadline, true)
	before = e.planner.Size(moment)
	e.prune(moment, deadline, true)
	return before, e.planner.Size(moment)
}

// PruneNext says whether to prune the next step whatever the saving, and reports whether that was the wish so far.
func (e *Engine) PruneNext(wanted bool) (was bool) {
	was, e.forced = e.forced, wanted
	return was
}

// CanRecall reports whether the last step offered the recall tool.
func (e *Engine) CanRecall() bool { return !e.step.NoRecall }

// prune asks the judges if a prune is due, and commits what they decide.
func (e *Engine) prune(moment prune.Moment, deadline time.Time, between bool) {
	late := e.collectAnswers(&moment)
	if e.forced {
		e.forced, moment.Forced, moment.Calls = false, prune.Manual, 0
	}
	if !e.planner.Due(moment) {
		return
	}
	e.Store.Save(e.Snapshot(moment.Now)) // the originals, while the judges think
	proposal := e.planner.Propose(moment)
	if !late && !e.ask(proposal, moment, deadline.Add(-commitTime)) {
		return
	}

	size, digest, resting := e.planner.Size(moment), e.planner.Request().Digest, e.planner.Resting()
	decided := proposal.Decide(e.advice.answers)
	if e.planner.Add(decided); decided.Trigger == "" {
		return
	}
	e.advice.answers = nil
	e.countRemovals()
	if !e.commit(moment, deadline, digest, between) {
		return
	}
	r := &e.next
	r.Trigger, r.Unpruned, r.Rested = decided.Trigger, cmp.Or(r.Unpruned, size), resting && decided.Trigger == prune.Window
	for _, decision := range decided.Decisions {
		if decision.Overruled > 0 {
			r.Unpinned++
		}
	}
}

// commit stores what the planner has just been given, and reports whether the request's edits no longer have that digest.
func (e *Engine) commit(moment prune.Moment, deadline time.Time, digest uint64, between bool) (edited bool) {
	edited = e.planner.Request().Digest != digest
	// Between requests, the model may have written a step that we have yet to see, under the history as it was.
	e.state.Invalid, e.state.Tally = e.state.Invalid || between && edited, e.planner.Tally()
	e.unsaved = false
	e.Store.Commit(e.Snapshot(moment.Now), deadline)
	return edited
}

// receive waits for a value until the deadline. One that is there already is taken even when the deadline has passed.
func receive[T any](from <-chan T, deadline time.Time) (value T, ok bool) {
	select {
	case value = <-from:
		return value, true
	default:
	}
	if wait := time.Until(deadline); wait > 0 {
		select {
		case value = <-from:
			return value, true
		case <-time.After(wait):
		}
	}
	return value, false
}
