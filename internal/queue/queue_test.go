package queue

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"fast-opencode-compaction/internal/archive"
)

func open(t *testing.T, dir string) (*Queue, *archive.Archive) {
	a, err := archive.Open(dir)
	require.NoError(t, err)
	t.Cleanup(a.Close)
	return &Queue{Archive: func() (*archive.Archive, error) { return a, nil }, StateDir: dir, Host: "app", Directory: "/app",
		Project: func() (string, error) { return "p", nil }}, a
}

func add(t *testing.T, q *Queue, session string, ids ...string) {
	for _, id := range ids {
		_, err := q.Add(t.Context(), session, id, "input of "+id)
		require.NoError(t, err)
	}
}

// work starts a worker, and gives the function that stops it.
func work(t *testing.T, q *Queue, w Worker) func() {
	ctx, cancel := context.WithCancel(t.Context())
	var working sync.WaitGroup
	w.Trouble = func(err error) { t.Error(err) }
	working.Go(func() { assert.NoError(t, q.Work(ctx, w)) })
	stop := func() { cancel(); working.Wait() }
	t.Cleanup(stop)
	return stop
}

func await(t *testing.T, q *Queue, session string, want ...archive.JobState) {
	t.Helper()
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		jobs, err := q.List(session)
		require.NoError(t, err)
		var states []archive.JobState
		for _, job := range jobs {
			states = append(states, job.State)
		}
		assert.Equal(t, want, states)
	}, 20*time.Second, 5*time.Millisecond)
}

func TestOnlyTheLastJobCanBeRetried(t *testing.T) {
	q, _ := open(t, t.TempDir())
	add(t, q, "s", "first", "last", "withdrawn")
	_, err := q.Cancel(t.Context(), "s", "withdrawn")
	require.NoError(t, err)
	stop := work(t, q, Worker{Handle: func(context.Context, Job) (string, error) { return "half", errors.New("broken") }})
	await(t, q, "s", archive.Failed, archive.Failed, archive.Cancelled)
	stop()

	assert.ErrorIs(t, q.Retry(t.Context(), "s", "first"), ErrNotLast)
	require.NoError(t, q.Retry(t.Context(), "s", "last"))
	work(t, q, Worker{Handle: func(_ context.Context, job Job) (string, error) {
		assert.Equal(t, [3]string{"last", "half", ""}, [3]string{job.ID, job.Output, job.Error})
		return "", nil
	}})
	await(t, q, "s", archive.Failed, archive.Done, archive.Cancelled)
}

func TestWorkersShareAQueueInOrder(t *testing.T) {
	dir := t.TempDir()
	var mu sync.Mutex
	seen := map[string][]string{}
	note := func(job Job, what string) {
		mu.Lock()
		defer mu.Unlock()
		seen[job.Session] = append(seen[job.Session], what+job.ID)
	}
	var queues []*Queue
	for range 3 {
		q, _ := open(t, dir)
		queues = append(queues, q)
		work(t, q, Worker{Limit: 2, Handle: func(_ context.Context, job Job) (string, error) {
			note(job, "start ")
			time.Sleep(time.Millisecond)
			note(job, "end ")
			return "", nil
		}})
	}
	var want []string
	var done []archive.JobState
	for n := range 10 {
		for i := range 8 { // each twice
			add(t, queues[(n+i)%3], strconv.Itoa(i%4), strconv.Itoa(n))
		}
		want, done = append(want, fmt.Sprint("start ", n), fmt.Sprint("end ", n)), append(done, archive.Done)
	}
	for i := range 4 {
		await(t, queues[0], strconv.Itoa(i), done...)
	}
	mu.Lock()
	defer mu.Unlock()
	assert.Equal(t, map[string][]string{"0": want, "1": want, "2": want, "3": want}, seen)
}

func TestOutcomes(t *testing.T) {
	q, _ := open(t, t.TempDir())
	add(t, q, "s", "slow", "unwanted", "bad", "good", "slow again", "last")
	_, err := q.Add(t.Context(), "s", "good", "something else")
	assert.ErrorContains(t, err, "another input")
	w := Worker{Handle: func(ctx context.Context, job Job) (string, error) {
		switch job.ID {
		case "slow", "slow again":
			<-ctx.Done()
			return "", ctx.Err()
		case "bad":
			return "", errors.New("no luck")
		}
		return "after " + job.Input, nil
	}}
	stop := work(t, q, w)
	await(t, q, "s", archive.Running, archive.Waiting, archive.Waiting, archive.Waiting, archive.Waiting, archive.Waiting)
	for _, id := range []string{"unwanted", "slow"} {
		_, err := q.Cancel(t.Context(), "s", id)
		require.NoError(t, err)
	}
	await(t, q, "s", archive.Cancelled, archive.Cancelled, archive.Failed, archive.Done, archive.Running, archive.Waiting)
	stop()

	told := make(chan string, 2)
	w.Interrupted = func(job Job) { told <- job.Input }
	work(t, q, w)
	await(t, q, "s", archive.Cancelled, archive.Cancelled, archive.Failed, archive.Done, archive.Interrupted, archive.Done)
	assert.Equal(t, "input of slow again", <-told)
	jobs, _ := q.List("s")
	assert.Equal(t, []string{"no luck", "after input of good"}, []string{jobs[2].Error, jobs[3].Output})
}

func TestUnfinishedJobsAreForgottenButNotEvicted(t *testing.T) {
	q, a := open(t, t.TempDir())
	add(t, q, "waits", "1")
	add(t, q, "over", "1")
	_, err := q.Cancel(t.Context(), "over", "1")
	require.NoError(t, err)
	_, err = a.Evict(t.Context(), 1)
	require.NoError(t, err)
	await(t, q, "over")
	await(t, q, "waits", archive.Waiting)
	_, err = a.Forget(t.Context(), archive.Scope{Session: "waits"})
	require.NoError(t, err)
	await(t, q, "waits")
}
