package memory

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/textutil"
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
	user   = "user"
	edited = "edited"
	failed = "failed"
	said   = "assistant"
	ran    = "ran"
	read   = "read"
	other  = "context"

	announced = "announced" // never written: the rank of a reply that only says what comes next
)

var (
	announcement = regexp.MustCompile(`^(?:\w+[,.!]? )?(?i:let me|let's|i'll|i will) [^.!?]*(?:\.\w[^.!?]*)*[.:…]?$`)
	deepFolders  = regexp.MustCompile(`(^|[\s"'=(])(?:/[^/\s]+){2,}(/[^/\s]+/[^/\s])`)
	enclosingTag = regexp.MustCompile(`(?i)</(\s*(?:` + tag + `|stretch|summary|conversation-checkpoint))`) // ours and the host's

	// A pipe hides a command's status, so its output is searched for these even when the host reports no failure.
	failureSigns     = []string{"FAIL", "error:", "Error:", "ERROR", "error TS", "error[", "panic:", "fatal:", "Traceback"}
	weakFailureSigns = []string{"error", "Error", "fail", "Fail", "annot", "not found", "denied"}
)

// extract summarises one record in a line, with no model.
func extract(leaf archive.Leaf) string {
	label, text := other, leaf.Text
	switch leaf.Kind {
	case conversation.UserRecord:
		label = user
	case conversation.AssistantRecord:
		if label = said; leaf.Failed {
			text = "(cut short) " + text
		}
	case conversation.ToolRecord:
		label, text = describeCall(leaf.Record)
	default:
		text = textutil.Line(text, subjectBytes)
	}
	if leaf.Attached && !isList(label) {
		text = "(attachment) " + text
	}
	return label + ": " + cmp.Or(oneLine(text, nodeBytes-len(label+": ")), "(empty)")
}

func describeCall(call conversation.Record) (label, text string) {
	action := conversation.ActionOf(call.Tool, call.Input)
	label, outcome, room := ran, call.Text, outcomeBytes
	switch {
	case conversation.Unsuccessful(call.Failed, call.Text):
		label, outcome = failed, cmp.Or(fromLineWith(call.Text, failureSigns), fromLineWith(call.Text, weakFailureSigns), call.Text)
	case len(action.Paths) > 0 && (action.Kind == conversation.EditTool || action.Kind == conversation.WriteTool):
		return edited, strings.Join(action.Paths, listComma)
	case len(action.Paths) > 0 && action.Kind == conversation.ReadTool:
		return read, strings.Join(action.Paths, listComma)
	case action.Kind == conversation.AgentTool || strings.EqualFold(call.Tool, "question"): // the result is a report, or the user's answer
		room = nodeBytes
	case action.Kind == conversation.ShellTool:
		outcome = cmp.Or(fromLineWith(call.Text, failureSigns), call.Text)
	}
	return label, call.Tool + " " + brief(action.Subject, subjectBytes) + arrow + cmp.Or(brief(outcome, room), "no output")
}

// fromLineWith gives output from the first line that holds one of the signs, or "".
func fromLineWith(output string, signs []string) string {
	first := len(output)
	for _, sign := range signs {
		if at := strings.Index(output[:first], sign); at >= 0 {
			first = at
		}
	}
	if first == len(output) {
		return ""
	}
	return output[strings.LastIndexByte(output[:first], '\n')+1:]
}

// brief gives the start of text as one line of at most n bytes, with long paths cut down to a folder and a name.
func brief(text string, n int) string {
	if text = textutil.Head(text, 4*n); strings.Count(text, "/") >= 4 {
		text = deepFolders.ReplaceAllString(text, "$1…$2")
	}
	return textutil.Line(text, n)
}

// sanitise keeps a text from closing a tag around it or starting an item, and from holding what a provider would choke on.
func sanitise(text string) string {
	return enclosingTag.ReplaceAllString(strings.Map(func(r rune) rune {
		switch {
		case r == '¦':
			return '|'
		case r != '\n' && r != '\t' && (unicode.IsControl(r) || r == '\u2028' || r == '\u2029'):
			return ' '
		}
		return r
	}, text), `<\/$1`)
}

func oneLine(text string, n int) string {
	return textutil.Line(sanitise(textutil.Head(text, 4*n)), n)
}

func isList(label string) bool { return label == edited || label == read }

type item struct {
	label, text string
	rank        string
	shown       string // as much of it as there is room for
}

// items takes an extract apart. Each path is an item, cut down to its folder and name. Equal items count once.
func items(extract string) []item {
	var all []item
	add := func(it item) {
		if it.rank = it.label; it.label == said && announcement.MatchString(it.text) {
			it.rank = announced
		}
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

// passes is the order in which items get room. Each pass lets the items of one rank grow to a length, and takes at most a
// share of the node. Paths are shown whole or not at all.
var passes = []struct {
	rank          string
	bytes, shares int // shares are tenths
}{
	{user, namingBytes, 7}, {edited, nodeBytes, 6}, {user, namingBytes, 10}, {failed, 110, 3}, {edited, nodeBytes, 10}, {user, 240, 10},
	{said, 160, 4}, {user, nodeBytes, 10}, {failed, 250, 10}, {said, 300, 10}, {read, nodeBytes, 2}, {ran, 120, 10}, {said, nodeBytes, 10},
	{read, nodeBytes, 10}, {ran, nodeBytes, 10}, {announced, nodeBytes, 10}, {other, nodeBytes, 10},
}

// condense fits an extract into size bytes.
func condense(extract string, size int) string {
	const leastShown = 40
	all := items(extract)
	room := size + len(separator)
	listed := map[string]bool{}
	for _, pass := range passes {
		allowance := min(room, (size+len(separator))*pass.shares/10)
		for i := range all {
			it := &all[len(all)-1-i] // later attempts and findings supersede earlier ones
			if pass.rank == user {
				it = &all[i] // but later requests build on earlier ones
			}
			if it.rank != pass.rank {
				continue
			}
			frame := len(it.label + ": " + separator)
			if it.shown != "" {
				frame = 0
			} else if listed[it.label] {
				frame = len(listComma)
			}
			limit := min(pass.bytes, len(it.shown)+allowance-frame)
			if limit < len(it.text) && (isList(it.label) || limit < leastShown) {
				continue
			}
			if shown := textutil.Clip(it.text, limit); len(shown) > len(it.shown) {
				cost := frame + len(shown) - len(it.shown)
				it.shown, listed[it.label] = shown, isList(it.label)
				room, allowance = room-cost, allowance-cost
			}
		}
	}
	return cmp.Or(join(all), textutil.Clip(extract, size))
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
