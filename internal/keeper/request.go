package keeper

import (
	"cmp"
	"crypto/rand"
	"slices"
	"time"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/importer/source"
	"fast-opencode-compaction/internal/prune"
)

// The hooks that a request can come from. Only a step prunes anew; the others repeat its edits.
const (
	StepHook       = "step"
	CompactionHook = "compaction"
	GenerateHook   = "generate"
)

const (
	replyBy    = 4200 * time.Millisecond // leaves time to answer before the shim gives up
	commitTime = 200 * time.Millisecond  // of that, what no wait for the endpoint may take
)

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
	Ephemeral bool        `json:"ephemeral"` // the host stores nothing of it, so neither do we
	File      string      `json:"file"`      // where the host keeps the conversation, if in a file of its own
	Leaf      string      `json:"leaf"`      // the entry of that file at which this branch ends
}

// Reply is the pruned request, as changes to the whole one.
type Reply struct {
	Resend   bool                 `json:"resend,omitempty"` // the kept messages are not here
	Revision string               `json:"revision,omitempty"`
	Patches  []conversation.Patch `json:"patches,omitzero"`  // nil when they are those of the request's revision
	Summary  string               `json:"summary,omitempty"` // answers a compaction in place of the model
}

// Request prunes one request, whose messages are the Keep that were kept and then these. It calls reply once, and only then
// writes what the reply does not depend on.
func (s *Service) Request(r Request, messages []conversation.Message, reply func(Reply)) {
	started := time.Now()
	live, release := s.acquire(r.Session)
	defer release()
	known := r.Revision != "" && r.Revision == live.revision
	if r.Keep > 0 && (!known || r.Keep > len(live.whole().Messages)) {
		reply(Reply{Resend: true})
		return
	}
	live.revision = "" // should this request panic, the next is sent whole
	live.ephemeral, live.stored = r.Ephemeral, source.Location{Session: r.Session, File: r.File, Leaf: r.Leaf}

	if s.overtaken(live, messages) {
		live.planner = nil
	}
	first := live.planner == nil
	rewound, reframed := s.follow(live, r, messages, started.Add(viewWait))
	if first {
		live.edits = s.edits(live)
	}
	moment := live.planner.Moment(live.state.Meter, r.Now, r.Model, conversation.Tokens(r.Overhead)+live.frame.tokens)
	live.noteRefetches()
	var trigger prune.Trigger
	if r.Hook == StepHook {
		live.moment = moment
		trigger, live.unsent = cmp.Or(s.plan(live, moment, started.Add(replyBy)), live.unsent), ""
	}

	edits := s.edits(live)
	edited := reframed || !slices.Equal(edits, live.edits)
	live.edits, live.revision = edits, rand.Text()
	answer := Reply{Revision: live.revision, Summary: s.summary(live, r, started.Add(replyBy))}
	switch {
	case s.Options.DryRun:
		answer.Patches = []conversation.Patch{}
	case first || edited || rewound || !known:
		answer.Patches = live.whole().Patches(s.Host, edits)
	}
	reply(answer)

	s.account(live, outcome{Request: r, moment: moment, trigger: trigger, rewound: rewound, edited: edited, took: time.Since(started)})
}

// follow brings the conversation and its view up to date. It reports whether the one did more than grow, and the other is new.
func (s *Service) follow(live *session, r Request, messages []conversation.Message, deadline time.Time) (rewound, reframed bool) {
	c, keep := live.whole(), max(0, r.Keep)
	held := len(c.Messages)
	var chain conversation.Ref
	if held > 0 {
		chain = c.Messages[held-1].Chain
	}
	c.Truncate(keep)
	c.Append(messages...)
	live.writer.rewind(keep)
	k, unchanged := cutOf(c, s.Options.Memory), keep
	if live.planner == nil {
		live.showFrom(k.start(), keep)
		s.load(live)
		unchanged = len(c.Messages)
	}
	reframed = s.remember(live, r, k, deadline)
	live.planner.Update(live.showFrom(live.frame.start(), unchanged) || keep < held)
	return keep < held && (len(c.Messages) < held || c.Messages[held-1].Chain != chain), reframed
}

func (s *Service) edits(live *session) []conversation.Edit {
	return live.frame.around(live.planner.Request().Edits)
}

// plan prunes if that is due, commits the prune, and says why it happened.
func (s *Service) plan(live *session, moment prune.Moment, deadline time.Time) prune.Trigger {
	late := live.collect(&moment)
	if live.forced {
		live.forced, moment.Forced, moment.Calls = false, prune.Manual, 0
	}
	if !live.planner.Due(moment) {
		return ""
	}
	s.save(live, moment.Now, nil) // the originals, while the judges think
	proposal := live.planner.Propose(moment)
	if !late && !s.ask(live, proposal, moment, deadline.Add(-commitTime)) {
		return ""
	}

	before := live.planner.Request()
	decided := proposal.Decide(live.answers)
	live.planner.Add(decided)
	if decided.Trigger == "" {
		return ""
	}
	live.answers = nil
	live.noteRemovals()
	select {
	case <-s.save(live, moment.Now, nil):
	case <-time.After(time.Until(deadline)):
		s.warn("slow archive", "The archive is slow or locked by another program. Pruning goes on, and is stored as soon as it can be.")
	}
	after := live.planner.Request()
	if slices.Equal(before.Edits, after.Edits) {
		return ""
	}
	if s.Options.PruneToast && !s.Options.DryRun && decided.Trigger != prune.Manual && after.Saved > before.Saved {
		whole := moment.Overhead + live.conv.Tokens
		s.Notify(Notice{Message: prunedMessage(whole-before.Saved, whole-after.Saved), Quiet: true})
	}
	return decided.Trigger
}
