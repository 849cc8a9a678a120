package keeper

import (
	"errors"
	"time"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/memory"
)

// viewWait leaves a request the time to wait for an endpoint too. A view that takes longer comes with a later request.
const viewWait = 2 * time.Second

// remembering is a conversation's dealings with its memory.
type remembering struct {
	history *conversation.Conversation // all the host's messages, where session.conv holds the live turn alone; else nil
	start   int                        // where in history session.conv starts
	frame   frame                      // in force
	wanted  *drawing                   // the newest view that was asked for
	takenIn *string                    // the name of the checkpoint up to which the stored history has been read
	missed  bool                       // that history could not be read or stored; only the writer's jobs touch this
}

// drawing is a view, or the promise of one.
type drawing struct {
	cut
	done chan struct{}
	view archive.View // set once done is closed; empty after a failure
}

// whole gives the conversation as the host has it.
func (live *session) whole() *conversation.Conversation {
	if live.history != nil {
		return live.history
	}
	return &live.conv
}

// showFrom has the planner see the history from start on, of which the first keep messages are as they were. It reports whether
// what the planner sees has done more than grow.
func (live *session) showFrom(start, keep int) (rewound bool) {
	if live.history == nil {
		return false
	}
	if keep = max(0, keep-start); start != live.start {
		keep = 0
	}
	rewound, live.start = keep < len(live.conv.Messages), start
	live.conv.Truncate(keep)
	for _, entry := range live.history.Messages[start+len(live.conv.Messages):] {
		live.conv.Append(entry.Message)
	}
	return rewound
}

// remember puts the view for a cut into force, and reports whether it is one that no request has carried. Until there is one,
// the last stays if it can. A step that needs no new view does no I/O.
func (s *Service) remember(live *session, r Request, k cut, deadline time.Time) (fresh bool) {
	c := live.whole()
	if checkpoint, name := lastCheckpoint(c); live.takenIn == nil || *live.takenIn != name {
		if live.takenIn == nil {
			s.catchUpOnCommits(live)
		}
		live.takenIn = &name
		s.takeIn(live, checkpoint)
	}
	budget := viewBudget(k.style, r.Model)
	fits := func(view archive.View) bool { return len(view.Text) <= budget || r.Model.Window == 0 }
	if k.at > 0 && (live.wanted == nil || live.wanted.cut != k || live.wanted.ready() && !fits(live.wanted.view)) {
		spec := memory.Spec{Session: live.id, Style: k.style, Budget: budget, Before: k.firstUncovered(c), Chain: k.chain, Name: k.checkpoint}
		if view, found := s.frozen(spec); found && fits(view) {
			live.wanted = &drawing{k, make(chan struct{}), view}
			close(live.wanted.done)
		} else {
			live.wanted, fresh = s.draw(live, spec, r.Now, deadline), true
			live.wanted.cut = k
		}
	}

	switch wanted := live.wanted; {
	case k.at == 0:
		live.frame = frame{}
	case wanted.ready() && wanted.view.Text != "":
		if live.frame.cut != k || live.frame.edits[0].Insert != wanted.view.Text {
			live.frame = k.frame(c, wanted.view.Text, wanted.view.Count)
		}
		return fresh
	case !live.frame.holds(c) || live.frame.start() == len(c.Messages):
		live.frame = frame{}
	}
	return false
}

func (d *drawing) ready() bool {
	select {
	case <-d.done:
		return true
	default:
		return false
	}
}

// frozen finds a view that an earlier request carried. One that cannot be read is drawn again.
func (s *Service) frozen(spec memory.Spec) (archive.View, bool) {
	for _, a := range s.storage.all() {
		if view, err := memory.Frozen(a, spec); err == nil {
			return view, true
		}
	}
	return archive.View{}, false
}

// draw stores the conversation and then a view of it, and waits for that until the deadline.
func (s *Service) draw(live *session, spec memory.Spec, now int64, deadline time.Time) *drawing {
	d, durable := &drawing{done: make(chan struct{})}, s.Options.Archive && !live.ephemeral
	s.save(live, now, nil)
	snap := s.snapshot(live, now, nil)
	s.enqueue(live, func() {
		defer close(d.done)
		var err error
		if disk := live.writer.disk.archive; durable && live.writer.onDisk {
			if d.view, err = memory.Freeze(s.ctx, disk, spec); err == nil {
				return
			}
			if !errors.Is(err, archive.ErrAbsent) {
				s.storage.failed(disk, err)
			}
		}
		if d.view, err = s.drawInMemory(&live.writer, snap, spec, durable); err != nil {
			d.view = archive.View{}
			s.warn("view", "Cannot build the view of this conversation's history, so requests go without it: "+err.Error())
		}
	})
	select {
	case <-d.done:
	case <-time.After(time.Until(deadline)):
	}
	return d
}

// drawInMemory serves when content may not be stored, or the disk is full. A full disk can still be read for the older history.
func (s *Service) drawInMemory(w *writer, snap snapshot, spec memory.Spec, durable bool) (archive.View, error) {
	held, err := s.storage.memory()
	if err == nil {
		err = w.memory.write(held, snap, true)
	}
	if err != nil {
		return archive.View{}, err
	}
	if disk, err := s.storage.disk(); err == nil && durable {
		older := archive.Batch{Partial: true}
		s.storage.failed(disk, disk.History(spec.Session, 0, func(hit archive.Hit) bool {
			if hit.Kind != conversation.CheckpointRecord {
				older.Records = append(older.Records, hit.Record)
			}
			return true
		}))
		err = held.Update(s.ctx, func(tx *archive.Tx) error {
			_, err := tx.Merge(w.memory.id, older)
			return err
		})
		if err != nil {
			return archive.View{}, err
		}
	}
	return memory.Freeze(s.ctx, held, spec)
}

// summary answers the host's compaction from the tree. It gives "" where the host's model should write it.
func (s *Service) summary(live *session, r Request, deadline time.Time) string {
	if r.Hook != CompactionHook || s.Options.Memory != "always" || s.Options.DryRun {
		return ""
	}
	spec := memory.Spec{Session: live.id, Style: memory.Summary, Budget: viewBudget(memory.Summary, r.Model)}
	d, c := s.draw(live, spec, r.Now, deadline), live.whole()
	// Where the archive does not reach back past the last checkpoint, a view would lose what that holds.
	if checkpoint, _ := lastCheckpoint(c); !d.ready() || checkpoint >= 0 && d.view.Count <= memory.Count(c.Records(0, len(c.Messages))) {
		return ""
	}
	return d.view.Text
}
