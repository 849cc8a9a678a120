package engine

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/prune"
)

// A command only changes the conversation's steering. The next request acts on that, so several commands make one edit, and a
// restart between them changes nothing. Their answers come from an Outlook.

// Outlook is the next request as far as it can be known. Nothing that is done to it is stored.
type Outlook struct {
	*prune.Planner
	Conversation *conversation.Conversation
	State        State
	Moment       prune.Moment
	Rewound      bool // the host has taken back steps of the last request
}

// Outlook looks ahead from the last request, or before the first from the store. Stretches are the messages as the host has
// recorded them, cut where it compacted. They tell what has happened since, and there may be none.
func (e *Engine) Outlook(now int64, store Store, stretches [][]conversation.Message) Outlook {
	messages := slices.Concat(stretches...)
	latest := 0
	if len(stretches) > 0 {
		latest = len(messages) - len(stretches[len(stretches)-1])
	}
	if e.conv != nil {
		c, rewound := e.conv, false
		if len(stretches) > 0 && !e.state.Compacting {
			c, rewound = e.continued(messages[latest:])
		}
		if c != nil {
			o := Outlook{e.planner.Copy(c), c, e.state, e.step, rewound}
			o.Moment.Now = now
			return o
		}
	}
	c := conversation.New(messages[latest:]...)
	state, prunes, inherited := store.Load(c)
	if inherited {
		state.Saved, state.Dry = 0, Saving{}
	}
	if from := slices.IndexFunc(messages, func(m conversation.Message) bool { return m.ID == state.From }); state.From != "" && from >= 0 && from != latest {
		c = conversation.New(messages[from:]...)
	}
	state.Steering = state.Steering.Newer(e.state.Steering)
	model := prune.Model{Window: state.Window}
	model.Provider, model.ID, _ = strings.Cut(state.Model, "/")
	binding := prune.Unbound
	if state.Stale > 0 {
		binding = prune.AllBound
	}
	planner := prune.NewPlanner(e.Options.For(state.Model), e.Judge, prunes)
	planner.Update(c, nil, binding, false)
	return Outlook{planner, c, state, planner.Moment(state.Meter, now, model, state.Ahead), e.conv != nil}
}

// continued gives the last request up to the newest message that the host's record has too, and from there that record, which
// has the reply and follows an undo. It gives nil if they share no message.
func (e *Engine) continued(recorded []conversation.Message) (_ *conversation.Conversation, rewound bool) {
	places := map[string]int{}
	for i, message := range recorded {
		places[message.ID] = i
	}
	start := 0
	if e.views.edits != nil {
		start = e.views.edits.Start
	}
	for end := len(e.conv.Messages) - 1; end >= start; end-- {
		message := &e.conv.Messages[end]
		if from, shared := places[message.ID]; shared && message.ID != "" {
			c := conversation.New()
			for _, entry := range e.conv.Messages[:end+1] {
				c.Append(entry.Message)
			}
			c.Append(recorded[from+1:]...)
			return c, rewound
		}
		rewound = rewound || message.Role == conversation.Assistant
	}
	return nil, true
}

// With gives the outlook under that steering, and reports whether the window would overrule it at once.
func (o Outlook) With(s prune.Steering) (_ Outlook, overruled bool) {
	o.Planner, o.State.Steering = o.Copy(o.Conversation), s
	if o.Steer(s, o.Moment) == "" || !o.Pressed(o.Moment) || !o.Due(o.Moment) {
		return o, false
	}
	decided := o.Propose(o.Moment).Decide(nil)
	o.Add(decided)
	return o, decided.Trigger != ""
}

// Tokens estimates the request's size.
func (o Outlook) Tokens() int { return o.Size(o.Moment) }

// Steer takes the user's wishes for the requests to come, unless it has newer ones. Storing them is up to the caller.
func (e *Engine) Steer(s prune.Steering) { e.state.Steering = e.state.Steering.Newer(s) }

// hasRoom reports whether the window can take all that the user has asked to have back.
func (e *Engine) hasRoom(moment prune.Moment) bool {
	if e.state.Steering.Time == 0 {
		return true
	}
	trial := e.planner.Copy(e.conv)
	return trial.Steer(e.state.Steering, moment) == "" || !trial.Pressed(moment)
}

// steer brings back what the user has asked for, and commits that.
func (e *Engine) steer(moment prune.Moment, deadline time.Time, between bool) {
	digest := e.planner.Request().Digest
	cause := e.planner.Steer(e.state.Steering, moment)
	if cause == "" {
		return
	}
	if e.commit(moment, deadline, digest, between) {
		e.next.Trigger = cmp.Or(e.next.Trigger, cause)
	}
}

// noteExtent stores which of the host's messages the request has as they are, for an outlook after a restart.
func (e *Engine) noteExtent(moment prune.Moment) {
	checkpoint, _ := e.conv.Checkpoint()
	from := checkpoint + 1
	e.state.From, e.state.Ahead = "", moment.Overhead
	if view := e.views.edits; view != nil {
		from, e.state.Ahead = max(from, view.Start), e.state.Ahead-view.Saved.Tokens
	}
	for i := 0; from > 0 && i < len(e.conv.Messages) && e.state.From == ""; i++ {
		if message := &e.conv.Messages[i]; i < from || message.ID == "" || message.Role == conversation.System {
			e.state.Ahead += message.Tokens
		} else {
			e.state.From = message.ID
		}
	}
}
