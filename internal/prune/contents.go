package prune

import "fast-opencode-compaction/internal/conversation"

// The kinds by which a request is divided. The page reads these names.
const (
	OtherKind     = "other" // system text, tools, summaries, and whatever else the host has added
	UserKind      = "user"
	RepliesKind   = "replies"
	ReasoningKind = "reasoning"
	InputsKind    = "inputs"
	ResultsKind   = "results"
	StubsKind     = "stubs" // and folds
)

// Share is the tokens of one kind in a request, without pruning and with it.
type Share struct {
	Kind   string `json:"kind"`
	Before int    `json:"before"`
	After  int    `json:"after"`
}

// Item is one part of a request, with its tokens without pruning and with it. A stub or a fold has none without.
type Item struct {
	Share
	Ref  conversation.Ref
	Call *conversation.Call // that it belongs to, if any
	Text string
}

// Items lists the parts of a conversation, and what the request has in their place.
func (r *Request) Items(c *conversation.Conversation) (items []Item) {
	removed, edits, calls := map[int]bool{}, map[conversation.Place]conversation.Edit{}, map[conversation.Place]*conversation.Call{}
	for _, edit := range r.Edits {
		if edit.Remove {
			removed[edit.Message] = true
		} else if edit.Stub != "" || edit.Note != "" {
			edits[edit.Place] = edit
		}
	}
	for _, call := range c.Calls {
		calls[call.At], calls[call.Result] = call, call
	}
	stale := r.Stale // the oldest reasoning goes first
	for index := range c.Messages {
		message := &c.Messages[index]
		for i := range message.Parts {
			part, at := &message.Parts[i], conversation.Place{Message: index, Part: i}
			item, edit := Item{Share{Kind: kindOf(&message.Message, part), Before: part.Size().Tokens}, c.RefAt(at), calls[at], part.Text}, edits[at]
			switch {
			case removed[index] || edit.Stub != "":
			case part.Kind == conversation.Reasoning && stale > 0:
				stale--
			default:
				item.After = item.Before
			}
			items = append(items, item)
			if edit.Stub != "" {
				items = append(items, Item{Share{Kind: StubsKind, After: conversation.TextSize(len(edit.Stub)).Tokens}, item.Ref, item.Call, edit.Stub})
			}
			if edit.Note != "" {
				items = append(items, Item{Share: Share{Kind: StubsKind, After: conversation.Tokens(len(edit.Note))}, Text: edit.Note})
			}
		}
	}
	return items
}

func kindOf(message *conversation.Message, part *conversation.Part) string {
	switch {
	case part.Kind == conversation.ToolCall:
		return InputsKind
	case part.Kind == conversation.ToolResult:
		return ResultsKind
	case part.Kind == conversation.Reasoning:
		return ReasoningKind
	case part.Kind == conversation.Opaque || message.Synthetic || message.Checkpoint || message.Role == conversation.System:
		return OtherKind
	case message.Role == conversation.Assistant:
		return RepliesKind
	}
	return UserKind
}

// Shares divides a request of that size by kind. The first is all that the other kinds do not account for.
func Shares(items []Item, before, after int) []Share {
	shares := []Share{{OtherKind, before, after}, {Kind: UserKind}, {Kind: RepliesKind}, {Kind: ReasoningKind}, {Kind: InputsKind}, {Kind: ResultsKind}, {Kind: StubsKind}}
	for _, item := range items {
		for i := range shares {
			if share, rest := &shares[i], &shares[0]; share.Kind == item.Kind {
				share.Before, share.After = share.Before+item.Before, share.After+item.After
				rest.Before, rest.After = rest.Before-item.Before, rest.After-item.After
			}
		}
	}
	return shares
}
