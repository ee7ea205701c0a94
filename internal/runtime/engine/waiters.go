package engine

import (
	"context"
	"time"
)

// waiter is a call of AwaitIdle.
type waiter struct {
	since time.Time
	idle  chan struct{}
}

// AwaitIdle returns once all that the sources had at the call is committed, or the query has ended.
func (q *Query) AwaitIdle(ctx context.Context) error {
	idle := make(chan struct{})
	q.mutex.Lock()
	q.waiters = append(q.waiters, waiter{time.Now(), idle})
	q.mutex.Unlock()
	select {
	case <-idle:
		return nil
	case <-q.done:
		return q.err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// waitersSince returns how many waiters were there at a time.
func (q *Query) waitersSince(at time.Time) (n int) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	for n < len(q.waiters) && !q.waiters[n].since.After(at) {
		n++
	}
	return n
}

// releaseWaiters releases the first n, once the commit under way is done.
func (q *Query) releaseWaiters(n int) error {
	if err := q.settle(); err != nil {
		return err
	}
	q.mutex.Lock()
	defer q.mutex.Unlock()
	for _, w := range q.waiters[:n] {
		close(w.idle)
	}
	q.waiters = q.waiters[n:]
	return nil
}
