// Package wire holds what the formats of providers' own APIs share: whole request bodies, content blocks and cache marks.
//
// To prune a body, cut it with [ParseRequest], decode its messages, and give [Request.Patched] the patches of [API.Offer]
// followed by those of the plan.
package wire

import (
	"encoding/json"
	"slices"

	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/conversation"
)

// API is the format of a provider's requests and responses.
type API interface {
	conversation.Format
	// Offer gives the patches that add system text and tools to a request, of whose messages it reads only the first.
	// It leaves out a tool whose name is taken.
	Offer(request Request, system string, tools []Tool) []conversation.Patch
	// ReadUsage updates usage from a response or from one event of a stream, and reports whether that had any.
	ReadUsage(data string, usage *conversation.Usage) bool
}

// Outside is the Message of a patch whose path leads from the request down. Such patches come first.
const Outside = -1

// Tool is a tool that we offer to the model.
type Tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Input       json.RawMessage `json:"input"` // a JSON Schema
}

// OfferTools adds each tool, as define writes it, unless the request has one with its name at namePath.
func OfferTools(request Request, namePath string, tools []Tool, define func(Tool) any) (patches []conversation.Patch) {
	theirs := gjson.Get(request.Head, "tools")
	taken := theirs.Get("#." + namePath).Array()
	for _, tool := range tools {
		patch := conversation.Patch{Message: Outside, Op: conversation.AppendOp, Path: []any{"tools"}, Value: define(tool)}
		if !theirs.IsArray() && len(patches) == 0 {
			patch.Op, patch.Value = conversation.SetOp, []any{patch.Value}
		}
		if !slices.ContainsFunc(taken, func(name gjson.Result) bool { return name.Str == tool.Name }) {
			patches = append(patches, patch)
		}
	}
	return patches
}

// OfferSystemMessage adds system text where that is a message. It joins an opening one, since some models' templates refuse a second.
func OfferSystemMessage(request Request, system string) []conversation.Patch {
	if system == "" {
		return nil
	}
	if len(request.Messages) > 0 {
		if role := gjson.Get(request.Messages[0], "role").Str; role == "system" || role == "developer" {
			theirs := Result(gjson.Get(request.Messages[0], "content"), Object.Opaque)
			return []conversation.Patch{Text.Rewrite(&theirs, conversation.Edit{Note: "\n" + system}, "content")}
		}
	}
	return []conversation.Patch{{Op: conversation.InsertOp, Value: Message{Role: "system", Content: system}}}
}

// Refusal gives the error in a response or in one event of a stream, for [conversation.Event], or "". It gives all of it,
// since a gateway nests the provider's message in its own.
func Refusal(data string) string {
	if cause := gjson.Get(data, "error"); cause.Type != gjson.Null {
		return cause.String()
	}
	return ""
}
