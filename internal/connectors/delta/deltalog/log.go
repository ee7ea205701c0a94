package deltalog

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"time"

	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/fault/backoff"
	"github.com/mbatch-engine/mbatch/internal/storage"
)

// Folder is where a table has its log.
const Folder = "_delta_log"

// commitTries bounds how often in a row a commit loses its version to other writers.
const commitTries = 200

var lostRaces = backoff.Policy{First: 200 * time.Microsecond, Longest: 16 * time.Millisecond}

func entryName(version int64) string { return fmt.Sprintf("%s/%020d.json", Folder, version) }

// Log follows a table that others may write, checkpoint and clean up meanwhile. It is safe for concurrent use.
type Log struct {
	store storage.Store

	mutex    sync.Mutex
	snapshot *Snapshot       // nil until it is loaded, and after an error
	newest   storage.Version // of the snapshot's entry, by which a table that was replaced is told
}

// NewLog returns the log of the table at the root of store. It reads nothing.
func NewLog(store storage.Store) *Log { return &Log{store: store} }

// Current returns the table as it is now.
func (l *Log) Current(ctx context.Context) (*Snapshot, error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if err := l.update(ctx); err != nil {
		return nil, err
	}
	return l.snapshot.Clone(), nil
}

// Commit writes the actions that decide returns for the present table, which it must neither change nor keep.
// If another writer comes between, decide is asked again. It then has to see whether its actions are in the table
// already, since a write may meet its own retry, and to return none if so.
// After an error from decide the actions are certain not to land; after any other their fate is unknown.
func (l *Log) Commit(ctx context.Context, decide func(*Snapshot) ([]Action, error)) error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for try := range commitTries {
		if err := l.update(ctx); err != nil {
			return err
		}
		actions, err := decide(l.snapshot)
		if err != nil || actions == nil {
			return err
		}
		if err := l.write(ctx, actions); !errors.Is(err, storage.ErrConflict) {
			return err
		}
		if err := lostRaces.Wait(ctx, try+1); err != nil {
			return err
		}
	}
	return fault.Outage("%s is %w: other writers came first %d times in a row", l.store.Path(""), fault.ErrUnavailable, commitTries).
		WithClass("CONCURRENT_WRITE")
}

func (l *Log) write(ctx context.Context, actions []Action) error {
	entry, err := encodeEntry(actions)
	if err != nil {
		return err
	}
	version := l.snapshot.Version + 1
	written, err := l.store.Swap(ctx, entryName(version), storage.Absent, entry)
	if err != nil {
		return err
	}
	// The name may have been free because others have gone past it and cleaned up. Only their checkpoint can tell.
	last, _, err := l.readPointer(ctx)
	if err != nil {
		return err
	}
	if last.Version >= version {
		l.snapshot = nil
		return storage.ErrConflict
	}
	l.snapshot.apply(actions)
	l.snapshot.Version, l.newest = version, written
	return nil
}

// update brings the snapshot to the newest version.
func (l *Log) update(ctx context.Context) (err error) {
	if l.snapshot != nil {
		if followed, err := l.follow(ctx); followed {
			return nil
		} else if l.snapshot = nil; err != nil {
			return err
		}
	}
	l.snapshot, l.newest, err = l.load(ctx)
	return err
}

// follow reads the entries after the snapshot's, unless some may have been cleaned up or the table is another.
func (l *Log) follow(ctx context.Context) (followed bool, err error) {
	from := l.snapshot.Version
	if _, newest, err := l.store.Get(ctx, entryName(max(from, 0))); err != nil || newest != l.newest {
		return false, unlessMissing(err)
	}
	if l.newest, err = l.replay(ctx, l.snapshot, l.newest, Latest); err != nil {
		return false, err
	}
	last, _, err := l.readPointer(ctx)
	l.snapshot.Checkpointed = max(l.snapshot.Checkpointed, last.Version)
	return err == nil && last.Version <= from, err
}

// replay applies entries up to a version or the first that is missing, and returns the last one's storage.Version.
func (l *Log) replay(ctx context.Context, s *Snapshot, newest storage.Version, upTo int64) (storage.Version, error) {
	for s.Version < upTo {
		actions, version, err := l.readEntry(ctx, s.Version+1)
		if err != nil {
			return newest, unlessMissing(err)
		}
		s.apply(actions)
		s.Version, newest = s.Version+1, version
	}
	return newest, nil
}

// Entry returns the actions of a version, or fs.ErrNotExist.
func (l *Log) Entry(ctx context.Context, version int64) ([]Action, error) {
	actions, _, err := l.readEntry(ctx, version)
	return actions, err
}

func (l *Log) readEntry(ctx context.Context, version int64) ([]Action, storage.Version, error) {
	name := entryName(version)
	entry, stored, err := l.store.Get(ctx, name)
	if err != nil {
		return nil, stored, err
	}
	actions, err := decodeEntry(entry)
	if err != nil {
		return nil, stored, storage.Damaged(l.store.Path(name), err.Error())
	}
	return actions, stored, ctx.Err()
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
