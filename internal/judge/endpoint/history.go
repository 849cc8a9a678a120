package endpoint

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/redact"
	"fast-opencode-compaction/internal/textutil"
)

const (
	goalMessages = 3
	goalBytes    = 500
	toolBytes    = 100
)

// history is a conversation as a flat list of texts and calls, from which a request's state (PROTOCOL.md) is chosen.
// An item is redacted and its tokens are counted only when a state is about to hold it.
type history struct {
	items    []*item
	byKey    map[conversation.Ref]*item
	requests []*item // what the user wrote
	redactor redact.Redactor
}

// item is a message's text, or one of its calls.
type item struct {
	position int // in history.items
	message  int // the entry's "i"
	role     string
	texts    []string
	call     *conversation.Call
	number   int    // of the call, from 1
	note     string // the result's status and size, sent in its place
	lead     *item  // the first item of its message
	turn     *item  // the user's message that it follows; may be nil
	shown    map[detail]shown
}

func (it *item) id() string { return "t" + strconv.Itoa(it.number) }

// detail gives the most bytes that a call's input and a message's text may take.
type detail struct{ input, text int }

// shown is an item as it is sent, cut to some detail.
type shown struct {
	text   string
	call   toolCall
	tokens int
}

func newHistory(q Inquiry, redactor redact.Redactor) *history {
	h := &history{byKey: make(map[conversation.Ref]*item, len(q.Calls)), redactor: redactor}
	calls := map[int][]*item{}
	for i, call := range q.Calls {
		h.byKey[call.Key] = &item{call: call, number: i + 1}
		calls[call.At.Message] = append(calls[call.At.Message], h.byKey[call.Key])
	}

	var turn *item
	index := 0
	for i := range q.Messages {
		message := &q.Messages[i]
		texts, hasTool := contents(message)
		if message.Role == conversation.System || len(texts) == 0 && !hasTool {
			continue
		}
		items := calls[i]
		if len(texts) > 0 {
			items = slices.Insert(items, 0, &item{texts: texts})
			if message.Role == conversation.User && !message.Synthetic {
				turn = items[0]
				h.requests = append(h.requests, turn)
			}
		}
		for _, it := range items {
			it.position, it.message, it.role, it.lead, it.turn = len(h.items), index, "user", items[0], turn
			if message.Role == conversation.Assistant {
				it.role = "assistant"
			}
			h.items = append(h.items, it)
		}
		index++
	}
	return h
}

// contents gives what the user or a model wrote. Text that the host added, and the memory view, may hold files and tool
// output, which must not be sent.
func contents(message *conversation.Entry) (texts []string, hasTool bool) {
	if message.Synthetic && !message.Checkpoint {
		return nil, false
	}
	for i := range message.Parts {
		part := &message.Parts[i]
		text := part.Text[:len(part.Text)-part.Quoted]
		if part.Kind == conversation.Text && strings.TrimSpace(text) != "" && !message.HoldsView() {
			texts = append(texts, text)
		}
		hasTool = hasTool || part.Kind == conversation.ToolCall || part.Kind == conversation.ToolResult
	}
	return texts, hasTool
}

func (it *item) text() string { return strings.TrimSpace(strings.Join(it.texts, "\n")) }

func (it *item) textBytes() (n int) {
	for _, text := range it.texts {
		n += len(text) + 1
	}
	return n
}

func (h *history) show(it *item, d detail) shown {
	s, ok := it.shown[d]
	if ok {
		return s
	}
	if it.call == nil {
		s.text = h.abridge(it.text(), d.text)
		s.tokens = countTokens(textutil.JSON(s.text))
	} else {
		if it.note == "" {
			it.note = resultNote(it.call)
		}
		s.call = toolCall{it.id(), h.tool(it), h.input(it.call.Input, d.input), it.note}
		s.tokens = countTokens(textutil.JSON(s.call)) + 1
	}
	if it.shown == nil {
		it.shown = map[detail]shown{}
	}
	it.shown[d] = s
	return s
}

func (h *history) tool(it *item) string { return h.clip(it.call.Tool, toolBytes) }

func (h *history) input(document string, n int) string {
	if !strings.HasPrefix(document, "{") && !strings.HasPrefix(document, "[") {
		return h.clip(document, n)
	}
	return textutil.Clip(h.redactor.JSONHead(document, n), n)
}

func (h *history) clip(text string, n int) string {
	head := h.redactor.Head(text, n)
	if len(text) > n {
		head += "…"
	}
	return textutil.Clip(head, n)
}

// abridge keeps the start and the end of a text longer than n bytes.
func (h *history) abridge(text string, n int) string {
	if len(text) <= n {
		return h.redactor.Text(text)
	}
	head, tail := n*40/59, n*15/59
	return fmt.Sprintf("%s\n[… %d chars omitted …]\n%s", h.redactor.Head(text, head), len(text)-head-tail, h.redactor.Tail(text, tail))
}

// goal joins the user's last messages, shortened together until they fit.
func (h *history) goal(tokens int) string {
	for n := goalBytes; n > 10; n = n * 2 / 3 {
		var lines []string
		for _, it := range h.requests[max(0, len(h.requests)-goalMessages):] {
			lines = append(lines, h.clip(it.text(), n))
		}
		if goal := strings.Join(lines, "\n"); countTokens(textutil.JSON(goal)) <= tokens {
			return goal
		}
	}
	return ""
}

func resultNote(call *conversation.Call) string {
	status, length := "ok", 0
	if call.Failed {
		status = "error"
	}
	for _, r := range call.Output {
		length += utf16.RuneLen(r)
	}
	return fmt.Sprintf("%s, %d chars (omitted)", status, length)
}

// entries groups items by message, in history order.
func (h *history) entries(items []*item, d detail) []entry {
	slices.SortFunc(items, func(a, b *item) int { return cmp.Compare(a.position, b.position) })
	var entries []entry
	for _, it := range items {
		if len(entries) == 0 || entries[len(entries)-1].I != it.message {
			entries = append(entries, entry{I: it.message, Role: it.role})
		}
		last, s := &entries[len(entries)-1], h.show(it, d)
		if it.call == nil {
			last.Text = s.text
		} else {
			last.ToolCalls = append(last.ToolCalls, s.call)
		}
	}
	return entries
}
