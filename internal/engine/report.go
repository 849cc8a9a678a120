package engine

import (
	"cmp"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/judge/endpoint"
	"fast-opencode-compaction/internal/prune"
	"fast-opencode-compaction/internal/telemetry"
)

// Observer hears of each request once it is planned. It must not block.
type Observer func(Report)

// Report is the account of one request. Sizes are in tokens, and costs in uncached input tokens; both are estimates.
type Report struct {
	Hook  string
	Model prune.Model
	State State // after the request
	Calls int

	CostBefore, CostAfter float64 // without and with our edits
	CacheBroken           bool    // by our edits

	Trigger  prune.Trigger    // of a prune since the last request
	Unpruned int              // the size before that prune
	Rested   bool             // it came although the user had paused pruning, or undone the last
	Unpinned int              // pinned calls that it took
	Judge    string           // who made the newest decisions
	New      telemetry.Counts // calls that were pruned or fetched again for the first time

	Endpoint  endpoint.Outcome    // summed since the last request, without its answers
	LastError string              // the endpoint's
	Usage     *conversation.Usage // reported since the last request
}

func (e *Engine) account(hook string, moment prune.Moment, rewound, edited bool) {
	r := e.next
	e.next = Report{}
	if hook == StepHook {
		e.noteSent(moment, !rewound && !edited)
	}
	r.CostBefore, r.CostAfter = e.state.Charge(moment, moment.Overhead+e.conv.Tokens, e.planner.Size(moment), rewound, edited)
	dollars := (r.CostBefore - r.CostAfter) * moment.Model.Prices.Input / 1e6
	e.state.Saved += dollars - r.Endpoint.Cost
	e.state.PerStep = e.state.Gain(moment.Cache) * moment.Model.Prices.Input / 1e6
	e.state.Held = e.planner.Held()
	e.noteExtent(moment)
	if hook != GenerateHook {
		e.state.Compacting = hook == CompactionHook
	}
	if dry := &e.state.Dry; e.Options.DryRun {
		if dry.Dollars += dollars; hook != GenerateHook { // which is not listed
			dry.Requests, dry.Tokens = dry.Requests+1, dry.Tokens+e.state.Baseline()-e.state.After
		}
	}
	r.Hook, r.Model, r.State, r.Calls = hook, moment.Model, e.state, len(e.conv.Calls)
	r.CacheBroken, r.Judge, r.LastError = edited && !rewound && !moment.Cold, cmp.Or(e.planner.Judge(), "local"), e.advice.lastError
	if e.Observer != nil {
		e.Observer(r)
	}
	// The host makes generate requests unasked, which must not bring back a conversation that the user has had forgotten.
	if hook != GenerateHook {
		snapshot := e.Snapshot(moment.Now)
		snapshot.Report = &r
		e.Store.Save(snapshot)
	}
}

// countRefetches counts the re-runs and recalls that are new since the last request.
func (e *Engine) countRefetches() {
	was, now, fresh := e.state.Tally, e.planner.Tally(), &e.next.New
	fresh.RerunAfterDrop += max(0, now.RerunAfterDrop-was.RerunAfterDrop)
	fresh.RerunAfterTruncate += max(0, now.RerunAfterTruncate-was.RerunAfterTruncate)
	fresh.RecallAfterDrop += max(0, now.RecallAfterDrop-was.RecallAfterDrop)
	fresh.RecallAfterTruncate += max(0, now.RecallAfterTruncate-was.RecallAfterTruncate)
	e.state.Tally = now
}

// countRemovals counts the calls that a prune has just dropped or truncated for the first time.
func (e *Engine) countRemovals() {
	dropped, truncated := e.planner.Firsts()
	e.next.New.Dropped += dropped
	e.next.New.Truncated += truncated
}
