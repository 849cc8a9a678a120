package search

import (
	"slices"
	"strings"
	"time"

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
	Author  string                  `json:"author,omitempty"` // the teammate who shared it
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
			Session: hit.Session, Title: hit.Title, Author: hit.Author, Project: hit.Project, Score: hit.Score, Terms: terms, Lines: lines,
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
	if places := locate(text, hit.spellings); len(places) > 0 {
		return wordLines(text, places, limit)
	}
	terms = append([]string{}, hit.Terms...)
	switch len(terms) {
	case 0:
		if start := len(textutil.Head(text, hit.nearest)); start > 0 && start < len(text) {
			text = "…" + text[start:]
		}
		return []string{textutil.Line(text, 2*contextBytes)}, terms
	case 1:
		return matchingLines(text, terms[0], limit), terms
	}

	// For the rarest term that no line shows yet, take the line that shows most others with it.
	const linesTried = 20
	for unseen := slices.Clone(terms); len(unseen) > 0 && len(lines) < min(limit, 3); {
		lacking := func(line string) []string {
			return slices.DeleteFunc(slices.Clone(unseen[1:]), func(term string) bool { return contains(line, term) })
		}
		line := slices.MinFunc(matchingLines(text, unseen[0], linesTried), func(a, b string) int { return len(lacking(a)) - len(lacking(b)) })
		lines, unseen = append(lines, line), lacking(line)
	}
	return lines, terms
}

// wordLines takes, for the rarest term that no line shows yet, the line that shows most others with it.
func wordLines(text string, places []place, limit int) (lines, terms []string) {
	for len(places) > 0 && len(lines) < min(limit, 3) {
		var line string
		var shown []place
		rarest := slices.MinFunc(places, func(a, b place) int { return a.term - b.term }).term
		for _, p := range places {
			if p.term != rarest {
				continue
			}
			candidate, start, end := lineAround(text, p.start, p.end-p.start)
			var inside []place
			for _, other := range places {
				if other.start >= start && other.end <= end && !hasTerm(inside, other.term) {
					inside = append(inside, other)
				}
			}
			if len(inside) > len(shown) {
				line, shown = candidate, inside
			}
		}
		for _, p := range shown {
			if !slices.Contains(terms, text[p.start:p.end]) {
				terms = append(terms, text[p.start:p.end])
			}
		}
		lines, places = append(lines, line), slices.DeleteFunc(places, func(p place) bool { return p.term == rarest || hasTerm(shown, p.term) })
	}
	return lines, terms
}

func hasTerm(places []place, term int) bool {
	return slices.ContainsFunc(places, func(p place) bool { return p.term == term })
}

// matchingLines gives up to limit lines that hold the query, ignoring case.
func matchingLines(text, query string, limit int) []string {
	var lines []string
	for from := 0; len(lines) < limit && query != ""; {
		at := indexOf(text[from:], query)
		if at < 0 {
			break
		}
		line, _, end := lineAround(text, from+at, len(query))
		lines = append(lines, line)
		from = max(from+at+1, end-len(query)+1) // a match that the line cuts short has not been shown
	}
	return lines
}

// lineAround gives the line of a match or, of a long line, the match and what surrounds it, and where in text that is.
func lineAround(text string, at, size int) (line string, start, end int) {
	before, lead := textutil.Tail(text[:at], contextBytes), ""
	if cut := strings.LastIndexByte(before, '\n'); cut >= 0 {
		before = before[cut+1:]
	} else if len(before) < at {
		lead = "…"
	}
	match, trail := textutil.Head(text[at:], size+contextBytes), ""
	inside := min(size, len(match))
	if cut := strings.IndexByte(match[inside:], '\n'); cut >= 0 {
		match = match[:inside+cut]
	} else if at+len(match) < len(text) {
		trail = "…"
	}
	return lead + before + match + trail, at - len(before), at + len(match)
}
