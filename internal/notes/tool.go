package notes

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
)

// The tool as the model sees it. It is sent with every request, so it is short and never varies.
const (
	ToolName        = "note"
	ToolDescription = "Save a decision or fact for later conversations in this project to find. Make it stand alone. " +
		"The same name, or a note's id, replaces that note."
)

// ToolInput is the JSON Schema of Request.
var ToolInput = json.RawMessage(`{"type":"object","properties":{` +
	`"text":{"type":"string"},"name":{"type":"string"},"id":{"type":"string"},"delete":{"type":"boolean"}}}`)

// Request is the tool's input.
type Request struct {
	Text   string `json:"text"`
	Name   string `json:"name"`
	ID     string `json:"id"`
	Delete bool   `json:"delete"`
}

// Answer does what a model asks.
func (b Book) Answer(ctx context.Context, r Request) (string, error) {
	b.ByModel = true
	if r.Delete {
		note, err := b.Remove(ctx, cmp.Or(r.ID, r.Name))
		return "Deleted id=" + note.ID.String() + ".", err
	}
	note, err := b.replace(ctx, r.ID, Note{Name: r.Name, Text: r.Text})
	if errors.Is(err, ErrUnknown) { // some models fill every field
		err = errors.Join(err, errors.New("leave the id empty for a new note"))
	}
	return "Saved as id=" + note.ID.String() + ".", err
}
