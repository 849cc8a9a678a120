package importer

import (
	"errors"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/format/transcript"
)

// Detail says how much of a transcript is stored. Each level holds the one before it.
type Detail int

// The levels of detail.
const (
	Dialogue Detail = iota // what the user and the assistant wrote
	Full                   // with reasoning, tool calls and instructions
	Verbatim               // with what the host wrote in the user's name, as a live conversation is stored
)

// ErrForgotten means that the user has removed the conversation from the archive.
var ErrForgotten = errors.New("it was forgotten")

// Describe gives the archive's description of a stored conversation, with no project yet.
func Describe(i transcript.Info) archive.Conversation {
	return archive.Conversation{
		Session: i.Session, Parent: i.Parent, Host: i.Host, Directory: i.Directory, Title: i.Title, Agent: i.Agent, Model: i.Model,
		Created: i.Created, Used: i.Used, Stamp: i.Stamp,
	}
}

// takes reports whether a record is stored at this level. It cuts a prompt down to what the user wrote.
func (d Detail) takes(t *transcript.Transcript, record *conversation.Record) bool {
	if d == Verbatim {
		return true
	}
	mark := t.MarkOf(*record)
	if mark == transcript.Injected {
		return false
	}
	if record.Kind != conversation.UserRecord {
		return d == Full || record.Kind == conversation.AssistantRecord || mark == transcript.Command
	}
	if typed := t.Typed(record.Text); typed != record.Text {
		record.Text = typed
		record.Ref = record.Hash()
	}
	return record.Text != "" || len(record.Files) > 0
}

// Batch gives the records of a transcript that is in memory. It does the hashing, so call it outside the transaction.
func Batch(t *transcript.Transcript, detail Detail) archive.Batch {
	records := conversation.New(t.Messages...).Drain()
	taken := make([]bool, len(records))
	for i := range records {
		taken[i] = detail.takes(t, &records[i])
	}
	return archive.Batch{Records: records, Omit: func(i int) bool { return !taken[i] }}
}

// Store merges a batch into its conversation. Of a forgotten one it takes only what follows a record that was stored since.
func Store(tx *archive.Tx, about archive.Conversation, batch archive.Batch) (archive.Merged, error) {
	if batch.After == nil {
		if err := refuseForgotten(tx, about.Session); err != nil {
			return archive.Merged{}, err
		}
	}
	id, err := tx.Touch(about)
	if err != nil {
		return archive.Merged{}, err
	}
	return tx.Merge(id, batch)
}

func refuseForgotten(tx *archive.Tx, session string) error {
	forgotten, err := tx.IsForgotten(session)
	if forgotten {
		return ErrForgotten
	}
	return err
}
