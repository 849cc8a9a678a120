package web

import (
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/engine"
	"fast-opencode-compaction/internal/prune"
)

// share is the tokens of one kind in a request, without pruning and with it.
type share struct {
	Kind   string `json:"kind"`
	Before int    `json:"before"`
	After  int    `json:"after"`
}

// breakdown divides the last request by kind. The archive has no system text or tools, so they are what its records do not
// account for. It gives nil where the records are not what was sent: for none, and when a memory view stands for them.
func (h *history) breakdown(last engine.State) []share {
	if len(h.stretches) == 0 {
		return nil
	}
	rest := share{"other", last.Before, last.After}
	user, replies, reasoning := share{Kind: "user"}, share{Kind: "replies"}, share{Kind: "reasoning"}
	inputs, results, stubs := share{Kind: "inputs"}, share{Kind: "results"}, share{Kind: "stubs"}
	add := func(to *share, tokens int, sent bool) {
		to.Before, rest.Before = to.Before+tokens, rest.Before-tokens
		if sent {
			to.After, rest.After = to.After+tokens, rest.After-tokens
		}
	}
	stale := last.Stale // the oldest reasoning goes first
	for _, records := range h.stretches[len(h.stretches)-1].records {
		for _, e := range records {
			tokens, stays := e.textTokens(), e.action != prune.Drop
			switch e.Kind {
			case conversation.UserRecord:
				add(&user, tokens, stays)
			case conversation.AssistantRecord:
				add(&replies, tokens, stays)
			case conversation.ReasoningRecord:
				if add(&reasoning, tokens, stays && stale <= 0); stays {
					stale--
				}
			case conversation.ToolRecord:
				add(&inputs, conversation.TextSize(len(e.Input)).Tokens, stays)
				add(&results, tokens, e.action == prune.Keep)
				if e.stub != "" {
					stubs.After += conversation.TextSize(len(e.stub)).Tokens
				}
				if stays {
					stubs.After += conversation.Tokens(len(e.fold))
				}
			}
		}
	}
	if rest.After -= stubs.After; rest.Before < 0 || rest.After < 0 {
		return nil
	}
	return []share{rest, user, replies, reasoning, inputs, results, stubs}
}

func (e *entry) textTokens() int {
	return (&conversation.Part{Text: e.Text, Files: e.Files}).Size().Tokens
}
