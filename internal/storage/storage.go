// Package storage keeps durable files. Its interface asks only what an object store can also give.
package storage

import (
	"context"
	"errors"
	"io"
	"time"
)

// Errors that callers tell apart with errors.Is. A missing file is fs.ErrNotExist.
// Every error is a fault.Outage that names the file. One that may pass wraps fault.ErrUnavailable.
var (
	ErrConflict = errors.New("another process has changed it")
	ErrLocked   = errors.New("another process holds its lock")
)

// Version identifies the content of a file, for Swap.
type Version string

// Absent is the version of a file that does not exist.
const Absent Version = ""

// Store is a tree of files under one root. Names are relative, with slashes, and folders appear as needed.
// It is safe for concurrent use.
type Store interface {
	// Path returns a file's full name, for messages.
	Path(name string) string
	// Get reads a small file whole.
	Get(ctx context.Context, name string) ([]byte, Version, error)
	// Swap durably replaces a small file, all at once, if it is at the given version. If not, it gives ErrConflict.
	// A write whose answer is lost is sent again, so ErrConflict can also follow one that landed and was then replaced.
	Swap(ctx context.Context, name string, old Version, data []byte) (Version, error)
	// Create starts a large file with a name never used before. Until Finish returns, a crash may leave any part of it.
	Create(ctx context.Context, name string) (Writer, error)
	// Open opens a file for reading.
	Open(ctx context.Context, name string) (File, error)
	// List returns the entries directly in a folder ("" for the root), by name. A missing folder has none.
	List(ctx context.Context, folder string) ([]Entry, error)
	// Publish durably gives finished files their final names, one by one. It can be repeated after a crash:
	// a file that is no longer at From is passed over.
	Publish(ctx context.Context, moves []Move) error
	// Remove deletes files, and passes over missing ones. A crash may bring them back.
	// An unfinished file that List has shown goes with all its parts.
	Remove(ctx context.Context, names ...string) error
	// Lock takes the named lock until the returned Closer is closed or the process ends, or gives ErrLocked.
	// On S3 it is a lease, and once that is lost, every write through this Store gives ErrLocked.
	Lock(ctx context.Context, name string) (io.Closer, error)
}

// Writer fills a new file.
type Writer interface {
	io.Writer
	// Rest gives up the file's descriptor until the next Write, for callers with many files under way.
	Rest() error
	// Finish makes the file and its name durable.
	Finish() error
	// Abort drops the file, unless it is finished.
	Abort()
}

// File is a file open for reading.
type File interface {
	io.ReaderAt
	io.Closer
	Size() int64
}

// Entry is a file or folder in a listing.
type Entry struct {
	Name     string // without its folder
	IsFolder bool
	Size     int64
	Modified time.Time
	// ID stays the same when a file on a disk is renamed or written to. On S3 it stands for the ETag.
	ID uint64
	// IDIsUnique says that no later file gets the same ID.
	IDIsUnique bool
}

// Move is a change of name.
type Move struct {
	From string `json:"from"`
	To   string `json:"to"`
}
