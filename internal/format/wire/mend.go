package wire

import "fast-opencode-compaction/internal/conversation"

// Mend does the work of a [conversation.Mender].
//
// A message that loses all its parts goes, since providers refuse an empty one. The cache mark of a message that goes moves
// back to the text that stands for it, unless another mark is on the way. So marks never grow in number or change their order.
// marked gives the patches for an edit to a result that also gets a mark.
func (t TextType) Mend(c *conversation.Conversation, edits []conversation.Edit, patches []conversation.Patch,
	marked func(result *conversation.Part, edit conversation.Edit, mark conversation.CacheMark) []conversation.Patch,
) []conversation.Patch {
	marks, mended := movedMarks(c, edits), make([]conversation.Patch, 0, len(patches))
	omitted := map[int]int{}
	for i, edit := range edits {
		parts := func() []conversation.Part { return c.Messages[edit.Message].Parts }
		own := patches[i : i+1]
		switch mark, moved := marks[i]; {
		case edit.Omit:
			if omitted[edit.Message]++; omitted[edit.Message] == len(parts()) {
				own = []conversation.Patch{{Op: conversation.RemoveOp}}
			}
		case moved && edit.Insert != "":
			own[0].Value = t.UserMessage(edit.Insert, mark)
		case moved:
			own = marked(&parts()[edit.Part], edit, mark)
		}
		for _, patch := range own {
			patch.Message, patch.Needs = edit.Message, edit.Needs
			mended = append(mended, patch)
		}
	}
	return mended
}

// movedMarks gives the mark that each edit takes over, by the edit's index.
func movedMarks(c *conversation.Conversation, edits []conversation.Edit) map[int]conversation.CacheMark {
	marks, carrier, next := map[int]conversation.CacheMark{}, -1, 0
	for index := 0; index < len(c.Messages) && next < len(edits); index++ {
		removed := false
		for ; next < len(edits) && edits[next].Message <= index; next++ {
			if removed = removed || edits[next].Remove; edits[next].Note != "" || edits[next].Insert != "" {
				carrier = next
			}
		}
		if mark := c.Messages[index].Cache; mark.Field != "" {
			if removed && carrier >= 0 {
				marks[carrier] = mark
			}
			carrier = -1
		}
	}
	return marks
}
