package web

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/engine"
	"fast-opencode-compaction/internal/search"
	"fast-opencode-compaction/internal/team"
	"fast-opencode-compaction/internal/textutil"
	"fast-opencode-compaction/internal/tool/report"
)

const (
	titleBytes   = 160
	subjectBytes = 1000    // the page shortens it to fit
	shownBytes   = 1 << 20 // a browser stalls on much more
	searchHits   = 50
)

var errAbsent = errors.New("the archive does not hold this; it may have been forgotten or evicted")

// api serves what answer gives as JSON.
func api[T any](open archive.Opener, answer func(*archive.Archive, *http.Request) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var value T
		err := open.With(func(a *archive.Archive) (err error) { value, err = answer(a, r); return err })
		switch {
		case errors.Is(err, errAbsent):
			http.Error(w, err.Error(), http.StatusNotFound)
		case err != nil:
			http.Error(w, err.Error(), http.StatusInternalServerError)
		default:
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(value) // it fails only when the browser has gone
		}
	}
}

type overview struct {
	Session     string `json:"session"`
	Title       string `json:"title"`
	Project     string `json:"project"`
	ProjectName string `json:"projectName"` // no other project has it
	Model       string `json:"model"`
	Used        int64  `json:"used"`
	Records     int    `json:"records"`

	Tokens      int           `json:"tokens,omitempty"` // of all its requests, without pruning
	TokensSaved int           `json:"tokensSaved,omitempty"`
	Saved       float64       `json:"saved,omitempty"` // dollars, as the sidecar last estimated them; 0 for a model without prices
	Dry         engine.Saving `json:"dry,omitzero"`    // what dry runs would have saved besides
}

// stateOf gives the zero state for a conversation that was only imported.
func stateOf(c archive.Overview) (state engine.State) {
	_ = json.Unmarshal([]byte(c.State), &state)
	return state
}

// overviews describes the conversations in scope.
func overviews(a *archive.Archive, scope archive.Scope) ([]archive.Overview, []overview, error) {
	projects, listErr := a.Projects()
	names := map[string]string{"": "No project"}
	for _, p := range projects {
		names[p.Key] = p.Name
	}
	stored, err := a.Overviews(scope)
	totals, totalsErr := a.Totals(scope.Session)
	// Version 0.2.0 marked a dry run only in the ledger. One that cannot be read is for stats to report.
	logged, _ := report.DryRuns(a.Dir())
	list := make([]overview, len(stored))
	for i, c := range stored {
		sums, state := totals[c.Session], stateOf(c)
		if dry := logged[c.Session]; dry.Tokens > state.Dry.Tokens && sums.Requests > dry.Pruned {
			state.Dry = engine.Saving{Requests: sums.Requests - dry.Pruned, Tokens: min(dry.Tokens, sums.TokensBefore-sums.TokensAfter), Dollars: dry.Dollars}
		}
		list[i] = overview{
			Session: c.Session, Title: textutil.Line(cmp.Or(c.Title, c.Opening, c.Session), titleBytes), Model: c.Model, Used: c.Used,
			Project: c.ProjectPath, ProjectName: names[c.Project], Records: sums.Length,
			Tokens: sums.TokensBefore, TokensSaved: sums.TokensBefore - sums.TokensAfter - state.Dry.Tokens, Saved: state.Saved - state.Dry.Dollars, Dry: state.Dry,
		}
	}
	return stored, list, cmp.Or(listErr, err, totalsErr)
}

func conversations(a *archive.Archive, _ *http.Request) ([]overview, error) {
	_, list, err := overviews(a, archive.Scope{})
	return list, err
}

type hit struct {
	search.Found
	Seq int64 `json:"seq,omitempty"`
}

type results struct {
	Hits   []hit  `json:"hits"`
	Notice string `json:"notice,omitempty"` // why the team's are missing
}

func find(a *archive.Archive, r *http.Request) (found results, _ error) {
	scope, text := archive.Scope{Session: r.FormValue("session")}, r.FormValue("q")
	if search.TooLong(text) {
		text = textutil.Head(text, search.MaxQueryBytes)
	}
	shared := &team.Source{StateDir: a.Dir(), Failed: func(notice string) { found.Notice = notice }}
	hits, err := search.Run(r.Context(), search.Query{Scope: scope, Text: text, Literal: r.FormValue("literal") != "", Limit: searchHits, Team: shared}, a)
	found.Hits = make([]hit, len(hits))
	for i, described := range search.Describe(hits) {
		described.Subject = subjectOf(hits[i].Hit)
		found.Hits[i] = hit{described, hits[i].Seq}
	}
	return found, err
}
