package archive

import (
	"database/sql"
	"errors"
	"slices"

	"fast-opencode-compaction/internal/conversation"
)

// Node is a stretch of history: one record, or a summary of two nodes of equal Count. Only summaries are stored.
type Node struct {
	Ref           conversation.Ref
	Older, Newer  conversation.Ref // its halves
	Count         int              // records
	FirstSeq, Seq int64            // of its first and last record; Seq is 0 once it has left the history
	First, Last   int64            // their times
	Extract       string
	Written       string // by a model; may be empty
}

const nodeColumns = "ref, older, newer, count, first_seq, coalesce(seq, 0), first_time, last_time, extract, written"

func (n *Node) fields() []any {
	return []any{(*int64)(&n.Ref), (*int64)(&n.Older), (*int64)(&n.Newer), &n.Count, &n.FirstSeq, &n.Seq, &n.First, &n.Last, &n.Extract, &n.Written}
}

// Leaf is a record as the tree sees it, without its attachments.
type Leaf struct {
	conversation.Record
	Seq      int64
	Attached bool
}

const (
	leafColumns = "ref, kind, time, failed, tool, input, text, coalesce(seq, 0), octet_length(files) > 0"
	isLeaf      = "kind NOT IN ('reasoning', 'checkpoint')"
)

func (l *Leaf) fields() []any {
	return []any{(*int64)(&l.Ref), (*string)(&l.Kind), &l.Time, &l.Failed, &l.Tool, &l.Input, &l.Text, &l.Seq, &l.Attached}
}

// ErrAbsent means that the archive lacks a conversation, or a part of its tree.
var ErrAbsent = errors.New("not in the archive")

// Tree reads one conversation's summaries, views and the records under them.
type Tree struct {
	ID ID
	db querier
}

// Tree gives a session's tree, or ErrAbsent.
func (a *Archive) Tree(session string) (Tree, error) { return treeOf(a.reader, session) }

// Tree gives a session's tree as the transaction sees it, or ErrAbsent.
func (tx *Tx) Tree(session string) (Tree, error) { return treeOf(tx.sql, session) }

func treeOf(db querier, session string) (Tree, error) {
	id, err := only(column[ID](db, "SELECT id FROM conversations WHERE session = ?", session))
	return Tree{id, db}, err
}

// only gives the first row of a query, or ErrAbsent.
func only[T any](rows []T, err error) (first T, _ error) {
	switch {
	case err != nil:
		return first, err
	case len(rows) == 0:
		return first, ErrAbsent
	}
	return rows[0], nil
}

// SessionOf gives the most recently used session in scope that has a summary, or ErrAbsent.
func (a *Archive) SessionOf(scope Scope, summary conversation.Ref) (string, error) {
	return only(column[string](a.reader, `SELECT session FROM nodes CROSS JOIN conversations ON conversations.id = conversation
		WHERE ref = ?1 AND ?2 IN ('', session) AND ?3 IN ('', project) ORDER BY used DESC LIMIT 1`, int64(summary), scope.Session, scope.Project))
}

// Node gives a summary, or ErrAbsent.
func (t Tree) Node(ref conversation.Ref) (Node, error) {
	return only(collect(t.db, (*Node).fields, "SELECT "+nodeColumns+" FROM nodes WHERE ref = ? AND conversation = ?", int64(ref), t.ID))
}

// Leaf gives one of the records that ref names, or ErrAbsent.
func (t Tree) Leaf(ref conversation.Ref) (Leaf, error) {
	return only(collect(t.db, (*Leaf).fields, "SELECT "+leafColumns+" FROM records WHERE ref = ? AND conversation = ? LIMIT 1", int64(ref), t.ID))
}

// Seq gives a record's place in the history, or ErrAbsent.
func (t Tree) Seq(record conversation.Record) (int64, error) {
	return only(column[int64](t.db, "SELECT seq FROM records WHERE ref = ? AND conversation = ? AND source = ? AND seq IS NOT NULL",
		int64(record.Ref), t.ID, record.Source))
}

// Roots gives the fewest summaries that cover the history before a place, oldest first, as far as they are built.
func (t Tree) Roots(before int64) ([]Node, error) {
	var roots []Node
	for {
		found, err := collect(t.db, (*Node).fields,
			"SELECT "+nodeColumns+" FROM nodes WHERE conversation = ? AND seq < ? ORDER BY seq DESC, count DESC LIMIT 1", t.ID, before)
		if err != nil || len(found) == 0 {
			slices.Reverse(roots)
			return roots, err
		}
		roots, before = append(roots, found[0]), found[0].FirstSeq
	}
}

// Leaves visits the records between two places, in order, until visit returns false. Visit must not use the archive.
func (t Tree) Leaves(after, before int64, visit func(Leaf) bool) error {
	query := "SELECT " + leafColumns + " FROM records WHERE conversation = ? AND seq > ? AND seq < ? AND " + isLeaf + " ORDER BY seq"
	return each(t.db, query, []any{t.ID, after, before}, func(rows *sql.Rows) (bool, error) {
		var leaf Leaf
		err := rows.Scan(leaf.fields()...)
		return err == nil && visit(leaf), err
	})
}

// Latest gives the last few records before a place, the newest first: those of one kind, or of any for "".
func (t Tree) Latest(kind conversation.RecordKind, before int64, limit int) ([]Leaf, error) {
	return collect(t.db, (*Leaf).fields, "SELECT "+leafColumns+" FROM records WHERE conversation = ? AND seq < ? AND ? IN ('', kind) AND "+isLeaf+
		" ORDER BY seq DESC LIMIT ?", t.ID, before, string(kind), limit)
}

// AddNode puts a summary into a conversation's history. What a model wrote for the same content, here or in a fork, is kept.
func (tx *Tx) AddNode(id ID, n Node) error {
	return tx.exec(`INSERT INTO nodes (conversation, ref, older, newer, count, first_seq, seq, first_time, last_time, extract, written)
		VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, coalesce((SELECT max(written) FROM nodes WHERE ref = ?2), ''))
		ON CONFLICT DO UPDATE SET first_seq = ?6, seq = ?7, first_time = ?8, last_time = ?9`,
		int64(id), int64(n.Ref), int64(n.Older), int64(n.Newer), n.Count, n.FirstSeq, n.Seq, n.First, n.Last, n.Extract)
}
