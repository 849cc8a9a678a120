package engine

import (
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/memory"
	"fast-opencode-compaction/internal/prune"
)

// A view is paid for with every request, so it takes a small share of the size at which the host compacts, up to a limit.
const (
	autoTokens, autoShare     = 8000, 8
	alwaysTokens, alwaysShare = 32_000, 6
	assumedWindow             = 128_000
)

// pruneTime is the part of a request's time that a view may not take, so that there is some left to wait for an endpoint.
// A view that is late comes with a later request.
const pruneTime = 2200 * time.Millisecond

// View is a text that stands for a conversation's earlier history.
type View struct {
	Text    string
	Records int // how many it covers
}

// views holds the view that requests carry, and the newest that was asked for. They differ while that one is being drawn.
type views struct {
	sent, wanted placedView
	pending      <-chan View
	edits        *prune.View // for the one that is sent; nil for none
	digest       uint64      // of its text
}

type placedView struct {
	View
	boundary
}

// boundary is the point in a conversation up to which a view reaches. The zero value stands for no view.
type boundary struct {
	style      memory.Style
	before     conversation.Prefix // up to the newest checkpoint, or to the live turn
	checkpoint string              // its name, since two compactions can leave the same text
}

// View gives the view that the last request carried, which may be empty.
func (e *Engine) View() View { return e.views.sent.View }

// view gives the edits that put the right view into a request. Until that one is drawn, the last stays if it still can.
// A step that needs no new view does not use the store.
func (e *Engine) view(m Moment) *prune.View {
	c, v := e.conv, &e.views
	at := boundaryOf(c, e.Options.Memory)
	if at == (boundary{}) {
		*v = views{}
		return nil
	}
	budget := ViewBudget(at.style, m.Model)
	fits := func(view View) bool { return len(view.Text) <= budget || m.Model.Window == 0 }
	var deadline time.Time
	if v.wanted.boundary != at || !fits(v.wanted.View) {
		v.wanted, v.pending = placedView{boundary: at}, nil
		if stored, found := e.Store.StoredView(at.spec(c, budget)); found && fits(stored) {
			v.wanted.View = stored
		} else {
			v.pending, deadline = e.Store.DrawView(e.Snapshot(m.Now), at.spec(c, budget)), m.Deadline.Add(-pruneTime)
		}
	}
	if drawn, ready := receive(v.pending, deadline); ready {
		v.wanted.View, v.pending = drawn, nil
	}

	switch {
	case v.wanted.Text == "" && !v.sent.holds(c):
		v.sent, v.edits, v.digest = placedView{}, nil, 0
	case v.wanted.Text != "" && v.sent != v.wanted:
		v.sent, v.edits, v.digest = v.wanted, v.wanted.place(c), xxhash.Sum64String(v.wanted.Text)
	}
	return v.edits
}

// summary answers the host's compaction from the tree. It gives "" where the host's model should write it.
func (e *Engine) summary(m Moment) string {
	if m.Hook != CompactionHook || e.Options.Memory != "always" || e.Options.DryRun {
		return ""
	}
	spec := memory.Spec{Style: memory.Summary, Budget: ViewBudget(memory.Summary, m.Model)}
	view, _ := receive(e.Store.DrawView(e.Snapshot(m.Now), spec), m.Deadline)
	// Where the archive does not reach back past the last checkpoint, a view would lose what that holds.
	if checkpoint, _ := e.conv.Checkpoint(); checkpoint >= 0 && !view.reachesPast(e.conv, len(e.conv.Messages)) {
		return ""
	}
	return view.Text
}

// reachesPast reports whether the view covers more than the conversation's first messages hold.
func (v View) reachesPast(c *conversation.Conversation, messages int) bool {
	return v.Records > memory.Count(c.Records(0, messages))
}

// boundaryOf says where a conversation needs a view, under a setting of the memory option.
func boundaryOf(c *conversation.Conversation, setting string) boundary {
	checkpoint, name := c.Checkpoint()
	if setting == "always" {
		if at := turnStart(c); at > checkpoint+1 {
			return boundary{memory.Turn, c.Prefix(at), name}
		}
	}
	if setting == "off" || checkpoint < 0 || c.Messages[checkpoint].HoldsView() {
		return boundary{}
	}
	return boundary{memory.Removed, c.Prefix(checkpoint + 1), name}
}

// turnStart gives the message after the last finished reply that the user has answered, or 0. What the user writes while tools
// run starts no turn, since the model has yet to read their results.
func turnStart(c *conversation.Conversation) int {
	answered := false
	for i := len(c.Messages) - 1; i >= 0; i-- {
		switch entry := &c.Messages[i]; {
		case entry.Role == conversation.Tool || entry.Holds(conversation.ToolResult):
			answered = false
		case entry.IsPrompt():
			answered = true
		case entry.Role == conversation.Assistant && answered:
			return i + 1
		}
	}
	return 0
}

// holds reports whether the messages before the boundary are as they were, and leave the model something to answer.
func (b boundary) holds(c *conversation.Conversation) bool {
	_, name := c.Checkpoint()
	return c.Extends(b.before) && name == b.checkpoint && b.replaced() < len(c.Messages)
}

// replaced gives how many of the first messages a view takes the place of.
func (b boundary) replaced() int {
	if b.style == memory.Turn {
		return b.before.Length
	}
	return 0
}

func (b boundary) spec(c *conversation.Conversation, budget int) memory.Spec {
	uncovered := b.before.Length
	if b.style == memory.Removed {
		uncovered-- // the checkpoint itself
	}
	return memory.Spec{Style: b.style, Budget: budget, Before: c.FirstRecord(uncovered), Chain: b.before.Chain, Name: b.checkpoint}
}

// place gives the view's edits. Before a turn, it replaces all but the host's instructions and summary.
func (v placedView) place(c *conversation.Conversation) *prune.View {
	at := v.before.Length
	placed := &prune.View{Start: v.replaced(), Saved: conversation.Size{}.Minus(conversation.TextSize(len(v.Text)))}
	insert := conversation.Edit{Place: conversation.Place{Message: at}, Insert: v.Text, Needs: [2]int{0, at - 1}}
	if v.style == memory.Turn {
		insert.Needs[1]++ // without the turn's first message, nothing would be left to answer
	}
	for i := range placed.Start {
		entry := &c.Messages[i]
		// An older view goes only if this one reaches back past it, which it cannot once the archive has lost that part.
		if (entry.Role == conversation.System || entry.Synthetic) && !(entry.HoldsView() && v.reachesPast(c, at)) {
			continue
		}
		insert.Message = min(insert.Message, i)
		placed.Saved = placed.Saved.Plus(entry.Size)
		placed.Edits = append(placed.Edits, conversation.Edit{Place: conversation.Place{Message: i}, Remove: true, Needs: insert.Needs})
	}
	placed.Edits = slices.Insert(placed.Edits, 0, insert)
	return placed
}

// ViewBudget gives the most bytes that a view may take.
func ViewBudget(style memory.Style, model prune.Model) int {
	if model.Window == 0 {
		model.Window = assumedWindow
	}
	tokens := min(alwaysTokens, model.Ceiling()/alwaysShare)
	if style == memory.Removed {
		tokens = min(autoTokens, model.Ceiling()/autoShare)
	}
	return max(memory.LeastBudget, tokens*conversation.BytesPerToken)
}
