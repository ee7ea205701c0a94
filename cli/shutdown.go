package cli

import (
	"errors"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// writePatience is how long a write may block once the process is overdue.
	writePatience = 250 * time.Millisecond
	// exitPatience is how long an overdue process may take to clean up.
	exitPatience = 3 * time.Second
)

// shutdown ends a process in time after a signal, whatever it waits for. A nil shutdown does nothing.
type shutdown struct {
	begun   atomic.Bool
	overdue chan struct{} // closed when nothing is to be waited for any more
	expire  func()
}

func newShutdown() *shutdown {
	s := &shutdown{overdue: make(chan struct{})}
	s.expire = sync.OnceFunc(func() {
		close(s.overdue)
		time.AfterFunc(exitPatience, func() { os.Exit(1) })
	})
	return s
}

// within makes the process overdue after a while.
func (s *shutdown) within(d time.Duration) {
	if s != nil {
		s.begun.Store(true)
		time.AfterFunc(d, s.expire)
	}
}

func (s *shutdown) hasBegun() bool { return s != nil && s.begun.Load() }

var errUnread = errors.New("nobody reads it")

// unblocking returns a writer to a standard stream whose writes fail, and no longer block, once the process is overdue.
// The command then still removes its temporary files and releases its checkpoint.
func (s *shutdown) unblocking(stream *os.File) io.Writer {
	if info, err := stream.Stat(); err == nil && info.Mode().IsRegular() {
		return stream
	}
	return &unblockingWriter{out: stream, overdue: s.overdue}
}

type unblockingWriter struct {
	out     io.Writer
	overdue <-chan struct{}

	mutex  sync.Mutex
	buffer []byte // a write that was given up keeps it
	stuck  bool
}

func (w *unblockingWriter) Write(p []byte) (int, error) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.stuck {
		return 0, errUnread
	}
	w.buffer = append(w.buffer[:0], p...)
	var n int
	done := make(chan error, 1)
	go func() {
		var err error
		n, err = w.out.Write(w.buffer)
		done <- err
	}()
	select {
	case err := <-done:
		return n, err
	case <-w.overdue:
	}
	select {
	case err := <-done:
		return n, err
	case <-time.After(writePatience):
		w.stuck = true
		return 0, errUnread
	}
}
