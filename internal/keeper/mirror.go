package keeper

import (
	"context"
	"errors"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/conversation"
)

// mirror is how much of a conversation one archive has, so that a save writes only what is new.
type mirror struct {
	archive          *archive.Archive
	id               archive.ID
	messages, prunes int
	lists            []conversation.Record // as last stored
}

// lost reports whether what the mirror counts has been set aside, evicted or forgotten, given where the conversation is now.
func (m *mirror) lost(a *archive.Archive, id archive.ID) bool {
	return m.archive != nil && !a.Continues(m.archive) || m.id != 0 && m.id != id
}

func (m *mirror) write(a *archive.Archive, u update, content bool) error {
	next := *m
	err := a.Update(context.Background(), func(tx *archive.Tx) error {
		about, err := withNewestSteering(tx, u.about)
		if err != nil {
			return err
		}
		id, err := tx.Touch(about)
		if err != nil {
			return err
		}
		if next.lost(a, id) {
			next = mirror{}
		}
		next.archive, next.id = a, id
		if content {
			if err := mergeRecords(tx, id, u, next.messages); err != nil {
				return err
			}
			if err := tx.AddAside(id, u.Time, newLists(next.lists, u.Lists)...); err != nil {
				return err
			}
			next.messages, next.lists = len(u.Conversation.Messages), u.Lists
		}
		for ; next.prunes < len(u.Prunes); next.prunes++ {
			if err := tx.AddPrune(id, root(u.Conversation), u.Prunes[next.prunes]); err != nil {
				return err
			}
		}
		for _, request := range u.requests {
			if err := tx.AddRequest(id, request); err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil {
		*m = next
	}
	return err
}

// newLists gives the lists that were not in the last save. Between two prunes there are none.
func newLists(stored, lists []conversation.Record) []conversation.Record {
	for len(stored) > 0 && len(lists) > 0 && stored[0].Ref == lists[0].Ref {
		stored, lists = stored[1:], lists[1:]
	}
	return lists
}

// recordBefore gives the last record of the messages before index, or nil.
func recordBefore(c *conversation.Conversation, index int) *conversation.Record {
	for ; index > 0; index-- {
		if records := c.Records(index-1, index); len(records) > 0 {
			return &records[len(records)-1]
		}
	}
	return nil
}

func mergeRecords(tx *archive.Tx, id archive.ID, u update, from int) error {
	c := u.Conversation
	batch := archive.Batch{Records: c.Records(from, len(c.Messages)), Live: true}
	if len(batch.Records) == 0 {
		return nil
	}
	for i := range batch.Records {
		if batch.Records[i].Time == 0 {
			batch.Records[i].Time = u.Time
		}
	}
	// A host may keep the user's messages ahead of its summary, with new context between them where the steps were.
	checkpoint, _ := c.Checkpoint()
	batch.After, batch.Partial = recordBefore(c, from), checkpoint > from
	if first := batch.Records[0]; first.Kind == conversation.CheckpointRecord {
		if err := tx.Inherit(id, first.Ref); err != nil {
			return err
		}
	}
	_, err := tx.Merge(id, batch)
	if errors.Is(err, archive.ErrGone) {
		return mergeRecords(tx, id, u, 0)
	}
	return err
}
