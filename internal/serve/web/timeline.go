package web

import (
	"cmp"
	"net/http"
	"path/filepath"
	"strings"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/prune"
	"fast-opencode-compaction/internal/textutil"
)

// conversationView is one conversation's chart and table.
type conversationView struct {
	overview
	Requests []archive.Request `json:"requests,omitempty"`
	Notes    []note            `json:"notes,omitzero"` // in place of the rest, for a project's notes
	Kinds    []prune.Share     `json:"kinds,omitempty"`
	Steering prune.Steering    `json:"steering,omitzero"`
	Rows     []row             `json:"rows,omitempty"`
}

// row is a call, or a message that gives the calls their context.
type row struct {
	ID       conversation.Ref        `json:"id"`
	Seq      int64                   `json:"seq,omitempty"` // which tells equal records apart
	Kind     conversation.RecordKind `json:"kind"`
	Tool     string                  `json:"tool,omitempty"`
	Subject  string                  `json:"subject"`
	Time     int64                   `json:"time,omitempty"`
	Tokens   int                     `json:"tokens"`
	Failed   bool                    `json:"failed,omitempty"`
	Action   prune.Action            `json:"action,omitempty"`   // of a call in the history, or of the text that left with one
	Decision *decision               `json:"decision,omitempty"` // nil for a call that no prune has judged
	Prunes   []pruneMark             `json:"prunes,omitempty"`   // those that came right after it
}

// decision is a call's newest one, with the prune that made it.
type decision struct {
	Score   float32       `json:"score"`
	Answer  *prune.Answer `json:"answer,omitempty"`
	Trigger prune.Trigger `json:"trigger,omitempty"`
	Time    int64         `json:"time"`
}

// subjectOf says in one line what a call did, with paths from the project's folder.
func subjectOf(call archive.Hit) string {
	subject := conversation.ActionOf(call.Tool, call.Input).Subject
	if call.Project != "" {
		subject = strings.TrimPrefix(subject, call.Project+string(filepath.Separator))
	}
	return textutil.Line(subject, subjectBytes)
}

// pruneMark stands in the history where a prune changed the request.
type pruneMark struct {
	Trigger prune.Trigger `json:"trigger"`
	Time    int64         `json:"time"`
	Calls   int           `json:"calls"` // that it removed or shortened or, for a pin or an undo, brought back
}

func rowOf(e *entry) row {
	r := row{
		ID: e.Ref, Seq: e.Seq, Kind: e.Kind, Tool: e.Tool, Subject: subjectOf(e.Hit), Time: e.Time, Action: e.action,
		Tokens: conversation.Tokens(len(e.Input)) + e.textTokens(),
		Failed: e.Kind == conversation.ToolRecord && conversation.Unsuccessful(e.Failed, e.Text),
	}
	if e.Kind != conversation.ToolRecord {
		r.Subject = textutil.Line(e.Text, titleBytes)
	}
	for _, p := range e.prunes {
		mark := pruneMark{Trigger: p.Trigger, Time: p.Time}
		for _, d := range p.Decisions {
			if (d.Action == prune.Keep) == p.Trigger.Restores() {
				mark.Calls++
			}
		}
		r.Prunes = append(r.Prunes, mark)
	}
	if e.decision != nil {
		r.Decision = &decision{e.decision.Score, e.decision.Answer, e.by.Trigger, e.by.Time}
	}
	return r
}

func (h *histories) timeline(a *archive.Archive, r *http.Request) (view conversationView, err error) {
	session := r.FormValue("session")
	found, shown, err := overviews(a, archive.Scope{Session: session})
	if err != nil || session == "" || len(found) == 0 {
		return view, cmp.Or(err, errAbsent)
	}
	view.overview = shown[0]
	if view.Requests, err = a.Requests(session); err != nil {
		return view, err
	}
	past, err := h.get(a, found[0])
	if err != nil {
		return view, err
	}
	if project, ok := strings.CutPrefix(session, archive.NotesPrefix); ok {
		view.Notes, err = notesOf(a, project, past)
		return view, err
	}
	state := stateOf(found[0])
	view.Kinds, view.Steering = past.breakdown(state), state.Steering
	for _, e := range past.entries {
		view.Rows = append(view.Rows, rowOf(e))
	}
	return view, nil
}
