package keeper

import (
	"slices"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/memory"
	"fast-opencode-compaction/internal/prune"
)

// A view is paid for with every request, so it takes a small share of the size at which the host compacts, up to a limit.
const (
	autoTokens, autoShare     = 8000, 8
	alwaysTokens, alwaysShare = 32_000, 6
	assumedWindow             = 128_000
)

// cut is the place in a conversation before which a view stands for the history. The zero value is no place.
type cut struct {
	style      memory.Style
	chain      conversation.Ref // of the messages before at
	checkpoint string           // the name of the newest one, since two compactions can leave the same text
	at         int              // the first message after the checkpoint, or of the live turn
}

// frame is what a view does to a request. The zero value does nothing.
type frame struct {
	cut
	edits   []conversation.Edit
	records int
	tokens  int // of the view, and of what stays before the live turn
}

// cutOf says where a conversation needs a view, under a setting of the memory option.
func cutOf(c *conversation.Conversation, setting string) cut {
	checkpoint, name := lastCheckpoint(c)
	if setting == "always" {
		if at := turnStart(c); at > checkpoint+1 {
			return cut{memory.Turn, c.Messages[at-1].Chain, name, at}
		}
	}
	if setting == "off" || checkpoint < 0 || c.Messages[checkpoint].HoldsView() {
		return cut{}
	}
	return cut{memory.Removed, c.Messages[checkpoint].Chain, name, checkpoint + 1}
}

// lastCheckpoint gives the index and the name of the newest checkpoint, or -1.
func lastCheckpoint(c *conversation.Conversation) (int, string) {
	for i := len(c.Messages) - 1; i >= 0; i-- {
		if entry := &c.Messages[i]; entry.Checkpoint {
			return i, entry.Name()
		}
	}
	return -1, ""
}

// turnStart gives the message after the last finished reply that the user has answered, or 0. What the user writes while tools
// run starts no turn, since the model has yet to read their results.
func turnStart(c *conversation.Conversation) int {
	answered := false
	for i := len(c.Messages) - 1; i >= 0; i-- {
		switch entry := &c.Messages[i]; {
		case entry.Role == conversation.User && !entry.Synthetic:
			answered = true
		case entry.Role == conversation.Tool:
			answered = false
		case entry.Role == conversation.Assistant && answered:
			return i + 1
		}
	}
	return 0
}

// holds reports whether the messages before the cut are still as they were.
func (k cut) holds(c *conversation.Conversation) bool {
	_, name := lastCheckpoint(c)
	return k.at > 0 && k.at <= len(c.Messages) && c.Messages[k.at-1].Chain == k.chain && name == k.checkpoint
}

// start gives the first message that the planner sees.
func (k cut) start() int {
	if k.style == memory.Turn {
		return k.at
	}
	return 0
}

// firstUncovered gives the record at which the view stops, or nil if there is none yet.
func (k cut) firstUncovered(c *conversation.Conversation) *conversation.Record {
	from := k.at
	if k.style == memory.Removed {
		from--
	}
	for ; from < len(c.Messages); from++ {
		if records := c.Records(from, from+1); len(records) > 0 {
			return &records[0]
		}
	}
	return nil
}

// frame puts a view of that many records in its place. Before a turn, it replaces all but the host's instructions and summary.
func (k cut) frame(c *conversation.Conversation, view string, records int) frame {
	f := frame{cut: k, records: records, tokens: (&conversation.Part{Text: view}).Tokens()}
	insert := conversation.Edit{Place: conversation.Place{Message: k.at}, Insert: view, Needs: [2]int{0, k.at - 1}}
	if k.style == memory.Turn {
		insert.Needs[1]++ // without the turn's first message, nothing would be left to answer
	}
	for i := range k.start() {
		entry := &c.Messages[i]
		// An older view goes only if this one reaches back past it, which it cannot once the archive has lost that part.
		superseded := entry.HoldsView() && records > memory.Count(c.Records(0, k.at))
		if (entry.Role == conversation.System || entry.Synthetic) && !superseded {
			f.tokens += entry.Tokens
			continue
		}
		insert.Message = min(insert.Message, i)
		f.edits = append(f.edits, conversation.Edit{Place: conversation.Place{Message: i}, Remove: true, Needs: insert.Needs})
	}
	f.edits = slices.Insert(f.edits, 0, insert)
	return f
}

// around gives the frame's edits followed by the planner's, which count messages from the frame's start.
func (f frame) around(planned []conversation.Edit) []conversation.Edit {
	if len(planned) == 0 {
		return f.edits
	}
	edits, start := slices.Concat(f.edits, planned), f.start()
	for i := len(f.edits); i < len(edits); i++ {
		edit := &edits[i]
		edit.Message, edit.Needs = edit.Message+start, [2]int{edit.Needs[0] + start, edit.Needs[1] + start}
	}
	return edits
}

// viewBudget gives the most bytes that a view may take.
func viewBudget(style memory.Style, model prune.Model) int {
	if model.Window == 0 {
		model.Window = assumedWindow
	}
	tokens := min(alwaysTokens, model.Ceiling()/alwaysShare)
	if style == memory.Removed {
		tokens = min(autoTokens, model.Ceiling()/autoShare)
	}
	return max(memory.LeastBudget, tokens*conversation.BytesPerToken)
}
