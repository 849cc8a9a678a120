package keeper

import "sync/atomic"

// queue runs one conversation's writes in order, off the request path. The conversation's lock guards add.
type queue struct {
	spawn   func(func())
	last    chan struct{} // closed when the newest job is done
	pending atomic.Int32
}

// add runs job after the earlier ones, and gives a channel that closes when it is done.
func (q *queue) add(job func()) <-chan struct{} {
	previous, done := q.last, make(chan struct{})
	q.last = done
	q.pending.Add(1)
	q.spawn(func() {
		defer close(done)
		defer q.pending.Add(-1)
		if previous != nil {
			<-previous
		}
		job()
	})
	return done
}

func (q *queue) idle() bool { return q.pending.Load() == 0 }
