package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/mbatch-engine/mbatch/internal/state/deploy"
	"github.com/mbatch-engine/mbatch/internal/storage"
)

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func reread(t *testing.T, folder string) *Log {
	store, err := storage.Open(t.Context(), folder)
	check(t, err)
	l, err := Read(t.Context(), store)
	check(t, err)
	return l
}

func newLog(t *testing.T, retention int) *Log {
	l := reread(t, t.TempDir())
	check(t, l.SaveQuery(t.Context(), &Query{ID: "id", Name: "name"}), l.Sweep(t.Context(), retention))
	return l
}

// prepare makes an attempt at the next epoch durable. Its one block of state is its name.
func prepare(t *testing.T, l *Log, attempt string) *Commit {
	c := &Commit{Epoch: l.NextEpoch(), Attempt: attempt, Pipeline: &deploy.Pipeline{}}
	if l.Last != nil {
		c.StateFiles = l.Last.StateFiles
	}
	w := l.NewStateWriter(c.Epoch, attempt)
	err := w.Write(t.Context(), 0, []byte(attempt))
	check(t, err)
	c.StateFiles, err = w.Finish(c.StateFiles)
	check(t, err, l.Shorten(t.Context(), c), l.Prepare(t.Context(), c))
	return c
}

func blocksOf(l *Log, c *Commit) (blocks []string, err error) {
	err = l.ReadState(context.Background(), c.StateFiles, func(_ int, block []byte) error {
		blocks = append(blocks, string(block))
		return nil
	})
	return blocks, err
}

func TestAttemptsAreInDoubtUntilOneIsDoneAndTheRestAreSwept(t *testing.T) {
	l := newLog(t, 10)
	prepare(t, l, "a")
	second := prepare(t, l, "b")
	if l = reread(t, l.Path()); l.Last != nil || len(l.Prepared) != 2 {
		t.Fatalf("the last is %v, with %d in doubt", l.Last, len(l.Prepared))
	}
	check(t, l.Finish(t.Context(), second), l.Sweep(t.Context(), 10))
	l = reread(t, l.Path())
	files, err := l.list(t.Context(), stateFolder)
	if err != nil || l.Last.Attempt != "b" || len(l.Prepared) != 0 || len(files) != 1 {
		t.Errorf("%v: the last is %v, with %d in doubt and the state files %v", err, l.Last, len(l.Prepared), files)
	}
}

func TestEveryRetainedEpochKeepsItsStateInFewFiles(t *testing.T) {
	l := newLog(t, 3)
	var written []string
	for epoch := range 2 * smallFiles {
		written = append(written, fmt.Sprintf("a%02d", epoch))
		check(t, l.Finish(t.Context(), prepare(t, l, written[epoch])))
	}
	history, err := reread(t, l.Path()).History(t.Context(), 100)
	if err != nil || len(history) != 3 || len(l.Last.StateFiles) > smallFiles+1 {
		t.Fatalf("%v: %d epochs are kept, the last in %d files", err, len(history), len(l.Last.StateFiles))
	}
	for _, c := range history {
		if blocks, err := blocksOf(l, c); err != nil || !slices.Equal(blocks, written[:c.Epoch+1]) {
			t.Errorf("epoch %d has %v: %v", c.Epoch, blocks, err)
		}
	}
}

func TestAnyChangedByteOfAStateFileIsFound(t *testing.T) {
	l := newLog(t, 1)
	c := prepare(t, l, "a")
	path := filepath.Join(l.Path(), c.StateFiles[0].Name)
	whole, err := os.ReadFile(path)
	check(t, err)
	for at := range whole {
		damaged := slices.Clone(whole)
		damaged[at] ^= 0x40
		check(t, os.WriteFile(path, damaged, 0o600))
		if _, err := blocksOf(l, c); err == nil {
			t.Errorf("a change of byte %d passes", at)
		}
	}
}

func TestALostDoneRecordDoesNotStartTheQueryOver(t *testing.T) {
	l := newLog(t, 1)
	check(t, l.Finish(t.Context(), prepare(t, l, "a")), l.Finish(t.Context(), prepare(t, l, "b")))
	check(t, os.RemoveAll(filepath.Join(l.Path(), doneFolder)))
	if _, err := Read(t.Context(), l.store); !errors.Is(err, storage.ErrDamaged) {
		t.Errorf("got %v", err)
	}
}
