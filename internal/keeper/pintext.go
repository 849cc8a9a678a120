package keeper

import (
	"regexp"
	"slices"
	"strings"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/prune"
	"fast-opencode-compaction/internal/search"
	"fast-opencode-compaction/internal/textutil"
)

// quoted gives all of a pin's text, since /prune-unpin needs that.
func quoted(pin prune.Pin) string { return `"` + textutil.Clip(pin.Text, maxPinBytes) + `"` }

var (
	mention = regexp.MustCompile(`^@(.*?)(?:#L?\d+(?:-\d+)?)?$`) // of a file, or of some of its lines
	quotes  = regexp.MustCompile("^(?:\"([^\"]*)\"|'([^']*)'|`([^`]*)`|“([^”]*)”|‘([^’]*)’)$")
)

// readPin takes the command's text as people give it: in quotes, as the host's @mention of a file, or as a marker.
func (s *steering) readPin() prune.Pin {
	text := strings.Join(strings.Fields(s.Arguments), " ")
	// Many a word has the shape of an id, as in migrations/**.
	if ids := search.IDs(text); len(ids) > 0 && (strings.Contains(text, "recall id=") || slices.ContainsFunc(ids, s.isID)) {
		return prune.Pin{Text: joinIDs(ids), Refs: s.withListed(ids), Time: s.wishes.Time}
	}
	text = quotes.ReplaceAllString(mention.ReplaceAllString(text, "$1"), "$1$2$3$4$5")
	return prune.Pin{Text: strings.TrimSpace(text), Time: s.wishes.Time}
}

func joinIDs(ids []conversation.Ref) string {
	names := make([]string, len(ids))
	for i, id := range ids {
		names[i] = id.String()
	}
	return strings.Join(names, " ")
}

func (s *steering) isID(id conversation.Ref) bool {
	_, found := s.record(id)
	return found || slices.ContainsFunc(s.before.Conversation.Calls, func(call *conversation.Call) bool { return call.Ref == id })
}

// record finds a fold's list in the request, or anything that the archive has of the conversation or of those it was forked from.
func (s *steering) record(id conversation.Ref) (conversation.Record, bool) {
	for _, list := range s.before.Request().Lists {
		if list.Ref == id {
			return list, true
		}
	}
	for _, a := range s.archives.all() {
		for _, session := range append([]string{s.Command.Session}, s.ForkedFrom...) {
			if hit, found, _ := a.Get(archive.Scope{Session: session}, id); found {
				return hit.Record, true
			}
		}
	}
	return conversation.Record{}, false
}

var listedID = regexp.MustCompile(`(?m)recall id=(\w+)(?: lists them)?$`)

// withListed adds the calls that a fold's id stands for. The fold may be one that a later prune has replaced.
func (s *steering) withListed(ids []conversation.Ref) []conversation.Ref {
	for i := 0; i < len(ids); i++ {
		if list, _ := s.record(ids[i]); list.Kind == conversation.FoldRecord {
			for _, match := range listedID.FindAllStringSubmatch(list.Text, -1) {
				if id, err := conversation.ParseRef(match[1]); err == nil && !slices.Contains(ids, id) {
					ids = append(ids, id)
				}
			}
		}
	}
	return ids
}
