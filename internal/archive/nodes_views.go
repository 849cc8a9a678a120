package archive

import "fast-opencode-compaction/internal/conversation"

// keptViews is how many turns an undo can go back and still send the bytes that it sent then.
const keptViews = 8

// View is the text that stands for the history before a place, as it was sent.
type View struct {
	Mark   conversation.Ref // names the place in its conversation
	Chain  conversation.Ref // names the place by content alone, as a fork sees it
	Digest conversation.Ref // of all the records that it covers
	Before int64            // the place
	Count  int              // records covered
	Front  int              // bytes that the next view may start with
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
	return t.view("conversation = ? AND mark = ?", t.ID, int64(mark))
}

// ViewBefore gives the conversation's newest view of less than the history before a place, or ErrAbsent.
func (t Tree) ViewBefore(before int64) (View, error) {
	return t.view("conversation = ? AND before_seq < ?", t.ID, before)
}

// SharedView gives another conversation's view of the same records from the same place, or ErrAbsent.
func (t Tree) SharedView(chain, digest conversation.Ref) (View, error) {
	return t.view("digest = ? AND chain = ? AND conversation != ?", int64(digest), int64(chain), t.ID)
}

// AddView stores a view in place of any with its mark.
func (tx *Tx) AddView(id ID, v View) error {
	if err := tx.exec("REPLACE INTO views (conversation, "+viewColumns+") VALUES (?, ?, ?, ?, ?, ?, ?, ?)", append([]any{id}, v.fields()...)...); err != nil {
		return err
	}
	return tx.exec("DELETE FROM views WHERE id IN (SELECT id FROM views WHERE conversation = ? ORDER BY id DESC LIMIT -1 OFFSET ?)", id, keptViews)
}
