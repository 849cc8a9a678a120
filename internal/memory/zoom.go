package memory

import (
	"cmp"
	"strings"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/redact"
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
	return zoom(a, scope, ref, func(_ archive.Tree, n archive.Node) (string, error) { return textOf(n), nil })
}

// ZoomRedacted is Zoom with no secret in the halves, and no text for the whole. Their extracts are made again from redacted
// records, since a stored one has lost the line ends and the neighbouring words by which a secret is known.
func ZoomRedacted(a *archive.Archive, scope archive.Scope, ref conversation.Ref) (Zoomed, error) {
	zoomed, err := zoom(a, scope, ref, func(tree archive.Tree, n archive.Node) (string, error) {
		if n.Written != "" { // from redacted records
			return redact.Text(n.Written), nil
		}
		return redactedExtract(tree, n)
	})
	zoomed.Text = ""
	return zoomed, err
}

func zoom(a *archive.Archive, scope archive.Scope, ref conversation.Ref, text func(archive.Tree, archive.Node) (string, error)) (Zoomed, error) {
	tree, err := a.TreeWith(scope, ref)
	if err != nil {
		return Zoomed{}, err
	}
	node, err := tree.Node(ref)
	if err != nil {
		return Zoomed{}, err
	}
	two, err := halves(tree, node)
	zoomed := Zoomed{Part: partOf(node), Session: tree.Session}
	for i, half := range two {
		if zoomed.Halves[i] = partOf(half); err == nil {
			zoomed.Halves[i].Text, err = text(tree, half)
		}
	}
	return zoomed, err
}

func redactedExtract(tree archive.Tree, n archive.Node) (_ string, err error) {
	if n.Count == 1 {
		leaf, err := tree.Leaf(n.Ref)
		if label, _, _ := strings.Cut(n.Extract, ": "); isList(label) { // it names only paths
			leaf.Text = ""
		}
		leaf.Text = redact.Text(leaf.Text)
		leaf.Input = redact.JSON(leaf.Input)
		return extract(leaf), err
	}
	two, err := halves(tree, n)
	var extracts [2]string
	for i, half := range two {
		if err == nil {
			extracts[i], err = redactedExtract(tree, half)
		}
	}
	return condense(extracts[0]+separator+extracts[1], nodeBytes), err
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
