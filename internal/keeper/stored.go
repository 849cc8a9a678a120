package keeper

import (
	"time"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/engine"
	"fast-opencode-compaction/internal/memory"
)

// Stored is Prepare with only what the archive holds for the conversation, whose messages are all here. It asks no judge, writes
// nothing and leaves the live conversation alone, so it answers while that is stuck.
func (k *Keeper) Stored(x Exchange, r Request, messages []conversation.Message) Exchange {
	r, c, s := x.describe(r), conversation.New(messages...), newStore(k.shared, r.Session)
	if s.ephemeral = r.Ephemeral; r.Unnamed {
		s.stamp = stampOf(c)
	}
	e := engine.New(engine.Config{Options: k.Options.In(k.Directory), Store: readOnly{s}})
	plan := e.Plan(c, engine.Moment{Hook: engine.GenerateHook, Now: r.Now, Model: r.Model})
	state, _ := e.State()
	x.Revision, x.Offer, x.own, x.Patches = "", nil, state.System, c.Patches(x.api, plan.Edits)
	return x
}

type readOnly struct{ engine.Store }

func (readOnly) Save(engine.Snapshot)                                     {}
func (readOnly) Commit(engine.Snapshot, time.Time)                        {}
func (readOnly) DrawView(engine.Snapshot, memory.Spec) <-chan engine.View { return nil }
