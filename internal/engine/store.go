package engine

import (
	"time"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/memory"
	"fast-opencode-compaction/internal/prune"
	"fast-opencode-compaction/internal/telemetry"
)

// commitTime is the part of a request's time that is kept for the commit, however slow the endpoint is.
const commitTime = 200 * time.Millisecond

// Store keeps one conversation. It deals with its own failures, since a request must go on whatever becomes of the disk.
type Store interface {
	// Load gives what was saved for c or, with inherited, for the conversation that c was forked from.
	Load(c *conversation.Conversation) (_ State, _ []prune.Prune, inherited bool)
	// Steering gives the user's wishes as stored, which another process may have changed.
	Steering() prune.Steering
	// Save stores a snapshot, and need not wait for that.
	Save(Snapshot)
	// Commit stores a snapshot, and waits for that until the deadline.
	Commit(_ Snapshot, deadline time.Time)
	// StoredView finds the view that an earlier request carried.
	StoredView(memory.Spec) (View, bool)
	// DrawView stores a snapshot and then a view of it. The view is empty after a failure.
	DrawView(Snapshot, memory.Spec) <-chan View
}

// State is stored with each request, so that a restart goes on where the last process stopped.
type State struct {
	prune.Meter
	Edits uint64 `json:"edits,string"` // the digest of the last request's
	Reasoning
	Window   int              `json:"window,omitempty"` // of the last step's model
	System   string           `json:"system,omitempty"` // the conversation's own system text, which never changes
	Tally    telemetry.Counts `json:"tally"`
	Requests int              `json:"requests"`     // to the endpoint
	Saved    float64          `json:"saved"`        // dollars, estimated
	Dry      Saving           `json:"dry,omitzero"` // the part of the conversation's saving that dryRun has forgone

	Steering   prune.Steering `json:"steering,omitzero"`
	Heeded     int64          `json:"heeded,omitempty"`     // the Time of the steering that the last request acted on
	Held       int            `json:"held,omitempty"`       // steps for which an undo still holds prunes back
	PerStep    float64        `json:"perStep,omitempty"`    // dollars that each further step adds to Saved
	From       string         `json:"from,omitempty"`       // the first message after any checkpoint or view
	Ahead      int            `json:"ahead,omitempty"`      // tokens of the overhead, and of all before that message
	Compacting bool           `json:"compacting,omitempty"` // the last request was for the host's compaction
}

// Saving is what pruning saves on some requests, by our estimates.
type Saving struct {
	Requests int     `json:"requests"`
	Tokens   int     `json:"tokens"`
	Dollars  float64 `json:"dollars"` // before the endpoint's cost, which a dry run pays too
}

// Snapshot is a conversation at one moment. Later requests leave it as it is, so another goroutine may read it.
type Snapshot struct {
	Conversation *conversation.Conversation
	Time         int64
	State        State
	Prunes       []prune.Prune
	Lists        []conversation.Record // what the ids of its folds stand for
	Report       *Report               // of the request that it follows, if it is to be listed
}

// Snapshot gives the conversation as of the last request, which there must have been.
func (e *Engine) Snapshot(now int64) Snapshot {
	return Snapshot{Conversation: e.conv.Snapshot(), Time: now, State: e.state, Prunes: e.planner.Prunes(), Lists: e.planner.Request().Lists}
}

// State gives the state after the last request, and whether there has been one.
func (e *Engine) State() (State, bool) { return e.state, e.conv != nil }

// Reload has the next request read the store again, because another process has served the conversation.
func (e *Engine) Reload() { e.conv = nil }

func (e *Engine) load(c *conversation.Conversation) {
	state, prunes, inherited := e.Store.Load(c)
	defer e.Steer(e.state.Steering) // the store may not have taken it
	e.state, e.planner = state, prune.NewPlanner(e.Options, e.Judge, prunes)
	if inherited { // the parent's cache serves the fork too, and its re-runs are in the totals already
		e.planner.Update(c, nil, prune.Unbound, false)
		e.state = State{Meter: state.Meter, Edits: state.Edits, Reasoning: state.Reasoning, System: state.System, Tally: e.planner.Tally(), Steering: state.Steering}
	}
}

type noStore struct{ Store }

func (noStore) Load(*conversation.Conversation) (State, []prune.Prune, bool) {
	return State{}, nil, false
}
func (noStore) Steering() prune.Steering   { return prune.Steering{} }
func (noStore) Save(Snapshot)              {}
func (noStore) Commit(Snapshot, time.Time) {}
