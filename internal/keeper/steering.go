package keeper

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/tidwall/sjson"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/engine"
	"fast-opencode-compaction/internal/importer/source"
	"fast-opencode-compaction/internal/project"
	"fast-opencode-compaction/internal/prune"
	"fast-opencode-compaction/internal/search"
	"fast-opencode-compaction/internal/textutil"
)

// Pins are stored with every request, and tried on every call.
const maxPins, maxPinBytes = 100, 500

// steering is one command at work. It holds the conversation's lock.
type steering struct {
	*Keeper
	Command
	live   *live
	base   engine.Outlook // before any wish is acted on
	before engine.Outlook // as it would have been without this command
	wishes prune.Steering
}

// steer runs a command that reads or changes the user's wishes.
func (k *Keeper) steer(c Command, run func(*steering) string) string {
	k.live.flush(c.Session, time.After(storeWait))
	l, release := k.live.acquire(c.Session)
	defer release()
	s := &steering{Keeper: k, Command: c, live: l, base: k.outlook(l, c)}
	s.wishes = s.base.State.Steering
	s.before, _ = s.base.With(s.wishes)
	text := run(s)
	if k.Options.DryRun {
		text += "\n" + dryRunNote
	}
	return text
}

func (k *Keeper) outlook(l *live, c Command) engine.Outlook {
	reader := newStore(k.shared, c.Session) // since loading resets a store
	reader.ephemeral, reader.forkedFrom = c.Ephemeral, c.ForkedFrom
	return l.engine.Outlook(c.Now, reader, func() [][]conversation.Message {
		if !k.hasCopy() || c.Ephemeral {
			return nil
		}
		t, _ := source.Read(source.Location{Session: c.Session, File: c.File, Leaf: c.Leaf}, "") // the next request tells the user
		if t == nil {
			return nil
		}
		return t.Stretches()
	})
}

// save stores the wishes.
func (s *steering) save() {
	s.wishes.Time = max(1, s.Now)
	deadline := time.Now().Add(storeWait)
	if s.live.engine.Steer(s.wishes, deadline) || s.Ephemeral {
		return
	}
	store, wishes := s.live.store, s.wishes
	store.await(store.queue.add(func() { store.writeSteering(wishes) }), deadline)
}

// writeSteering is for a conversation that has made no request to this process. The rest of its state stays as it is.
func (s *store) writeSteering(wishes prune.Steering) {
	disk, err := s.archives.disk()
	if err != nil {
		return
	}
	about, found, err := disk.Conversation(s.id)
	if !found {
		about = archive.Conversation{Session: s.id, Host: s.Host, Directory: s.Directory, Project: s.project(project.Register), Used: wishes.Time}
	}
	if err == nil {
		about.State, err = sjson.Set(about.State, "steering", wishes)
	}
	if err == nil {
		err = disk.Update(context.Background(), func(tx *archive.Tx) error { _, err := tx.Touch(about); return err })
	}
	s.archives.failed(disk, err)
}

// inheritedSteering gives a fork its parent's. The host's word counts for more than a likeness of content.
func (s *store) inheritedSteering(alike prune.Steering) prune.Steering {
	if s.forkedFrom != nil && len(s.forkedFrom) == 0 {
		return prune.Steering{}
	}
	for _, ancestor := range s.forkedFrom {
		if theirs := s.state(ancestor); theirs.Time != 0 || theirs.Steering.Time != 0 {
			return theirs.Steering
		}
	}
	return alike
}

func (s *steering) pause() string {
	s.wishes.Paused = true
	s.save()
	return "Pruning is paused in this conversation, unless the window fills. What has gone stays out. /prune-resume ends the pause."
}

func (s *steering) resume() string {
	if !s.wishes.Paused {
		return "Pruning is not paused."
	}
	s.wishes.Paused = false
	s.save()
	return "Pruning is on again."
}

func (s *steering) undo() string {
	last := s.before.Last()
	if last == nil {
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
	return fmt.Sprintf(": %s back, and the request goes from about %s to %s tokens.", english.Plural(back, "call comes", "calls come"), thousands(s.before.Tokens()), thousands(after.Tokens()))
}

func (s *steering) pin() string {
	pin := s.readPin()
	if pin.Text == "" {
		return "/prune-pin TEXT keeps whole the calls whose id, path or command matches.\n" + s.pinList()
	}
	s.wishes.Pins = append(s.pinsBut(pin), pin)
	if len(pin.Text) > maxPinBytes || len(s.wishes.Pins) > maxPins {
		return fmt.Sprintf("Nothing was pinned: a conversation has at most %d pins, of up to %d bytes each.", maxPins, maxPinBytes)
	}
	s.save()
	after, overruled := s.base.With(s.wishes)
	calls, request := after.Matches(pin), after.Request()
	switch {
	case len(after.Conversation.Messages) == 0:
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
	if pin.Text != "" {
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
	return slices.DeleteFunc(slices.Clone(s.wishes.Pins), func(other prune.Pin) bool { return strings.EqualFold(other.Text, pin.Text) })
}

func (s *steering) pinList() string {
	var pins []string
	for _, pin := range s.before.State.Steering.Pins {
		pins = append(pins, fmt.Sprintf("%s (%s)", quoted(pin), english.Plural(len(s.before.Matches(pin)), "call", "")))
	}
	return "Pinned: " + cmp.Or(strings.Join(pins, ", "), "nothing")
}

func quoted(pin prune.Pin) string { return `"` + textutil.Line(pin.Text, labelBytes) + `"` }

// readPin takes the command's text as people give it: in quotes, as the host's @mention of a file, or as a marker.
func (s *steering) readPin() prune.Pin {
	text := strings.TrimSpace(s.Arguments)
	if ids := search.IDs(text); len(ids) > 0 {
		names := make([]string, len(ids))
		for i, id := range ids {
			names[i] = id.String()
		}
		return prune.Pin{Text: strings.Join(names, " "), Refs: s.withListed(ids)}
	}
	text = strings.TrimPrefix(text, "@")
	for _, quote := range []string{`"`, "'", "`"} {
		if len(text) > 1 && strings.Count(text, quote) == 2 && strings.HasPrefix(text, quote) && strings.HasSuffix(text, quote) {
			text = strings.TrimSpace(text[1 : len(text)-1])
		}
	}
	return prune.Pin{Text: text}
}

var listedID = regexp.MustCompile(`(?m)recall id=(\w+)(?: lists them)?$`)

// withListed adds the calls that a fold's id stands for. The fold may be one that a later prune has replaced.
func (s *steering) withListed(ids []conversation.Ref) []conversation.Ref {
	lists := map[conversation.Ref]string{}
	for _, list := range s.before.Request().Lists {
		lists[list.Ref] = list.Text
	}
	for i := 0; i < len(ids); i++ {
		for _, a := range s.archives.all() {
			if hit, found, _ := a.Get(archive.Scope{Session: s.Command.Session}, ids[i]); found && hit.Kind == conversation.FoldRecord {
				lists[ids[i]] = hit.Text
			}
		}
		for _, match := range listedID.FindAllStringSubmatch(lists[ids[i]], -1) {
			if id, err := conversation.ParseRef(match[1]); err == nil && !slices.Contains(ids, id) {
				ids = append(ids, id)
			}
		}
	}
	return ids
}
