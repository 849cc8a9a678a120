package memory

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/conversation"
)

// An extract is one line of items, "label: text", with a separator that no text holds. A parent's is made from its halves'.
const (
	nodeBytes = 512
	separator = " ¦ "
	listComma = ", "
	arrow     = " → "

	namingBytes  = 56 // enough of a message to know it by
	subjectBytes = 120
	outcomeBytes = 120
)

// The labels. A call that failed has no other label than failed, so an attempt never reads as a success.
const (
	user    = "user"
	edited  = "edited"
	failed  = "failed"
	said    = "assistant"
	ran     = "ran"
	read    = "read"
	ambient = "context"
)

// extract words one record.
func extract(leaf archive.Leaf) string {
	label, text := ambient, leaf.Text
	switch leaf.Kind {
	case conversation.UserRecord:
		label = user
	case conversation.AssistantRecord:
		label = said
	case conversation.ToolRecord:
		label, text = describeCall(leaf.Record)
	default:
		text = conversation.Line(text, subjectBytes)
	}
	if leaf.Attached && !isList(label) {
		text = "(attachment) " + text
	}
	return label + ": " + cmp.Or(oneLine(text, nodeBytes-len(label+": ")), "(empty)")
}

func describeCall(call conversation.Record) (label, text string) {
	action := conversation.ActionOf(call.Tool, call.Input)
	subject := call.Tool + " " + conversation.Line(action.Subject, subjectBytes)
	switch {
	case conversation.Unsuccessful(call.Failed, call.Text):
		return failed, subject + arrow + conversation.Line(complaint(call.Text), outcomeBytes)
	case len(action.Paths) > 0 && (action.Kind == conversation.EditTool || action.Kind == conversation.WriteTool):
		return edited, strings.Join(action.Paths, listComma)
	case len(action.Paths) > 0 && action.Kind == conversation.ReadTool:
		return read, strings.Join(action.Paths, listComma)
	case action.Kind == conversation.AgentTool || strings.EqualFold(call.Tool, "question"): // the result is a report, or the user's answer
		return ran, subject + arrow + conversation.Line(call.Text, nodeBytes)
	}
	return ran, subject + arrow + cmp.Or(conversation.Line(call.Text, outcomeBytes), "no output")
}

// complaint gives a failure's output from the first line that seems to name the trouble.
func complaint(output string) string {
	at := 0
	for line := range strings.Lines(conversation.Head(output, 16<<10)) {
		lower := strings.ToLower(line)
		if slices.ContainsFunc([]string{"error", "fail", "panic", "cannot", "not found", "denied"}, func(word string) bool { return strings.Contains(lower, word) }) {
			return output[at:]
		}
		at += len(line)
	}
	return output
}

// inert keeps a text from closing a tag or starting an item, and from holding what a provider or a terminal would choke on.
func inert(text string) string {
	return strings.ReplaceAll(strings.Map(func(r rune) rune {
		switch {
		case r == '¦':
			return '|'
		case r != '\n' && r != '\t' && (unicode.IsControl(r) || r == '\u2028' || r == '\u2029'):
			return ' '
		}
		return r
	}, text), "</", `<\/`)
}

func oneLine(text string, n int) string {
	return conversation.Line(inert(conversation.Head(text, 4*n)), n)
}

func isList(label string) bool { return label == edited || label == read }

type item struct {
	label, text string
	shown       string // as much of it as there is room for
}

// items takes an extract apart. Each path is an item, cut down to its folder and name. Equal items count once.
func items(extract string) []item {
	var all []item
	add := func(it item) {
		if !slices.Contains(all, it) {
			all = append(all, it)
		}
	}
	for field := range strings.SplitSeq(extract, separator) {
		label, text, _ := strings.Cut(field, ": ")
		if !isList(label) {
			add(item{label: label, text: text})
			continue
		}
		for path := range strings.SplitSeq(text, listComma) {
			folder := strings.LastIndexByte(path[:max(0, strings.LastIndexByte(path, '/'))], '/')
			add(item{label: label, text: path[folder+1:]})
		}
	}
	return all
}

// claims is the order in which items get room. Each claim lets the items of one label grow to a length, and takes at most a
// share of the node. Paths are shown whole or not at all.
var claims = []struct {
	label         string
	bytes, shares int // shares are tenths
}{
	{user, namingBytes, 7}, {edited, nodeBytes, 6}, {user, namingBytes, 10}, {failed, 110, 3}, {edited, nodeBytes, 10}, {user, 240, 10},
	{said, 160, 4}, {user, nodeBytes, 10}, {failed, 250, 10}, {read, nodeBytes, 2}, {ran, 80, 10}, {said, nodeBytes, 10},
	{read, nodeBytes, 10}, {ran, nodeBytes, 10}, {ambient, nodeBytes, 10},
}

// condense fits an extract into size bytes.
func condense(extract string, size int) string {
	const leastShown = 40
	all := items(extract)
	room := size + len(separator)
	listed := map[string]bool{}
	for _, claim := range claims {
		allowance := min(room, (size+len(separator))*claim.shares/10)
		for i := range all {
			it := &all[len(all)-1-i] // later attempts and findings supersede earlier ones
			if claim.label == user {
				it = &all[i] // but later requests build on earlier ones
			}
			if it.label != claim.label {
				continue
			}
			frame := len(it.label + ": " + separator)
			if it.shown != "" {
				frame = 0
			} else if listed[it.label] {
				frame = len(listComma)
			}
			limit := min(claim.bytes, len(it.shown)+allowance-frame)
			if limit < len(it.text) && (isList(it.label) || limit < leastShown) {
				continue
			}
			if shown := conversation.Clip(it.text, limit); len(shown) > len(it.shown) {
				cost := frame + len(shown) - len(it.shown)
				it.shown, listed[it.label] = shown, isList(it.label)
				room, allowance = room-cost, allowance-cost
			}
		}
	}
	return cmp.Or(join(all), conversation.Clip(extract, size))
}

// join writes the items that are shown, in order, with each list where its first path is.
func join(all []item) string {
	var fields []string
	lists := map[string]int{}
	for _, it := range all {
		switch at, started := lists[it.label]; {
		case it.shown == "":
		case started:
			fields[at] += listComma + it.shown
		default:
			if isList(it.label) {
				lists[it.label] = len(fields)
			}
			fields = append(fields, it.label+": "+it.shown)
		}
	}
	return strings.Join(fields, separator)
}
