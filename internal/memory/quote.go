package memory

import (
	"cmp"
	"slices"
	"strings"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/textutil"
)

// How many of the latest records of each kind may be quoted.
const (
	recentRequests = 8
	recentCalls    = 64
	callReach      = 1024 // records; where calls are rare, the search for them would read the whole history
)

// quotation is a record's text under a title.
type quotation struct {
	archive.Leaf
	title string
}

// quotes gives, in at most room bytes, what the next steps most likely build on and front does not hold whole: the reply
// that the user is about to answer, the user's latest messages, and the latest changes to files. They get room in that
// order, and are written in the order of time.
func quotes(tree archive.Tree, before int64, front string, room int) (string, error) {
	wanted, err := worthQuoting(tree, before)
	var shown []quotation
	for _, q := range wanted {
		if room < 2*nodeBytes {
			break
		}
		if strings.Contains(front, q.Text) {
			continue
		}
		q.Text = q.fit(max(room/2, 2*nodeBytes))
		shown, room = append(shown, q), room-len(q.Text)
	}
	slices.SortFunc(shown, func(a, b quotation) int { return cmp.Compare(a.Seq, b.Seq) })
	var text strings.Builder
	for _, q := range shown {
		text.WriteString(q.Text)
	}
	return text.String(), err
}

func worthQuoting(tree archive.Tree, before int64) (wanted []quotation, err error) {
	for _, latest := range []struct {
		kind  conversation.RecordKind
		reach int64
		limit int
	}{{"", end, 1}, {conversation.UserRecord, end, recentRequests}, {conversation.ToolRecord, callReach, recentCalls}} {
		leaves, err := tree.Latest(latest.kind, before, latest.reach, latest.limit)
		if err != nil {
			return nil, err
		}
		for _, leaf := range leaves {
			switch label, line, _ := strings.Cut(extract(leaf), ": "); {
			case label == said:
				wanted = append(wanted, quotation{leaf, "The assistant's last reply"})
			case label == user && latest.kind != "":
				wanted = append(wanted, quotation{leaf, "The user wrote"})
			case label == edited && latest.kind != "":
				leaf.Text = written(leaf.Input)
				wanted = append(wanted, quotation{leaf, "Written to " + textutil.Clip(line, subjectBytes)})
			}
		}
	}
	return wanted, nil
}

// written gives the text that a call put into a file.
func written(input string) string {
	var texts []string
	conversation.EachValue(input, func(key, value string) {
		if key = strings.ToLower(key); strings.HasPrefix(key, "new") || strings.HasPrefix(key, "patch") || key == "content" || key == "file_text" {
			texts = append(texts, value)
		}
	})
	return strings.Join(texts, "\n[…]\n")
}

// fit gives the text indented by a tab, so that no line of it reads as one of the view's,
// and without its middle if it is longer than room.
func (q quotation) fit(room int) string {
	const margin, gap = "\n\t", "\n\t[…]\n\t"
	heading := q.title + " (recall id=" + q.Ref.String() + "):" + margin
	text := strings.ReplaceAll(sanitise(strings.ReplaceAll(strings.Trim(q.Text, "\r\n"), "\r\n", "\n")), "\n", margin)
	if room -= len(heading + "\n"); len(text) > room {
		room -= len(gap)
		text = strings.TrimRight(textutil.Head(text, room/3), margin) + gap + textutil.Tail(text, room-room/3)
	}
	return heading + text + "\n"
}
