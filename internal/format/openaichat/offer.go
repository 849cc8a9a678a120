package openaichat

import (
	"encoding/json"
	"slices"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/format/wire"
)

type tool struct {
	Type     string   `json:"type"`
	Function function `json:"function"`
}

type function struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Input       json.RawMessage `json:"parameters"`
	Strict      bool            `json:"strict,omitempty"`
}

// maxTools is as many as OpenAI takes. A request with more is for another server.
const maxTools = 128

// Offer implements wire.API.
func (Format) Offer(request wire.Request, system string, tools []wire.Tool) []conversation.Patch {
	return append(offerTools(request, tools), wire.OfferSystemMessage(request, system)...)
}

func offerTools(request wire.Request, tools []wire.Tool) (patches []conversation.Patch) {
	head := wire.Read(gjson.Parse(request.Head))
	theirs := head.Get("tools").Array()
	if old := head.Get("functions"); len(theirs) == 0 && len(old.Array()) > 0 { // a request may not have both lists
		for _, t := range tools {
			if !slices.ContainsFunc(old.Array(), func(f gjson.Result) bool { return f.Get("name").Str == t.Name }) {
				patches = append(patches, conversation.Patch{Message: wire.Outside, Op: conversation.AppendOp, Path: []any{"functions"}, Value: function{t.Name, t.Description, t.Input, false}})
			}
		}
		return patches
	}
	// The official client's parse refuses a request with any tool that is not strict.
	strict := !slices.ContainsFunc(theirs, func(t gjson.Result) bool { return !t.Get("function.strict").Bool() }) &&
		(len(theirs) > 0 || head.Get("response_format").Get("json_schema").Exists())
	patches = wire.OfferTools(request, "function.name", tools, func(t wire.Tool) any {
		if strict {
			t.Input = strictSchema(t.Input)
		}
		return tool{"function", function{t.Name, t.Description, t.Input, strict}}
	})
	if room := maxTools - len(theirs); room >= 0 {
		return patches[:min(len(patches), room)]
	}
	return patches
}

// strictSchema rewrites the schema of a flat object for strict mode, in which every field is required and an optional one may be null.
func strictSchema(schema json.RawMessage) json.RawMessage {
	text, names := string(schema), []string{}
	set := func(path string, value any) { text, _ = sjson.Set(text, path, value) } // the paths are valid
	gjson.GetBytes(schema, "properties").ForEach(func(name, field gjson.Result) bool {
		names = append(names, name.Str)
		set("properties."+name.Str+".type", []string{field.Get("type").Str, "null"})
		if field.Get("enum").Exists() {
			set("properties."+name.Str+".enum.-1", nil)
		}
		return true
	})
	set("required", names)
	set("additionalProperties", false)
	return json.RawMessage(text)
}
