package keeper

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"fast-opencode-compaction/internal/archive"
	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/engine"
	"fast-opencode-compaction/internal/memory"
	"fast-opencode-compaction/internal/prune"
	jobs "fast-opencode-compaction/internal/queue"
)

// Thread is a conversation that no host holds. The archive has the only copy and never evicts it, and nothing reads it whole.
//
// Each message of the user is a job in Queue, which lets one process at a time write. The job's output is the draft: what the
// model has written of a step that it has not finished.
type Thread struct {
	*Keeper
	Queue *jobs.Queue
	ID    string // its session

	trouble atomic.Pointer[failure]
}

type failure struct {
	err error
	at  time.Time
}

// Thread gives the one that the keeper's host has in its project.
func (k *Keeper) Thread() (*Thread, error) {
	t := &Thread{Keeper: k, Queue: k.NewQueue()}
	disk, err := k.archives.disk()
	if err != nil {
		return nil, err
	}
	key, err := t.Queue.Project()
	if err != nil {
		return nil, err
	}
	if t.ID, err = disk.LastUsed(k.Host, key); errors.Is(err, archive.ErrAbsent) {
		t.ID, err = k.Host+"-"+conversation.NewRef(key).String(), nil
	}
	return t, err
}

// Work answers messages until ctx ends. What there is of an answer that was cut short goes into the history.
func (t *Thread) Work(ctx context.Context, answer func(context.Context, *Turn) error) error {
	trouble := func(err error) {
		t.trouble.Store(&failure{err, time.Now()})
		t.warn("queue", "Cannot read or write the queue of messages: "+err.Error())
	}
	// Jobs are served by directory, and the project may have moved since they were queued.
	if last, err := t.Turns(ctx, 0, archive.End, 1); err == nil && len(last) > 0 && !last[len(last)-1].State.Finished() {
		if err := t.update(func(*archive.Tx, archive.ID) error { return nil }, ""); err != nil {
			trouble(err)
		}
	}
	interrupted := func(job jobs.Job) {
		if err := t.update(func(tx *archive.Tx, id archive.ID) error { _, err := t.settle(tx, id, ""); return err }, job.ID); err != nil {
			trouble(err)
		}
	}
	return t.Queue.Work(ctx, jobs.Worker{Trouble: trouble, Interrupted: interrupted, Handle: func(ctx context.Context, job jobs.Job) (draft string, err error) {
		turn := &Turn{thread: t, id: job.ID, draft: job.Output, Message: job.Input}
		err = errors.New("an internal error cut this reply short")
		t.guard(func() { err = turn.run(ctx, answer) })
		return turn.draft, err
	}})
}

// Trouble gives the error that holds up Work, such as a full disk. Work tries again several times a second.
func (t *Thread) Trouble() error {
	if last := t.trouble.Load(); last != nil && time.Since(last.at) < 2*time.Second {
		return last.err
	}
	return nil
}

// settle stores what is only in jobs: a message, or the draft that a kill or a full disk left. It does so for those that
// have finished and then the running one, if that is named. It gives that one's sequence number, if it was stored before.
func (t *Thread) settle(tx *archive.Tx, id archive.ID, running string) (seq int64, _ error) {
	turns, err := tx.LastTurns(t.ID)
	for _, turn := range turns {
		if err != nil || turn.ID != running && !turn.State.Finished() {
			break
		}
		if turn.Records == nil {
			err = tx.Append(id, question(turn.ID, turn.Input))
		} else if turn.ID == running {
			seq = turn.Records[0].Seq
		}
		if draft := turn.Output; draft != "" {
			turn.Output = ""
			err = cmp.Or(err, tx.SetJob(turn.Job), tx.Append(id, sourced(cutShort(draft), turn.ID, "draft")))
		}
	}
	return seq, err
}

// Turns is [archive.Archive.Turns] for the thread.
func (t *Thread) Turns(ctx context.Context, from, before int64, limit int) ([]archive.Turn, error) {
	disk, err := t.archives.disk()
	if err != nil {
		return nil, err
	}
	return disk.Turns(ctx, t.ID, from, before, limit)
}

func (t *Thread) spec(turn string) memory.Spec {
	return memory.Spec{Session: t.ID, Style: memory.Turn, Chain: conversation.NewRef(t.ID, turn)}
}

// SentView gives the view that a turn was last sent with, or archive.ErrAbsent. Only the latest few are stored.
func (t *Thread) SentView(turn string) (archive.View, error) {
	disk, err := t.archives.disk()
	if err != nil {
		return archive.View{}, err
	}
	return memory.Frozen(disk, t.spec(turn))
}

// Open gives the halves of one of the thread's summaries, or else one of its records, or archive.ErrAbsent.
func (t *Thread) Open(ref conversation.Ref) (halves []memory.Part, record conversation.Record, _ error) {
	disk, err := t.archives.disk()
	if err != nil {
		return nil, record, err
	}
	scope := archive.Scope{Session: t.ID}
	if hit, found, err := disk.Get(scope, ref); found || err != nil {
		return nil, hit.Record, err
	}
	summary, err := memory.Zoom(disk, scope, ref)
	return summary.Halves[:], record, err
}

// update writes to the thread on behalf of a job, if one is named. That fails once the thread has been forgotten.
func (t *Thread) update(do func(*archive.Tx, archive.ID) error, job string) error {
	disk, err := t.archives.disk()
	if err != nil {
		return err
	}
	defer t.wakeUpkeep()
	return disk.Update(t.ctx, func(tx *archive.Tx) error {
		if _, err := tx.Job(t.ID, job); job != "" && err != nil {
			return err
		}
		id, err := tx.Touch(archive.Conversation{Session: t.ID, Directory: t.Directory, Used: time.Now().UnixMilli()})
		return cmp.Or(err, tx.Keep(t.ID), do(tx, id))
	})
}

// Turn is the answering of one message. It is not safe for concurrent use.
type Turn struct {
	Message string

	thread *Thread
	id     string
	draft  string
	stored int   // records so far, besides the message
	stale  int64 // in a retry, the sequence number after which the last attempt still stands
}

func (t *Turn) run(ctx context.Context, answer func(context.Context, *Turn) error) error {
	err := t.thread.update(func(tx *archive.Tx, id archive.ID) (err error) {
		t.stale, err = t.thread.settle(tx, id, t.id)
		return err
	}, t.id)
	if err != nil {
		return err
	}
	t.draft = ""
	if err = answer(ctx, t); t.draft != "" {
		_ = t.Save("", cutShort(t.draft)) // or else it stays in the job, for the next turn to store
	}
	return err
}

func cutShort(draft string) conversation.Record {
	return conversation.Record{Kind: conversation.AssistantRecord, Text: draft, Failed: true}
}

func question(turn, text string) conversation.Record {
	return sourced(conversation.Record{Kind: conversation.UserRecord, Text: text}, turn, "u")
}

func sourced(record conversation.Record, turn string, part any) conversation.Record {
	record.Ref, record.Source, record.Time = record.Hash(), fmt.Sprintf("%s#%v", turn, part), time.Now().UnixMilli()
	return record
}

// View draws and stores the view of all earlier turns, within the model's budget. It is "" in the first turn.
func (t *Turn) View(ctx context.Context, model prune.Model) (string, error) {
	disk, err := t.thread.archives.disk()
	if err != nil {
		return "", err
	}
	spec := t.thread.spec(t.id)
	spec.Budget, spec.Before = engine.ViewBudget(memory.Turn, model), new(question(t.id, t.Message))
	view, err := memory.Freeze(ctx, disk, spec)
	return view.Text, err
}

// Save adds records to the turn and sets its draft, in one transaction. Only now does a retry's last attempt leave the
// history, so a retry that gets no answer loses nothing.
func (t *Turn) Save(draft string, records ...conversation.Record) error {
	for i := range records {
		records[i] = sourced(records[i], t.id, t.stored+i)
	}
	err := t.thread.update(func(tx *archive.Tx, id archive.ID) error {
		job, err := tx.Job(t.thread.ID, t.id)
		if err == nil && t.stale > 0 {
			err = tx.Rewind(id, t.stale)
		}
		job.Output = draft
		return cmp.Or(err, tx.SetJob(job), tx.Append(id, records...))
	}, t.id)
	if err == nil {
		t.stored, t.stale = t.stored+len(records), 0
	}
	if err == nil || draft != "" { // the queue goes on trying to store it
		t.draft = draft
	}
	return err
}
