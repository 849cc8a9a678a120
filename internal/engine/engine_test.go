package engine_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fast-opencode-compaction/internal/config"
	. "fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/engine"
	"fast-opencode-compaction/internal/judge/endpoint"
	"fast-opencode-compaction/internal/memory"
	"fast-opencode-compaction/internal/prune"
	"fast-opencode-compaction/internal/telemetry"
)

// store keeps its snapshots in a variable, so these tests use no file system.
type store struct {
	saved, committed engine.Snapshot
	views            chan engine.View
}

func (s *store) Load(*Conversation) (engine.State, []prune.Prune, bool) {
	return s.saved.State, s.committed.Prunes, false
}
func (s *store) Save(snapshot engine.Snapshot)                { s.saved = snapshot }
func (s *store) Commit(snapshot engine.Snapshot, _ time.Time) { s.committed = snapshot }
func (s *store) StoredView(memory.Spec) (engine.View, bool)   { return engine.View{}, false }
func (s *store) Steering() prune.Steering                     { return prune.Steering{} }

func (s *store) DrawView(engine.Snapshot, memory.Spec) <-chan engine.View {
	return s.views
}

// needless is a judge for which nothing is ever needed.
type needless struct{}

func (needless) Assess(_ *Conversation, scene prune.Scene) []prune.Assessment {
	return make([]prune.Assessment, len(scene.Candidates))
}

// driver plays a host.
type driver struct {
	engine.Config
	*engine.Engine
	store   *store
	conv    *Conversation
	moment  engine.Moment
	reports []engine.Report
}

func drive(change ...func(*engine.Config)) *driver {
	d := &driver{store: &store{views: make(chan engine.View, 1)}, conv: New(prompt("Audit the ledgers."))}
	d.moment = engine.Moment{Hook: engine.StepHook, Now: 1_800_000_000_000, Overhead: 10_000}
	d.Config = engine.Config{Options: config.Default(), Store: d.store, Judge: needless{}, Observer: func(r engine.Report) { d.reports = append(d.reports, r) }}
	for _, apply := range change {
		apply(&d.Config)
	}
	d.restart()
	return d
}

func (d *driver) restart() { d.Engine = engine.New(d.Config) }

func (d *driver) send(messages ...Message) engine.Plan {
	d.conv.Append(messages...)
	d.moment.Now += 10_000
	return d.Plan(d.conv, d.moment)
}

func (d *driver) last() engine.Report { return d.reports[len(d.reports)-1] }

// untilPruned takes steps until one is pruned, and gives its plan.
func (d *driver) untilPruned(t *testing.T, step func(n int) []Message) engine.Plan {
	for range 100 {
		if plan := d.send(step(len(d.conv.Steps))...); plan.Changed {
			return plan
		}
	}
	require.Fail(t, "nothing was pruned")
	return engine.Plan{}
}

func prompt(text string) Message {
	return Message{Role: User, Parts: []Part{{Kind: Text, Text: text}}}
}

func call(n int, id string) Part {
	return Part{Kind: ToolCall, CallID: id, Tool: "read", Text: fmt.Sprintf(`{"path":"ledger%d%s.txt"}`, n, id)}
}

func result(n int, id string) Part {
	return Part{Kind: ToolResult, CallID: id, Text: strings.Repeat(fmt.Sprintln("row of ledger", n, id), 300)}
}

// shapes gives a step of two parallel calls, as each family of wire formats holds it.
var shapes = map[string]func(n int) []Message{
	"a message for each result": func(n int) []Message {
		return []Message{{Role: Assistant, Parts: []Part{call(n, "a"), call(n, "b")}}, {Role: Tool, Parts: []Part{result(n, "a")}}, {Role: Tool, Parts: []Part{result(n, "b")}}}
	},
	"results in the user's role": func(n int) []Message {
		return []Message{{Role: Assistant, Parts: []Part{call(n, "a"), call(n, "b")}}, {Role: User, Parts: []Part{result(n, "a"), result(n, "b")}}}
	},
	"an item for each call": func(n int) []Message {
		return []Message{
			{Role: Assistant, Fragment: true, Parts: []Part{call(n, "a")}}, {Role: Assistant, Fragment: true, Parts: []Part{call(n, "b")}},
			{Role: Tool, Parts: []Part{result(n, "a")}}, {Role: Tool, Parts: []Part{result(n, "b")}},
		}
	},
}

var reads = shapes["a message for each result"]

func TestEveryShapeIsPrunedAlike(t *testing.T) {
	var tallies []telemetry.Counts
	for name, step := range shapes {
		d := drive(func(c *engine.Config) { c.Options.PreserveRecent = 0 })
		plan := d.untilPruned(t, step)
		assert.Len(t, d.conv.Calls, 2*len(d.conv.Steps), name)
		assert.Equal(t, 1, d.conv.Turns, name)

		removed := map[int]bool{}
		for _, edit := range plan.Edits {
			removed[edit.Message] = edit.Remove
		}
		for _, call := range d.conv.Calls {
			assert.Equal(t, removed[call.At.Message], removed[call.Result.Message], "%s: a call and its result go together", name)
		}
		tallies = append(tallies, d.last().State.Tally)
	}
	assert.Positive(t, tallies[0].Dropped)
	assert.Len(t, slices.Compact(tallies), 1)
}

func TestAPruneIsCommittedReportedAndRepeatedAfterARestart(t *testing.T) {
	d := drive()
	pruned := d.untilPruned(t, reads)
	report := d.last()
	assert.Equal(t, prune.Saving, report.Trigger)
	assert.True(t, report.CacheBroken)
	assert.Less(t, report.State.After, report.State.Before/2)
	assert.Len(t, d.store.committed.Conversation.Calls, len(d.conv.Calls), "the originals go with the prune")

	d.restart()
	assert.Equal(t, engine.Plan{Edits: pruned.Edits}, d.send(reads(100)...))
	assert.Empty(t, d.last().Trigger)
	assert.Less(t, d.last().CostAfter, d.last().CostBefore)
}

func TestOnlyAStepPrunes(t *testing.T) {
	d := drive()
	d.moment.Hook = engine.GenerateHook
	for n := range 60 {
		require.Empty(t, d.send(reads(n)...).Edits)
	}
	assert.Nil(t, d.store.saved.Conversation)
	d.moment.Hook = engine.StepHook
	assert.NotEmpty(t, d.send().Edits)
}

func TestAPruneForMoneyWaitsOneRequestForLateAnswers(t *testing.T) {
	var asked []*Call
	outcomes := make(chan endpoint.Outcome, 1)
	d := drive(func(c *engine.Config) {
		c.Endpoint = func(inquiry endpoint.Inquiry) <-chan endpoint.Outcome { asked = inquiry.Candidates; return outcomes }
	})
	for n := 0; asked == nil; n++ {
		require.Empty(t, d.send(reads(n)...).Edits)
	}
	wanted := asked[4]
	outcomes <- endpoint.Outcome{Requests: 1, Answers: map[Ref]prune.Answer{wanted.Key: {Call: 1, Result: 1}}}
	plan := d.send(reads(100)...)
	require.NotEmpty(t, plan.Edits)
	assert.False(t, slices.ContainsFunc(plan.Edits, func(e Edit) bool { return e.Place == wanted.Result && (e.Remove || e.Stub != "") }))
	assert.Equal(t, 1, d.last().Endpoint.Requests)
}

func TestALateViewComesWithALaterRequest(t *testing.T) {
	d := drive()
	d.conv = New(Message{Role: User, Synthetic: true, Checkpoint: true, Parts: []Part{{Kind: Text, Text: "Ledgers were read."}}})
	assert.Empty(t, d.send(prompt("Go on.")).Edits)

	d.store.views <- engine.View{Text: "the earlier history", Records: 9}
	plan := d.send(reads(0)...)
	require.Len(t, plan.Edits, 1)
	assert.Equal(t, Edit{Place: Place{Message: 1}, Insert: "the earlier history"}, plan.Edits[0])
	assert.True(t, plan.Changed)
	assert.Greater(t, d.last().State.After, d.last().State.Before, "the view is paid for")
	assert.False(t, d.send(reads(1)...).Changed)
}
