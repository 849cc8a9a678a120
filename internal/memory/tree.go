// Package memory keeps a binary tree of summaries over a conversation's archived records, and renders bounded views from it.
// The design is Victor Taelin's OptChat. docs/memory.md explains it.
//
// [Grow] builds the tree from extracts, [Freeze] stores a view, [Zoom] opens one of its lines, and a [Summariser] has a model
// write better summaries for later views.
package memory

import (
	"context"
	"math"
	"strconv"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/conversation"
)

const (
	end = math.MaxInt64 // a sequence number above every record's

	// One transaction takes on about this much, since a request may be waiting for its turn to write.
	batchBytes = 1 << 20
	leafCost   = 2 << 10 // a record's fixed work, as bytes
)

// Grow brings a session's tree up to date with its history. It gives archive.ErrAbsent for a session that the archive lacks.
func Grow(ctx context.Context, a *archive.Archive, session string) error {
	return whenGrown(ctx, a, session, func(archive.TreeTx) error { return nil })
}

// whenGrown runs do in the transaction that completes the tree.
func whenGrown(ctx context.Context, a *archive.Archive, session string, do func(archive.TreeTx) error) (err error) {
	for more := true; more && err == nil; {
		err = a.Update(ctx, func(tx *archive.Tx) error {
			tree, err := tx.Tree(session)
			if err != nil {
				return err
			}
			if more, err = growBatch(tree); more || err != nil {
				return err
			}
			return do(tree)
		})
	}
	return err
}

func growBatch(tree archive.TreeTx) (more bool, err error) {
	roots, err := tree.Roots(end)
	if err != nil {
		return false, err
	}
	var leaves []archive.Node
	room := batchBytes
	err = tree.Leaves(lastSeq(roots), end, func(leaf archive.Leaf) bool {
		leaves = append(leaves, leafNode(leaf))
		room -= leafCost + len(leaf.Input) + len(leaf.Text)
		more = room < 0 && len(leaves)%2 == 0
		return !more
	})
	covered := count(roots)
	for _, node := range leaves {
		for covered++; err == nil && len(roots) > 0 && roots[len(roots)-1].Count == node.Count; roots = roots[:len(roots)-1] {
			node = parent(roots[len(roots)-1], node, covered)
			err = tree.AddNode(node)
		}
		roots = append(roots, node)
	}
	return more, err
}

func leafNode(leaf archive.Leaf) archive.Node {
	return archive.Node{Ref: leaf.Ref, Count: 1, FirstSeq: leaf.Seq, Seq: leaf.Seq, First: leaf.Time, Last: leaf.Time, Extract: extract(leaf)}
}

// parent is named by its content and by how many records it ends after, so a fork shares it and a repetition does not.
func parent(older, newer archive.Node, covered int) archive.Node {
	return archive.Node{
		Ref:   conversation.NewRef("summary", strconv.Itoa(covered), older.Ref.String(), newer.Ref.String()),
		Older: older.Ref, Newer: newer.Ref, Count: older.Count + newer.Count,
		FirstSeq: older.FirstSeq, Seq: newer.Seq, First: older.First, Last: newer.Last,
		Extract: condense(older.Extract+separator+newer.Extract, nodeBytes),
	}
}

// Count gives how many of these records a tree would cover.
func Count(records []conversation.Record) (covered int) {
	for _, record := range records {
		if archive.IsLeaf(record.Kind) {
			covered++
		}
	}
	return covered
}

func count(nodes []archive.Node) (records int) {
	for _, node := range nodes {
		records += node.Count
	}
	return records
}

func lastSeq(nodes []archive.Node) int64 {
	if len(nodes) == 0 {
		return 0
	}
	return nodes[len(nodes)-1].Seq
}
