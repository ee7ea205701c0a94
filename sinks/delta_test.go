package sinks

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/connectors/delta/deltalog"
	"github.com/mbatch-engine/mbatch/internal/storage"
	"github.com/mbatch-engine/mbatch/internal/storage/storagetest"
	"github.com/mbatch-engine/mbatch/sources"
)

// restless does all its maintenance at nearly every commit.
var restless = Delta{Path: "/t", PartitionBy: []string{"k"}, Options: map[string]string{
	"autoCompact.minNumFiles": "2", "delta.checkpointInterval": "2",
	"delta.deletedFileRetentionDuration": "0s", "delta.logRetentionDuration": "0s",
}}

func snapshotOf(ctx context.Context, root string) *deltalog.Snapshot {
	return must(deltalog.NewLog(must(storage.Open(ctx, root))).Current(ctx))
}

func idsInDelta(ctx context.Context, root string) []string {
	if !snapshotOf(ctx, root).Exists() {
		return nil
	}
	return idsOf(readSource(ctx, sources.Delta{Path: root}))
}

// leftovers returns the files of a table that nothing accounts for.
func leftovers(ctx context.Context, root string) []string {
	table := snapshotOf(ctx, root)
	record := fmt.Sprint("_mbatch/p/commits/", table.Txn("mbatch/p/record"))
	return slices.DeleteFunc(slices.Sorted(maps.Keys(filesIn(ctx, root, ""))), func(name string) bool {
		return table.Known()(name) || name == record || strings.HasPrefix(name, deltalog.Folder) || strings.HasPrefix(path.Base(name), ".swap")
	})
}

// watchedDisk calls before ahead of each opening, lock, listing and rename.
type watchedDisk struct {
	storage.Disk
	before func(operation, path string)
}

func (d watchedDisk) OpenFile(path string, flag int) (storage.Handle, error) {
	d.before("open", path)
	return d.Disk.OpenFile(path, flag)
}

func (d watchedDisk) TryLock(path string) (io.Closer, error) {
	d.before("lock", path)
	return d.Disk.TryLock(path)
}

func (d watchedDisk) ReadDir(path string) ([]storage.Entry, error) {
	d.before("list", path)
	return d.Disk.ReadDir(path)
}

func (d watchedDisk) Rename(from, to string) error {
	d.before("rename", to)
	return d.Disk.Rename(from, to)
}

func TestDeltaSurvivesAFailureOfEveryOperation(t *testing.T) {
	const epochs, perEpoch = 3, 4
	run := func(ctx context.Context) (begun int64, err error) {
		p, err := takeOver(ctx, restless, numbered)
		if p.marker != nil {
			begun = p.marker.Epoch + 1
		}
		for ; err == nil && begun < epochs; begun++ {
			err = commit(ctx, p, begun, numbers(begun*perEpoch, (begun+1)*perEpoch, 2))
		}
		if p.TransactionalOutput != nil {
			check(p.Close())
		}
		return begun, err
	}
	var begun int64
	atEveryOperation(t, 11, func(context.Context) {}, func(ctx context.Context) { begun, _ = run(ctx) }, func(ctx context.Context) {
		ids := idsInDelta(ctx, "/t")
		if expectIDs(t, ids, len(ids)); len(ids)%perEpoch != 0 || len(ids) > int(begun)*perEpoch {
			t.Errorf("the table shows %v", ids)
		}
		must(run(ctx))
		expectIDs(t, idsInDelta(ctx, "/t"), epochs*perEpoch)
		if left := leftovers(ctx, "/t"); len(left) > 0 {
			t.Errorf("%v are left", left)
		}
	})
}

func TestAFencedDeltaOutputCanDoNoHarm(t *testing.T) {
	ctx, sink := inMemory(t), Delta{Path: "/t"}
	old := must(takeOver(ctx, sink, numbered))
	check(commit(ctx, old, 0, numbers(0, 3, 1)))
	if marker := must(old.Fence(ctx)); marker.Epoch != 0 {
		t.Errorf("a second fence finds %+v", marker)
	}
	late := must(stage(ctx, old, 1, numbers(0, 9, 1)))
	current := must(takeOver(ctx, sink, numbered))
	staged := must(stage(ctx, current, 1, numbers(3, 5, 1)))
	_, fenceErr := old.Fence(ctx)
	for _, err := range []error{old.Commit(ctx, connector.Marker{Epoch: 1}, late), commit(ctx, old, 1, numbers(0, 9, 1)), old.Discard(ctx), fenceErr} {
		if !errors.Is(err, connector.ErrFenced) {
			t.Errorf("got %v", err)
		}
	}
	later := must(sink.Open(ctx, connector.WriteSpec{Pipeline: "p", Schema: numbered, Mode: connector.Append})).(connector.TransactionalOutput)
	must(later.Fence(ctx))
	check(later.Commit(ctx, connector.Marker{Epoch: 1}, staged))
	check(later.Discard(ctx))
	check(errors.Join(old.Close(), current.Close(), later.Close()))
	expectIDs(t, idsInDelta(ctx, "/t"), 5)
	if left := leftovers(ctx, "/t"); len(left) > 0 {
		t.Errorf("%v are left", left)
	}
}

// appendAs commits single rows under another pipeline's name.
func appendAs(ctx context.Context, name string, sink connector.Sink, from, to int64) {
	p := must(takeOverAs(ctx, sink, connector.WriteSpec{Pipeline: name, Schema: numbered, Mode: connector.Append}))
	for id := from; id < to; id++ {
		check(commit(ctx, p, id, numbers(id, id+1, 1)))
	}
	check(p.Close())
}

func TestADeltaCommitIsNotLostInALogThatWasCleanedUp(t *testing.T) {
	ctx, arm := between(t, storagetest.NewMachine(1), "/t/_delta_log", func(ctx context.Context) { appendAs(ctx, "q", restless, 2, 12) })
	p := must(takeOver(ctx, Delta{Path: "/t", PartitionBy: []string{"k"}, Options: map[string]string{"autoCompact": "false"}}, numbered))
	must(p.Fence(ctx)) // which stops the maintenance
	check(commit(ctx, p, 0, numbers(0, 1, 1)))
	arm()
	check(commit(ctx, p, 1, numbers(1, 2, 1)))
	expectIDs(t, idsInDelta(ctx, "/t"), 12)
}

func TestDeltaStartUpDoesNotGrowWithHistory(t *testing.T) {
	machine := storagetest.NewMachine(1)
	sink := Delta{Path: "/t", Options: map[string]string{"delta.checkpointInterval": "1"}}
	var costs []int64
	for _, span := range [][2]int64{{0, 15}, {15, 150}} {
		appendAs(storage.WithDisk(t.Context(), machine.Start()), "p", sink, span[0], span[1])
		var cost atomic.Int64
		ctx := storage.WithDisk(t.Context(), watchedDisk{machine.Start(), func(operation, name string) {
			if cost.Add(1); operation == "list" && !strings.Contains(name, "_mbatch") {
				t.Errorf("%s is listed", name)
			}
		}})
		check(must(takeOver(ctx, sink, numbered)).Close())
		costs = append(costs, cost.Load())
	}
	ctx := storage.WithDisk(t.Context(), machine.Start())
	expectIDs(t, idsInDelta(ctx, "/t"), 150)
	if files := len(snapshotOf(ctx, "/t").Files); costs[1] > costs[0]+4 || files >= 20 {
		t.Errorf("start-up takes %v operations, and the table has %d files", costs, files)
	}
}

func TestDeltaCommitsDoNotWaitForACompaction(t *testing.T) {
	stuck, resume, looks := make(chan struct{}), make(chan struct{}), atomic.Int64{}
	ctx := storage.WithDisk(t.Context(), watchedDisk{storagetest.NewMachine(1).Start(), func(operation, name string) {
		// The first file is opened once by its commit, and then by the compaction.
		if operation == "open" && strings.HasPrefix(name, "/t/k=key0/part-0000000000-") && looks.Add(1) == 2 {
			close(stuck)
			<-resume
		}
	}})
	p := must(takeOver(ctx, restless, numbered))
	for id := range int64(20) {
		if check(commit(ctx, p, id, numbers(id, id+1, 1))); id == 1 {
			<-stuck
		}
	}
	close(resume)
	check(p.Close())
	expectIDs(t, idsInDelta(ctx, "/t"), 20)
	if files := len(snapshotOf(ctx, "/t").Files); files != 1 {
		t.Errorf("the table has %d files", files)
	}
}
