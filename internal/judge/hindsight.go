package judge

import (
	"math"
	"slices"
	"sort"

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
	says  [][]fact // by message
	first []int    // by fact: the message that first showed it

	visible []int32 // by fact: the last round in which a request showed it
	round   int32
	edits   []conversation.Edit
	seen    int
}

// NewHindsight reads a recorded conversation.
func NewHindsight(messages []conversation.Message) *Hindsight {
	h := &Hindsight{lexicon: newLexicon(0), shows: make([][]text, len(messages)), uses: make([][]fact, len(messages)), says: make([][]fact, len(messages))}
	step := 0 // its first message, which stands for it where a format has several
	for index, message := range messages {
		if index == 0 || !message.Fragment || messages[index-1].Role != conversation.Assistant {
			step = index
		}
		for i := range message.Parts {
			part := &message.Parts[i]
			h.shows[index] = append(h.shows[index], h.readPart(message.Role, part))
			if part.Kind == conversation.ToolCall {
				h.uses[step] = append(h.uses[step], h.used(part.Text)...)
			} else if part.Kind == conversation.Text && message.Role == conversation.Assistant {
				h.says[step] = append(h.says[step], h.shows[index][i].names...)
			}
		}
	}
	h.first = slices.Repeat([]int{len(messages)}, len(h.spellings))
	for index, texts := range slices.Backward(h.shows) {
		for _, t := range texts {
			t.each(func(f fact) { h.first[f] = index })
		}
	}
	h.visible = make([]int32, len(h.spellings))
	return h
}

// Miss says what a step needed from the history and did not find in its request.
type Miss struct {
	Edit       bool // it quoted a line that the history held
	Blind      bool // it used a name or a line that only the history held
	BlindEdit  bool // a line
	BlindReply bool // it spoke of such a name
}

// Step judges the message at index, whose request was the messages before it with these edits. Indexes must rise.
func (h *Hindsight) Step(index int, edits []conversation.Edit) Miss {
	if len(edits) != len(h.edits) || len(edits) > 0 && &edits[0] != &h.edits[0] || h.round == 0 {
		h.round, h.edits, h.seen = h.round+1, edits, 0
	}
	show := func(t text) {
		t.each(func(f fact) {
			if int(f) < len(h.visible) { // our own wording may add facts, which no recorded step used
				h.visible[f] = h.round
			}
		})
	}
	edits = edits[sort.Search(len(edits), func(i int) bool { return edits[i].Message >= h.seen }):]
	for ; h.seen < index; h.seen++ {
		parts := h.shows[h.seen]
		for ; len(edits) > 0 && edits[0].Message == h.seen; edits = edits[1:] {
			edit := &edits[0]
			if edit.Remove {
				parts = nil
				continue
			}
			show(h.readAll(edit.Stub + "\n" + edit.Note + "\n" + edit.Insert))
			if edit.Stub != "" || edit.Omit {
				parts = slices.Clone(parts)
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
			miss.Blind = miss.Blind || h.visible[f] != h.round
			miss.BlindEdit = miss.BlindEdit || h.isLine(f) && h.visible[f] != h.round
		}
	}
	miss.BlindReply = slices.ContainsFunc(h.says[index], func(f fact) bool { return h.first[f] < index && h.visible[f] != h.round })
	return miss
}

// foresight is the steps over which a later need fades: about the time from one prune to the next.
const foresight = 40

// needs gives the facts that are used, from the given message on, before anything shows them again, and how many steps pass first.
func (h *Hindsight) needs(from int) map[fact]int {
	needs, shown := map[fact]int{}, map[fact]bool{}
	for index, steps := from, 0; index < len(h.uses) && steps < 4*foresight; index++ {
		for _, f := range slices.Concat(h.uses[index], h.says[index]) {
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

func (t *teacher) Assess(c *conversation.Conversation, scene prune.Scene) []prune.Assessment {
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
	survey, items := newSurvey(&t.history, c, scene), map[demand]float64{}
	for _, call := range scene.Candidates {
		survey.eachOf(call, func(it *item) { items[demandOf(it)]++ })
	}
	for _, call := range scene.Candidates {
		survey.eachOf(call, func(it *item) {
			// A step that needs many items is saved only by keeping them all, so they share its weight.
			d := demandOf(it)
			t.visit(Example{it.block, it.features, float32(math.Exp(-float64(d.wait)/foresight) / items[d])})
		})
	}
	return make([]prune.Assessment, len(scene.Candidates))
}
