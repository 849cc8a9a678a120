package search

import (
	"strings"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/memory"
	"fast-opencode-compaction/internal/redact"
)

// Mask removes secrets for a model, except from its own conversation: the others may have been meant for another provider.
type Mask struct{ OwnSession string }

// Record works on the whole record, since a piece of one may lack what shows it to be secret.
func (m Mask) Record(hit archive.Hit) archive.Hit {
	if hit.Session != m.OwnSession {
		hit.Title, hit.Input, hit.Text = redact.Text(hit.Title), redact.JSON(hit.Input), redact.Text(hit.Text)
		hit.Files = nil // a screenshot cannot be redacted
	}
	return hit
}

// Summary also drops the word at each point where the text was cut before it was stored:
// it may be too little of a secret to be known as one.
func (m Mask) Summary(summary memory.Zoomed) memory.Zoomed {
	if summary.Session == m.OwnSession {
		return summary
	}
	for i, half := range summary.Halves {
		pieces := strings.Split(half.Text, "…")
		for j, piece := range pieces[:len(pieces)-1] {
			pieces[j] = piece[:strings.LastIndexByte(piece, ' ')+1]
		}
		summary.Halves[i].Text = maskWords(redact.Text(strings.Join(pieces, "…")))
	}
	return summary
}

// maskWords redacts each word, or "name: value", as a line of its own. A summary has lost its line ends,
// by which a password made of letters is told from the start of a sentence.
func maskWords(text string) string {
	var lines []string
	for word := range strings.FieldsSeq(text) {
		if last := len(lines) - 1; last >= 0 && strings.HasSuffix(lines[last], ":") && !strings.HasSuffix(word, ":") {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return strings.ReplaceAll(redact.Text(strings.Join(lines, "\n")), "\n", " ")
}
