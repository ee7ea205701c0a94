package checkpoint

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/storage"
)

// Copy makes a checkpoint at to, of the last epoch that is done at from, which may be in use. It returns what it read.
func Copy(ctx context.Context, from, to string) (_ *Log, err error) {
	source, err := Inspect(ctx, from)
	if err != nil {
		return nil, err
	}
	if source.Last == nil {
		return nil, source.nothingCommitted()
	}
	store, err := storage.Open(ctx, to)
	if err != nil {
		return nil, err
	}
	if _, err := readVacant(ctx, store); err != nil {
		return nil, err
	}
	lock, err := Lock(ctx, store)
	if err != nil {
		return nil, err
	}
	defer func() { err = cmp.Or(err, lock.Close()) }()
	twin, err := readVacant(ctx, store)
	if err == nil {
		err = errors.Join(twin.Sweep(ctx, 1), twin.DropPlans(ctx, 0)) // what a copy that was cut short has left
	}
	if err != nil {
		return nil, err
	}
	if source, err = twin.copyState(ctx, source); err != nil {
		return nil, err
	}
	// A sink without transactions relies on the next epochs reading what they were planned to.
	for _, epoch := range []int64{source.NextEpoch(), source.NextEpoch() + 1} {
		plan, err := source.Plan(ctx, epoch)
		if plan != nil {
			err = twin.SavePlan(ctx, plan)
		}
		if err != nil {
			return nil, err
		}
	}
	// The query's record comes last: with it, a copy that is not whole would pass for a query at its start.
	if err := twin.Adopt(ctx, source.Last); err != nil {
		return nil, err
	}
	if err := twin.SaveQuery(ctx, &Query{ID: source.Query.ID, Name: source.Query.Name, Sources: source.Query.Sources, Script: Script{Copied: true}}); err != nil {
		return nil, err
	}
	return source, twin.Sweep(ctx, 1)
}

func readVacant(ctx context.Context, store storage.Store) (*Log, error) {
	l, err := Read(ctx, store)
	if errors.Is(err, storage.ErrDamaged) || err == nil && l.Query != nil {
		return nil, fault.Script("STATE_STORE_CHECKPOINT_LOCATION_NOT_EMPTY", "%s holds a checkpoint already", store.Path("")).WithHint("Copy to a new folder, or delete that one.")
	}
	return l, err
}

// copyState copies the state of the source's last epoch. If the running query removes a file meanwhile, it goes on
// to the epoch that is then the last, which mostly shares the files that are copied already.
func (l *Log) copyState(ctx context.Context, source *Log) (*Log, error) {
	var copied []StateFile
	for try := 1; ; try++ {
		var err error
		for _, file := range source.Last.StateFiles {
			if err == nil && !slices.Contains(copied, file) {
				if err = l.copyStateFile(ctx, source, file); err == nil {
					copied = append(copied, file)
				}
			}
		}
		if err == nil {
			return source, nil
		}
		later, readErr := Inspect(ctx, source.Path())
		if readErr != nil || later.NextEpoch() <= source.NextEpoch() || try == InspectionTries {
			return nil, err
		}
		source = later
	}
}

// copyStateFile goes block by block, so that every checksum is checked.
func (l *Log) copyStateFile(ctx context.Context, source *Log, file StateFile) error {
	w := &StateWriter{store: l.store, file: StateFile{Name: file.Name}}
	defer w.Abort()
	err := source.ReadState(ctx, []StateFile{file}, func(table int, block []byte) error { return w.Write(ctx, table, block) })
	if err == nil {
		_, err = w.Finish(nil)
	}
	return err
}
