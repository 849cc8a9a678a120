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

// Batch gives a transcript's records. It does the hashing, so call it outside the transaction.
func Batch(t *transcript.Transcript, detail Detail) archive.Batch {
	c := conversation.New(t.Messages...)
	batch := archive.Batch{Records: c.Records(0, len(c.Messages))}
	if detail != Verbatim {
		batch.Omit = func(record conversation.Record) bool {
			spoken := record.Kind == conversation.UserRecord || record.Kind == conversation.AssistantRecord
			return detail == Dialogue && !spoken || t.Injected(record)
		}
	}
	return batch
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
