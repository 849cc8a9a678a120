package archive

import (
	"errors"
	"slices"
	"strings"

	"fast-opencode-compaction/internal/conversation"
)

// Node is a stretch of history: one record, or a summary of two nodes of equal Count. Only summaries are stored.
type Node struct {
	Ref           conversation.Ref
	Older, Newer  conversation.Ref // its halves
	Count         int              // records
	FirstSeq, Seq int64            // sequence numbers of its first and last record; Seq is 0 once it has left the history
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

const leafColumns = "ref, kind, time, failed, tool, input, text, coalesce(seq, 0), octet_length(files) > 0"

// The tree leaves out reasoning, and a host's checkpoints, which repeat the records before them.
var (
	notLeaves = []string{string(conversation.ReasoningRecord), string(conversation.CheckpointRecord)}
	isLeaf    = "kind NOT IN ('" + strings.Join(notLeaves, "', '") + "')"
)

// IsLeaf reports whether the tree covers records of a kind.
func IsLeaf(kind conversation.RecordKind) bool { return !slices.Contains(notLeaves, string(kind)) }

func (l *Leaf) fields() []any {
	return []any{(*int64)(&l.Ref), (*string)(&l.Kind), &l.Time, &l.Failed, &l.Tool, &l.Input, &l.Text, &l.Seq, &l.Attached}
}

// ErrAbsent means that the archive lacks a conversation, or a part of its tree.
var ErrAbsent = errors.New("not in the archive")

// Tree reads one conversation's summaries, views and the records under them. Its before and after arguments are records'
// sequence numbers, and exclusive.
type Tree struct {
	Session string
	id      ID
	db      querier
}

// TreeTx is a Tree inside a write transaction.
type TreeTx struct {
	Tree
	tx *Tx
}

// Tree gives a session's tree, or ErrAbsent.
func (a *Archive) Tree(session string) (Tree, error) {
	return findTree(a.reader, "conversations WHERE session = ?", session)
}

// Tree gives a session's tree as the transaction sees it, or ErrAbsent.
func (tx *Tx) Tree(session string) (TreeTx, error) {
	tree, err := findTree(tx.sql, "conversations WHERE session = ?", session)
	return TreeTx{tree, tx}, err
}

// TreeWith gives the tree of the most recently used conversation in scope that has a summary, or ErrAbsent.
func (a *Archive) TreeWith(scope Scope, summary conversation.Ref) (Tree, error) {
	return findTree(a.reader, "nodes"+withConversation+" WHERE ref = ?1 AND ?2 IN ('', session) AND ?3 IN ('', project) ORDER BY used DESC LIMIT 1",
		int64(summary), scope.Session, scope.Project)
}

func findTree(db querier, from string, args ...any) (Tree, error) {
	tree, err := only(collect(db, func(t *Tree) []any { return []any{&t.Session, &t.id} }, "SELECT session, conversations.id FROM "+from, args...))
	tree.db = db
	return tree, err
}

// Node gives a summary, or ErrAbsent.
func (t Tree) Node(ref conversation.Ref) (Node, error) {
	return only(collect(t.db, (*Node).fields, "SELECT "+nodeColumns+" FROM nodes WHERE ref = ? AND conversation = ?", int64(ref), t.id))
}

// Leaf gives one of the records that ref names, or ErrAbsent.
func (t Tree) Leaf(ref conversation.Ref) (Leaf, error) {
	return only(collect(t.db, (*Leaf).fields, "SELECT "+leafColumns+" FROM records WHERE ref = ? AND conversation = ? LIMIT 1", int64(ref), t.id))
}

// Seq gives a record's sequence number, or ErrAbsent.
func (t Tree) Seq(record conversation.Record) (int64, error) {
	return only(column[int64](t.db, "SELECT seq FROM records WHERE ref = ? AND conversation = ? AND source = ? AND seq IS NOT NULL",
		int64(record.Ref), t.id, record.Source))
}

// Roots gives the fewest summaries that cover the records before a sequence number, oldest first, as far as they are built.
func (t Tree) Roots(before int64) ([]Node, error) {
	var roots []Node
	for {
		found, err := collect(t.db, (*Node).fields,
			"SELECT "+nodeColumns+" FROM nodes WHERE conversation = ? AND seq < ? ORDER BY seq DESC, count DESC LIMIT 1", t.id, before)
		if err != nil || len(found) == 0 {
			slices.Reverse(roots)
			return roots, err
		}
		roots, before = append(roots, found[0]), found[0].FirstSeq
	}
}

// Leaves visits the records between two sequence numbers, in order, until visit returns false. Visit must not use the archive.
func (t Tree) Leaves(after, before int64, visit func(Leaf) bool) error {
	query := "SELECT " + leafColumns + " FROM records WHERE conversation = ? AND seq > ? AND seq < ? AND " + isLeaf + " ORDER BY seq"
	var leaf Leaf
	return scan(t.db, query, []any{t.id, after, before}, leaf.fields(), func() bool { return visit(leaf) })
}

// Latest gives the last few records before a sequence number, the newest first: those of one kind, or of any for "".
// It looks no further back than reach records.
func (t Tree) Latest(kind conversation.RecordKind, before, reach int64, limit int) ([]Leaf, error) {
	return collect(t.db, (*Leaf).fields, "SELECT "+leafColumns+" FROM records WHERE conversation = ?1 AND seq < ?2 AND ?3 IN ('', kind) AND "+isLeaf+
		" AND seq > (SELECT max(seq) FROM records WHERE conversation = ?1 AND seq < ?2) - ?4 ORDER BY seq DESC LIMIT ?5", t.id, before, string(kind), reach, limit)
}

// AddNode puts a summary into the tree. What a model wrote for the same content, here or in a fork, is kept.
func (t TreeTx) AddNode(n Node) error {
	return t.tx.exec(`INSERT INTO nodes (conversation, ref, older, newer, count, first_seq, seq, first_time, last_time, extract, written)
		VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, coalesce((SELECT max(written) FROM nodes WHERE ref = ?2), ''))
		ON CONFLICT DO UPDATE SET first_seq = ?6, seq = ?7, first_time = ?8, last_time = ?9`,
		int64(t.id), int64(n.Ref), int64(n.Older), int64(n.Newer), n.Count, n.FirstSeq, n.Seq, n.First, n.Last, n.Extract)
}

// keptViews is how many turns an undo can go back and still send the bytes that it sent then.
const keptViews = 8

// View is the text that was sent instead of the start of a history.
type View struct {
	Mark   conversation.Ref // its key within its conversation
	Chain  conversation.Ref // its key by message content alone, which a fork shares
	Digest conversation.Ref // hash of all the records that it covers
	Before int64            // sequence number of the first record that it does not cover
	Count  int              // records covered
	Front  int              // length of the prefix of Text that the next view may reuse
	Text   string
}

const viewColumns = "mark, chain, digest, before_seq, count, front, text"

func (v *View) fields() []any {
	return []any{(*int64)(&v.Mark), (*int64)(&v.Chain), (*int64)(&v.Digest), &v.Before, &v.Count, &v.Front, &v.Text}
}

func (t Tree) view(where string, args ...any) (View, error) {
	return only(collect(t.db, (*View).fields, "SELECT "+viewColumns+" FROM views WHERE "+where+" ORDER BY id DESC LIMIT 1", args...))
}

// View gives the conversation's view with that mark, or ErrAbsent.
func (t Tree) View(mark conversation.Ref) (View, error) {
	return t.view("conversation = ? AND mark = ?", t.id, int64(mark))
}

// ViewBefore gives the conversation's newest view whose Before is less than before, or ErrAbsent.
func (t Tree) ViewBefore(before int64) (View, error) {
	return t.view("conversation = ? AND before_seq < ?", t.id, before)
}

// SharedView gives another conversation's view with that chain and digest, or ErrAbsent.
func (t Tree) SharedView(chain, digest conversation.Ref) (View, error) {
	return t.view("digest = ? AND chain = ? AND conversation != ?", int64(digest), int64(chain), t.id)
}

// AddView stores a view, and replaces any with its mark.
func (t TreeTx) AddView(v View) error {
	if err := t.tx.exec("REPLACE INTO views (conversation, "+viewColumns+") VALUES (?, ?, ?, ?, ?, ?, ?, ?)", append([]any{t.id}, v.fields()...)...); err != nil {
		return err
	}
	return t.tx.exec("DELETE FROM views WHERE id IN (SELECT id FROM views WHERE conversation = ? ORDER BY id DESC LIMIT -1 OFFSET ?)", t.id, keptViews)
}

// Unwritten gives the newest summary that a model should write, or ErrAbsent: one of count records or more, tried fewer than
// tries times and not since triedBefore, whose halves are written or too small for that.
func (t Tree) Unwritten(count, tries int, triedBefore int64) (Node, error) {
	return only(collect(t.db, (*Node).fields, "SELECT "+nodeColumns+` FROM nodes AS n
		WHERE conversation = ?1 AND seq IS NOT NULL AND count >= ?2 AND written = '' AND tries < ?3 AND tried < ?4
		AND NOT EXISTS (SELECT 1 FROM nodes WHERE ref IN (n.older, n.newer) AND conversation = ?1 AND count >= ?2 AND written = '')
		ORDER BY seq DESC, count DESC LIMIT 1`, t.id, count, tries, triedBefore))
}

// Claim notes an attempt to have a summary written, which keeps other processes from making the same one.
func (t TreeTx) Claim(summary conversation.Ref, now int64) error {
	return t.tx.exec("UPDATE nodes SET tries = tries + 1, tried = ? WHERE ref = ? AND conversation = ?", now, int64(summary), t.id)
}

// SetWritten stores a model's text for a summary, in every conversation that has it.
func (tx *Tx) SetWritten(summary conversation.Ref, text string) error {
	return tx.exec("UPDATE nodes SET written = ? WHERE ref = ?", text, int64(summary))
}

// SummaryUsage counts one day's calls to the summary model.
type SummaryUsage struct {
	Day      string `json:"day"`
	Calls    int    `json:"calls"`
	Failed   int    `json:"failed"`
	Sent     int    `json:"sentBytes"`
	Received int    `json:"receivedBytes"`
}

func (u *SummaryUsage) fields() []any {
	return []any{&u.Day, &u.Calls, &u.Failed, &u.Sent, &u.Received}
}

// AddSummaryUsage adds to a day's counts, and gives its calls so far.
func (tx *Tx) AddSummaryUsage(u SummaryUsage) (calls int, err error) {
	err = tx.sql.QueryRow(`INSERT INTO summary_usage VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT DO UPDATE SET
		calls = calls + ?2, failed = failed + ?3, sent = sent + ?4, received = received + ?5 RETURNING calls`, u.fields()...).Scan(&calls)
	return calls, err
}

// SummaryUsage gives a day's counts.
func (a *Archive) SummaryUsage(day string) (SummaryUsage, error) {
	found, err := collect(a.reader, (*SummaryUsage).fields, "SELECT * FROM summary_usage WHERE day = ?", day)
	return append(found, SummaryUsage{Day: day})[0], err
}
