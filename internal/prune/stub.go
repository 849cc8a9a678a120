package prune

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/textutil"
)

const (
	markerPrefix = "[fast-opencode-compaction "
	gap          = "…"

	joinBytes    = 24 // a shorter gap saves too little to be worth reading around
	markerBytes  = 80
	lineBytes    = 160 // a longer line at either end of a result is cut at a word
	tailBytes    = 100 // a command ends with its verdict
	failureLines = 3   // the first ones; the last, which is often a count, stays too
)

// Explanation is the system text. It goes with every request, since adding it only to a compaction would cost that
// request its cache.
const Explanation = "A " + markerPrefix + "…] marker stands for old tool output, or for steps that you took, removed on purpose and not for a failure. " +
	"The recall tool returns them by id. Never write such a marker; in a summary, keep the ids that still matter."

// wording keeps what has been written about a call, since each prune writes the whole request again.
type wording struct {
	label, outcome string
	findings       []finding
	ends           []Span
	stub, quotes   written
}

type written struct {
	from Decision
	text string
}

func (w *written) get(decision *Decision, write func() string) string {
	if w.from.Action == "" || !w.from.sameAs(decision) {
		*w = written{*decision, write()}
	}
	return w.text
}

// ends gives what every stub keeps: the first line, the last, and the lines that report a failure.
func (p *Planner) ends(call *conversation.Call) []Span {
	w := &p.calls[call.Index].wording
	if w.ends != nil {
		return slices.Clip(w.ends)
	}
	body := conversation.Body(call.Output)
	var first, last []Span
	conversation.Lines(call.Output, body, func(line conversation.Line) {
		if !strings.ContainsFunc(line.Text, unicode.IsLetter) {
			return
		}
		if first == nil {
			first = []Span{lineStart(call.Output, line.Span)}
		}
		for last = append(last, line.Span); len(last) > 1 && (call.Kind != conversation.ShellTool || line.Span[1]-last[0][0] > tailBytes); {
			last = last[1:]
		}
	})
	w.ends = append([]Span{{body[0], body[0]}}, first...)
	failures := call.Failures()
	for i, line := range failures {
		if i < failureLines || i == len(failures)-1 {
			w.ends = append(w.ends, lineStart(call.Output, line.Span))
		}
	}
	for _, line := range last {
		w.ends = append(w.ends, lineStart(call.Output, line))
	}
	w.ends = join(w.ends)
	return slices.Clip(w.ends)
}

// lineStart gives all of a line or, of a long one, its first words.
func lineStart(text string, line Span) Span {
	head := textutil.Head(text[line[0]:line[1]], lineBytes)
	if cut := strings.LastIndexByte(head, ' '); len(head) < line.Len() && cut > lineBytes/2 {
		head = head[:cut]
	}
	return Span{line[0], line[0] + len(head)}
}

// join sorts spans, and merges those between which a gap would cost as much as the text that it hides.
func join(spans []Span) []Span {
	slices.SortFunc(spans, func(a, b Span) int { return cmp.Compare(a[0], b[0]) })
	var joined []Span
	for _, span := range spans {
		if last := len(joined) - 1; last >= 0 && span[0] <= joined[last][1]+joinBytes {
			joined[last][1] = max(joined[last][1], span[1])
		} else {
			joined = append(joined, span)
		}
	}
	return joined
}

func spanBytes(spans []Span) (size int) {
	for _, span := range spans {
		size += span.Len() + len(gap) + 2
	}
	return size
}

// shrinks reports whether a stub is enough smaller than its result to be worth its gaps.
func shrinks(call *conversation.Call, shows []Span) bool {
	return conversation.TextSize(markerBytes+spanBytes(shows)).Tokens*10 < call.ResultSize.Tokens*9
}

func resultExcerpts(call *conversation.Call, spans []Span) []string {
	return conversation.Excerpts(call.Output, spans, func(visit func(conversation.Line)) {
		conversation.Lines(call.Output, Span{0, len(call.Output)}, visit)
	})
}

// stub writes the parts of a result that stay, with the marker in the first gap. It gives "" where that would be no shorter.
func (p *Planner) stub(call *conversation.Call, decision *Decision) string {
	return p.calls[call.Index].stub.get(decision, func() string {
		shows := decision.Shows
		if len(shows) == 0 { // it was to be dropped, but its step must stay
			shows = join(append(p.ends(call), decision.Quotes.Result...))
		}
		excerpts := slices.DeleteFunc(resultExcerpts(call, shows), func(excerpt string) bool { return excerpt == "" })
		hidden := utf8.RuneCountInString(call.Output)
		for i, excerpt := range excerpts {
			excerpts[i], hidden = conversation.Plain(excerpt), hidden-utf8.RuneCountInString(excerpt)
		}
		marker := markerPrefix + "truncated " + strconv.Itoa(hidden) + " chars here"
		if len(excerpts) > 2 {
			marker += " and at each " + gap
		}
		if len(call.Files) > 0 {
			marker += " and " + count(len(call.Files), "attachment")
		}
		if names := p.mentions(call, &decision.Quotes); len(names) > 0 {
			marker += "; they mention " + strings.Join(names, ", ")
		}
		if code := conversation.ExitCode(call.Output); code > 0 || code == 0 && call.Kind == conversation.ShellTool {
			marker += "; exit code " + strconv.Itoa(code)
		}
		first := min(1, len(excerpts))
		lines := append(excerpts[:first:first], marker+"; recall id="+call.Ref.String()+"]", strings.Join(excerpts[first:], "\n"+gap+"\n"))
		if text := strings.TrimSuffix(strings.Join(lines, "\n"), "\n"); len(call.Files) > 0 || len(text) < len(call.Output) {
			return text
		}
		return ""
	})
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

func (p *Planner) mentions(call *conversation.Call, q *Quotes) (names []string) {
	texts := p.texts(call)
	for _, m := range q.Mentions {
		names = append(names, strings.ToValidUTF8(texts[m.Source][m.Span[0]:m.Span[1]], ""))
	}
	return names
}
