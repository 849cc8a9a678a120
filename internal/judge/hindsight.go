package judge

import (
	"math"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/judge/boost"
	"fast-opencode-compaction/internal/prune"
)

// Hindsight knows a whole recorded conversation: what each part showed, and what each step went on to use.
// The fitting program takes its labels from it, and a replay its count of blind steps.
type Hindsight struct {
	*lexicon
	shows [][]text // by message and part
	uses  [][]fact // by message
	first []int    // by fact: the message that first showed it

	visible map[fact]bool
	edits   []conversation.Edit
	seen    int
}

// NewHindsight reads a recorded conversation.
func NewHindsight(messages []conversation.Message) *Hindsight {
	h := &Hindsight{lexicon: newLexicon(0), shows: make([][]text, len(messages)), uses: make([][]fact, len(messages))}
	for index, message := range messages {
		for i := range message.Parts {
			part := &message.Parts[i]
			h.shows[index] = append(h.shows[index], h.readPart(part))
			if part.Kind == conversation.ToolCall {
				h.uses[index] = append(h.uses[index], h.used(part.Text)...)
			}
		}
		for len(h.first) < len(h.spellings) {
			h.first = append(h.first, index)
		}
	}
	return h
}

// Miss says what a step needed from the history and did not find in its request.
type Miss struct {
	Edit      bool // it quoted a line that the history held
	Blind     bool // it used a name or a line that only the history held
	BlindEdit bool // a line
}

// Step judges the message at index, whose request was the messages before it with these edits. Indexes must rise.
func (h *Hindsight) Step(index int, edits []conversation.Edit) Miss {
	if len(edits) != len(h.edits) || len(edits) > 0 && &edits[0] != &h.edits[0] || h.visible == nil {
		h.visible, h.edits, h.seen = map[fact]bool{}, edits, 0
	}
	show := func(t text) { t.each(func(f fact) { h.visible[f] = true }) }
	for len(edits) > 0 && edits[0].Message < h.seen {
		edits = edits[1:]
	}
	for ; h.seen < index; h.seen++ {
		parts := append([]text(nil), h.shows[h.seen]...)
		for ; len(edits) > 0 && edits[0].Message == h.seen; edits = edits[1:] {
			edit := edits[0]
			show(h.read(edit.Stub + "\n" + edit.Note + "\n" + edit.Insert))
			if edit.Remove {
				parts = nil
			} else if edit.Stub != "" {
				parts[edit.Part] = text{}
			}
		}
		for _, t := range parts {
			show(t)
		}
	}

	var miss Miss
	for _, f := range h.uses[index] {
		if h.first[f] < index {
			miss.Edit = miss.Edit || h.isLine(f)
			miss.Blind = miss.Blind || !h.visible[f]
			miss.BlindEdit = miss.BlindEdit || h.isLine(f) && !h.visible[f]
		}
	}
	return miss
}

const (
	foresight = 25 // steps over which a later need fades: about the time from one prune to the next
	crowding  = 0.7
)

// needs gives the facts that are used, from the given message on, before anything shows them again, and how many steps pass first.
func (h *Hindsight) needs(from int) map[fact]int {
	needs, shown := map[fact]int{}, map[fact]bool{}
	for index, steps := from, 0; index < len(h.uses) && steps < 4*foresight; index++ {
		for _, f := range h.uses[index] {
			if _, needed := needs[f]; !needed && !shown[f] {
				needs[f] = steps
			}
		}
		if len(h.uses[index]) > 0 {
			steps++
		}
		for _, t := range h.shows[index] {
			t.each(func(f fact) { shown[f] = true })
		}
	}
	return needs
}

// Example is one labelled item.
type Example struct {
	Block bool
	Row   *boost.Row // valid only during the visit
	Need  float32
}

// Teacher gives a judge that assesses nothing, and visits the items that it is shown, with their labels.
func (h *Hindsight) Teacher(visit func(Example)) prune.Judge {
	return &teacher{hindsight: h, visit: visit}
}

type teacher struct {
	hindsight *Hindsight
	history   history
	visit     func(Example)
}

func (t *teacher) Assess(c *conversation.Conversation, start int, candidates []prune.Candidate) []prune.Assessment {
	if len(t.history.texts) == 0 {
		t.history = newHistory(t.hindsight.lexicon) // the same numbers for the same facts
	}
	needs := t.hindsight.needs(len(c.Messages))
	type demand struct {
		wait  int
		block bool
	}
	demandOf := func(it *item) demand {
		d := demand{math.MaxInt, it.block}
		for _, f := range it.facts {
			if wait, needed := needs[f]; needed {
				d.wait = min(d.wait, wait)
			}
		}
		return d
	}
	survey, items := newSurvey(&t.history, c, start, candidates), map[demand]float64{}
	survey.each(func(it *item) { items[demandOf(it)]++ })
	survey.each(func(it *item) {
		// A step that needs many items is saved only by keeping them all, so each counts for less.
		d := demandOf(it)
		t.visit(Example{it.block, it.features, float32(math.Exp(-float64(d.wait)/foresight) / math.Pow(items[d], crowding))})
	})
	return make([]prune.Assessment, len(candidates))
}
