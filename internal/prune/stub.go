package prune

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/textutil"
)

const (
	markerPrefix = "[fast-opencode-compaction "
	gap          = "…"

	subjectBytes     = 80
	headBytes        = 80
	tailBytes        = 60
	commandTailBytes = 160 // a command ends with its verdict
	failureTailBytes = 400
	markerBytes      = 80
	joinBytes        = 12 // a gap this short costs as much as the text that it hides
)

// Explanation is the system text. It goes with every request, since adding it only to a compaction would cost that
// request its cache.
const Explanation = "A " + markerPrefix + "…] marker stands for old tool output or calls removed on purpose, not for a failure. " +
	"The recall tool returns them by id. Never write such a marker; in a summary, keep the ids that still matter."

// ends gives the head and the tail, which every stub keeps. They end with a line where they can, or else with a word.
func ends(call *conversation.Call) []Span {
	text := call.Output
	head := textutil.Head(text, headBytes)
	for _, boundary := range []byte("\n ") {
		if cut := strings.LastIndexByte(head, boundary); cut > headBytes/4 {
			head = head[:cut]
			break
		}
	}
	size := tailBytes
	switch {
	case conversation.Unsuccessful(call.Failed, text):
		size = failureTailBytes
	case call.Kind == conversation.ShellTool:
		size = commandTailBytes
	}
	tail := textutil.Tail(text, size)
	for _, boundary := range []byte("\n ") {
		if cut := strings.IndexByte(tail, boundary); cut >= 0 && len(tail)-cut > size/3 && len(tail) < len(text) {
			tail = tail[cut+1:]
			break
		}
	}
	return []Span{{0, len(head)}, {len(text) - len(tail), len(text)}}
}

// join sorts spans and merges those that touch or nearly do.
func join(spans []Span) []Span {
	slices.SortFunc(spans, func(a, b Span) int { return cmp.Compare(a[0], b[0]) })
	joined := spans[:1]
	for _, span := range spans[1:] {
		if last := &joined[len(joined)-1]; span[0] <= last[1]+joinBytes {
			last[1] = max(last[1], span[1])
		} else {
			joined = append(joined, span)
		}
	}
	return joined
}

// stubSize estimates the size of a stub without writing it.
func stubSize(shows []Span) conversation.Size {
	size := markerBytes
	for _, span := range shows {
		size += span[1] - span[0] + len(gap) + 2
	}
	return conversation.TextSize(size)
}

// stub writes the parts of a result that stay, with the marker in the first gap. It gives "" where that would be no shorter.
func stub(call *conversation.Call, shows []Span) string {
	if len(shows) == 0 || shows[len(shows)-1][1] > len(call.Output) {
		return ""
	}
	hidden, from := 0, 0
	for _, span := range shows {
		hidden += utf8.RuneCountInString(call.Output[from:span[0]])
		from = span[1]
	}
	marker := markerPrefix + "truncated " + strconv.Itoa(hidden) + " chars here"
	if len(shows) > 2 {
		marker += " and at each " + gap
	}
	if len(call.Files) > 0 {
		marker += " and " + count(len(call.Files), "attachment")
	}
	lines := []string{call.Output[shows[0][0]:shows[0][1]], marker + "; recall id=" + call.Ref.String() + "]"}
	for i, span := range shows[1:] {
		if i > 0 {
			lines = append(lines, gap)
		}
		lines = append(lines, call.Output[span[0]:span[1]])
	}
	if len(call.Files) == 0 && hidden <= len(lines[1])+len(gap)*len(lines) {
		return ""
	}
	return strings.Join(lines, "\n")
}

// Subject is what a dropped call's record shows of its input: the start of its command or pattern, or the end of its path.
func Subject(call *conversation.Call) string {
	const segments = 3
	subject := call.Subject
	for _, path := range call.Paths {
		if parts := strings.Split(path, "/"); len(parts) > segments+1 {
			subject = strings.Replace(subject, path, gap+"/"+strings.Join(parts[len(parts)-segments:], "/"), 1)
		}
	}
	return textutil.Line(subject, subjectBytes)
}

// record is the line that stands for a dropped call.
func record(call *conversation.Call) string {
	line := strings.TrimSpace(textutil.Line(call.Tool, subjectBytes) + " " + Subject(call))
	if conversation.Unsuccessful(call.Failed, call.Output) {
		line += " (failed)"
	}
	return line + "; recall id=" + call.Ref.String()
}

// note words a run of dropped steps as later calls, so that it does not read as output of the tool that carries it.
func note(records []string) string {
	return markerPrefix + "removed " + count(len(records), "later call") + ":\n" + strings.Join(records, "\n") + "]"
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}
