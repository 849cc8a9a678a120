package keeper

import (
	"cmp"
	"crypto/rand"
	"slices"
	"time"

	"fast-opencode-compaction/internal/config"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/engine"
	"fast-opencode-compaction/internal/importer/source"
	"fast-opencode-compaction/internal/judge"
	"fast-opencode-compaction/internal/judge/endpoint"
	"fast-opencode-compaction/internal/prune"
	"fast-opencode-compaction/internal/recall"
)

// replyTime leaves time to answer before the shim gives up.
const replyTime = 4200 * time.Millisecond

// Request describes an outgoing request, less its messages.
type Request struct {
	Session   string      `json:"session"`
	Hook      string      `json:"hook"`
	Now       int64       `json:"now"`
	Model     prune.Model `json:"model"`
	Agent     string      `json:"agent"`
	Overhead  int         `json:"overhead"` // characters of system text and tool definitions
	Revision  string      `json:"revision"` // of the reply whose request shares the first Keep messages
	Keep      int         `json:"keep"`
	Missed    bool        `json:"missed"`    // the last request was sent without its reply
	Ephemeral bool        `json:"ephemeral"` // the host stores nothing of it, so neither do we
	File      string      `json:"file"`      // where the host keeps the conversation, if in a file of its own
	Leaf      string      `json:"leaf"`      // the entry of that file at which this branch ends

	Withheld   []string `json:"withheld"`   // those of our tools that the request does not offer
	ForkedFrom []string `json:"forkedFrom"` // the conversation of which this is a fork, and so on; nil if the host does not say
	System     *string  `json:"system"`     // the conversation's own system text as last sent, if the sidecar may not know it

	Format  conversation.Format `json:"-"` // of its messages, if not the keeper's
	Host    string              `json:"-"` // likewise
	Parent  string              `json:"-"` // of a subagent's conversation
	Unnamed bool                `json:"-"` // its session is from [Keeper.Recognize]
}

// Reply is the pruned request, as changes to the whole one.
type Reply struct {
	Resend   bool                 `json:"resend,omitempty"` // the kept messages are not here
	Revision string               `json:"revision,omitempty"`
	Patches  []conversation.Patch `json:"patches,omitzero"`  // nil when they are those of the request's revision
	Summary  string               `json:"summary,omitempty"` // answers a compaction in place of the model
	System   *string              `json:"system,omitempty"`  // the conversation's own system text; nil when it is that of the revision

	OwnSystem string `json:"-"` // the same, changed or not
}

// Request prunes one request, whose messages are the Keep that were kept and then these.
func (k *Keeper) Request(r Request, messages []conversation.Message) Reply {
	arrived := time.Now()
	k.announce(r.Model)
	l, release := k.live.acquire(r.Session)
	defer release()
	known, held := r.Revision != "" && r.Revision == l.revision, len(l.conv.Messages)
	if r.Keep > 0 && (!known || r.Keep > held) {
		return Reply{Resend: true}
	}
	l.revision, l.arrived = "", arrived // should this request panic, the next is sent whole
	keep := max(0, r.Keep)
	if known {
		restated := l.conv.Restate(keep, messages)
		keep, messages = keep+restated, messages[restated:]
	}
	l.conv.Truncate(keep)
	l.conv.Append(messages...)
	if l.overtaken(messages) {
		l.engine.Reload()
		known = false
	}
	from := origin{agent: r.Agent, host: r.Host, parent: r.Parent, ephemeral: r.Ephemeral, location: source.Location{Session: r.Session, File: r.File, Leaf: r.Leaf}}
	if r.Unnamed {
		from.stamp = stampOf(&l.conv)
		l.stamp.Store(new(from.stamp))
	}
	l.store.follow(&l.conv, keep, from)
	l.store.forkedFrom = r.ForkedFrom

	r.Model.CacheSeconds = cmp.Or(l.conv.CacheSeconds(), r.Model.CacheSeconds)
	before, started := l.engine.State()
	plan := l.engine.Plan(&l.conv, engine.Moment{
		Hook: r.Hook, Missed: r.Missed, Now: r.Now, Model: r.Model, Overhead: conversation.Tokens(r.Overhead), System: r.System, Deadline: arrived.Add(replyTime),
		NoRecall: slices.Contains(r.Withheld, recall.ToolName),
	})
	l.revision = rand.Text()
	reply := Reply{Revision: l.revision, Summary: plan.Summary}
	after, _ := l.engine.State()
	if reply.OwnSystem = after.System; !known || after.System != before.System {
		reply.System = new(after.System)
		if !started && after.System != "" && l.conv.IsNew() && r.Hook != engine.GenerateHook {
			l.store.Commit(l.engine.Snapshot(r.Now), arrived.Add(replyTime)) // nothing else could tell a restart what it was
		}
	}
	if plan.Changed || r.Keep < held || !known {
		reply.Patches = l.conv.Patches(cmp.Or(r.Format, k.Format), plan.Edits)
	}
	return reply
}

// overtaken reports whether another process has served the conversation since this one did. It reads the archive only when
// the new messages hold more than the one step that answers the last request.
func (l *live) overtaken(added []conversation.Message) bool {
	state, started := l.engine.State()
	steps := l.conv.Steps
	return started && len(steps) > 1 && steps[len(steps)-2].Message >= len(l.conv.Messages)-len(added) &&
		l.store.queue.idle() && l.store.state(l.store.id).Time > state.Time
}

func (k *Keeper) newLive(id string) *live {
	l := &live{store: newStore(k.shared, id)}
	cfg := engine.Config{Options: k.Options.In(k.Directory), Store: l.store, Judge: judge.New(), Observer: func(r engine.Report) { k.observe(l, r) }}
	if k.endpoint != nil {
		cfg.Endpoint = func(inquiry endpoint.Inquiry) <-chan endpoint.Outcome {
			inquiry.Session = id
			return k.ask(inquiry)
		}
	}
	l.engine = engine.New(cfg)
	return l
}

// announce tells the user of an endpoint that they did not name, with the first request that could go to it.
func (k *Keeper) announce(model prune.Model) {
	if options := k.Options.For(model.Name()); options.Provider != config.Local && options.Detection() != "" {
		k.announced.Do(func() { k.Notify(Notice{Message: options.Detection()}) })
	}
}

func (k *Keeper) ask(inquiry endpoint.Inquiry) <-chan endpoint.Outcome {
	if !k.endpoint.Ready(inquiry.Now) {
		return nil
	}
	outcome := make(chan endpoint.Outcome, 1)
	k.spawn(&k.chores, func() {
		defer close(outcome) // after a panic too
		outcome <- k.endpoint.Ask(k.ctx, inquiry)
	})
	return outcome
}
