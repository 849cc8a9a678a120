package prune

import (
	"slices"
	"strconv"
	"strings"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/textutil"
)

// A fold's account doubles at scaleSteps, and triples at twice that.
const scaleSteps, maxScale = 30, 3

// fold writes the record of a run of dropped steps: an account of them, and then what the judge has kept. It speaks of later
// steps, so that it does not read as output of the tool that carries it. The newest says most, since work goes on from it.
func (p *Planner) fold(steps []*conversation.Step, decisions []*Decision, list conversation.Ref, newest bool) string {
	last := steps[len(steps)-1].Calls
	calls, scale := p.conv.Calls[steps[0].Calls[0].Index:last[len(last)-1].Index+1], min(maxScale, 1+len(steps)/scaleSteps)
	if newest {
		scale = maxScale
	}
	a := p.accountOf(calls, decisions, scale)
	lines := append([]string{markerPrefix + "removed " + count(len(steps), "later step") + "; recall id=" + list.String() + " lists them"}, a.lines()...)

	// What is kept of one file, or one command, stands together.
	var places []string
	mentions, quotes := map[string][]string{}, map[string][]string{}
	for _, call := range calls {
		decision := decisions[call.Index]
		q := &decision.Quotes
		if len(q.Result)+len(q.Input)+len(q.Mentions) == 0 {
			continue
		}
		place := a.placeOf(call, p.label(call))
		if _, seen := mentions[place]; !seen {
			places = append(places, place)
		}
		mentions[place] = append(mentions[place], p.mentions(call, q)...)
		if len(q.Result)+len(q.Input) > 0 {
			quotes[place] = append(quotes[place], place+a.version(call)+"; recall id="+call.Ref.String()+":", p.quotes(call, decision))
		}
	}
	for _, place := range places {
		if names := mentions[place]; len(names) > 0 {
			lines = append(lines, textutil.Clip(place, labelBytes*2/3)+" mentions "+strings.Join(names, ", "))
		}
	}
	for _, place := range places {
		lines = append(lines, quotes[place]...)
	}
	if len(quotes) > 0 {
		lines = append(lines, "") // the bracket must not look like part of a quoted line
	}
	return strings.Join(lines, "\n") + "]"
}

// placeOf names where a call's text is from: its files, or else the call itself.
func (a *account) placeOf(call *conversation.Call, label string) string {
	if !touchesFiles(call) {
		return strings.TrimSpace(textutil.Line(call.Tool, labelBytes) + " " + label)
	}
	names := make([]string, len(call.Paths))
	for i, name := range call.Paths {
		names[i] = strings.TrimPrefix(name, a.root)
	}
	return textutil.Line(strings.Join(slices.Compact(names), ", "), 2*labelBytes)
}

// version says how current the passages of a file are.
func (a *account) version(call *conversation.Call) (text string) {
	if text = ", as read"; !touchesFiles(call) {
		return ""
	} else if call.Changes() {
		text = ", as written"
	}
	if slices.ContainsFunc(call.Paths, func(name string) bool { return a.lastChange[name] > call.Index }) {
		text += " before later edits"
	}
	return text
}

func (p *Planner) quotes(call *conversation.Call, decision *Decision) string {
	return p.calls[call.Index].quotes.get(decision, func() string {
		var excerpts []string
		if spans := decision.Quotes.Input; len(spans) > 0 {
			excerpts = conversation.Excerpts(call.Input, spans, func(visit func(conversation.Line)) { conversation.InputLines(call.Input, visit) })
		}
		if spans := decision.Quotes.Result; len(spans) > 0 {
			excerpts = append(excerpts, resultExcerpts(call, spans)...)
		}
		for i, excerpt := range excerpts {
			if first, text := unnumbered(excerpt); first > 0 && touchesFiles(call) {
				excerpts[i] = gap + " from line " + strconv.Itoa(first) + ":\n" + text
			} else if i > 0 {
				excerpts[i] = gap + "\n" + excerpt
			}
		}
		return conversation.Plain(strings.Join(excerpts, "\n"))
	})
}

// unnumbered takes the numbers off consecutive lines, where they are a tenth of the tokens, and gives the first. It gives 0
// for any other text.
func unnumbered(excerpt string) (first int, text string) {
	lines := strings.Split(excerpt, "\n")
	for i, line := range lines {
		number, rest := conversation.CutLineNumber(line)
		if i == 0 {
			first = number
		}
		if number == 0 || number != first+i || len(lines) == 1 {
			return 0, ""
		}
		lines[i] = rest
	}
	return first, strings.Join(lines, "\n")
}
