package conversation

import (
	"iter"
	"strconv"
)

// RecordKind says what a record holds. The values are stored.
type RecordKind string

// The kinds of record.
const (
	UserRecord       RecordKind = "user"
	AssistantRecord  RecordKind = "assistant"
	ToolRecord       RecordKind = "tool" // a call with its result
	ReasoningRecord  RecordKind = "reasoning"
	ContextRecord    RecordKind = "context"    // system and synthetic messages, and what the provider ran
	CheckpointRecord RecordKind = "checkpoint" // a host's compaction summary
	NoteRecord       RecordKind = "note"
	FoldRecord       RecordKind = "fold" // lists the steps that a fold stands for; no part of the history
	CommitRecord     RecordKind = "commit"
)

// Record is the unit that the archive stores and recall returns.
type Record struct {
	Ref    Ref        `json:"id"`
	Source string     `json:"source"` // "message#part": where the host has it, which stays when its content changes
	Kind   RecordKind `json:"kind"`
	Time   int64      `json:"time,omitempty"`
	Tool   string     `json:"tool,omitempty"`
	Input  string     `json:"input,omitempty"`
	Text   string     `json:"text"`
	Failed bool       `json:"failed,omitempty"`
	Files  []File     `json:"files,omitempty"`
}

// Hash gives the Ref that belongs to the record's content.
func (r Record) Hash() Ref {
	fields := []string{string(r.Kind), r.Tool, r.Input, r.Text, strconv.FormatBool(r.Failed)}
	for _, file := range r.Files {
		fields = append(fields, file.URI)
	}
	return NewRef(fields...)
}

// Searchable gives the text that a search runs over.
func (r Record) Searchable() string {
	if r.Input == "" {
		return r.Text
	}
	return Flatten(r.Input) + "\n" + r.Text
}

// Records lists what the messages in [from, to) hold, in order. A call is listed where its result is.
func (c *Conversation) Records(from, to int) []Record {
	var records []Record
	next := c.CallsBefore(from)
	for index := from; index < to; index++ {
		entry := &c.Messages[index]
		ordinals := map[RecordKind]int{}
		for i := range entry.Parts {
			part, owner := &entry.Parts[i], entry
			var call *Call
			if next < len(c.Calls) && c.Calls[next].Result == (Place{index, i}) {
				call, owner = c.Calls[next], &c.Messages[c.Calls[next].At.Message]
				next++
			} else if part.Kind == ToolCall || part.Text == "" && len(part.Files) == 0 {
				continue
			}
			record := partRecord(&entry.Message, part, call)
			record.Ref, record.Time = entry.refs[i], max(entry.Time, owner.Time)
			if call != nil {
				record.Source = owner.Name() + "#" + call.ID
			} else {
				record.Source = owner.Name() + "#" + string(record.Kind[:1]) + strconv.Itoa(ordinals[record.Kind])
				ordinals[record.Kind]++
			}
			records = append(records, record)
		}
	}
	return records
}

// RefAt gives the id of a part's record.
func (c *Conversation) RefAt(at Place) Ref { return c.Messages[at.Message].refs[at.Part] }

// Parts visits a step's parts of one kind that have any text.
func (c *Conversation) Parts(step *Step, kind PartKind) iter.Seq2[Place, *Part] {
	return func(yield func(Place, *Part) bool) {
		for message := step.Message; message < step.End; message++ {
			for i := range c.Messages[message].Parts {
				if part := &c.Messages[message].Parts[i]; part.Kind == kind && part.Text != "" && !yield(Place{message, i}, part) {
					return
				}
			}
		}
	}
}

// Narration gives the first text that the model wrote in a step, and where that is.
func (c *Conversation) Narration(step *Step) (string, Place) {
	for at, part := range c.Parts(step, Text) {
		return part.Text, at
	}
	return "", Place{}
}

// FirstRecord gives the first record from the message at index on, or nil.
func (c *Conversation) FirstRecord(index int) *Record {
	for ; index < len(c.Messages); index++ {
		if records := c.Records(index, index+1); len(records) > 0 {
			return &records[0]
		}
	}
	return nil
}

// Drain gives all the records and empties the conversation, to read a long one in whole steps. The messages that are appended
// next get the sources that they would have had.
func (c *Conversation) Drain() []Record {
	records := c.Records(0, len(c.Messages))
	clear(c.byKey)
	clear(c.byID)
	*c = Conversation{occurrences: c.occurrences, byKey: c.byKey, byID: c.byID}
	return records
}

// Name is the host's id for the message or, where it has none, its Key.
func (e *Entry) Name() string {
	if e.ID != "" {
		return e.ID
	}
	return e.Key.String()
}

func partRecord(message *Message, part *Part, call *Call) Record {
	record := Record{Kind: ContextRecord, Tool: part.Tool, Text: part.Text, Failed: part.Failed, Files: part.Files}
	switch {
	case call != nil:
		record.Kind, record.Tool, record.Input = ToolRecord, call.Tool, call.Input
	case message.Checkpoint && (part.Kind != Opaque || part.Quoted == 0):
		record.Kind = CheckpointRecord
	case part.Kind == Reasoning:
		record.Kind = ReasoningRecord
	case part.Kind == Opaque || message.Synthetic:
	case message.Role == User:
		record.Kind = UserRecord
	case message.Role == Assistant:
		record.Kind = AssistantRecord
	}
	return record
}
