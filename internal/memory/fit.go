package memory

import (
	"slices"
	"strconv"
	"strings"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/textutil"
)

// hiddenWeight is what each byte of the user's words and of edited paths that a summary leaves out adds to its priority.
const hiddenWeight = 0.125

// piece is a node in a view that is being rendered.
type piece struct {
	archive.Node
	halves   [2]archive.Node
	after    int     // records that follow it
	priority float64 // for splitting; 0 when it cannot be split
}

// fit writes a heading and then lines that cover the same history as roots, in at most room bytes. It splits summaries while
// that fits: first those that are large for their age, which is OptChat's order of merging reversed.
func fit(tree archive.Tree, heading string, roots []archive.Node, room int) (string, error) {
	room -= len(heading)
	pieces := make([]piece, len(roots))
	size := 0
	for i, root := range roots {
		var err error
		if pieces[i], err = newPiece(tree, root, count(roots[i+1:])); err != nil {
			return "", err
		}
		size += len(line(root))
	}
	if size > room {
		return heading + squeeze(roots, room), nil
	}

	for {
		best := 0
		for i := range pieces {
			if pieces[i].priority >= pieces[best].priority {
				best = i
			}
		}
		whole := pieces[best]
		if whole.priority == 0 {
			break
		}
		growth := len(line(whole.halves[0])) + len(line(whole.halves[1])) - len(line(whole.Node))
		if size+growth > room {
			pieces[best].priority = 0
			continue
		}
		older, err := newPiece(tree, whole.halves[0], whole.after+whole.Count/2)
		if err != nil {
			return "", err
		}
		newer, err := newPiece(tree, whole.halves[1], whole.after)
		if err != nil {
			return "", err
		}
		pieces, size = slices.Replace(pieces, best, best+1, older, newer), size+growth
	}

	text := []byte(heading)
	for _, p := range pieces {
		text = append(text, line(p.Node)...)
	}
	return string(text), nil
}

func newPiece(tree archive.Tree, node archive.Node, after int) (p piece, err error) {
	p = piece{Node: node, after: after}
	if node.Count == 1 {
		return p, nil
	}
	p.halves, err = halves(tree, node)
	hidden := max(0, keyBytes(p.halves[0].Extract+separator+p.halves[1].Extract)-keyBytes(node.Extract))
	p.priority = float64(node.Count) / float64(after+node.Count) * (1 + hiddenWeight*float64(hidden))
	return p, err
}

// keyBytes counts the bytes of an extract that name the user's messages and the edited paths.
func keyBytes(extract string) (bytes int) {
	for _, it := range items(extract) {
		if it.label == user || it.label == edited {
			bytes += min(len(it.text), namingBytes)
		}
	}
	return bytes
}

// squeeze shares room equally between nodes that do not fit whole.
func squeeze(nodes []archive.Node, room int) string {
	var text strings.Builder
	for i, node := range nodes {
		share := (room-text.Len())/(len(nodes)-i) - len(address(node)+"\n")
		node.Extract, node.Written = condense(node.Extract, share), textutil.Clip(node.Written, share)
		text.WriteString(line(node))
	}
	return text.String()
}

func line(node archive.Node) string { return address(node) + textOf(node) + "\n" }

func address(node archive.Node) string {
	if node.Count == 1 {
		return "id=" + node.Ref.String() + " "
	}
	return "id=" + node.Ref.String() + " [" + strconv.Itoa(node.Count) + "] "
}
