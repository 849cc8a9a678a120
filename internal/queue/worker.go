package queue

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"fast-opencode-compaction/internal/archive"
)

// pollEvery is how soon a worker sees what other processes have done.
const pollEvery = 250 * time.Millisecond

// Worker says how to handle jobs.
type Worker struct {
	// Handle gives a job's output. Its context ends when the job is cancelled or the work stops.
	Handle func(ctx context.Context, job Job) (output string, err error)
	// Interrupted is told of each job whose worker ended in the middle of it. Only one worker is. It may be nil.
	Interrupted func(Job)
	// Trouble is told of the archive's errors, after which the worker tries again. It may be nil.
	Trouble func(error)
	// Limit is how many conversations are served at once; 0 means one.
	Limit int
}

// Work handles jobs until ctx ends, and then waits for its handlers. A job that fails after that counts as interrupted.
func (q *Queue) Work(ctx context.Context, w Worker) error {
	// The system releases this lock however the process ends, which tells other workers without any timeout.
	name := rand.Text()
	lock := flock.New(q.lockPath(name), flock.SetPermissions(0o600))
	if err := os.MkdirAll(filepath.Dir(lock.Path()), 0o700); err != nil {
		return err
	}
	if err := lock.Lock(); err != nil {
		return err
	}
	defer os.Remove(lock.Path())
	defer lock.Close()
	q.clearLocks(filepath.Dir(lock.Path()))

	wake := make(chan struct{}, 1)
	q.workers.Store(wake, nil)
	defer q.workers.Delete(wake)
	s := shift{Queue: q, Worker: w, name: name, running: map[string]context.CancelFunc{}, ended: make(chan string)}
	for ctx.Err() == nil {
		if err := s.poll(ctx); ctx.Err() == nil {
			s.report(err)
		}
		select {
		case session := <-s.ended:
			delete(s.running, session)
		case <-wake:
		case <-time.After(pollEvery):
		case <-ctx.Done():
		}
	}
	for range s.running {
		<-s.ended
	}
	return nil
}

func (q *Queue) lockPath(worker string) string {
	return filepath.Join(q.StateDir, "workers", filepath.Base(worker))
}

// clearLocks removes what killed workers have left. A missing lock says the same as a free one, but a new one may be about to be taken.
func (q *Queue) clearLocks(dir string) {
	entries, _ := os.ReadDir(dir) // or else they stay
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > time.Hour && !q.lives(entry.Name()) {
			_ = os.Remove(q.lockPath(entry.Name()))
		}
	}
}

// lives reports whether a worker holds its lock. In doubt it does, so that two jobs of a conversation never run at once.
func (q *Queue) lives(worker string) bool {
	lock := flock.New(q.lockPath(worker), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	return !free && !errors.Is(err, os.ErrNotExist)
}

// shift is one call of Work.
type shift struct {
	*Queue
	Worker
	name    string
	running map[string]context.CancelFunc // by session
	ended   chan string
}

func (s *shift) poll(ctx context.Context) error {
	a, err := s.Archive()
	if err != nil {
		return err
	}
	next, err := a.NextJobs(s.Host, s.Directory)
	for _, job := range next {
		switch cancel := s.running[job.Session]; {
		case cancel != nil && job.State == archive.Cancelling:
			cancel()
		case cancel != nil:
		case job.State == archive.Waiting && len(s.running) < max(1, s.Limit):
			err = cmp.Or(err, s.start(ctx, job))
		case s.current(job) != job:
			err = cmp.Or(err, s.abandon(ctx, job))
		}
	}
	return err
}

func (s *shift) start(ctx context.Context, job Job) error {
	job, claimed, err := s.change(ctx, job, func(job *Job) {
		if job.State == archive.Waiting && ctx.Err() == nil {
			job.State, job.Worker = archive.Running, s.name
		}
	})
	if claimed {
		own, cancel := context.WithCancel(ctx)
		s.running[job.Session] = cancel
		go func() {
			output, failure := s.Handle(own, job)
			if cancel(); failure == nil || ctx.Err() == nil {
				s.finish(ctx, job, output, failure)
			}
			s.ended <- job.Session
		}()
	}
	return err
}

// finish tries until the outcome is stored, since the conversation waits for that.
func (s *shift) finish(ctx context.Context, job Job, output string, failure error) {
	for {
		_, _, err := s.change(context.WithoutCancel(ctx), job, func(job *Job) {
			switch job.Output = output; {
			case job.State == archive.Cancelling:
				job.State = archive.Cancelled
			case failure != nil:
				job.State, job.Error = archive.Failed, failure.Error()
			default:
				job.State = archive.Done
			}
		})
		if err == nil || errors.Is(err, archive.ErrAbsent) || ctx.Err() != nil { // it is absent once forgotten
			return
		}
		s.report(err)
		time.Sleep(pollEvery)
	}
}

// abandon ends a job whose worker has gone.
func (s *shift) abandon(ctx context.Context, job Job) error {
	job, changed, err := s.change(ctx, job, func(job *Job) { *job = s.current(*job) })
	if changed && job.State == archive.Interrupted && s.Interrupted != nil {
		s.Interrupted(job)
	}
	return err
}

func (s *shift) report(err error) {
	if err != nil && s.Trouble != nil {
		s.Trouble(err)
	}
}
