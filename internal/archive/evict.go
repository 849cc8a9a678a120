package archive

import (
	"context"
	"errors"
	"slices"
	"strings"
	"unicode"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/textutil"
)

// size gives the bytes in use.
func (a *Archive) size() (int64, error) {
	all, err := a.logicalSize(a.reader)
	free, freeErr := a.pageBytes(a.reader, "freelist_count")
	return all - free, errors.Join(err, freeErr)
}

// Evict removes the conversations unused for longest until the archive fits in limit bytes, and gives how many went.
// Kept conversations stay, and so do the sessions in spare and the records that a note names, and what waits for the team's server.
// However large the first and
// the last are, other conversations have half of the limit. It also ends the work of a Forget that was cut off.
func (a *Archive) Evict(ctx context.Context, limit int64, spare ...string) (evicted int, err error) {
	err = a.evenIfFull(func() error {
		for {
			if err := a.purge(ctx, 0); err != nil && !errors.Is(err, ErrStillRead) {
				return err
			}
			ids, err := a.surplus(limit, spare)
			if err != nil || len(ids) == 0 {
				return err
			}
			for _, id := range ids {
				named, err := a.namedByNotes() // anew, since removing takes a while
				if err == nil {
					err = a.remove(ctx, id, named)
				}
				if err != nil {
					return err
				}
				evicted++
			}
		}
	})
	return evicted, err
}

// sizes is a range of the archive's sizes, under one limit.
type sizes struct{ limit, from, to int64 }

// surplus chooses what to evict from an archive above its limit. The indexes shrink only in a purge, which is slow, so it
// goes by each conversation's share of the content, and aims a twentieth lower to put the next purge off.
func (a *Archive) surplus(limit int64, spare []string) ([]ID, error) {
	size, err := a.size()
	if err != nil || size <= limit {
		return nil, err
	}
	// Imports alone may pass the limit, and then weighing them all again after every request would be in vain.
	if fits := a.fits.Load(); fits != nil && fits.limit == limit && fits.from <= size && size <= fits.to {
		return nil, nil
	}
	sessions, err := column[string](a.reader, "SELECT session FROM conversations WHERE NOT kept LIMIT ?", len(spare)+1)
	if err != nil || !slices.ContainsFunc(sessions, func(session string) bool { return !slices.Contains(spare, session) }) {
		return nil, err
	}
	candidates, err := a.weigh(size)
	var evictable int64
	for _, c := range candidates {
		evictable += c.bytes
	}
	allowed := max(limit-(size-evictable), limit/2)
	if err != nil || evictable <= allowed {
		a.fits.Store(&sizes{limit, size, size + allowed - evictable})
		return nil, err
	}
	var ids []ID
	for _, c := range candidates {
		if evictable > allowed-limit/20 && !slices.Contains(spare, c.session) {
			ids, evictable = append(ids, c.id), evictable-c.bytes
		}
	}
	return ids, nil
}

// candidate is a conversation, with how much of the archive's size evicting it would free.
type candidate struct {
	id      ID
	session string
	bytes   int64
}

// weigh gives the conversations of which something can be evicted, the longest unused first.
func (a *Archive) weigh(size int64) ([]candidate, error) {
	named, err := a.namedByNotes()
	if err != nil {
		return nil, err
	}
	return collect(a.reader, func(c *candidate) []any { return []any{&c.id, &c.session, &c.bytes} }, `
		WITH held AS (SELECT conversation, 100 + octet_length(input) + octet_length(text) + octet_length(files) AS bytes,
			ref IN (SELECT value FROM json_each(?1)) AS named FROM records),
		summed AS (SELECT conversation, total(bytes * named) AS named, total(bytes * NOT named) AS other FROM held GROUP BY conversation),
		weighed AS MATERIALIZED (SELECT id, session, kept, used, coalesce(named, 0) AS named, coalesce(other, 0) AS other,
			1000 + (SELECT total(octet_length(body)) FROM prunes WHERE conversation = c.id) AS fixed
			FROM conversations AS c LEFT JOIN summed ON conversation = c.id)
		SELECT id, session, CAST(ceil(?2 * (other + fixed) / (SELECT total(named + other + fixed) FROM weighed)) AS INTEGER)
		FROM weighed WHERE NOT kept AND (other > 0 OR named = 0) AND id NOT IN (SELECT conversation FROM jobs WHERE `+unfinished+`)
		AND id NOT IN (SELECT conversation FROM outbox WHERE state = 'send') ORDER BY used, id`, named, size)
}

// namedByNotes gives, as a JSON array, the ids that notes mention, with all that is under those of summaries.
func (a *Archive) namedByNotes() (string, error) {
	var note string
	mentioned := []int64{}
	err := scan(a.reader, "SELECT text FROM "+byConversation+` WHERE kept AND seq IS NOT NULL
		AND (SELECT kind FROM records AS first WHERE first.conversation = conversations.id LIMIT 1) = 'note'`, nil, []any{&note}, func() bool {
		for word := range strings.FieldsFuncSeq(note, func(r rune) bool { return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
			if ref, err := conversation.ParseRef(word); err == nil {
				mentioned = append(mentioned, int64(ref))
			}
		}
		return true
	})
	if err != nil {
		return "", err
	}
	return only(column[string](a.reader, `WITH RECURSIVE named (ref) AS (SELECT value FROM json_each(?)
		UNION SELECT older FROM named JOIN nodes USING (ref) UNION SELECT newer FROM named JOIN nodes USING (ref))
		SELECT json_group_array(ref) FROM named`, string(textutil.JSON(mentioned))))
}

// moveSpared hands what is left of an evicted conversation to a new row, out of the history. To a sidecar and to an import
// it is then as if the conversation had gone, so they store all of it again; Forget still finds it.
func (tx *Tx) moveSpared(id ID, spare string) error {
	c, err := only(collect(tx.sql, (*Conversation).fields,
		"SELECT "+conversationColumns+" FROM conversations WHERE id = ?1 AND EXISTS (SELECT 1 FROM records WHERE conversation = ?1)", id))
	if errors.Is(err, ErrAbsent) {
		return nil
	} else if err != nil {
		return err
	}
	if err := tx.exec("UPDATE conversations SET session = char(0) WHERE id = ?", id); err != nil {
		return err
	}
	c.Stamp, c.State = "", ""
	remnant, err := tx.Touch(c)
	if err != nil {
		return err
	}
	_, err = tx.sql.Exec(`UPDATE records SET conversation = ?2, seq = NULL WHERE conversation = ?1;
		UPDATE vectors SET conversation = ?2 WHERE conversation = ?1;
		UPDATE origins SET conversation = ?2 WHERE conversation = ?1;
		UPDATE nodes SET conversation = ?2, seq = NULL WHERE conversation = ?1 AND ref IN (SELECT value FROM json_each(?3))`, id, remnant, spare)
	return err
}
