package conversation

import (
	"slices"
	"sort"
	"strconv"
)

// Conversation is a list of messages with its steps and calls worked out. The zero value is empty.
//
// Nothing changes an earlier message or call, so another goroutine can read a Snapshot while it grows.
type Conversation struct {
	Messages []Entry
	Steps    []*Step
	Calls    []*Call // in the order of their results; a call without a result is not listed
	Turns    int     // messages that the user wrote
	Size

	afterCheckpoint int // the index that follows the newest checkpoint
	occurrences     map[Ref]int
	byKey           map[Ref]int
	byID            map[string]int
}

// Entry is a message with what follows from its position.
type Entry struct {
	Message
	Key   Ref // its content and how often that came before; the same in a fork
	Chain Ref // all the content up to and including it
	Size
	Step int // the newest that has begun, this message's own included; -1 before the first

	content Ref
	refs    []Ref // of each part's record, kept so that Truncate hashes no text again
}

// Step is one response of the model, with the results of its calls.
type Step struct {
	Message, End int // its assistant messages, as a range
	Turn         int
	Calls        []*Call
	Open         int // calls that have no result yet
}

// Last gives the index of the step's last result or, without one, of its last message.
func (s *Step) Last() int {
	if len(s.Calls) == 0 {
		return s.End - 1
	}
	return s.Calls[len(s.Calls)-1].Result.Message
}

// Place locates a part.
type Place struct{ Message, Part int }

// Call is a tool call with its result.
type Call struct {
	Action
	Index  int // in Conversation.Calls
	Step   int // in Conversation.Steps
	At     Place
	Result Place
	ID     string // the provider's, which can repeat
	Tool   string
	Input  string // JSON
	Output string
	Failed bool
	Files  []File
	Ref    Ref // tool, input and output; a re-run with the same output has the same Ref
	Key    Ref // unique in the conversation, and the same in a fork

	ResultSize Size
}

// New builds a conversation from its messages.
func New(messages ...Message) *Conversation {
	c := &Conversation{}
	c.Append(messages...)
	return c
}

// Append adds messages at the end.
func (c *Conversation) Append(messages ...Message) {
	for _, message := range messages {
		c.add(Entry{Message: message})
	}
}

// Truncate keeps the first n messages.
func (c *Conversation) Truncate(n int) {
	if n >= len(c.Messages) {
		return
	}
	kept := c.Messages[:n]
	*c = Conversation{}
	for _, entry := range kept {
		c.add(entry)
	}
}

// Restate takes messages in place of those from index on, for as long as they differ only in their cache marks and shapes,
// and gives how many it took. That is far less work than Truncate and Append.
func (c *Conversation) Restate(index int, messages []Message) (n int) {
	for ; n < len(messages) && index+n < len(c.Messages) && c.Messages[index+n].SameContent(messages[n]); n++ {
		if n == 0 {
			c.Messages = append(make([]Entry, 0, len(c.Messages)+len(messages)), c.Messages...) // snapshots share the old ones
		}
		c.Messages[index+n].Message = messages[n]
	}
	return n
}

// Snapshot gives a copy whose Messages, Calls and Records stay as they are now. Its newest step may still gain calls.
func (c *Conversation) Snapshot() *Conversation {
	return &Conversation{Messages: c.Messages, Steps: c.Steps, Calls: c.Calls, Turns: c.Turns, Size: c.Size, afterCheckpoint: c.afterCheckpoint}
}

// Checkpoint gives the index and the name of the newest checkpoint, or -1.
func (c *Conversation) Checkpoint() (int, string) {
	if c.afterCheckpoint == 0 {
		return -1, ""
	}
	return c.afterCheckpoint - 1, c.Messages[c.afterCheckpoint-1].Name()
}

// IsNew reports whether the model has yet to speak in the conversation.
func (c *Conversation) IsNew() bool { return len(c.Steps) == 0 && c.afterCheckpoint == 0 }

// BetweenTurns reports whether the request ends with something other than tool results in the user's role, so that the
// model is not in the middle of its work.
func (c *Conversation) BetweenTurns() bool {
	last := &c.Messages[len(c.Messages)-1]
	return last.Role == User && !last.Holds(ToolResult)
}

// CacheSeconds gives the lifetime that the last cache mark asks for, or 0.
func (c *Conversation) CacheSeconds() int {
	for i := len(c.Messages) - 1; i >= 0; i-- {
		if mark := c.Messages[i].Cache; mark.Field != "" {
			return mark.Seconds()
		}
	}
	return 0
}

// CallsBefore counts the calls whose results come before the message at index.
func (c *Conversation) CallsBefore(index int) int {
	return sort.Search(len(c.Calls), func(i int) bool { return c.Calls[i].Result.Message >= index })
}

// CallsBeforeLast counts the calls whose results come before the last n messages up to end. Each result counts as a message,
// though some formats put several in one, and so does the rest of a step, though some make several of it.
func (c *Conversation) CallsBeforeLast(n, end int) int {
	calls := c.CallsBefore(end)
	for index := end - 1; n > 0 && calls > 0; n-- {
		if c.Calls[calls-1].Result.Message == index {
			calls--
		}
		if calls == 0 || c.Calls[calls-1].Result.Message != index {
			if entry := &c.Messages[index]; entry.Role == Assistant {
				index = c.Steps[entry.Step].Message
			}
			index--
		}
	}
	return calls
}

// Prefix names the first messages of a conversation by their content.
type Prefix struct {
	Length int
	Chain  Ref
}

// Prefix names the first n messages.
func (c *Conversation) Prefix(n int) Prefix {
	if n == 0 {
		return Prefix{}
	}
	return Prefix{n, c.Messages[n-1].Chain}
}

// Extends reports whether the conversation starts with those messages.
func (c *Conversation) Extends(p Prefix) bool {
	return p.Length <= len(c.Messages) && c.Prefix(p.Length) == p
}

// Mark finds a message again: by its content after a fork, by its id after another plugin has changed it.
type Mark struct {
	Key Ref    `json:"key"`
	ID  string `json:"id,omitempty"`
}

// Mark gives the mark of the message at index.
func (c *Conversation) Mark(index int) Mark { return Mark{c.Messages[index].Key, c.Messages[index].ID} }

// Find gives the index of a marked message.
func (c *Conversation) Find(mark Mark) (int, bool) {
	if index, ok := c.byKey[mark.Key]; ok {
		return index, true
	}
	index, ok := c.byID[mark.ID]
	return index, ok
}

func (c *Conversation) add(entry Entry) {
	index := len(c.Messages)
	if c.occurrences == nil {
		c.occurrences, c.byKey, c.byID = map[Ref]int{}, map[Ref]int{}, map[string]int{}
	}
	hashed := entry.refs != nil
	if !hashed {
		entry.refs = make([]Ref, len(entry.Parts))
	}
	switch {
	case index == 0 && entry.Role == Assistant, index > 0 && entry.beginsStep(c.Messages[index-1].Role):
		c.Steps = append(c.Steps, &Step{Message: index, End: index + 1, Turn: c.Turns})
	case entry.Role == Assistant:
		c.Steps[len(c.Steps)-1].End++
	case entry.IsPrompt():
		c.Turns++
	case entry.Checkpoint:
		c.afterCheckpoint = index + 1
	}

	entry.Step = len(c.Steps) - 1
	entry.Size = Size{Items: 1}
	fields := []string{strconv.Itoa(int(entry.Role))}
	for i := range entry.Parts {
		part := &entry.Parts[i]
		entry.Size = entry.Plus(part.Size())
		call := c.pair(entry.Role, part, Place{index, i})
		if !hashed {
			entry.refs[i] = partRecord(&entry.Message, part, call).Hash()
		}
		if call != nil {
			call.Ref = entry.refs[i]
			call.Key = c.occurrence(NewRef(call.Ref.String(), call.ID))
		}
		fields = append(fields, entry.refs[i].String(), part.CallID)
	}

	entry.content = NewRef(fields...)
	entry.Key = c.occurrence(entry.content)
	entry.Chain = entry.content
	if index > 0 {
		entry.Chain = NewRef(c.Messages[index-1].Chain.String(), entry.content.String())
	}
	c.byKey[entry.Key] = index
	if entry.ID != "" {
		c.byID[entry.ID] = index
	}
	c.Size = c.Plus(entry.Size)
	c.Messages = append(c.Messages, entry)
}

// pair counts a call as open, or gives the call that a result completes. Ids repeat between steps, so a
// result belongs to the step before it.
func (c *Conversation) pair(role Role, part *Part, at Place) *Call {
	if len(c.Steps) == 0 {
		return nil
	}
	step := c.Steps[len(c.Steps)-1]
	if part.Kind == ToolCall && role == Assistant {
		step.Open++
	}
	if part.Kind != ToolResult || role == Assistant {
		return nil
	}
	for message := step.Message; message < step.End; message++ {
		for i := range c.Messages[message].Parts {
			asked, place := &c.Messages[message].Parts[i], Place{message, i}
			if asked.Kind != ToolCall || asked.CallID != part.CallID || step.answered(place) {
				continue
			}
			call := &Call{
				Action: ActionOf(asked.Tool, asked.Text),
				Index:  len(c.Calls), Step: len(c.Steps) - 1, At: place, Result: at,
				ID: asked.CallID, Tool: asked.Tool, Input: asked.Text,
				Output: part.Text, Failed: part.Failed, Files: part.Files,
				ResultSize: part.Size(),
			}
			step.Open--
			step.Calls = append(step.Calls, call)
			c.Calls = append(c.Calls, call)
			return call
		}
	}
	return nil
}

func (s *Step) answered(at Place) bool {
	return slices.ContainsFunc(s.Calls, func(call *Call) bool { return call.At == at })
}

// occurrence tells equal contents apart by their order.
func (c *Conversation) occurrence(content Ref) Ref {
	n := c.occurrences[content]
	c.occurrences[content]++
	if n == 0 {
		return content
	}
	return NewRef(content.String(), strconv.Itoa(n))
}
