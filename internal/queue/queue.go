// Package queue keeps requests in the archive until a worker has handled them: one at a time in each conversation, in order,
// and never twice unless asked. Any number of processes can share a queue.
package queue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/archive"
)

// Job is a queued request.
type Job = archive.Job

// ErrNotLast is Retry's refusal.
var ErrNotLast = errors.New("only the last request of a conversation can be tried again")

// Queue holds the jobs of one host's conversations in one directory. It is safe for concurrent use.
type Queue struct {
	Archive  func() (*archive.Archive, error) // gives an open one, which the queue does not close
	StateDir string

	Host, Directory string
	// Project gives the key for a conversation that a job starts, or an error if nothing may be stored.
	Project func() (string, error)

	workers sync.Map // this process's, as the channels that wake them
}

// Add queues a job. Adding it again changes nothing, and gives it as it now is.
func (q *Queue) Add(ctx context.Context, session, id, input string) (job Job, _ error) {
	if session == "" || id == "" {
		return Job{}, errors.New("a queued request needs a session and an id, both strings")
	}
	project, err := q.Project()
	if err != nil {
		return Job{}, err
	}
	about := archive.Conversation{Session: session, Host: q.Host, Project: project, Directory: q.Directory, Used: time.Now().UnixMilli()}
	err = q.update(ctx, func(tx *archive.Tx) (err error) {
		if err = tx.AddJob(about, id, input); err == nil {
			job, err = tx.Job(session, id)
		}
		if err == nil && !sameInput(job.Input, input) {
			err = fmt.Errorf("the id %q is taken by a request with another input", id)
		}
		return err
	})
	return q.current(job), err
}

// sameInput ignores the order of keys in JSON, which changes when a caller's input has been through a database.
func sameInput(a, b string) bool {
	return a == b || gjson.Valid(a) && gjson.Valid(b) && reflect.DeepEqual(gjson.Parse(a).Value(), gjson.Parse(b).Value())
}

// Cancel takes a waiting job out of the queue, or has the handler of a running one told to stop. A finished one stays as it is.
func (q *Queue) Cancel(ctx context.Context, session, id string) (Job, error) {
	job, _, err := q.change(ctx, Job{Session: session, ID: id}, func(job *Job) {
		switch q.current(*job).State {
		case archive.Waiting:
			job.State = archive.Cancelled
		case archive.Running:
			job.State = archive.Cancelling
		}
	})
	if errors.Is(err, archive.ErrAbsent) {
		err = fmt.Errorf("no request with the id %q was queued in this session", id)
	}
	return q.current(job), err
}

// Retry puts a finished job back, with its output. Only a conversation's last can go back, so that the order holds.
func (q *Queue) Retry(ctx context.Context, session, id string) error {
	return q.update(ctx, func(tx *archive.Tx) error {
		job, err := tx.Job(session, id)
		if err != nil || !job.State.Finished() {
			return err
		}
		if later, err := tx.JobsAfter(session, id); err != nil || len(later) > 0 {
			return cmp.Or(err, ErrNotLast)
		}
		job.State, job.Error = archive.Waiting, ""
		return tx.SetJob(job)
	})
}

// List gives a conversation's jobs, oldest first.
func (q *Queue) List(session string) ([]Job, error) {
	a, err := q.Archive()
	if err != nil {
		return nil, err
	}
	jobs, err := a.Jobs(session)
	for i := range jobs {
		jobs[i] = q.current(jobs[i])
	}
	return jobs, err
}

// current gives a job as it stands, though its worker may have died without a word.
func (q *Queue) current(job Job) Job {
	switch {
	case job.State == archive.Running && !q.lives(job.Worker):
		job.State = archive.Interrupted
	case job.State == archive.Cancelling && !q.lives(job.Worker):
		job.State = archive.Cancelled
	}
	return job
}

// change edits a job as it is stored, and reports whether that changed it.
func (q *Queue) change(ctx context.Context, which Job, edit func(*Job)) (job Job, changed bool, _ error) {
	err := q.update(ctx, func(tx *archive.Tx) (err error) {
		if job, err = tx.Job(which.Session, which.ID); err != nil {
			return err
		}
		before := job
		edit(&job)
		changed = job != before
		return tx.SetJob(job)
	})
	return job, changed && err == nil, err
}

func (q *Queue) update(ctx context.Context, do func(*archive.Tx) error) error {
	a, err := q.Archive()
	if err == nil {
		err = a.Update(ctx, do)
	}
	if err != nil {
		return err
	}
	for wake := range q.workers.Range {
		select {
		case wake.(chan struct{}) <- struct{}{}:
		default:
		}
	}
	return nil
}
