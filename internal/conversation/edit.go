package conversation

// Edit is one change to the outgoing request. A host adapter writes it in the host's own terms.
type Edit struct {
	Place
	Remove bool   // the whole message goes
	Stub   string // replaces the result
	Note   string // follows the result, or its stub
	Insert string // a new user message, placed before this one
}

// Patch is an edit as the shim applies it to the host's own objects. See PROTOCOL.md.
type Patch struct {
	Message int    `json:"message"`
	Op      string `json:"op"`
	Path    []any  `json:"path,omitempty"` // keys and indexes, from the message down
	Value   any    `json:"value,omitempty"`
}

// The operations of a Patch.
const (
	SetOp    = "set"
	AppendOp = "append" // to a string or an array
	RemoveOp = "remove"
	InsertOp = "insert"
)

// Host translates between one agent's messages and a Conversation.
type Host interface {
	// Decode reads one message, given as valid JSON. What it does not know becomes an Opaque part.
	Decode(message string) Message
	// Patches writes an edit of the given message.
	Patches(message *Message, edit Edit) []Patch
}
