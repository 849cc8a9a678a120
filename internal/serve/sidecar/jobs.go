package sidecar

import (
	"context"
	"sync"

	"fast-opencode-compaction/internal/keeper"
	"fast-opencode-compaction/internal/queue"
)

func (s *server) describe(j queue.Job) job {
	return job{Session: s.keeper.SessionName(j.Session), ID: j.ID, State: string(j.State), Input: orNil(j.Input), Output: orNil(j.Output), Error: j.Error}
}

func (s *server) jobs(session string) ([]job, error) {
	stored, err := s.queue.List(session)
	jobs := make([]job, len(stored))
	for i := range stored {
		jobs[i] = s.describe(stored[i])
	}
	return jobs, err
}

// work has the application handle queued requests, until the call is aborted.
func (s *server) work(call incoming) (any, error) {
	var told sync.Once
	return struct{}{}, s.queue.Work(call.ctx, queue.Worker{
		Limit: int(call.params.Get("limit").Int()),
		Handle: func(ctx context.Context, j queue.Job) (string, error) {
			result, err := s.callToEnd(ctx, "job", s.describe(j))
			return result.Get("output").Raw, err
		},
		Interrupted: func(j queue.Job) { s.send(outgoing{Method: "interrupted", Params: s.describe(j)}) },
		Trouble: func(err error) {
			told.Do(func() { s.notify(keeper.Notice{Message: "The queue waits for the archive: " + err.Error()}) })
		},
	})
}
