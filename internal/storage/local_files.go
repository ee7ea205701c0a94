package storage

import (
	"errors"
	"io"
	"os"
	"path/filepath"
)

type localFile struct {
	handle Handle
	path   string
	size   int64
}

func (f *localFile) Size() int64  { return f.size }
func (f *localFile) Close() error { return f.handle.Close() }

func (f *localFile) ReadAt(p []byte, offset int64) (int, error) {
	n, err := f.handle.ReadAt(p, offset)
	if errors.Is(err, io.EOF) {
		return n, io.EOF
	}
	return n, failure("read", f.path, err)
}

type localWriter struct {
	disk     Disk
	path     string
	handle   Handle // nil at rest
	finished bool
}

func (w *localWriter) wake() (err error) {
	if w.handle == nil {
		w.handle, err = w.disk.OpenFile(w.path, os.O_WRONLY|os.O_APPEND)
	}
	return failure("write", w.path, err)
}

func (w *localWriter) Write(p []byte) (int, error) {
	if err := w.wake(); err != nil {
		return 0, err
	}
	n, err := w.handle.Write(p)
	return n, failure("write", w.path, err)
}

func (w *localWriter) Rest() error {
	handle := w.handle
	if handle == nil {
		return nil
	}
	w.handle = nil
	return failure("write", w.path, handle.Close())
}

func (w *localWriter) Finish() error {
	if err := w.wake(); err != nil {
		return err
	}
	if err := w.handle.Sync(); err != nil {
		return failure("write", w.path, err)
	}
	if err := w.Rest(); err != nil {
		return err
	}
	err := w.disk.SyncDir(filepath.Dir(w.path))
	w.finished = err == nil
	return failure("write", w.path, err)
}

func (w *localWriter) Abort() {
	if !w.finished {
		// What cannot be removed now is a leftover like a crash's, and recovery removes those.
		_, _ = w.Rest(), w.disk.Remove(w.path)
	}
}
