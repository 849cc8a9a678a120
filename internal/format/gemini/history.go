package gemini

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/conversation"
)

// place is a message's line in a log, and its index on that line.
type place struct{ line, index int }

// history works out which of a log's messages make up the conversation, without holding their text.
//
// After a compaction, or once it has masked old results, the host restates what it will send from then on: with a patch or,
// in earlier releases, a list of all the messages. The lines before have the originals, so only a new summary is taken from that.
type history struct {
	entries []entry
	at      map[string]int              // by id
	counts  map[conversation.Ref]int    // of the entries with each text
	twins   map[string]conversation.Ref // the text of each prompt that has been restated under a new id
}

func newHistory() *history {
	return &history{at: map[string]int{}, counts: map[conversation.Ref]int{}, twins: map[string]conversation.Ref{}}
}

type entry struct {
	place
	id        string
	text      conversation.Ref // with its role
	reply     bool
	generated bool // by a model; a copy names none
}

func entryOf(message gjson.Result, where place) entry {
	kind, text := message.Get("type").Str, ""
	for _, part := range message.Get("content").Array() {
		if !part.Get("thought").Bool() {
			text += textOf(part)
		}
		if kind == "user" { // the rest is what the host has added
			break
		}
	}
	return entry{where, strings.Clone(message.Get("id").Str), conversation.NewRef(kind, strings.TrimSpace(text)), kind == "gemini", message.Get("model").Str != ""}
}

func (h *history) apply(line int, fields gjson.Result) {
	if id := fields.Get("$rewindTo"); id.Exists() {
		h.rewind(id.Str)
	}
	restates := len(h.entries) > 0 && (fields.Get("$set.messages").Exists() || fields.Get("$patch.removeIds").Exists())
	if restates {
		h.dropCopies()
	}
	for i, message := range messagesIn(fields) {
		e := entryOf(message, place{line, i})
		switch at, known := h.at[e.id]; {
		case known && !restates:
			h.counts[h.entries[at].text]--
			h.counts[e.text]++
			h.entries[at] = e
		case known:
		case !restates, h.counts[e.text] == 0 && isSummary(firstText(message)):
			h.at[e.id], h.entries = len(h.entries), append(h.entries, e)
			h.counts[e.text]++
		case !e.reply:
			h.twins[e.id] = e.text
		}
	}
}

// dropCopies takes out the messages that the host has just logged again, under new ids, as the history that it keeps.
func (h *history) dropCopies() {
	first, copied := len(h.entries), map[conversation.Ref]int{}
	for ; first > 0; first-- {
		e := h.entries[first-1]
		if copied[e.text]++; e.generated || copied[e.text] == h.counts[e.text] {
			break
		}
	}
	copies := h.entries[first:]
	if !slices.ContainsFunc(copies, func(e entry) bool { return e.reply }) { // a user may well say the same thing twice
		return
	}
	for _, e := range copies {
		if !e.reply {
			h.twins[e.id] = e.text
		}
	}
	h.cut(first)
}

// rewind undoes a message and all that followed it.
func (h *history) rewind(id string) {
	if at, known := h.at[id]; known {
		h.cut(at)
		return
	}
	for at := len(h.entries) - 1; at >= 0 && h.counts[h.twins[id]] > 0; at-- {
		if h.entries[at].text == h.twins[id] {
			h.cut(at)
			return
		}
	}
}

func (h *history) cut(at int) {
	for _, e := range h.entries[at:] {
		delete(h.at, e.id)
		h.counts[e.text]--
	}
	h.entries = h.entries[:at]
}

func (h *history) places() map[place]bool {
	places := make(map[place]bool, len(h.entries))
	for _, e := range h.entries {
		places[e.place] = true
	}
	return places
}
