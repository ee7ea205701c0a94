package stream

import (
	"sync"
	"time"
)

// waiters is the calls of AwaitIdle that are under way, oldest first. It is safe for concurrent use.
type waiters struct {
	mutex sync.Mutex
	calls []waiter
}

type waiter struct {
	since time.Time
	idle  chan struct{}
}

// add returns the channel that a new waiter's release closes.
func (w *waiters) add() <-chan struct{} {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.calls = append(w.calls, waiter{time.Now(), make(chan struct{})})
	return w.calls[len(w.calls)-1].idle
}

// countAt returns how many waiters were there at a time.
func (w *waiters) countAt(at time.Time) (n int) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	for n < len(w.calls) && !w.calls[n].since.After(at) {
		n++
	}
	return n
}

// release releases the first n.
func (w *waiters) release(n int) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	for _, call := range w.calls[:n] {
		close(call.idle)
	}
	w.calls = w.calls[n:]
}
