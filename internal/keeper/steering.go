package keeper

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/engine"
	"fast-opencode-compaction/internal/importer/source"
	"fast-opencode-compaction/internal/prune"
	"fast-opencode-compaction/internal/search"
)

// Pins are stored with every request, and tried on every call.
const maxPins, maxPinBytes = 100, 500

// steering is one command at work.
type steering struct {
	*Keeper
	Command
	live    *live
	base    engine.Outlook // before any wish is acted on
	before  engine.Outlook // as it would have been without this command
	wishes  prune.Steering
	changed bool
}

// steer runs a command that reads or changes the user's wishes. They are on disk before it answers.
func (k *Keeper) steer(c Command, run func(*steering) string) string {
	k.live.flush(c.Session, time.After(storeWait))
	var text string
	s := k.lookAhead(c, func(s *steering) { text = run(s) })
	if s.changed && !c.Ephemeral {
		if err := k.writeSteering(c.Session, s.wishes); err != nil {
			text += "\nThat is not stored yet, so a restart may end it: " + err.Error()
		}
	}
	if k.Options.DryRun {
		text += "\n" + dryRunNote
	}
	return text
}

// lookAhead calls use under the conversation's lock. The host's copy is read before that and the wishes are written after,
// since no request may wait for the disk.
func (k *Keeper) lookAhead(c Command, use func(*steering)) *steering {
	recorded := k.recorded(c)
	l, _, release := k.upToDate(c.Session)
	defer release()
	s := &steering{Keeper: k, Command: c, live: l, base: k.outlook(l, c, recorded)}
	s.before, _ = s.base.With(s.base.State.Steering)
	s.wishes = s.base.State.Steering.At(c.Now)
	use(s)
	return s
}

func (k *Keeper) outlook(l *live, c Command, recorded [][]conversation.Message) engine.Outlook {
	reader := newStore(k.shared, c.Session) // since loading resets a store
	reader.ephemeral, reader.forkedFrom = c.Ephemeral, c.ForkedFrom
	return l.engine.Outlook(c.Now, reader, recorded)
}

// recorded reads the host's own copy of a conversation, if it has one.
func (k *Keeper) recorded(c Command) [][]conversation.Message {
	if !k.hasCopy() || c.Ephemeral {
		return nil
	}
	t, _ := source.Read(source.Location{Session: c.Session, File: c.File, Leaf: c.Leaf}, "") // the next request tells the user
	if t == nil {
		return nil
	}
	return t.Current()
}

// save has the requests to come follow the wishes.
func (s *steering) save() {
	s.live.engine.Steer(s.wishes)
	s.changed = true
}

func (s *steering) pause() string {
	s.wishes.Paused = true
	s.save()
	return "Pruning is paused in this conversation, unless the window fills. What has gone stays out. /prune-resume ends the pause."
}

func (s *steering) resume() string {
	text := "Pruning is not paused."
	if s.wishes.Paused {
		text, s.wishes.Paused = "Pruning is on again.", false
		s.save()
	}
	if rest := restOf(s.wishes, s.held()); rest != "" {
		text += " After your undo it is " + rest + "; /prune-now ends that."
	}
	return text
}

func (s *steering) undo() string {
	last := s.before.Last()
	switch {
	case s.live.engine.PruneNext(false):
		return "Undid /prune-now, which was waiting for the next request."
	case s.before.State.Compacting:
		return "The host has compacted, which cannot be undone here. Any prune that outlasts that can be, after the next request."
	case last == nil:
		return "There is no prune to undo."
	}
	s.wishes.Undone = append(slices.Clip(s.wishes.Undone), last.ID())
	after, overruled := s.base.With(s.wishes)
	_, tokens := s.before.Removed(last)
	if overruled {
		return fmt.Sprintf("The window has no room to undo the last prune, which removed about %s tokens. /prune-pin brings back single calls.", thousands(tokens))
	}
	s.save()
	text := "Undid the last prune" + s.change(after, after.Conversation.Calls)
	if !s.wishes.Paused {
		text += fmt.Sprintf(" Pruning rests for %d steps; /prune-pause stops it for longer.", prune.HoldSteps)
	}
	return text
}

// change ends a sentence with what comes back of some calls.
func (s *steering) change(after engine.Outlook, calls []*conversation.Call) string {
	was, is, back := s.before.Request(), after.Request(), 0
	for _, call := range calls {
		if was.Action(call) != prune.Keep && is.Action(call) == prune.Keep {
			back++
		}
	}
	if back == 0 {
		return "."
	}
	return fmt.Sprintf(": %s back, and the request goes from about %s to %s tokens.", english.Plural(back, "call comes", "calls come"), counted(s.before), counted(after))
}

func counted(o engine.Outlook) string { return thousands(o.Moment.Counted(o.Tokens())) }

func (s *steering) pin() string {
	pin := s.readPin()
	if pin.Text == "" {
		return "/prune-pin TEXT keeps whole the calls whose id, path or command matches.\n" + s.pinList()
	}
	s.wishes.Pins = append(s.pinsBut(pin), pin)
	if len(pin.Text) > maxPinBytes || len(s.wishes.Pins) > maxPins {
		return fmt.Sprintf("Nothing was pinned: a conversation has at most %d pins, of up to %d bytes each.", maxPins, maxPinBytes)
	}
	after, overruled := s.base.With(s.wishes)
	calls, request := after.Matches(pin)[0], after.Request()
	if len(calls) == 0 && len(pin.Refs) > 0 && s.knows() {
		return fmt.Sprintf("Nothing was pinned: %s is no call in the request. Only calls are pruned, and /memory zoom ID shows older ones.", quoted(pin))
	}
	s.save()
	switch {
	case !s.knows():
		return fmt.Sprintf("Pinned %s, from the next request on.", quoted(pin))
	case len(calls) == 0:
		return fmt.Sprintf("No call in the request matches %s. Later ones that do will stay whole, until /prune-unpin.", quoted(pin))
	}
	text := fmt.Sprintf("Pinned %s, which matches %s", quoted(pin), english.Plural(len(calls), "call", "")) + s.change(after, calls)
	if out := slices.DeleteFunc(calls, func(call *conversation.Call) bool { return request.Action(call) == prune.Keep }); len(out) > 0 {
		text += fmt.Sprintf(" The window has no room for %d of them.", len(out))
	} else if overruled {
		text += " The window is nearly full, so other calls make room."
	}
	return text
}

func (s *steering) unpin() string {
	pin, had := s.readPin(), len(s.wishes.Pins)
	var rest []prune.Pin
	if strings.TrimSpace(s.Arguments) != "" {
		rest = s.pinsBut(pin)
	}
	switch {
	case had == 0:
		return s.pinList()
	case len(rest) == had:
		return fmt.Sprintf("There is no pin %s.\n%s", quoted(pin), s.pinList())
	}
	s.wishes.Pins = rest
	s.save()
	return fmt.Sprintf("Removed %s. The calls stay until a prune takes them.", english.Plural(had-len(rest), "pin", ""))
}

func (s *steering) pinsBut(pin prune.Pin) []prune.Pin {
	return slices.DeleteFunc(slices.Clone(s.wishes.Pins), func(other prune.Pin) bool {
		return prune.Plain(other.Text) == prune.Plain(pin.Text) || len(other.Refs) > 0 && other.Text == joinIDs(search.IDs(s.Arguments))
	})
}

func (s *steering) pinList() string {
	var list []string
	pins := s.before.State.Steering.Pins
	for i, calls := range s.before.Matches(pins...) {
		list = append(list, quoted(pins[i]))
		if s.knows() {
			list[i] += " (" + english.Plural(len(calls), "call", "") + ")"
		}
	}
	return "Pinned: " + cmp.Or(strings.Join(list, ", "), "nothing")
}

// knows reports whether the calls of the next request are known.
func (s *steering) knows() bool {
	return len(s.before.Conversation.Messages) > 0 && !s.before.State.Compacting
}
