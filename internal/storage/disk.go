package storage

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"

	"github.com/mbatch-engine/mbatch/internal/fault/crashpoint"
)

// Disk is the system calls under a local Store. Tests put one in its place that fails and loses unsynced writes.
type Disk interface {
	OpenFile(path string, flag int) (Handle, error)
	ReadDir(path string) ([]Entry, error)
	Mkdir(path string) error
	SyncDir(path string) error
	Rename(from, to string) error
	// RenameNew is Rename, but gives fs.ErrExist if there is a file at to. A crash may leave the file with both names.
	RenameNew(from, to string) error
	Remove(path string) error
	// TryLock locks a file, which it creates if need be, or gives ErrLocked.
	TryLock(path string) (io.Closer, error)
}

// Handle is an open file of a Disk.
type Handle interface {
	io.Writer
	io.ReaderAt
	io.Closer
	Sync() error
	Size() (int64, error)
}

type diskKey struct{}

// WithDisk returns a context under which Open uses disk for local paths.
func WithDisk(ctx context.Context, disk Disk) context.Context {
	return context.WithValue(ctx, diskKey{}, disk)
}

func diskOf(ctx context.Context) Disk {
	if disk, ok := ctx.Value(diskKey{}).(Disk); ok {
		return disk
	}
	return systemDisk{}
}

type systemDisk struct{}

type systemFile struct{ *os.File }

func (f systemFile) Write(p []byte) (int, error) {
	if err := crashpoint.Fail("writing"); err != nil {
		n, _ := f.File.Write(p[:len(p)/2])
		return n, err
	}
	return f.File.Write(p)
}

func (f systemFile) Size() (int64, error) {
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

func (systemDisk) OpenFile(path string, flag int) (Handle, error) {
	file, err := openFile(path, flag)
	if err != nil {
		return nil, err
	}
	return systemFile{file}, nil
}

func (systemDisk) ReadDir(path string) ([]Entry, error) {
	folder, err := os.Open(path + "/.") // which fails for anything but a folder, where a pipe would block
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	names, err := folder.Readdirnames(0)
	if err != nil {
		return nil, err
	}
	slices.Sort(names)
	entries := make([]Entry, 0, len(names))
	for _, name := range names {
		entry, err := statIn(folder, name)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		entry.Name = name
		entries = append(entries, entry)
	}
	return entries, nil
}

func (systemDisk) Mkdir(path string) error      { return os.Mkdir(path, 0o777) }
func (systemDisk) Rename(from, to string) error { return os.Rename(from, to) }
func (systemDisk) Remove(path string) error     { return os.Remove(path) }

func (systemDisk) RenameNew(from, to string) error {
	switch err := os.Link(from, to); {
	case err == nil:
		return os.Remove(from)
	case errors.Is(err, errors.ErrUnsupported), errors.Is(err, fs.ErrPermission):
		return os.Rename(from, to) // a file system without hard links: only Swap's lock guards the name
	default:
		return err
	}
}

func (systemDisk) TryLock(path string) (io.Closer, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o666)
	if err != nil {
		return nil, err
	}
	if err := tryLock(file); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}
