package keeper

import "sync"

// queue runs one conversation's writes in order, off the request path, on one goroutine while there are any. Adding never
// blocks. It stays short because saves that wait are merged, and because one failure of the disk stands for all that waited.
type queue struct {
	*shared

	mu      sync.Mutex
	waiting []*job
	newest  *job // nil when all are done
}

type job struct {
	run   func()
	save  *update  // what run stores, if it is a save
	after []func() // see attach
	done  chan struct{}
}

// add runs work after all that came earlier and before all that comes later, and gives a channel that closes when it is done.
func (q *queue) add(work func()) <-chan struct{} {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.push(&job{run: work})
}

// addSave is add, except that u takes the place of a waiting save that has nothing which u lacks.
func (q *queue) addSave(u update, write func(update)) <-chan struct{} {
	q.mu.Lock()
	defer q.mu.Unlock()
	if last := q.newest; len(q.waiting) > 0 && last.save != nil && u.displaces(*last.save) == 0 {
		*last.save = u.absorb(*last.save)
		return last.done
	}
	return q.push(&job{run: func() { write(u) }, save: &u})
}

// attach is add for work that a later save may overtake.
func (q *queue) attach(work func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) == 0 {
		q.push(&job{run: work})
	} else {
		q.newest.after = append(q.newest.after, work)
	}
}

// push needs q.mu.
func (q *queue) push(j *job) <-chan struct{} {
	if q.newest == nil {
		q.writes.Go(q.work)
	}
	j.done, q.newest, q.waiting = make(chan struct{}), j, append(q.waiting, j)
	return j.done
}

func (q *queue) work() {
	for more := true; more; {
		q.mu.Lock()
		j := q.waiting[0]
		q.waiting[0], q.waiting = nil, q.waiting[1:]
		q.mu.Unlock()

		q.guard(j.run)
		for _, work := range j.after {
			q.guard(work)
		}

		q.mu.Lock()
		if more = len(q.waiting) > 0; !more {
			q.newest = nil
		}
		q.mu.Unlock()
		close(j.done)
	}
}

// drained gives a channel that closes when all that has been added so far is done, or nil if it is.
func (q *queue) drained() <-chan struct{} {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.newest == nil {
		return nil
	}
	return q.newest.done
}

func (q *queue) idle() bool { return q.drained() == nil }
