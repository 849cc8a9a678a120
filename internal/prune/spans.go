package prune

import (
	"slices"
	"unicode/utf8"

	"fast-opencode-compaction/internal/conversation"
)

// fitted gives a stored decision without the spans that do not fit its call, as after damage to the archive or an edit to an
// export. All code that reads a decision's spans relies on this.
func (p *Planner) fitted(stored *Decision, call *conversation.Call) *Decision {
	d, q, texts := *stored, stored.Quotes, p.texts(call)
	d.Shows, d.Quotes.Result = fitting(d.Shows, call.Output), fitting(q.Result, call.Output)
	d.Quotes.Input, d.Quotes.Said = fitting(q.Input, call.Input), fitting(q.Said, texts[Narration])
	d.Quotes.Mentions = slices.DeleteFunc(slices.Clone(q.Mentions), func(m Mention) bool { return m.Source >= sources || !fits(m.Span, texts[m.Source]) })
	if d.sameAs(stored) {
		return stored
	}
	return &d
}

// texts gives what the spans of a decision on a call point into.
func (p *Planner) texts(call *conversation.Call) [sources]string {
	narration, _ := p.conv.Narration(p.conv.Steps[call.Step])
	return [sources]string{Result: call.Output, Input: call.Input, Narration: narration}
}

// fitting gives the spans that fit a text and come in order.
func fitting(spans []Span, text string) (kept []Span) {
	var last Span
	for _, span := range spans {
		if fits(span, text) && span[0] >= last[0] && span[1] >= last[1] {
			kept, last = append(kept, span), span
		}
	}
	return kept
}

// fits reports whether a span lies within a text, and cuts no character in half.
func fits(span Span, text string) bool {
	between := func(at int) bool { return at == len(text) || utf8.RuneStart(text[at]) || !utf8.ValidString(text) }
	return 0 <= span[0] && span[0] <= span[1] && span[1] <= len(text) && between(span[0]) && between(span[1])
}
