package judge

import (
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/textutil"
)

// topics says how lately each word was spoken or used. Names that the model has not used yet are mostly made of such words.
// Words are hashed into a small table; a collision only adds noise.
type topics struct {
	prompt, prose, calls [topicSlots]uint8 // 0 for never, and higher for more lately
}

const (
	topicSlots = 1 << 14
	topicSteps = 30
	topicBytes = 16 << 10 // of one part
)

func newTopics(c *conversation.Conversation) *topics {
	t := &topics{}
	steps, prompts := 0, 0
	for index := len(c.Messages) - 1; index >= 0 && (steps < topicSteps || prompts < 1); index-- {
		message := &c.Messages[index]
		for i := range message.Parts {
			part := &message.Parts[i]
			table, recency := &t.prose, topicSteps-steps
			switch {
			case message.Role == conversation.User && part.Kind != conversation.ToolResult:
				table, recency = &t.prompt, max(1, 3-prompts)
			case message.Role != conversation.Assistant || recency <= 0:
				continue
			case part.Kind == conversation.ToolCall:
				table = &t.calls
			}
			eachWord(textutil.Head(part.Text, topicBytes), func(slot uint32) { table[slot] = max(table[slot], uint8(recency)) })
		}
		if message.Step >= 0 && c.Steps[message.Step].Message == index {
			steps++
		} else if message.IsPrompt() {
			prompts++
		}
	}
	return t
}

// affinity is how lately a name's words came up: on average, and for the word that came up least.
type affinity struct{ prompt, prose, calls, least, words float32 }

func (t *topics) affinity(name string) affinity {
	a := affinity{least: topicSteps}
	eachWord(name, func(slot uint32) {
		prompt, prose, calls := float32(t.prompt[slot]), float32(t.prose[slot]), float32(t.calls[slot])
		a = affinity{a.prompt + prompt, a.prose + prose, a.calls + calls, min(a.least, max(prose, calls, prompt*topicSteps/3)), a.words + 1}
	})
	if a.words == 0 {
		return affinity{}
	}
	return affinity{a.prompt / a.words, a.prose / a.words, a.calls / a.words, a.least, a.words}
}

// eachWord splits at every non-letter and inside camelCase, ignores case, and skips words of under three letters.
func eachWord(source string, visit func(slot uint32)) {
	hash, length, previous := uint32(0), 0, uint8(0)
	for i := 0; i <= len(source); i++ {
		var c uint8
		if i < len(source) {
			c = class[source[i]] & (lower | upper)
		}
		if c == 0 || previous == lower && c == upper {
			if length >= 3 {
				visit(hash * 2654435761 >> 18)
			}
			hash, length = 0, 0
		}
		if previous = c; c != 0 {
			hash, length = hash*31+uint32(source[i]|0x20), length+1
		}
	}
}
