package conversation

import (
	"github.com/sourcegraph/conc/iter"
	"github.com/tidwall/gjson"
)

// Edit is one change to the outgoing request. A format writes it as a Patch.
type Edit struct {
	Place
	Remove bool   // the whole message goes
	Omit   bool   // only this part goes
	Stub   string // replaces the result
	Note   string // follows the result, or its stub
	Insert string // a new user message, placed before this one

	// Needs is the first and last message that the edit rests on. While those are unchanged it is safe to
	// apply again, which the shim does when the sidecar cannot answer.
	Needs [2]int
}

// Patch is an edit as the shim applies it to the host's own objects. See PROTOCOL.md.
type Patch struct {
	Message int    `json:"message"`
	Op      string `json:"op"`
	Path    []any  `json:"path,omitempty"` // keys and indexes, from the message down
	Value   any    `json:"value,omitempty"`
	Needs   [2]int `json:"needs"`
}

// The operations of a Patch.
const (
	SetOp    = "set"
	AppendOp = "append" // to a string or an array
	RemoveOp = "remove" // the message or, with a path, an item of an array or a field of an object
	InsertOp = "insert"
)

// Format translates between one wire shape and a Conversation.
type Format interface {
	// Decode reads one message, given as valid JSON. What it does not know becomes an Opaque part.
	Decode(message string) Message
	// Rewrite gives the Op, Path and Value that put an edit's Stub and Note into a result.
	Rewrite(result *Part, edit Edit) Patch
	// PathOf gives the keys and indexes that lead from a message to one of its parts.
	PathOf(part *Part) []any
	// UserMessage gives a message that holds text, in the host's shape.
	UserMessage(text string) any
}

// Mender is a format whose requests go to the provider as they are, with no host to tidy up after an edit.
type Mender interface {
	// Mend is given a patch for each edit, and gives those to apply.
	Mend(c *Conversation, edits []Edit, patches []Patch) []Patch
}

// Host is the format of an agent that also reports what happens between requests.
type Host interface {
	Format
	// Events lists the types of event that the shim should forward.
	Events() []string
	// Event reads one of those.
	Event(kind, data string) Event
}

// Event is something that happened to a conversation outside a request.
type Event struct {
	Session string
	Idle    bool
	Deleted bool
	Usage   *Usage
	Refusal string // the provider's error, if the last request failed
	Warmed  int64  // when the host refreshed the prompt cache, in Unix milliseconds
}

// Usage is what the provider counted for one step.
type Usage struct {
	Message                      string // the id of the step's message, if known
	Input, CacheRead, CacheWrite int    // together they are the request
	Output                       int    // hidden reasoning included
	LongCache                    bool   // some was written to the one-hour cache
}

// Decode reads a JSON array of the host's messages.
func Decode(format Format, array gjson.Result) []Message {
	var items []string
	if array.IsArray() {
		array.ForEach(func(_, item gjson.Result) bool {
			items = append(items, item.Raw)
			return true
		})
	}
	return DecodeAll(format, items)
}

// DecodeAll reads the host's messages, on every core.
func DecodeAll(format Format, raw []string) []Message {
	return iter.Map(raw, func(message *string) Message { return format.Decode(*message) })
}

// Patches writes edits in the host's terms.
func (c *Conversation) Patches(format Format, edits []Edit) []Patch {
	patches := make([]Patch, len(edits))
	for i, edit := range edits {
		switch {
		case edit.Remove:
			patches[i].Op = RemoveOp
		case edit.Omit:
			patches[i] = Patch{Op: RemoveOp, Path: format.PathOf(&c.Messages[edit.Message].Parts[edit.Part])}
		case edit.Insert != "":
			patches[i] = Patch{Op: InsertOp, Value: format.UserMessage(edit.Insert)}
		default:
			patches[i] = format.Rewrite(&c.Messages[edit.Message].Parts[edit.Part], edit)
		}
		patches[i].Message, patches[i].Needs = edit.Message, edit.Needs
	}
	if mender, ok := format.(Mender); ok {
		return mender.Mend(c, edits, patches)
	}
	return patches
}
