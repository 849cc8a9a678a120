package recall

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/charlievieth/strcase"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/conversation"
)

const (
	hitsPerPage  = 20
	linesPerHit  = 5
	contextBytes = 100 // on each side of a match in a long line
	queryBytes   = 2000
)

func (r Reader) search(ctx context.Context, request Request) (Reply, error) {
	if len(request.Query) > queryBytes {
		return Reply{Text: fmt.Sprintf("A query has at most %d bytes. Search for one distinctive line.", queryBytes)}, nil
	}
	offset := max(0, request.Offset)
	var hits []archive.Hit
	for _, a := range r.Archives {
		found, err := a.Find(ctx, archive.Query{Scope: archive.Scope{Session: r.Session}, Text: request.Query, Limit: offset + hitsPerPage + 1})
		if err != nil {
			return Reply{}, err
		}
		for _, hit := range found {
			if !slices.ContainsFunc(hits, func(other archive.Hit) bool { return other.Ref == hit.Ref }) {
				hits = append(hits, hit)
			}
		}
	}
	if offset >= len(hits) {
		return Reply{Text: "No match. The search is literal, so try one shorter word or name."}, nil
	}

	var text strings.Builder
	for i, hit := range hits[offset:] {
		if i == hitsPerPage || text.Len() > pageBytes {
			fmt.Fprintf(&text, "[older matches exist: call again with this query and offset=%d]", offset+i)
			break
		}
		text.WriteString(Heading(hit.Record) + "\n")
		lines := MatchingLines(hit.Searchable(), request.Query, linesPerHit+1)
		if len(lines) > linesPerHit {
			lines[linesPerHit] = "(more matches; recall the id for all)"
		}
		text.WriteString("  " + strings.Join(lines, "\n  ") + "\n")
	}
	return Reply{Text: text.String()}, nil
}

// MatchingLines gives up to limit lines that hold the query, ignoring case; of a long line, the match and what surrounds it.
func MatchingLines(text, query string, limit int) []string {
	var lines []string
	for from := 0; len(lines) < limit && query != ""; {
		at := strcase.Index(text[from:], query)
		if at < 0 {
			break
		}
		at += from
		before := conversation.Tail(text[:at], contextBytes)
		if cut := strings.LastIndexByte(before, '\n'); cut >= 0 {
			before = before[cut+1:]
		} else if len(before) < at {
			before = "…" + before
		}
		match := conversation.Head(text[at:], len(query)+contextBytes)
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
