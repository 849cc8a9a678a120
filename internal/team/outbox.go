package team

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/filelock"
	"fast-opencode-compaction/internal/project"
	"fast-opencode-compaction/internal/redact"
	"fast-opencode-compaction/internal/textutil"
)

const (
	batchBytes = 512 << 10
	titleBytes = 400
)

// Outbox sends what an archive shares, and removes what it has taken back. Each step is noted before it is taken and can be
// taken twice, so a kill at any point loses nothing.
type Outbox struct {
	Archive *archive.Archive
	Vectors func(sketch, chunks []byte) [][]byte // reads those that the archive stores
}

// Synced counts what a sync did.
type Synced struct{ Sent, Removed int }

// ErrBusy means that another process is sending.
var ErrBusy = errors.New("another process is sending to the team")

// Sync empties the outbox, and waits that long for its turn. With nothing to do it needs neither a login nor the server.
func (o Outbox) Sync(ctx context.Context, wait time.Duration) (done Synced, _ error) {
	waiting := func() ([]archive.Backlog, error) {
		fillErr := o.Archive.FillOutbox(ctx)
		all, err := o.Archive.Backlogs()
		return slices.DeleteFunc(all, func(b archive.Backlog) bool { return b.ToSend+b.ToRemove == 0 }), cmp.Or(fillErr, err)
	}
	backlogs, err := waiting()
	if err != nil || len(backlogs) == 0 {
		return done, err
	}
	c, err := Connect(o.Archive.Dir())
	if err != nil {
		return done, err
	}
	entered := false
	err = filelock.With(filepath.Join(o.Archive.Dir(), "team.lock"), wait, func() error {
		entered = true
		backlogs, err := waiting() // anew, after the wait
		for _, b := range backlogs {
			if b.Server != c.Server {
				err = errors.Join(err, fmt.Errorf("%d changes wait for a login to %s", b.ToSend+b.ToRemove, b.Server))
			} else {
				err = errors.Join(err, o.remove(ctx, c.In(b.Space), &done), o.send(ctx, c.In(b.Space), &done))
			}
		}
		return err
	})
	if !entered {
		err = fmt.Errorf("%w: %w", ErrBusy, err)
	}
	return done, err
}

func (o Outbox) remove(ctx context.Context, c *Client, done *Synced) (failed error) {
	to := archive.Destination{Server: c.Server, Space: c.Space}
	byAuthor, failed := o.Archive.Withdrawn(to)
	for _, author := range slices.Sorted(maps.Keys(byAuthor)) {
		for hashes := range slices.Chunk(byAuthor[author], MaxBatch) {
			_, err := c.Remove(ctx, Removal{Author: author, Hashes: hashes})
			if err == nil {
				err = o.Archive.MarkRemoved(ctx, to, author, hashes)
			}
			if err != nil {
				failed = cmp.Or(failed, err)
				break
			}
			done.Removed += len(hashes)
		}
	}
	return failed
}

func (o Outbox) send(ctx context.Context, c *Client, done *Synced) (skipped error) {
	to := archive.Destination{Server: c.Server, Space: c.Space}
	var me Member
	var after archive.Row
	for {
		list, err := o.Archive.Outgoing(to, after, MaxBatch, batchBytes)
		if err == nil && len(list) > 0 && me.Name == "" {
			me, err = c.Me(ctx)
		}
		if err != nil || len(list) == 0 {
			return cmp.Or(err, skipped)
		}
		after = list[len(list)-1].Row
		records := make([]Record, len(list))
		for i, out := range list {
			records[i] = Redacted(out.Hit)
			// Nothing that is redacted goes into the hash, or it would confirm a guess.
			place := []string{out.Session, out.Source}
			if out.Kind == conversation.NoteRecord {
				place = []string{out.ProjectKey, records[i].Title}
			}
			sum := sha256.Sum256(textutil.JSON(append(place, string(out.Kind), records[i].Text)))
			list[i].Hash = hex.EncodeToString(sum[:])
		}
		if err := o.Archive.MarkSending(ctx, to, me.Name, list); err != nil {
			return err
		}
		batches := map[[2]string]Batch{}
		for i, out := range list {
			if out.Author != me.Name && me.Role != Admin { // it went under an earlier login, and must not hold up the rest
				skipped = fmt.Errorf("some records were first sent as %s, and may not have arrived whole; unshare and share them to send them as %s", out.Author, me.Name)
				continue
			}
			if out.Kind == conversation.NoteRecord && records[i].Text != redact.Text(out.Text) {
				out.Chunks = nil // they were made without its name, which may be all that marks the text as a secret
			}
			group := [2]string{out.ProjectKey, out.Author}
			batch := batches[group]
			records[i].Hash, records[i].Remark = out.Hash, out.BeforeCall
			records[i].Vectors, records[i].VectorsOnly = acceptable(o.Vectors(out.Sketch, out.Chunks)), out.VectorsOnly
			batches[group] = Batch{Author: out.Author, Model: cmp.Or(batch.Model, out.Model), Records: append(batch.Records, records[i])}
		}
		for group, batch := range batches {
			if batch.Project, err = project.IdentityOf(ctx, o.Archive, group[0], ""); err != nil {
				return err
			}
			// A refused record stays in the outbox, since the server or a proxy before it may be put right.
			err := put(ctx, c, batch, done, func(r Record, cause error) {
				list = slices.DeleteFunc(list, func(out archive.Outgoing) bool { return out.Hash == r.Hash })
				skipped = fmt.Errorf("the server refuses the record %s of %s, which stays here until you unshare it: %w", r.Content().Ref, cmp.Or(r.Session, "the notes"), cause)
			})
			if err != nil {
				return err
			}
		}
		if err := o.Archive.MarkSent(ctx, to, list); err != nil {
			return err
		}
	}
}

// put sends a batch. It halves one whose content the server refuses, to find the records that are to blame.
func put(ctx context.Context, c *Client, batch Batch, done *Synced, refused func(Record, error)) error {
	records := batch.Records
	_, err := c.Put(ctx, batch)
	switch {
	case err == nil:
		done.Sent += len(records)
	case !refusesContent(err):
		return err
	case len(records) > 1:
		for batch.Records = range slices.Chunk(records, (len(records)+1)/2) {
			if err := put(ctx, c, batch, done, refused); err != nil {
				return err
			}
		}
	case records[0].Vectors != nil || batch.Model != "": // it can still be found by its words
		records[0].Vectors, batch.Model = nil, ""
		return put(ctx, c, batch, done, refused)
	default:
		refused(records[0], err)
	}
	return nil
}

// acceptable gives those of a record's vectors that a server takes.
func acceptable(vectors [][]byte) [][]byte {
	if len(vectors) > 0 && len(vectors[0]) > MaxDimensions {
		return nil
	}
	return vectors[:min(len(vectors), MaxVectors)]
}

// Redacted gives all of a note or a message that may leave the machine.
func Redacted(hit archive.Hit) Record {
	r := Record{Kind: hit.Kind, Session: hit.Session, Seq: hit.Seq, Time: hit.Time, Title: redact.Text(hit.Title), Text: redact.Text(hit.Text)}
	if hit.Kind == conversation.NoteRecord {
		r.Session, r.Seq = "", 0
		r.Title, r.Text = redact.Named(hit.NoteName(), hit.Text)
	}
	r.Session, r.Title, r.Text = storable(r.Session, titleBytes), storable(r.Title, titleBytes), storable(r.Text, MaxTextBytes)
	return r
}

// storable gives text that PostgreSQL takes, cut to a limit.
func storable(text string, limit int) string {
	const cut = "\n[the rest was too long to share]"
	if text = strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD"); len(text) > limit {
		return textutil.Head(text, limit-len(cut)) + cut
	}
	return text
}

// Describe says in a line what is at a destination and what waits.
func Describe(b archive.Backlog) string {
	return fmt.Sprintf("%d shared, %d to send, %d to remove (space %s at %s)", b.Sent, b.ToSend, b.ToRemove, b.Space, b.Server)
}
