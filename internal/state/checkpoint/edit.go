package checkpoint

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"maps"
	"time"

	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/storage"
	"github.com/mbatch-engine/mbatch/offsets"
)

// Editor changes where a stopped query goes on from. A change is a new epoch that no sink hears of, so epochs never
// go back, the sinks' markers stay right, and the change can itself be undone. Its done record makes it take effect.
type Editor struct {
	*Log
	io.Closer
}

// OpenEditor locks the checkpoint at path.
func OpenEditor(ctx context.Context, path string) (*Editor, error) {
	l, err := Inspect(ctx, path) // a lock would make a folder where there is none
	if err != nil {
		return nil, err
	}
	lock, err := l.store.Lock(ctx, lockFile)
	if errors.Is(err, storage.ErrLocked) {
		return nil, inUse(l.store).WithHint("Stop the query first.")
	} else if err != nil {
		return nil, err
	}
	if l, err = Read(ctx, l.store); err == nil && len(l.Prepared) > 0 {
		err = fault.Script("COMMIT_IN_DOUBT", "the last run stopped while it committed epoch %d, and only its sinks know how far it got", l.NextEpoch()).
			WithHint("Start the query, which settles that first, and stop it with SIGTERM. It may also stop by itself.")
	}
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return &Editor{l, lock}, nil
}

// Retained returns the record of an epoch that the checkpoint still has.
func (l *Log) Retained(ctx context.Context, epoch int64) (*Commit, error) {
	history, err := l.History(ctx, LongestRetention)
	if err != nil {
		return nil, err
	}
	if len(history) == 0 {
		return nil, l.nothingCommitted()
	}
	for _, commit := range history {
		if commit.Epoch == epoch {
			return commit, nil
		}
	}
	return nil, fault.Script("STDS_COMMITTED_BATCH_UNAVAILABLE", "the checkpoint %s has epochs %d to %d, and not %d", l.Path(), history[0].Epoch, l.Last.Epoch, epoch).
		WithHint("`mbatch checkpoint history` lists them. To keep more, run the query with --retain-epochs.")
}

func (l *Log) nothingCommitted() error {
	return fault.Script("STDS_COMMITTED_BATCH_UNAVAILABLE", "the checkpoint %s has no committed epoch yet", l.Path())
}

// CheckRewind says whether an epoch of this checkpoint, or of a copy, is whole and is one to go back to.
func (e *Editor) CheckRewind(ctx context.Context, from *Log, target *Commit) error {
	switch {
	case e.Last == nil:
		return e.nothingCommitted()
	case target == nil:
		return from.nothingCommitted()
	case from.Query.ID != e.Query.ID:
		return fault.Script("INVALID_REWIND", "%s is a checkpoint of the query %s, and %s of %s", from.Path(), from.Query.ID, e.Path(), e.Query.ID).
			WithHint("Name a copy that `mbatch checkpoint copy` made of this checkpoint.")
	case target.Attempt == e.Last.Attempt:
		return fault.Script("INVALID_REWIND", "the checkpoint %s is at epoch %d already", e.Path(), target.Epoch).
			WithHint("A rewind goes back to the end of an epoch. To run this one again, name the one before it.")
	}
	return from.ReadState(ctx, target.StateFiles, func(int, []byte) error { return nil })
}

// Rewind gives the query the offsets, watermarks and state that it had at the end of an epoch.
func (e *Editor) Rewind(ctx context.Context, from *Log, target *Commit) error {
	next := e.Successor(target, fmt.Sprintf("rewound to epoch %d", target.Epoch))
	if from != e.Log {
		next.Edit.Note += " of " + from.Path()
		joined := e.NewStateWriter(next.Epoch, next.Attempt)
		defer joined.Abort()
		err := from.ReadState(ctx, target.StateFiles, func(table int, block []byte) error { return joined.Write(ctx, table, block) })
		if err != nil {
			return err
		}
		if next.StateFiles, err = joined.Finish(nil); err != nil {
			return err
		}
	}
	return e.Apply(ctx, next)
}

// Positions returns where each Seekable source stands after an epoch, or with nil before the first.
func (l *Log) Positions(commit *Commit) map[string]offsets.Position {
	commit = cmp.Or(commit, &Commit{})
	positions := map[string]offsets.Position{}
	for name, source := range l.Query.Sources {
		position, read := commit.Positions[name]
		if _, inTable := commit.Partitions[name]; !read && !inTable {
			position = source.Start
		}
		if len(position) > 0 {
			positions[name] = maps.Clone(position)
		}
	}
	return positions
}

// SetPositions moves the query in its Seekable sources, and leaves its state as it is.
func (e *Editor) SetPositions(ctx context.Context, positions map[string]offsets.Position) error {
	if e.Last != nil {
		next := e.Successor(e.Last, "offsets set")
		next.Positions = positions
		return e.Apply(ctx, next)
	}
	for name, position := range positions {
		source := e.Query.Sources[name]
		source.Start = position
		e.Query.Sources[name] = source
	}
	if err := e.DropPlans(ctx, 0); err != nil {
		return err
	}
	return e.SaveQuery(ctx, e.Query)
}

// Successor returns the next epoch, as a copy of like that no sink hears of. Its new seed voids the plans that were logged.
func (l *Log) Successor(like *Commit, note string) *Commit {
	var random [16]byte
	rand.Read(random[:])
	next := *like
	next.Epoch, next.Attempt, next.Seed = l.NextEpoch(), hex.EncodeToString(random[:8]), binary.BigEndian.Uint64(random[8:])
	next.Time = max(time.Now().UnixMicro(), l.Last.Time)
	next.Staged, next.Spool, next.SpoolRanges, next.Edit = nil, nil, nil, &Edit{Note: note}
	next.Edit.MarkedEpoch, next.Edit.MarkedAttempt = l.Last.Marked()
	for _, staged := range l.Last.Staged {
		next.Staged = append(next.Staged, Staged{Sink: staged.Sink})
	}
	return &next
}

// Apply makes a Successor take effect.
func (l *Log) Apply(ctx context.Context, next *Commit) error {
	if err := l.Prepare(ctx, next); err != nil {
		return err
	}
	return l.Finish(ctx, next)
}
