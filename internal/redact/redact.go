// Package redact removes secrets from text that leaves the machine, or the conversation that it belongs to.
//
// It parses no language. It weighs how telling a name is, how near it stands to a value, and how random that value
// looks: the less there is of one, the more it asks of the others. Providers' tokens are known by their shape.
package redact

import (
	"encoding/json"
	"slices"
	"strings"

	"fast-opencode-compaction/internal/textutil"
)

const (
	// Mask stands where a secret was.
	Mask     = "[REDACTED]"
	reach    = 256 // a rule decides from so many bytes, which keeps the pass linear and lets Head stop early
	minKnown = 6   // a shorter key is a stand-in such as "none", and would match ordinary words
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

// Tail is Head for the last n bytes. It reads the whole text, since a table's header may be far above them.
func (r Redactor) Tail(text string, n int) string {
	return r.excerpt(text, len(text)-len(textutil.Tail(text, n)), len(text))
}

// margin is how far past a cut the text must be read.
func (r Redactor) margin() int { return 4*reach + len(strings.Join(r.Known, "")) }

type span struct{ start, end int }

func (s span) of(text string) string { return text[s.start:s.end] }

// find lists the secrets in text by their starts. They may overlap.
func (r Redactor) find(text string) []span {
	spans := scan(text)
	for _, secret := range r.Known {
		for at := 0; len(secret) >= minKnown && strings.Contains(text[at:], secret); {
			at += strings.Index(text[at:], secret) + len(secret)
			spans = append(spans, span{at - len(secret), at})
		}
	}
	slices.SortFunc(spans, func(a, b span) int { return a.start - b.start })
	return spans
}

// excerpt gives text[from:to], masked by what the whole of text shows to be secret.
func (r Redactor) excerpt(text string, from, to int) string {
	var out strings.Builder
	for _, secret := range r.find(text) {
		if secret.end > from && secret.start < to {
			if secret.start >= from || out.Len() == 0 {
				out.WriteString(text[from:max(from, secret.start)] + Mask)
			}
			from = secret.end
		}
	}
	return out.String() + text[min(from, to):to]
}

// JSON masks the secrets in a document's strings and numbers. All else keeps its bytes, and the result is valid JSON.
// Input that is not JSON is treated as text.
func JSON(document string) string {
	if !json.Valid([]byte(document)) {
		return Text(document)
	}
	return Redactor{}.JSONHead(document, len(document))
}

// JSONHead masks a valid document as JSON does, but stops after about n bytes of it, with an ellipsis.
func (r Redactor) JSONHead(document string, n int) string {
	var out strings.Builder
	head, secrets := textutil.Head(document, n), r.find(document[:min(len(document), n+r.margin())])
	i, inString, hiding := 0, false, false
	for i < len(head) && len(secrets) > 0 {
		c, next, mask := head[i], i+1, Mask
		switch {
		case c == '"':
			inString, mask = !inString, ""
		case c == '\\' && at(head, next) == 'u':
			next = i + len(`\u0000`)
		case c == '\\':
			next++
		case !inString && (digits[c] || c == '-'):
			next, mask = jsonNumber.skip(head, i), `"`+Mask+`"`
		case !inString:
			mask = ""
		}
		next = min(next, len(head))
		hide := mask != "" && secrets[0].start < next
		if !hide {
			out.WriteString(head[i:next])
		} else if !hiding {
			out.WriteString(mask)
		}
		for i, hiding = next, hide; len(secrets) > 0 && secrets[0].end <= i; {
			secrets = secrets[1:]
		}
	}
	if len(head) < len(document) {
		head += "…"
	}
	return out.String() + head[i:]
}

// Named is Text for a text that has a name. The name can be all that says that the text is a secret, so they are read together.
func Named(name, text string) (string, string) {
	if rest, ok := strings.CutPrefix(Text(name+": "+text), name+": "); ok {
		text = rest
	}
	return Text(name), Text(text)
}
