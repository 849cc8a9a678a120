package conversation

import (
	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/textutil"
)

// NewNote gives a note's record. The name, which may be empty, goes into Input, where it counts for the id and for searches.
func NewNote(name, text string) Record {
	note := Record{Kind: NoteRecord, Text: text}
	if name != "" {
		note.Input = string(textutil.JSON(map[string]string{"name": name}))
	}
	note.Ref = note.Hash()
	return note
}

// NoteName gives the name of a record that is a note.
func (r Record) NoteName() string { return gjson.Get(r.Input, "name").Str }
