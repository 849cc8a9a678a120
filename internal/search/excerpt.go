package search

import (
	"slices"
	"strings"
	"time"

	"github.com/charlievieth/strcase"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/textutil"
)

const contextBytes = 100 // on each side of a match in a long line

// Found is a hit as the search command and the local page give it to the user.
type Found struct {
	ID      conversation.Ref        `json:"id"`
	Kind    conversation.RecordKind `json:"kind"`
	Tool    string                  `json:"tool,omitempty"`
	Subject string                  `json:"subject,omitempty"`
	Time    string                  `json:"time,omitempty"` // RFC 3339
	Session string                  `json:"session"`
	Title   string                  `json:"title,omitempty"`
	Project string                  `json:"project"`
	Score   float64                 `json:"score,omitempty"`
	Terms   []string                `json:"terms"` // what to highlight in the lines
	Lines   []string                `json:"lines"`
}

// Describe gives each hit with the lines that matched. The result is never nil.
func Describe(hits []Hit) []Found {
	const linesShown = 3
	found := make([]Found, len(hits))
	for i, hit := range hits {
		lines, terms := Excerpt(hit, linesShown)
		found[i] = Found{
			ID: hit.Ref, Kind: hit.Kind, Tool: hit.Tool, Subject: Subject(hit.Record),
			Session: hit.Session, Title: hit.Title, Project: hit.Project, Score: hit.Score, Terms: terms, Lines: lines,
		}
		if hit.Time != 0 {
			found[i].Time = time.UnixMilli(hit.Time).UTC().Format(time.RFC3339)
		}
	}
	return found
}

// Subject says in one line what a call did. It is "" for any other record.
func Subject(record conversation.Record) string {
	return textutil.Line(conversation.ActionOf(record.Tool, record.Input).Subject, 120)
}

// Excerpt gives up to limit lines that show why a record matched, and its terms as it spells them.
func Excerpt(hit Hit, limit int) (lines, terms []string) {
	text := hit.Searchable()
	terms = []string{}
	for _, term := range hit.Terms {
		if stem := stemIn(text, term); stem != "" {
			terms = append(terms, stem)
		}
	}
	switch len(terms) {
	case 0:
		return []string{textutil.Line(text, 2*contextBytes)}, terms
	case 1:
		return matchingLines(text, terms[0], limit), terms
	}

	// For the rarest term that no line shows yet, take the line that shows most others with it.
	const linesTried = 20
	for unseen := slices.Clone(terms); len(unseen) > 0 && len(lines) < min(limit, 3); {
		lacking := func(line string) []string {
			return slices.DeleteFunc(slices.Clone(unseen[1:]), func(term string) bool { return strcase.Contains(line, term) })
		}
		line := slices.MinFunc(matchingLines(text, unseen[0], linesTried), func(a, b string) int { return len(lacking(a)) - len(lacking(b)) })
		lines, unseen = append(lines, line), lacking(line)
	}
	return lines, terms
}

// stemIn gives as much of a term as text holds, since a ranked search finds "migrate" for "migrations".
func stemIn(text, term string) string {
	const shortest, longestEnding = 3, 6
	for cut, runes := 0, []rune(term); cut <= longestEnding; cut++ {
		if strcase.Contains(text, term) {
			return term
		}
		if runes = runes[:len(runes)-1]; len(runes) < shortest {
			break
		}
		term = string(runes)
	}
	return ""
}

// matchingLines gives up to limit lines that hold the query, ignoring case; of a long line, the match and what surrounds it.
func matchingLines(text, query string, limit int) []string {
	var lines []string
	for from := 0; len(lines) < limit && query != ""; {
		at := strcase.Index(text[from:], query)
		if at < 0 {
			break
		}
		at += from
		before := textutil.Tail(text[:at], contextBytes)
		if cut := strings.LastIndexByte(before, '\n'); cut >= 0 {
			before = before[cut+1:]
		} else if len(before) < at {
			before = "…" + before
		}
		match := textutil.Head(text[at:], len(query)+contextBytes)
		from = at + len(match)
		inside := min(len(query), len(match))
		if cut := strings.IndexByte(match[inside:], '\n'); cut >= 0 {
			match = match[:inside+cut]
			from = at + len(match)
		} else if from < len(text) {
			match += "…"
		}
		lines = append(lines, before+match)
	}
	return lines
}
