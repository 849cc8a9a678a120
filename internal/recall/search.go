package recall

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/conversation"
)

// QueryBytes is the length of the longest query.
const QueryBytes = 2000

const (
	hitsPerPage = 20
	linesPerHit = 5
	maxOffset   = 1000
	fewMatches  = 5 // a query that so few records hold word for word names them
)

func (r Reader) search(ctx context.Context, request Request) (Reply, error) {
	q := archive.Query{Text: request.Query, Mask: r.mask}
	search, advice := literal, `The search is literal, so try one shorter word or name, or scope "project" for past conversations.`
	switch request.Scope {
	case "", ConversationScope:
		q.Session = r.Session
	case ProjectScope:
		q.Project, search, advice = r.Project, exactThenRanked, "Try other words."
	default:
		return Reply{Text: fmt.Sprintf("The scope is %q or %q.", ConversationScope, ProjectScope)}, nil
	}
	offset := max(0, request.Offset)
	switch {
	case q.Scope == archive.Scope{}: // that would be every project
		return Reply{Text: "No match: this scope is not known here."}, nil
	case len(q.Text) > QueryBytes:
		return Reply{Text: fmt.Sprintf("A query has at most %d bytes. Search for one distinctive line.", QueryBytes)}, nil
	case offset > maxOffset:
		return Reply{Text: fmt.Sprintf("A search goes no further than offset=%d. Try a narrower query.", maxOffset)}, nil
	}

	q.Limit = offset + hitsPerPage + 1
	var hits []archive.Hit
	for _, a := range r.Archives {
		found, err := search(ctx, a, q)
		if err != nil {
			return Reply{}, err
		}
		hits = union(hits, found)
	}
	switch {
	case len(hits) == 0:
		return Reply{Text: "No match. " + advice}, nil
	case offset >= len(hits):
		return Reply{Text: fmt.Sprintf("The matches end at offset=%d.", len(hits)-1)}, nil
	}
	return Reply{Text: r.list(hits, offset)}, nil
}

func literal(ctx context.Context, a *archive.Archive, q archive.Query) ([]archive.Hit, error) {
	return a.Find(ctx, q)
}

func exactThenRanked(ctx context.Context, a *archive.Archive, q archive.Query) ([]archive.Hit, error) {
	var exact, ranked []archive.Hit
	var both errgroup.Group
	few := q
	few.Limit, few.WholeWords = fewMatches+1, true
	both.Go(func() (err error) { exact, err = a.Find(ctx, few); return err })
	both.Go(func() (err error) { ranked, err = a.Rank(ctx, q); return err })
	err := both.Wait()
	if len(exact) > fewMatches {
		return ranked, err
	}
	return union(exact, ranked), err
}

func union(hits, more []archive.Hit) []archive.Hit {
	seen := map[conversation.Ref]bool{}
	return slices.DeleteFunc(append(hits, more...), func(hit archive.Hit) bool {
		repeated := seen[hit.Ref]
		seen[hit.Ref] = true
		return repeated
	})
}

func (r Reader) list(hits []archive.Hit, offset int) string {
	var text strings.Builder
	for i, hit := range hits[offset:] {
		if i == hitsPerPage || text.Len() > pageBytes {
			fmt.Fprintf(&text, "[more matches exist: call again with this query and offset=%d]", offset+i)
			break
		}
		lines, _ := excerpt(hit, linesPerHit+1)
		if len(lines) > linesPerHit {
			lines[linesPerHit] = "(more matches; recall the id for all)"
		}
		// Only a heading starts at the margin, even when a match spans lines.
		text.WriteString(Heading(hit.Record) + r.origin(hit) + strings.ReplaceAll("\n"+strings.Join(lines, "\n"), "\n", "\n  ") + "\n")
	}
	return text.String()
}
