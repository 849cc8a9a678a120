// Package recall words what the archive holds for a reader: the model's recall tool, MCP and the command line.
package recall

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/conversation"
)

// The tool as the model sees it. It is sent with every request, so it is short and never varies.
const (
	ToolName        = "recall"
	ToolDescription = "Get back what left this conversation, word for word. With id (from a `recall id=` marker): the original call and result. " +
		"With query: a literal, case-insensitive search of the whole conversation, compacted parts included, giving ids and matching lines. " +
		"Use it instead of guessing or running a tool again."
)

// ToolInput is the JSON Schema of Request.
var ToolInput = json.RawMessage(`{"type":"object","properties":{` +
	`"id":{"type":"string"},` +
	`"query":{"type":"string"},` +
	`"offset":{"type":"integer","description":"Where to go on, as the previous page said"}}}`)

// Request is the tool's input.
type Request struct {
	ID     string `json:"id"`
	Query  string `json:"query"`
	Offset int    `json:"offset"`
}

// Reply is the tool's output.
type Reply struct {
	Text   string              `json:"text"`
	Files  []conversation.File `json:"files,omitempty"`
	Missed bool                `json:"-"` // nothing has the id
}

// Reader answers for one conversation.
type Reader struct {
	Archives []*archive.Archive // searched in order
	Session  string
	Project  string
}

// Recall answers a request. A mistake in it gets a reply that says what to do, not an error.
func (r Reader) Recall(ctx context.Context, request Request) (Reply, error) {
	// Models copy the marker's own words along with the id.
	id := strings.Trim(request.ID[strings.LastIndexByte(request.ID, '=')+1:], " \n\"'`[];,.")
	switch {
	case id != "":
		return r.byID(id, request.Offset)
	case request.Query != "":
		return r.search(ctx, request)
	}
	return Reply{Text: "Give an id from a `recall id=` marker, or a query to search for."}, nil
}

func (r Reader) byID(id string, offset int) (Reply, error) {
	const advice = "Copy an id exactly from a `recall id=` marker, or search with {query}."
	ref, err := conversation.ParseRef(id)
	if err != nil {
		return Reply{Text: err.Error() + ". " + advice}, nil
	}
	for _, a := range r.Archives {
		hit, ok, err := a.Get(archive.Scope{Session: r.Session}, ref)
		if err != nil {
			return Reply{}, err
		}
		if ok {
			return Page(a, hit, offset)
		}
	}
	return Reply{Text: fmt.Sprintf("Nothing in this conversation has the id %s. %s", ref, advice), Missed: true}, nil
}
