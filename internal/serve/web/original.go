package web

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/prune"
	"fast-opencode-compaction/internal/team"
	"fast-opencode-compaction/internal/textutil"
)

// recordView is an original, with what the model has in its place.
type recordView struct {
	row
	Author   string              `json:"author,omitempty"`
	Stub     string              `json:"stub,omitempty"`
	Fold     string              `json:"fold,omitempty"`
	Input    []field             `json:"input,omitempty"`
	Segments []segment           `json:"segments"`
	Omitted  int                 `json:"omitted,omitempty"` // bytes past what a browser can show
	Files    []conversation.File `json:"files,omitempty"`
}

// field is one of a call's arguments.
type field struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// fields unescapes a call's input, so that code in it reads as code. What is not a JSON object is one field with no name.
func fields(input string) (list []field) {
	if object := gjson.Parse(input); object.IsObject() && gjson.Valid(input) {
		for name, value := range object.ForEach {
			list = append(list, field{name.Str, cmp.Or(value.Str, value.Raw)})
		}
	} else if input != "" {
		list = []field{{Value: input}}
	}
	return list
}

// segment is a stretch of text. The page cannot cut by byte offsets itself, as its strings are UTF-16.
type segment struct {
	Text   string `json:"text"`
	InStub bool   `json:"inStub,omitempty"`
}

func (h *histories) original(a *archive.Archive, r *http.Request) (recordView, error) {
	ref, err := conversation.ParseRef(r.FormValue("id"))
	if err != nil {
		return recordView{}, errAbsent
	}
	hit, ok, err := a.Get(archive.Scope{Session: r.FormValue("session")}, ref)
	if strings.HasPrefix(r.FormValue("session"), team.SessionPrefix) {
		hit, _ = team.Source{StateDir: a.Dir()}.Get(r.Context(), a, ref, 0)
		ok = hit.Author != ""
	}
	if err != nil || !ok {
		return recordView{}, cmp.Or(err, errAbsent)
	}
	e := &entry{Hit: hit}
	if hit.Author == "" {
		seq, _ := strconv.ParseInt(r.FormValue("seq"), 10, 64) // without one, it is the first occurrence
		if e, err = h.entryOf(a, hit, seq); err != nil {
			return recordView{}, err
		}
	}
	input, text := textutil.Head(e.Input, shownBytes), textutil.Head(e.Text, shownBytes)
	var shows []prune.Span
	if e.decision != nil && e.action != prune.Keep {
		shows = slices.Concat(e.decision.Shows, e.decision.Quotes.Result)
	}
	return recordView{
		row: rowOf(e), Stub: e.stub, Fold: e.fold, Input: fields(input), Segments: segments(text, shows), Files: e.Files, Author: e.Author,
		Omitted: len(e.Input) - len(input) + len(e.Text) - len(text),
	}, nil
}

// entryOf finds a record in its history. One that is no part of it has no decision.
func (h *histories) entryOf(a *archive.Archive, hit archive.Hit, seq int64) (*entry, error) {
	found, err := a.Overviews(archive.Scope{Session: hit.Session})
	if err != nil || len(found) == 0 {
		return nil, cmp.Or(err, errAbsent)
	}
	past, err := h.get(a, found[0])
	if err != nil {
		return nil, err
	}
	return cmp.Or(past.occurrence(hit.Ref, seq), &entry{Hit: hit}), nil
}

func segments(text string, shows []prune.Span) []segment {
	var cut []segment
	from := 0
	for _, span := range shows {
		start := min(max(span[0], from), len(text))
		end := min(max(span[1], start), len(text))
		cut, from = append(cut, segment{Text: text[from:start]}, segment{text[start:end], true}), end
	}
	return append(cut, segment{Text: text[from:]})
}
