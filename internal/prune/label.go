package prune

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/textutil"
)

const labelBytes = 90

// LabelOf is what a fold calls a call: its files, or the start of its command or pattern.
func LabelOf(call *conversation.Call) string {
	if touchesFiles(call) {
		return strings.Join(call.Paths, " ")
	}
	// A long path would crowd out the rest.
	const segments = 3
	words := strings.Fields(textutil.Head(call.Subject, 8*labelBytes))
	for i, word := range words {
		if strings.Count(word, "/") > segments+1 && strings.HasPrefix(strings.TrimLeft(word, `"'`), "/") {
			parts := strings.Split(word, "/")
			words[i] = word[:strings.IndexByte(word, '/')] + gap + "/" + strings.Join(parts[len(parts)-segments:], "/")
		}
	}
	return textutil.Clip(strings.Join(words, " "), labelBytes)
}

func touchesFiles(call *conversation.Call) bool {
	return len(call.Paths) > 0 && (call.Kind == conversation.ReadTool || call.Changes())
}

func (p *Planner) label(call *conversation.Call) string {
	w := &p.calls[call.Index].wording
	if w.label == "" {
		w.label = LabelOf(call)
	}
	return w.label
}

// outcome says in a few words how a call ended.
func (p *Planner) outcome(call *conversation.Call) string {
	w := &p.calls[call.Index].wording
	if w.outcome != "" {
		return w.outcome
	}
	switch failures, head := call.Failures(), textutil.Head(call.Output, 120); {
	case len(failures) > 0:
		w.outcome = failed + " (" + textutil.Line(conversation.Plain(failures[0].Text), labelBytes) + ")"
	case conversation.Unsuccessful(call.Failed, call.Output):
		var last string
		conversation.Lines(call.Output, conversation.Body(call.Output), func(line conversation.Line) { last = cmp.Or(strings.TrimSpace(line.Text), last) })
		last = textutil.Line(conversation.Plain(last), labelBytes)
		w.outcome = failed + " (" + cmp.Or(last, "exit code "+strconv.Itoa(conversation.ExitCode(call.Output))) + ")"
	case strings.Contains(head, " running with ") || strings.Contains(head, "running in background"):
		w.outcome = "still running"
	default:
		w.outcome = succeeded
	}
	return w.outcome
}

const failed, succeeded = "failed", "ok"

// finding is a sentence in which the model said what it had found, not what it would do next.
type finding struct {
	Span
	firm bool // it gives a cause or a decision
}

var (
	intention = regexp.MustCompile(`(?i)^\W*(?:(?:now|next|first|then|finally|ok(?:ay)?|good|great|perfect)\W+)*` +
		`(?:let\b|i(?:['’]ll| will| need| should| want| am|['’]m)\b|we need|time to|now\b|next\b|(?:check|read|look|runn|start|add|updat|writ|fix|mov)ing\b)`)
	reason = regexp.MustCompile(`(?i)\b(?:because|cause[ds]?|must|instead|only|never|not|n['’]t|so|bug|issue|problem|found|means|turns out|actually)\b`)
)

// findings reads the narration of the step that made a call, which must be its first.
func (p *Planner) findings(call *conversation.Call) []finding {
	const shortest, longest = 40, 300
	w := &p.calls[call.Index].wording
	if w.findings == nil {
		w.findings = []finding{}
		text, _ := p.conv.Narration(p.conv.Steps[call.Step])
		for _, span := range Sentences(textutil.Head(text, 8*longest)) {
			if sentence := text[span[0]:span[1]]; span.Len() >= shortest && span.Len() <= longest && !strings.HasSuffix(sentence, ":") && !intention.MatchString(textutil.Head(sentence, shortest)) {
				w.findings = append(w.findings, finding{span, reason.MatchString(sentence)})
			}
		}
	}
	return w.findings
}

// Sentences splits prose at its line ends and full stops.
func Sentences(text string) (spans []Span) {
	start := 0
	for i, r := range text + "\n" {
		end := i + utf8.RuneLen(r)
		if r == '\n' {
			end = i
		} else if r != '。' && (r != '.' && r != '!' && r != '?' || !strings.HasPrefix(text[end:], " ")) {
			continue
		}
		if sentence := strings.TrimLeft(text[start:end], " \t\n"); strings.TrimSpace(sentence) != "" {
			spans = append(spans, Span{end - len(sentence), end})
		}
		start = end
	}
	return spans
}
