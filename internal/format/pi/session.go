package pi

import (
	"fmt"
	"slices"
	"strings"

	"fast-opencode-compaction/internal/format/transcript"

	"github.com/tidwall/gjson"
)

// IsHeader reports whether a line begins a session file.
func IsHeader(entry gjson.Result) bool {
	return entry.Get("type").Str == "session" && entry.Get("id").Str != ""
}

// ReadSession reads the branch that ends at the entry named leaf, or at the last one.
func ReadSession(entries []gjson.Result, leaf string) (*transcript.Transcript, error) {
	start := slices.IndexFunc(entries, IsHeader)
	header, entries := entries[start], entries[start+1:]
	t := &transcript.Transcript{Info: transcript.Info{
		Session: header.Get("id").Str, Host: transcript.Pi, Directory: header.Get("cwd").Str, Created: transcript.Time(header.Get("timestamp")),
	}}
	if parent := transcript.Stem(header.Get("parentSession").Str); strings.Contains(parent, "_") { // a file, named TIME_ID.jsonl
		t.Parent = parent[strings.LastIndexByte(parent, '_')+1:]
	}

	byID := map[string]int{}
	parents := make([]int, len(entries))
	for i, entry := range entries {
		parent := entry.Get("parentId")
		index, known := byID[parent.Str]
		switch {
		case parent.Exists() && parent.Type == gjson.Null:
			index = -1
		case !known || parent.Str == "": // the first format has no ids, and a damaged line takes its own with it
			index = i - 1
		}
		parents[i], byID[entry.Get("id").Str] = index, i
		if entry.Get("type").Str == "session_info" {
			t.Title = entry.Get("name").Str
		}
	}
	last := len(entries) - 1
	if leaf != "" {
		var found bool
		if last, found = byID[leaf]; !found {
			return nil, fmt.Errorf("entry %s: %w", leaf, transcript.ErrNotFound)
		}
	}
	for i := last; i >= 0; i = parents[i] {
		if message, ok := DecodeEntry(entries[i]); ok {
			t.Add(message)
		} else if entries[i].Get("type").Str == "compaction" {
			t.Add(transcript.Compaction)
		}
		if t.Model == "" {
			t.Model = transcript.ModelName(entries[i].Get("message.provider").Str, entries[i].Get("message.model").Str)
		}
	}
	slices.Reverse(t.Messages)
	return t.Finish(), nil
}
