package transcript

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/format/pi"
)

func isPiHeader(entry gjson.Result) bool {
	return entry.Get("type").Str == "session" && entry.Get("id").Str != ""
}

// readPi reads the branch that ends at the entry named leaf, or at the last one.
func readPi(entries []gjson.Result, leaf string) (*Transcript, error) {
	start := slices.IndexFunc(entries, isPiHeader)
	header, entries := entries[start], entries[start+1:]
	t := &Transcript{Conversation: archive.Conversation{
		Session: header.Get("id").Str, Host: Pi, Directory: header.Get("cwd").Str, Created: isoTime(header.Get("timestamp")),
	}}
	if parent := stem(header.Get("parentSession").Str); strings.Contains(parent, "_") { // a file, named TIME_ID.jsonl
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
			return nil, fmt.Errorf("entry %s: %w", leaf, ErrNotFound)
		}
	}
	for i := last; i >= 0; i = parents[i] {
		if message, ok := pi.DecodeEntry(entries[i]); ok {
			t.add(message)
		} else if entries[i].Get("type").Str == "compaction" {
			t.add(compaction)
		}
		if t.Model == "" {
			t.Model = modelName(entries[i].Get("message.provider").Str, entries[i].Get("message.model").Str)
		}
	}
	slices.Reverse(t.Messages)
	return t.finish(), nil
}

// isoTime gives Unix milliseconds, or 0 for what is not a time.
func isoTime(value gjson.Result) int64 { return max(0, value.Time().UnixMilli()) }
