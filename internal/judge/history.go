package judge

import (
	"math"
	"path"
	"slices"
	"strings"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/prune"
)

// never is the step of something that has not happened.
const never = math.MinInt32 / 2

// history records where each fact and file has come up so far. It only grows, so a prune reads just what is new since the last.
type history struct {
	*lexicon
	start int      // the first message that the model sees
	texts [][]text // by message from there on, and by part
	known conversation.Prefix
	first int // call

	facts           []past
	files           map[string]file
	folders         map[string]int32 // the step after the last edit in each
	step            int32            // the newest
	edits           []int32          // the steps that changed any file
	lastCommit      int32
	promptBytes     int // of the newest
	quoting, naming habit
	round           int32  // counts the surveys
	labels          []text // by call from the first on
}

// habit counts the calls that used a kind of fact, and those of them for which it had last come up long before. Some
// agents look again before each edit, and need little kept.
type habit struct{ all, far float32 }

func (h *habit) add(used, far bool) { h.all, h.far = h.all+flag(used), h.far+flag(far) }

// share starts from a usual value, until there is evidence.
func (h habit) share() float32 { return (h.far + 0.2) / (h.all + 1) }

func (h *history) lastEdit() int32 {
	if len(h.edits) == 0 {
		return never
	}
	return h.edits[len(h.edits)-1]
}

// past is the history of one fact. Its times are steps.
type past struct {
	mentions, results, uses int32
	first, shown            int32 // in a result
	used                    int32 // by a call
	edited                  int32 // written or replaced by an edit
	replaced                int32 // taken out by an edit
	said                    int32 // by the model
	asked                   int32 // by the user
	lastCall                int32 // so that a result counts once
	declared                bool
	home                    home
}

// file lists the steps that read and changed one file.
type file struct{ reads, edits []int32 }

func newHistory(x *lexicon) history {
	return history{lexicon: x, files: map[string]file{}, folders: map[string]int32{}, step: -1, lastCommit: never}
}

func (h *history) follow(c *conversation.Conversation, start int) {
	if h.files == nil || start != h.start || !c.Extends(h.known) {
		*h = newHistory(newLexicon(c.Tokens))
		h.start, h.first = start, c.CallsBefore(start)
	}
	for index := start + len(h.texts); index < len(c.Messages); index++ {
		message := &c.Messages[index]
		if h.step = int32(message.Step); message.IsPrompt() {
			h.promptBytes = message.Bytes
		}
		texts := make([]text, len(message.Parts))
		for i := range message.Parts {
			part := &message.Parts[i]
			texts[i] = h.readPart(message.Role, part)
			h.note(message.Role, part, &texts[i], int32(index))
		}
		h.texts, h.known = append(h.texts, texts), c.Prefix(index+1)
		for next := h.first + len(h.labels); next < len(c.Calls) && c.Calls[next].Result.Message == index; next++ {
			h.noteCall(c.Calls[next])
		}
	}
	h.grow()
}

func (h *history) grow() {
	h.facts = slices.Grow(h.facts, cap(h.spellings)-len(h.facts))
	for len(h.facts) < len(h.spellings) {
		h.facts = append(h.facts, past{first: never, shown: never, used: never, edited: never, replaced: never, said: never, asked: never, lastCall: never})
	}
}

func (h *history) note(role conversation.Role, part *conversation.Part, t *text, message int32) {
	var used []fact
	if part.Kind == conversation.ToolCall {
		used = h.used(part.Text)
	}
	h.grow()
	var quotes, farQuote, names, farName bool
	for _, f := range used {
		p := &h.facts[f]
		if last := max(p.shown, p.used, p.edited, p.said); last != never && h.isLine(f) {
			quotes, farQuote = true, farQuote || h.step-last > lately/3 && p.used != h.step
		} else if last != never {
			names, farName = true, farName || h.step-last > lately/3
		}
	}
	h.quoting.add(quotes, farQuote)
	h.naming.add(names, farName)
	for _, f := range used {
		if p := &h.facts[f]; p.used != h.step {
			p.used, p.uses = h.step, p.uses+1
		}
	}
	switch part.Kind {
	case conversation.ToolCall:
	case conversation.ToolResult:
		t.each(func(f fact) {
			p := &h.facts[f]
			if p.mentions++; p.lastCall != message {
				if p.results == 0 {
					p.first = h.step
				}
				p.shown, p.lastCall, p.results = h.step, message, p.results+1
			}
		})
		for i := range t.lines {
			if names := t.namesOf(i); t.lines[i].declaration && len(names) > 0 {
				h.facts[names[0]].declared = true
			}
		}
	default:
		if role == conversation.Assistant {
			t.each(func(f fact) { h.facts[f].said = h.step })
		} else {
			t.each(func(f fact) { h.facts[f].asked = h.step })
		}
	}
}

func (h *history) noteCall(call *conversation.Call) {
	step := int32(call.Step)
	h.labels = append(h.labels, h.readAll(prune.LabelOf(call)))
	if strings.Contains(call.Subject, "git commit") {
		h.lastCommit = step
	}
	if call.Changes() && !call.Failed {
		h.edits = append(h.edits, step)
		for _, l := range h.at(call.At).lines {
			if l.pair != noFact {
				h.facts[l.pair].edited = step
			}
			if p := &h.facts[l.fact]; l.fact != noFact && l.replaced && (p.edited != step || p.replaced == step) {
				p.edited, p.replaced = step, step
			} else if l.fact != noFact {
				p.edited, p.replaced = step, never
			}
		}
	}
	for _, name := range call.Paths {
		key := prune.FileKey(name)
		f := h.files[key]
		if call.Changes() {
			f.edits, h.folders[path.Base(path.Dir(name))] = append(f.edits, step), step+1
		} else {
			f.reads = append(f.reads, step)
		}
		h.files[key] = f
	}
}

func (h *history) label(call *conversation.Call) *text { return &h.labels[call.Index-h.first] }

func (h *history) at(place conversation.Place) *text {
	return &h.texts[place.Message-h.start][place.Part]
}
