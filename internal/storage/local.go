package storage

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"

	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/fault/crashpoint"
)

// The hidden files with which Swap works in a folder.
const (
	swapLock      = ".swap.lock"
	swapTemporary = ".swap.tmp"
)

// swapPatience is how long Swap waits for another process that is in the middle of one.
const swapPatience = 10 * time.Second

// SyncsAtOnce is how many files or folders to sync side by side. A file system merges syncs that wait together.
const SyncsAtOnce = 32

type local struct {
	disk Disk
	root string

	mutex   sync.Mutex
	durable map[string]bool // folders whose names this process has synced
}

func (s *local) Path(name string) string { return filepath.Join(s.root, filepath.FromSlash(name)) }

// failure names the file once, and says what to do where that is known.
func failure(verb, path string, err error) error {
	if err == nil {
		return nil
	}
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathError.Err
	}
	outage := fault.Outage("cannot %s %s: %w", verb, path, err).WithClass("FAILED_STORAGE")
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		outage.Hint = "Free some space and run the query again. The last commit stands."
	}
	return outage
}

func versionOf(data []byte) Version { return Version(strconv.FormatUint(xxh3.Hash(data), 16)) }

func (s *local) Get(ctx context.Context, name string) ([]byte, Version, error) {
	file, err := s.Open(ctx, name)
	if err != nil {
		return nil, Absent, err
	}
	defer file.Close()
	data := make([]byte, file.Size())
	if _, err := io.ReadFull(io.NewSectionReader(file, 0, file.Size()), data); err != nil {
		return nil, Absent, err
	}
	return data, versionOf(data), nil
}

func (s *local) Swap(ctx context.Context, name string, old Version, data []byte) (Version, error) {
	path := s.Path(name)
	folder := filepath.Dir(path)
	lock, err := s.awaitLock(filepath.Join(folder, swapLock))
	if err != nil {
		return Absent, failure("write", path, err)
	}
	defer lock.Close()
	_, current, err := s.Get(ctx, name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Absent, err
	}
	if current != old {
		return Absent, failure("write", path, ErrConflict)
	}
	rename := s.disk.Rename
	if old == Absent { // other programs, such as those that write a Delta log, know nothing of the lock
		rename = s.disk.RenameNew
	}
	if err = s.replace(path, data, rename); errors.Is(err, fs.ErrExist) {
		err = ErrConflict
	}
	if err != nil {
		return Absent, failure("write", path, err)
	}
	return versionOf(data), nil
}

func (s *local) replace(path string, data []byte, rename func(from, to string) error) error {
	const create = os.O_WRONLY | os.O_CREATE | os.O_EXCL
	temporary := filepath.Join(filepath.Dir(path), swapTemporary)
	file, err := s.disk.OpenFile(temporary, create)
	if errors.Is(err, fs.ErrExist) { // it may be a second name of a committed file, so it is never written to
		if err = s.disk.Remove(temporary); err == nil {
			file, err = s.disk.OpenFile(temporary, create)
		}
	}
	if err != nil {
		return err
	}
	if _, err = file.Write(data); err == nil {
		err = file.Sync()
	}
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	if err := rename(temporary, path); err != nil {
		return err
	}
	return s.disk.SyncDir(filepath.Dir(path))
}

func (s *local) awaitLock(path string) (io.Closer, error) {
	for start := time.Now(); ; time.Sleep(time.Millisecond) {
		lock, err := s.tryLock(path)
		if !errors.Is(err, ErrLocked) || time.Since(start) > swapPatience {
			return lock, err
		}
	}
}

func (s *local) tryLock(path string) (lock io.Closer, err error) {
	err = s.inFolderOf(path, func() (err error) {
		lock, err = s.disk.TryLock(path)
		return err
	})
	return lock, err
}

func (s *local) Lock(_ context.Context, name string) (io.Closer, error) {
	lock, err := s.tryLock(s.Path(name))
	return lock, failure("lock", s.Path(name), err)
}

func (s *local) Open(_ context.Context, name string) (File, error) {
	path := s.Path(name)
	handle, err := s.disk.OpenFile(path, os.O_RDONLY)
	if err != nil {
		return nil, failure("read", path, err)
	}
	size, err := handle.Size()
	if err != nil {
		return nil, failure("read", path, errors.Join(err, handle.Close()))
	}
	return &localFile{handle, path, size}, nil
}

func (s *local) Create(_ context.Context, name string) (Writer, error) {
	w := &localWriter{disk: s.disk, path: s.Path(name)}
	err := s.inFolderOf(w.path, func() (err error) {
		w.handle, err = s.disk.OpenFile(w.path, os.O_WRONLY|os.O_CREATE|os.O_EXCL)
		return err
	})
	if err != nil {
		return nil, failure("create", w.path, err)
	}
	return w, nil
}

func (s *local) List(_ context.Context, folder string) ([]Entry, error) {
	entries, err := s.disk.ReadDir(s.Path(folder))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return entries, failure("list", s.Path(folder), err)
}

func (s *local) Publish(_ context.Context, moves []Move) error {
	var group errgroup.Group
	group.SetLimit(SyncsAtOnce)
	folders := map[string]bool{}
	for _, move := range moves {
		from, to := s.Path(move.From), s.Path(move.To)
		folders[filepath.Dir(to)] = true // also for a file that is passed over: its rename may not be synced yet
		group.Go(func() error { return failure("publish", to, s.move(from, to)) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for folder := range folders {
		group.Go(func() error {
			if err := s.disk.SyncDir(folder); !errors.Is(err, fs.ErrNotExist) {
				return failure("sync", folder, err)
			}
			return nil
		})
	}
	return group.Wait()
}

// move passes over a file that is gone, even one that a fenced process publishes at the same moment.
func (s *local) move(from, to string) (err error) {
	defer crashpoint.Reach("published")
	for range 2 {
		var staged Handle
		if staged, err = s.disk.OpenFile(from, os.O_RDONLY); errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err == nil {
			err = errors.Join(staged.Close(), s.inFolderOf(to, func() error { return s.disk.Rename(from, to) }))
		}
		if !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return err
}

func (s *local) Remove(_ context.Context, names ...string) error {
	for _, name := range names {
		if err := s.disk.Remove(s.Path(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return failure("remove", s.Path(name), err)
		}
	}
	return nil
}
