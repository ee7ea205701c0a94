package checkpoint

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/mbatch-engine/mbatch/internal/storage"
)

// How many epochs a checkpoint keeps, the last among them. Each start reads a small record of every one.
const (
	DefaultRetention = 10
	LongestRetention = 10_000
)

// History returns the last epochs that are done, at most so many, oldest first.
// It passes over one whose records are damaged or gone, since nothing needs those.
func (l *Log) History(ctx context.Context, most int) ([]*Commit, error) {
	if l.Last == nil {
		return nil, nil
	}
	finished, err := l.list(ctx, doneFolder)
	if err != nil {
		return nil, err
	}
	finished = slices.DeleteFunc(finished, func(f file) bool { return f.epoch >= l.Last.Epoch })
	finished = finished[max(0, len(finished)-(most-1)):]
	commits := make([]*Commit, len(finished))
	var group errgroup.Group
	group.SetLimit(storage.SyncsAtOnce)
	for i, f := range finished {
		group.Go(func() (err error) {
			if commits[i], _, err = l.readDone(ctx, f); errors.Is(err, storage.ErrDamaged) || errors.Is(err, fs.ErrNotExist) {
				return nil
			}
			return err
		})
	}
	err = group.Wait()
	return append(slices.DeleteFunc(commits, func(c *Commit) bool { return c == nil }), l.Last), err
}

// retained is an epoch that the checkpoint keeps.
type retained struct {
	files []string
	// edited says that it may share state files with any earlier epoch, and not only with the one before it.
	edited bool
}

// retain adds an epoch to those that are kept, and returns the files that only those which leave needed.
func (l *Log) retain(commit *Commit) (obsolete []string) {
	l.retained = append(l.retained, retained{commit.files(), commit.Edit != nil})
	for ; len(l.retained) > l.retention; l.retained = l.retained[1:] {
		files := l.retained[0].files
		for i, later := range l.retained[1:] {
			if i == 0 || later.edited {
				files = slices.DeleteFunc(files, func(name string) bool { return slices.Contains(later.files, name) })
			}
		}
		obsolete = append(obsolete, files...)
	}
	return obsolete
}

// files returns the names of all that belongs to a commit that is done.
func (c *Commit) files() []string {
	names := []string{epochFile(doneFolder, c.Epoch), attemptFile(commitsFolder, c.Epoch, c.Attempt), epochFile(planFolder, c.Epoch)}
	for _, file := range c.StateFiles {
		names = append(names, file.Name)
	}
	return names
}

// Sweep removes what crashes left behind, once no epoch is in doubt, and from then on keeps so many epochs.
// Plans that are yet to be replayed stay.
func (l *Log) Sweep(ctx context.Context, retention int) error {
	history, err := l.History(ctx, retention)
	if err != nil {
		return err
	}
	kept := map[string]bool{}
	l.retention, l.retained = retention, nil
	for _, commit := range history {
		l.retain(commit)
		for _, name := range commit.files() {
			kept[name] = true
		}
	}
	var leftovers []string
	for _, folder := range []string{doneFolder, commitsFolder, planFolder, stateFolder} {
		files, err := l.list(ctx, folder)
		if err != nil {
			return err
		}
		for _, file := range files {
			if !kept[file.name] && (folder != planFolder || file.epoch < l.NextEpoch()) {
				leftovers = append(leftovers, file.name)
			}
		}
	}
	if l.Last != nil {
		// The process that wrote the done record may have died before it was durable.
		name := epochFile(doneFolder, l.Last.Epoch)
		if _, err := doneFormat.Swap(ctx, l.store, name, l.doneVersion, done{l.Last.Attempt}); err != nil {
			return err
		}
	}
	l.Prepared = nil
	return l.store.Remove(ctx, leftovers...)
}
