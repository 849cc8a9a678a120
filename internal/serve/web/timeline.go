package web

import (
	"cmp"
	"net/http"

	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/prune"
	"fast-opencode-compaction/internal/search"
	"fast-opencode-compaction/internal/textutil"
)

// conversationView is one conversation's chart and table.
type conversationView struct {
	overview
	Saved    float64           `json:"saved,omitempty"` // dollars, as the sidecar last estimated them; 0 for a model without prices
	Requests []archive.Request `json:"requests,omitempty"`
	Rows     []row             `json:"rows,omitempty"`
}

// row is a call, or a message that gives the calls their context.
type row struct {
	ID       conversation.Ref        `json:"id"`
	Kind     conversation.RecordKind `json:"kind"`
	Tool     string                  `json:"tool,omitempty"`
	Subject  string                  `json:"subject"`
	Time     int64                   `json:"time,omitempty"`
	Tokens   int                     `json:"tokens"`
	Failed   bool                    `json:"failed,omitempty"`
	Rerun    bool                    `json:"rerun,omitempty"`    // it has the id of a call that was judged before it was made
	Decision *decision               `json:"decision,omitempty"` // nil for a call that no prune has judged
}

// decision is a call's newest one, with the prune that made it.
type decision struct {
	Action  prune.Action  `json:"action"`
	Score   float32       `json:"score"`
	Answer  *prune.Answer `json:"answer,omitempty"`
	Trigger prune.Trigger `json:"trigger,omitempty"`
	Time    int64         `json:"time"`
	shows   []prune.Span
}

func decisions(a *archive.Archive, session string) (map[conversation.Ref]*decision, error) {
	prunes, err := a.Prunes(session)
	newest := map[conversation.Ref]*decision{}
	for _, p := range prunes {
		for _, d := range p.Decisions {
			newest[d.Ref] = &decision{d.Action, d.Score, d.Answer, p.Trigger, p.Time, d.Shows}
		}
	}
	return newest, err
}

func rowOf(record conversation.Record, d *decision) row {
	subject := search.Subject(record)
	if record.Kind != conversation.ToolRecord {
		subject = textutil.Line(record.Text, titleBytes)
	}
	return row{
		ID: record.Ref, Kind: record.Kind, Tool: record.Tool, Subject: subject, Time: record.Time, Decision: d,
		Tokens: conversation.Tokens(len(record.Input)) + (&conversation.Part{Text: record.Text, Files: record.Files}).Size().Tokens,
		Failed: record.Kind == conversation.ToolRecord && conversation.Unsuccessful(record.Failed, record.Text),
	}
}

func timeline(a *archive.Archive, r *http.Request) (view conversationView, err error) {
	session := r.FormValue("session")
	found, shown, err := overviews(a, archive.Scope{Session: session})
	if err != nil || session == "" || len(found) == 0 {
		return view, cmp.Or(err, errAbsent)
	}
	view.overview, view.Saved = shown[0], gjson.Get(found[0].State, "saved").Float()
	if view.Requests, err = a.Requests(session); err != nil {
		return view, err
	}
	decided, err := decisions(a, session)
	if err != nil {
		return view, err
	}
	seen := map[conversation.Ref]bool{}
	err = a.History(session, 0, func(hit archive.Hit) bool {
		if hit.Kind == conversation.ReasoningRecord || hit.Kind == conversation.ContextRecord {
			return true
		}
		next := rowOf(hit.Record, decided[hit.Ref])
		if next.Decision != nil && seen[hit.Ref] && hit.Time > next.Decision.Time {
			next.Decision, next.Rerun = nil, true
		}
		seen[hit.Ref], view.Rows = true, append(view.Rows, next)
		return true
	})
	return view, err
}
