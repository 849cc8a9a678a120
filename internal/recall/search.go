package recall

import (
	"context"
	"fmt"
	"strings"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/search"
	"fast-opencode-compaction/internal/team"
)

const (
	hitsPerPage = 20
	// Each hit shows this many matching lines, or more where a few hits share the page.
	linesPerHit, linesPerPage = 5, 60
	maxOffset                 = 1000
)

func (r Reader) search(ctx context.Context, shared *team.Source, request Request) (Reply, error) {
	q := search.Query{Text: request.Query, Mask: r.mask().Record, Notice: r.Notice}
	advice := `The search is literal, so try one shorter word or name, or scope "project" for past conversations.`
	switch request.Scope {
	case "", ConversationScope:
		q.Session, q.Literal = r.Session, true
	case ProjectScope:
		q.Project, q.Team, advice = r.Project, shared, "Try other words."
	default:
		return Reply{Text: fmt.Sprintf("The scope is %q or %q.", ConversationScope, ProjectScope)}, nil
	}
	offset := max(0, request.Offset)
	switch {
	case q.Scope == archive.Scope{}: // that would be every project
		return Reply{Text: "No match: this scope is not known here."}, nil
	case search.TooLong(q.Text):
		return Reply{Text: fmt.Sprintf("A query has at most %d bytes. Search for one distinctive line.", search.MaxQueryBytes)}, nil
	case offset > maxOffset:
		return Reply{Text: fmt.Sprintf("A search goes no further than offset=%d. Try a narrower query.", maxOffset)}, nil
	}

	q.Limit = offset + hitsPerPage + 1
	hits, err := search.Run(ctx, q, r.Archives...)
	switch {
	case err != nil:
		return Reply{}, err
	case len(hits) == 0:
		return Reply{Text: "No match. " + advice}, nil
	case offset >= len(hits):
		return Reply{Text: fmt.Sprintf("The matches end at offset=%d.", len(hits)-1)}, nil
	}
	return Reply{Text: r.list(hits, offset)}, nil
}

func (r Reader) list(hits []search.Hit, offset int) string {
	var text strings.Builder
	shown := max(linesPerHit, linesPerPage/len(hits))
	for i, hit := range hits[offset:] {
		if i == hitsPerPage || text.Len() > pageBytes {
			fmt.Fprintf(&text, "[more matches exist: call again with this query and offset=%d]", offset+i)
			break
		}
		lines, _ := search.Excerpt(hit, shown+1)
		if len(lines) > shown {
			lines[shown] = "(more matches; recall the id for all)"
		}
		// Only a heading starts at the margin, even when a match spans lines.
		text.WriteString(Heading(hit.Record) + r.origin(hit.Hit) + strings.ReplaceAll("\n"+strings.Join(lines, "\n"), "\n", "\n  ") + "\n")
	}
	return text.String()
}
