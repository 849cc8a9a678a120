package archive

import "fast-opencode-compaction/internal/conversation"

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
