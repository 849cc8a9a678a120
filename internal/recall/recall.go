// Package recall turns records, summaries and search hits into text for a model: the recall tool's replies, and MCP's.
package recall

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/memory"
	"fast-opencode-compaction/internal/search"
)

// The tool as the model sees it. It is sent with every request, so it is short and never varies.
const (
	ToolName        = "recall"
	ToolDescription = "Get back what left this conversation, word for word. With id: the original, or a summary's two halves. " +
		"With query: a literal, case-insensitive search, compacted parts included, giving ids and matching lines. " +
		"Use it instead of guessing or running a tool again."
)

// ToolInput is the JSON Schema of Request.
var ToolInput = json.RawMessage(`{"type":"object","properties":{` +
	`"id":{"type":"string"},` +
	`"query":{"type":"string"},` +
	`"scope":{"type":"string","enum":["conversation","project"],"description":"project: ranked search of past conversations, notes and commits too"},` +
	`"around":{"type":"integer","description":"With id: this many messages on each side"},` +
	`"offset":{"type":"integer","description":"As the previous page said"}}}`)

// The scopes of a search.
const (
	ConversationScope = "conversation"
	ProjectScope      = "project"
)

// Request is the tool's input.
type Request struct {
	ID     string `json:"id"`
	Query  string `json:"query"`
	Scope  string `json:"scope"`
	Around int    `json:"around"`
	Offset int    `json:"offset"`
}

// Reply is the tool's output.
type Reply struct {
	Text   string              `json:"text"`
	Files  []conversation.File `json:"files,omitempty"`
	Missed bool                `json:"-"` // nothing has the id
}

// Reader answers a model. It gives the model's own conversation exactly, the rest of its project with secrets removed,
// and nothing else.
type Reader struct {
	Archives []*archive.Archive // searched in order
	Session  string             // "" for a model whose conversation is not known
	Project  string
	Notice   func(string) // as in search.Query

	StateDir, Directory string // if set, the team that the user is logged in to is asked too, about the project in Directory
}

// Recall answers a request. A mistake in it gets a reply that says what to do, not an error.
func (r Reader) Recall(ctx context.Context, request Request) (reply Reply, _ error) {
	var notice string
	defer func() { reply.Text = notice + reply.Text }()
	const advice = "Copy an id exactly from a `recall id=` marker or a search, or search with {query}."
	switch refs := search.IDs(request.ID); {
	case len(refs) > 0:
		reply, err := r.byID(refs[0], request)
		if reply.Missed {
			reply, err = r.fromTeam(ctx, r.team(&notice), refs[0], request)
		}
		if reply.Missed {
			reply.Text = fmt.Sprintf("Nothing here has the id %s. %s", refs[0], advice)
		}
		return reply, err
	case request.Query != "": // some models fill every field, with "none" if they must
		return r.search(ctx, r.team(&notice), request)
	case strings.TrimSpace(request.ID) != "":
		_, err := conversation.ParseRef(request.ID)
		return Reply{Text: fmt.Sprintf("%v. %s", err, advice)}, nil
	}
	return Reply{Text: "Give an id or a query. " + advice}, nil
}

func (r Reader) byID(ref conversation.Ref, request Request) (Reply, error) {
	for _, scope := range []archive.Scope{{Session: r.Session}, {Project: r.Project}} {
		if scope == (archive.Scope{}) { // that would be every project
			continue
		}
		for _, a := range r.Archives {
			switch hit, ok, err := a.Get(scope, ref); {
			case err != nil:
				return Reply{}, err
			case ok && request.Around > 0 && request.Offset == 0:
				return r.around(a, hit, request.Around)
			case ok:
				return r.page(a, hit, request.Offset)
			}
			zoom := memory.ZoomRedacted
			if scope.Session != "" {
				zoom = memory.Zoom
			}
			if summary, err := zoom(a, scope, ref); !errors.Is(err, archive.ErrAbsent) {
				return Reply{Text: Halves(summary)}, err
			}
		}
	}
	return Reply{Missed: true}, nil
}

func (r Reader) mask() search.Mask { return search.Mask{OwnSession: r.Session} }
