package memory

import (
	"cmp"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/conversation"
)

// Part is a stretch of history in one line. With a Count of 1 it is a record, and Ref is that record's own.
type Part struct {
	Ref   conversation.Ref `json:"id"`
	Text  string           `json:"text"`
	Count int              `json:"count"` // records
	First int64            `json:"first"` // Unix milliseconds; of equal records, the time of this occurrence
	Last  int64            `json:"last"`
}

// Zoomed is a summary with its halves, the older first.
type Zoomed struct {
	Part
	Session string  `json:"session"`
	Halves  [2]Part `json:"halves"`
}

// Zoom opens the summary that ref names. It gives archive.ErrAbsent if there is none in scope.
func Zoom(a *archive.Archive, scope archive.Scope, ref conversation.Ref) (Zoomed, error) {
	tree, err := a.TreeWith(scope, ref)
	if err != nil {
		return Zoomed{}, err
	}
	node, err := tree.Node(ref)
	if err != nil {
		return Zoomed{}, err
	}
	two, err := halves(tree, node)
	return Zoomed{partOf(node), tree.Session, [2]Part{partOf(two[0]), partOf(two[1])}}, err
}

func partOf(n archive.Node) Part { return Part{n.Ref, textOf(n), n.Count, n.First, n.Last} }

func textOf(n archive.Node) string { return cmp.Or(n.Written, n.Extract) }

func halves(tree archive.Tree, parent archive.Node) (two [2]archive.Node, err error) {
	seqs, times := [2]int64{parent.FirstSeq, parent.Seq}, [2]int64{parent.First, parent.Last}
	for i, ref := range [2]conversation.Ref{parent.Older, parent.Newer} {
		if parent.Count > 2 {
			two[i], err = tree.Node(ref)
		} else {
			var leaf archive.Leaf
			leaf, err = tree.Leaf(ref)
			leaf.Seq, leaf.Time = seqs[i], times[i] // equal records share an id, so only the parent knows which this is
			two[i] = leafNode(leaf)
		}
		if err != nil {
			break
		}
	}
	return two, err
}
