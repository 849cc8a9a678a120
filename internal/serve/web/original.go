package web

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/prune"
	"fast-opencode-compaction/internal/team"
	"fast-opencode-compaction/internal/textutil"
)

// recordView is an original, with what its stub keeps.
type recordView struct {
	row
	Author   string              `json:"author,omitempty"`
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

func original(a *archive.Archive, r *http.Request) (recordView, error) {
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
	decided, err := decisions(a, hit.Session)
	if r.FormValue("rerun") != "" {
		delete(decided, ref)
	}
	input, text := textutil.Head(hit.Input, shownBytes), textutil.Head(hit.Text, shownBytes)
	var shows []prune.Span
	if d := decided[ref]; d != nil && d.Action == prune.Truncate {
		shows = d.shows
	}
	return recordView{
		row: rowOf(hit.Record, decided[ref]), Input: fields(input), Segments: segments(text, shows), Files: hit.Files, Author: hit.Author,
		Omitted: len(hit.Input) - len(input) + len(hit.Text) - len(text),
	}, err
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
