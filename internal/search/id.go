package search

import (
	"context"
	"regexp"
	"slices"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/conversation"
)

var (
	markedID = regexp.MustCompile(`(?i)\bid["']?\s*[=:]\W{0,3}(\w+)`)
	bareID   = regexp.MustCompile(`(?i)^[^\pL\pN]*(?:recall\W+)?(?:id\W+)?(\w+)[^\pL\pN]*$`)
)

// IDs gives the ids in a text as people and models copy it: a marker or a piece of one, or an id in brackets or quotes.
func IDs(text string) (refs []conversation.Ref) {
	for _, found := range append(markedID.FindAllStringSubmatch(text, maxTerms), bareID.FindAllStringSubmatch(text, 1)...) {
		if ref, err := conversation.ParseRef(found[1]); err == nil && !slices.Contains(refs, ref) {
			refs = append(refs, ref)
		}
	}
	return refs
}

// named retrieves the records in scope whose ids the query gives.
func named(a *archive.Archive) retriever {
	return func(_ context.Context, q Query) (hits []Hit, _ error) {
		for _, ref := range IDs(q.Text) {
			switch stored, ok, err := a.Get(q.Scope, ref); {
			case err != nil:
				return nil, err
			case ok:
				visible, _ := q.visible(stored)
				hits = append(hits, Hit{Hit: visible, exact: true})
			}
		}
		return hits, nil
	}
}
