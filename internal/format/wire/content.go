package wire

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/textutil"
)

// Object is a JSON object that has been read once, so that finding a field does not scan a long text again.
type Object struct {
	Raw    string
	Mark   conversation.CacheMark
	fields []field
}

type field struct {
	key   string
	value gjson.Result
}

// Read reads an object. Anything else has no fields.
func Read(value gjson.Result) Object {
	object := Object{Raw: value.Raw}
	if !value.IsObject() {
		return object
	}
	object.fields = make([]field, 0, 4)
	value.ForEach(func(key, item gjson.Result) bool {
		if (key.Str == "cache_control" || key.Str == "prompt_cache_breakpoint") && item.Type != gjson.Null {
			object.Mark = conversation.CacheMark{Field: key.Str, Value: item.Raw}
		} else if key.Str == "providerOptions" && item.Get("*.cache*").Exists() { // the AI SDK's, by provider
			object.Mark = conversation.CacheMark{Field: key.Str, Value: item.Raw}
		}
		object.fields = append(object.fields, field{key.Str, item})
		return true
	})
	return object
}

// Get gives a field's value.
func (o Object) Get(key string) gjson.Result {
	for i := range o.fields {
		if o.fields[i].key == key {
			return o.fields[i].value
		}
	}
	return gjson.Result{}
}

func (o Object) markOr(other conversation.CacheMark) conversation.CacheMark {
	return cmp.Or(o.Mark, other)
}

// Opaque gives the part for a block of an unknown kind. Its text is its JSON, so that it is weighed and archived.
func (o Object) Opaque() conversation.Part {
	text := o.Raw
	if o.Mark.Field != "" {
		text, _ = sjson.Delete(text, o.Mark.Field) // the path is valid
	}
	return conversation.Part{Text: text}
}

// Media gives the part for a block that holds file. One whose file has no URI, as when the provider stores it, is opaque.
func (o Object) Media(file conversation.File) conversation.Part {
	if file.URI == "" {
		return o.Opaque()
	}
	if rest, ok := strings.CutPrefix(file.URI, "data:"); ok {
		file.Mime = rest[:max(0, strings.IndexAny(rest, ";,"))]
	}
	return conversation.Part{Kind: conversation.Media, Files: []conversation.File{file}}
}

// Content reads a string or a list of blocks, and gives its parts and its last cache mark. A string is the same content as one
// text block, and an empty text is none. other decodes the blocks that are not text.
func Content(content gjson.Result, other func(Object) conversation.Part) (parts []conversation.Part, mark conversation.CacheMark) {
	if content.Type == gjson.String && content.Str != "" {
		return []conversation.Part{{Kind: conversation.Text, Text: content.Str}}, mark
	}
	if content.Type == gjson.String || content.Type == gjson.Null {
		return nil, mark
	}
	for slot, item := range content.Array() {
		block := Read(item)
		part := conversation.Part{Kind: conversation.Text, Text: block.Get("text").Str}
		if block.Get("type").Str != "text" {
			part = other(block)
		}
		if part.Slot, mark = slot, block.markOr(cmp.Or(part.Cache, mark)); part.Kind != conversation.Text || part.Text != "" {
			parts = append(parts, part)
		}
	}
	return parts, mark
}

// The shapes of a result's content.
const (
	stringForm = "string" // or none at all
	blockForm  = "block"  // a list of one text block
	listForm   = "list"
)

// Result reads the content of a tool's result. The part is Opaque unless all that it holds could be recalled.
func Result(content gjson.Result, other func(Object) conversation.Part) conversation.Part {
	parts, mark := Content(content, other)
	result := conversation.Part{Kind: conversation.ToolResult, Form: stringForm, Cache: mark}
	switch {
	case content.IsArray() && len(parts) == 1 && parts[0].Kind == conversation.Text && content.Get("#").Int() == 1:
		result.Form = blockForm
	case content.IsArray() && len(parts) > 0:
		result.Form = listForm
	case content.Type != gjson.String && len(parts) > 0:
		result.Kind = conversation.Opaque
	}
	var texts []string
	for _, part := range parts {
		if part.Kind != conversation.Text && part.Kind != conversation.Media {
			result.Kind = conversation.Opaque
		}
		if result.Files = append(result.Files, part.Files...); part.Text != "" {
			texts = append(texts, part.Text)
		}
	}
	result.Text = strings.Join(texts, "\n")
	return result
}

// TextType is the type of the text blocks that a format's requests take.
type TextType string

// Text is the usual one.
const Text TextType = "text"

// Rewrite puts an edit into the content at path, which Result has read. A string and a single block get the same text, since
// callers turn one into the other to mark it. A note alone leaves the result's own bytes as they are.
func (t TextType) Rewrite(result *conversation.Part, edit conversation.Edit, path ...any) conversation.Patch {
	patch := conversation.Patch{Op: conversation.SetOp, Path: path, Value: Edited(result, edit)}
	switch {
	case result.Form == listForm && edit.Stub == "":
		patch.Op, patch.Value = conversation.AppendOp, t.Block(edit.Note, conversation.CacheMark{})
	case result.Form == listForm:
		patch.Value = []any{t.Block(Edited(result, edit), result.Cache)}
	case edit.Stub == "" && result.Text != "":
		patch.Op, patch.Value = conversation.AppendOp, "\n"+edit.Note
	}
	if result.Form == blockForm {
		patch.Path = slices.Concat(path, []any{0, "text"})
	}
	return patch
}

// RewriteMarked is Rewrite for a format whose marks can only be on a block of the content.
func (t TextType) RewriteMarked(result *conversation.Part, edit conversation.Edit, mark conversation.CacheMark, path ...any) conversation.Patch {
	if result.Form == listForm && edit.Stub == "" {
		return conversation.Patch{Op: conversation.AppendOp, Path: path, Value: t.Block(edit.Note, mark)}
	}
	return conversation.Patch{Op: conversation.SetOp, Path: path, Value: []any{t.Block(Edited(result, edit), mark)}}
}

// Edited gives a result's text after an edit.
func Edited(result *conversation.Part, edit conversation.Edit) string {
	text := cmp.Or(edit.Stub, result.Text)
	if text == "" || edit.Note == "" {
		return text + edit.Note
	}
	return text + "\n" + edit.Note
}

// Block writes a text block, with the mark unless that is zero.
func (t TextType) Block(text string, mark conversation.CacheMark) json.RawMessage {
	block := `{"type":"` + string(t) + `","text":` + string(textutil.JSON(text))
	if mark.Field != "" {
		block += `,"` + mark.Field + `":` + mark.Value
	}
	return json.RawMessage(block + "}")
}

// Message is a message that we write.
type Message struct {
	Role    string `json:"role"`
	Content any    `json:"content"`
}

// UserMessage gives a message of one text block.
func (t TextType) UserMessage(text string, mark conversation.CacheMark) Message {
	return Message{"user", []any{t.Block(text, mark)}}
}
