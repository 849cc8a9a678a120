// Package redact removes secrets from text that is about to leave the machine.
//
// One pass over the words finds them: tokens by their shape, and other values by the name, flag or address that
// introduces them. A value that reads as code or as a placeholder stays. A secret with neither a known shape nor
// a telling name is not found.
package redact

import (
	"slices"
	"strings"

	"fast-opencode-compaction/internal/textutil"
)

// Mask stands where a secret was.
const Mask = "[REDACTED]"

const (
	// A rule decides from at most reach bytes of a value. That keeps the pass linear, and lets Head stop early.
	reach      = 256
	lookahead  = 4 * reach
	lookbehind = 8192
	minKnown   = 6 // a shorter key is a stand-in such as "none", and would match ordinary words
)

// Text masks the secrets in text.
func Text(text string) string { return Redactor{}.Text(text) }

// Redactor also masks secrets that it has been told. The zero value knows none.
type Redactor struct{ Known []string }

// Text masks the secrets in text.
func (r Redactor) Text(text string) string { return r.excerpt(text, 0, len(text)) }

// Head gives the first n bytes of text with the secrets masked, even one that the cut divides.
// It reads little more than n bytes.
func (r Redactor) Head(text string, n int) string {
	return r.excerpt(text[:min(len(text), n+r.margin())], 0, len(textutil.Head(text, n)))
}

// Tail is Head for the last n bytes. It gives nothing when they end a line so long that its start, which says
// whether they are secret, is out of reach.
func (r Redactor) Tail(text string, n int) string {
	cut := len(text) - len(textutil.Tail(text, n))
	floor := max(0, cut-lookbehind)
	start := floor + strings.LastIndexByte(text[floor:cut], '\n') + 1
	if start == floor && floor > 0 {
		return ""
	}
	start = openPrivateKey(text, start)
	return r.excerpt(text[start:], cut-start, len(text)-start)
}

// margin is how far past a cut the text must be read.
func (r Redactor) margin() int {
	margin := lookahead
	for _, secret := range r.Known {
		margin = max(margin, len(secret))
	}
	return margin
}

type span struct{ start, end int }

// excerpt gives text[from:to], masked by what the whole of text shows to be secret.
func (r Redactor) excerpt(text string, from, to int) string {
	spans := scan(text, to)
	for _, secret := range r.Known {
		for at := 0; len(secret) >= minKnown; {
			i := strings.Index(text[at:], secret)
			if i < 0 {
				break
			}
			at += i + len(secret)
			spans = append(spans, span{at - len(secret), at})
		}
	}
	if len(spans) == 0 {
		return text[from:to]
	}
	slices.SortFunc(spans, func(a, b span) int { return a.start - b.start })

	var out strings.Builder
	out.Grow(to - from)
	for _, secret := range spans {
		if secret.end <= from || secret.start >= to {
			continue
		}
		if secret.start >= from || out.Len() == 0 {
			out.WriteString(text[from:max(from, secret.start)])
			out.WriteString(Mask)
		}
		from = secret.end
	}
	out.WriteString(text[min(from, to):to])
	return out.String()
}
