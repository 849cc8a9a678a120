package pi

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/format/transcript"
)

// IsEntry reports whether a line belongs in a session file.
func IsEntry(entry gjson.Result) bool {
	kind := entry.Get("type").Str
	return isHeader(entry) || kind == "message" && entry.Get("message.role").Exists() ||
		kind != "" && entry.Get("parentId").Exists() && !entry.Get("data").IsObject() // Copilot's events are a tree too
}

func isHeader(entry gjson.Result) bool {
	return entry.Get("type").Str == "session" && entry.Get("id").Str != ""
}

// node is a line's place in the tree of its session, whose root is the header.
type node struct {
	parent, root int32
	spoken       bool // its branch has a message
}

// ReadSession reads the branch that ends at the entry named leaf. For "" it reads the last branch of each session in the file.
func ReadSession(file *transcript.File, leaf string, options transcript.Options) ([]*transcript.Transcript, error) {
	var (
		sessions []*transcript.Transcript
		nodes    []node
		header   = int32(-1)
		byRoot   = map[int32]*transcript.Transcript{}
		byID     = map[string]int32{}
		leaves   = map[int32]int32{} // by root
	)
	for entry := range file.Lines() {
		i, parent := int32(len(nodes)), entry.Get("parentId")
		n := node{parent: i - 1, root: -1} // the first format has no ids, and a damaged line takes its own with it
		if index, known := byID[parent.Str]; known && parent.Str != "" {
			n.parent = index
		} else if parent.Exists() && parent.Type == gjson.Null {
			n.parent = header
		}
		if isHeader(entry) {
			header, n = i, node{parent: -1, root: i}
			byRoot[i] = newSession(entry, options)
			sessions = append(sessions, byRoot[i])
		} else if n.parent >= 0 {
			n.root, n.spoken = nodes[n.parent].root, nodes[n.parent].spoken || entry.Get("type").Str == "message"
		}
		nodes, byID[strings.Clone(entry.Get("id").Str)] = append(nodes, n), i
		if n.spoken {
			leaves[n.root] = i
		}
		if n.root >= 0 && entry.Get("type").Str == "session_info" {
			byRoot[n.root].Title = entry.Get("name").Str
		}
	}
	if len(sessions) == 0 {
		return nil, fmt.Errorf("the session's first line is missing: %w", cmp.Or(file.Damage, transcript.ErrUnknown))
	}
	if leaf != "" {
		i, found := byID[leaf]
		if !found {
			return nil, fmt.Errorf("entry %s: %w", leaf, transcript.ErrNotFound)
		}
		leaves = map[int32]int32{nodes[i].root: i}
	}

	// A parent comes before its children, so a second pass meets each branch in order.
	owners := make([]*transcript.Transcript, len(nodes))
	for root, i := range leaves {
		for ; i >= 0; i = nodes[i].parent {
			owners[i] = byRoot[root]
		}
	}
	for entry := range file.Lines() {
		if len(owners) == 0 { // the file was rewritten between the passes
			break
		} else if owners[0] != nil {
			addEntry(owners[0], entry)
		}
		owners = owners[1:]
	}
	return file.Finish(sessions), file.Damage
}

func newSession(header gjson.Result, options transcript.Options) *transcript.Transcript {
	t := transcript.New(transcript.Info{
		Session: header.Get("id").Str, Host: transcript.Pi, Directory: header.Get("cwd").Str, Created: transcript.Time(header.Get("timestamp")),
	}, options)
	if parent := transcript.Stem(header.Get("parentSession").Str); strings.Contains(parent, "_") { // a file, named TIME_ID.jsonl
		t.Parent = parent[strings.LastIndexByte(parent, '_')+1:]
	}
	t.Unwrap = unwrap
	return t
}

func addEntry(t *transcript.Transcript, entry gjson.Result) {
	message, ok := DecodeEntry(entry)
	if !ok {
		if entry.Get("type").Str == "compaction" {
			t.Add(transcript.Compaction)
		}
		return
	}
	switch data := entry.Get("message"); data.Get("role").Str {
	case "assistant":
		t.Model = cmp.Or(transcript.ModelName(data.Get("provider").Str, data.Get("model").Str), t.Model)
	case "bashExecution":
		for _, part := range message.Parts {
			t.Mark(message.ID, part.Text, transcript.Command)
		}
	}
	t.Add(message)
}

var (
	skillBlock = regexp.MustCompile(`(?s)^<skill name="([^"]+)" location="[^"]+">\n.*?\n</skill>(?:\n\n|$)`)
	fileBlocks = regexp.MustCompile(`(?s)^(?:<file name="[^"\n]+">(?:\n.*?\n|[^\n]*?)</file>\n)+`)
)

// unwrap undoes what Pi makes of /skill:NAME, and takes away the files that were named on its command line.
func unwrap(text string) string {
	if match := skillBlock.FindStringSubmatch(text); match != nil {
		return strings.TrimSpace("/skill:" + match[1] + " " + text[len(match[0]):])
	}
	return text[len(fileBlocks.FindString(text)):]
}
