package judge

import (
	"math"
	"slices"
	"strings"

	"fast-opencode-compaction/internal/conversation"
)

// never is the step of something that has not happened.
const never = math.MinInt32 / 2

// history records where each fact and file has come up so far. It only grows, so a prune reads just what is new since the last.
type history struct {
	*lexicon
	start int      // the first message that the model sees
	texts [][]text // by message from there on, and by part
	known conversation.Prefix
	calls int

	facts   []past
	files   map[string]*file
	step    int32 // the newest
	lastUse int32 // the newest step that used anything from a result but the name of a file
	prompt  int   // the newest message from the user
}

// past is the history of one fact. Its times are steps.
type past struct {
	mentions, results, uses int32
	first, shown            int32 // in a result
	used                    int32 // by a call
	edited                  int32 // written or replaced by an edit
	said                    int32 // by the user or the model
	lastCall                int32 // so that a result counts once
	declared                bool
}

// file lists the steps that read and changed one file.
type file struct{ reads, edits []int32 }

func newHistory(x *lexicon) history {
	return history{lexicon: x, files: map[string]*file{}, step: -1, lastUse: -1}
}

func (h *history) follow(c *conversation.Conversation, start int) {
	if h.files == nil || start != h.start || !c.Extends(h.known) {
		*h = newHistory(newLexicon(c.Tokens))
		h.start, h.calls = start, c.CallsBefore(start)
	}
	for index := start + len(h.texts); index < len(c.Messages); index++ {
		message := &c.Messages[index]
		if h.step = int32(message.Step); message.IsPrompt() {
			h.prompt = index
		}
		texts := make([]text, len(message.Parts))
		for i := range message.Parts {
			part := &message.Parts[i]
			texts[i] = h.readPart(part)
			h.note(part, &texts[i], int32(index))
		}
		h.texts, h.known = append(h.texts, texts), c.Prefix(index+1)
	}
	for _, call := range c.Calls[h.calls:] {
		h.noteCall(call)
	}
	h.calls = len(c.Calls)
}

func (h *history) grow() {
	h.facts = slices.Grow(h.facts, cap(h.spellings)-len(h.facts))
	for len(h.facts) < len(h.spellings) {
		h.facts = append(h.facts, past{first: never, shown: never, used: never, edited: never, said: never, lastCall: never})
	}
}

func (h *history) note(part *conversation.Part, t *text, message int32) {
	var used []fact
	if part.Kind == conversation.ToolCall {
		used = h.used(part.Text)
	}
	h.grow()
	for _, f := range used {
		if p := &h.facts[f]; p.used != h.step {
			p.used, p.uses = h.step, p.uses+1
			if p.results > 0 && kindOfFile(h.spellings[f]) == 0 {
				h.lastUse = h.step
			}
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
		t.each(func(f fact) { h.facts[f].said = h.step })
	}
}

func (h *history) noteCall(call *conversation.Call) {
	changes := call.Kind == conversation.EditTool || call.Kind == conversation.WriteTool
	if changes {
		h.at(call.At).each(func(f fact) { h.facts[f].edited = int32(call.Step) })
	}
	for _, name := range call.Paths {
		f := h.file(name)
		if changes {
			f.edits = append(f.edits, int32(call.Step))
		} else {
			f.reads = append(f.reads, int32(call.Step))
		}
	}
}

// file goes by the last two segments of a path, since a model writes the same path both relative and absolute.
func (h *history) file(name string) *file {
	folder := name[:max(0, strings.LastIndexByte(name, '/'))]
	key := name[strings.LastIndexByte(folder, '/')+1:]
	if h.files[key] == nil {
		h.files[key] = &file{}
	}
	return h.files[key]
}

func (h *history) at(place conversation.Place) *text {
	return &h.texts[place.Message-h.start][place.Part]
}
