package sinks

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/storage"
	"github.com/mbatch-engine/mbatch/internal/storage/storagetest"
)

// readable is a sink at /t, partitioned by k, and how to read it.
type readable struct {
	connector.Sink
	ids func(context.Context) []string
}

var tables = map[string]readable{
	"files": {Parquet{Path: "/t", PartitionBy: []string{"k"}}, func(ctx context.Context) []string { return idsIn(ctx, "/t", "parquet", nil) }},
	"delta": {Delta{Path: "/t", PartitionBy: []string{"k"}, Options: map[string]string{"delta.enableExpiredLogCleanup": "false"}},
		func(ctx context.Context) []string { return idsInDelta(ctx, "/t") }},
}

func beginOverwrite(ctx context.Context, name string, sink connector.Sink) (pipeline, error) {
	return takeOverAs(ctx, sink, connector.WriteSpec{Pipeline: name, Schema: numbered, Mode: connector.Append, Overwrite: &connector.Overwrite{}})
}

// atEveryOperation runs an action until it meets a failure, for each failure at some of its operations, and then verify.
func atEveryOperation(t *testing.T, step int, prepare, action, verify func(context.Context)) {
	if testing.Short() {
		step = 6*step + 1
	}
	for first, failure := range storagetest.Failures {
		for n, failed := first%step+1, true; failed; n += step {
			machine := storagetest.NewMachine(uint64(n))
			prepare(storage.WithDisk(t.Context(), machine.Start()))
			process := machine.StartFailing(n, failure)
			action(storage.WithDisk(t.Context(), process))
			failed = process.Failed()
			process.Crash(max(failure, storagetest.Kill))
			if verify(storage.WithDisk(t.Context(), machine.Start())); t.Failed() {
				t.Fatalf("that was %s at operation %d", failure, n)
			}
		}
	}
}

// twoPartitions writes the ids below 4, with the even ones in key0 and each in a file of its own.
func twoPartitions(ctx context.Context, sink connector.Sink) {
	p := must(takeOver(ctx, sink, numbered))
	for id := range int64(4) {
		check(commit(ctx, p, id, numbers(id, id+1, 2)))
	}
	check(p.Close())
}

func TestAnOverwriteIsAllOrNothing(t *testing.T) {
	for name, table := range tables {
		t.Run(name, func(t *testing.T) {
			overwrite := func(ctx context.Context) error {
				p, err := beginOverwrite(ctx, "o", table)
				if err != nil {
					return err
				}
				defer p.Close()
				return commit(ctx, p, 0, numbers(7, 9, 1))
			}
			atEveryOperation(t, 5, func(ctx context.Context) { twoPartitions(ctx, table) }, func(ctx context.Context) { _ = overwrite(ctx) },
				func(ctx context.Context) {
					check(must(takeOver(ctx, table, numbered)).Close()) // any writer's start finishes it
					if got := fmt.Sprint(table.ids(ctx)); got != "[0 1 2 3]" && got != "[1 3 7 8]" {
						t.Errorf("the table has %s", got)
					}
					check(overwrite(ctx))
					if got, left := fmt.Sprint(table.ids(ctx)), filesIn(ctx, "/t", ".staged"); got != "[1 3 7 8]" || len(left) > 0 {
						t.Errorf("after a second run the table has %s, and %v are left", got, left)
					}
				})
		})
	}
}

func TestACompactionCanBeInterrupted(t *testing.T) {
	for name, table := range tables {
		t.Run(name, func(t *testing.T) {
			// The writer has crashed, so its head still lists files.
			crashed := func(ctx context.Context) {
				twoPartitions(ctx, table)
				p := must(takeOver(ctx, table, numbered))
				must(p.Fence(ctx)) // which stops any maintenance
				check(commit(ctx, p, 4, numbers(4, 6, 2)))
			}
			atEveryOperation(t, 5, crashed, func(ctx context.Context) { _, _ = Compaction{Path: "/t", All: true}.Run(ctx) },
				func(ctx context.Context) {
					if name == "delta" {
						expectIDs(t, table.ids(ctx), 6)
					}
					check(must(takeOver(ctx, table, numbered)).Close())
					must(Compaction{Path: "/t"}.Run(ctx))
					expectIDs(t, table.ids(ctx), 6)
					files := slices.Collect(maps.Keys(filesIn(ctx, "/t", ".parquet")))
					if name == "delta" {
						files = slices.Collect(maps.Keys(snapshotOf(ctx, "/t").Files))
					}
					if left := filesIn(ctx, "/t", ".staged"); len(files) != 2 || len(left) > 0 {
						t.Errorf("the table has %v, and %v are left", files, left)
					}
				})
		})
	}
}

func TestAnOverwriteBesideOtherWriters(t *testing.T) {
	for name, table := range tables {
		t.Run(name, func(t *testing.T) {
			ctx := inMemory(t)
			expect := func(want string) {
				t.Helper()
				if got := fmt.Sprint(table.ids(ctx)); got != want {
					t.Fatalf("the table has %s, want %s", got, want)
				}
			}
			twoPartitions(ctx, table)
			live := must(takeOver(ctx, table, numbered))
			defer live.Close()

			o := must(beginOverwrite(ctx, "o", table))
			check(commit(ctx, live, 4, numbers(5, 6, 2)))
			check(errors.Join(commit(ctx, o, 0, numbers(6, 8, 1)), o.Close()))
			expect("[1 3 5 6 7]")

			o = must(beginOverwrite(ctx, "o", table))
			check(commit(ctx, live, 5, numbers(8, 9, 2)))
			expectFailure(t, errors.Join(commit(ctx, o, 0, numbers(9, 10, 1)), o.Close()), "another writer changed /t/k=key0")
			expect("[1 3 5 6 7 8]")

			// Of two overwrites of one partition, the first to commit wins.
			o, rival := must(beginOverwrite(ctx, "o", table)), must(beginOverwrite(ctx, "rival", table))
			check(errors.Join(commit(ctx, rival, 0, numbers(2, 3, 1)), rival.Close()))
			expectFailure(t, errors.Join(commit(ctx, o, 0, numbers(9, 10, 1)), o.Close()), "another writer changed")
			expect("[1 2 3 5]")
			if left := filesIn(ctx, "/t", ".staged"); len(left) > 0 {
				t.Errorf("%v are left", left)
			}

			// Only a Delta table can tell a compaction from new rows.
			o = must(beginOverwrite(ctx, "o", table))
			must(Compaction{Path: "/t", All: true}.Run(ctx))
			if err := errors.Join(commit(ctx, o, 0, numbers(9, 10, 2)), o.Close()); name == "delta" {
				check(err)
				expect("[2 9]")
			} else {
				expectFailure(t, err, "another writer changed")
				expect("[1 2 3 5]")
			}
		})
	}
}

// between returns a context in which other runs once, just before the first write to a folder after arm is called.
func between(t *testing.T, machine *storagetest.Machine, folder string, other func(context.Context)) (_ context.Context, arm func()) {
	var armed atomic.Bool
	return storage.WithDisk(t.Context(), watchedDisk{machine.Start(), func(_, name string) {
		if name == folder+"/.swap.lock" && armed.Swap(false) {
			other(storage.WithDisk(t.Context(), machine.Start()))
		}
	}}), func() { armed.Store(true) }
}

func TestAFencedOverwriteDeletesNothing(t *testing.T) {
	table := tables["files"]
	ctx, arm := between(t, storagetest.NewMachine(1), "/t/_mbatch", func(ctx context.Context) { must(beginOverwrite(ctx, "o", table)) })
	twoPartitions(ctx, table)
	o := must(beginOverwrite(ctx, "o", table))
	arm()
	if err := commit(ctx, o, 0, numbers(7, 9, 1)); !errors.Is(err, connector.ErrFenced) {
		t.Errorf("got %v", err)
	}
	expectIDs(t, table.ids(ctx), 4)
}

func TestACompactionDoesNotBringBackOverwrittenRows(t *testing.T) {
	table := tables["files"]
	ctx, arm := between(t, storagetest.NewMachine(1), "/t/_mbatch", func(ctx context.Context) {
		check(commit(ctx, must(beginOverwrite(ctx, "o", table)), 0, numbers(7, 9, 1)))
	})
	twoPartitions(ctx, table)
	arm()
	done := must(Compaction{Path: "/t"}.Run(ctx))
	if got := fmt.Sprint(table.ids(ctx), done); got != "[1 3 7 8] {2 1 0 0 0}" {
		t.Error(got)
	}
}

func TestACompactionLeavesTheOpenPartitionsOfARunningPipeline(t *testing.T) {
	sink := Parquet{Path: t.TempDir(), PartitionBy: []string{"k"}}
	twoPartitions(t.Context(), sink)
	defer must(takeOver(t.Context(), sink, numbered)).Close()
	if done := must(Compaction{Path: sink.Path}.Run(t.Context())); done != (Compacted{Open: 2}) {
		t.Errorf("got %+v", done)
	}
	if done := must(Compaction{Path: sink.Path, Idle: time.Nanosecond}.Run(t.Context())); done != (Compacted{Before: 4, After: 2}) {
		t.Errorf("got %+v", done)
	}
}

func TestSuccessFilesFollowTheirRowsAndSurviveFailures(t *testing.T) {
	const days = 3
	schema := schemaOf("id BIGINT, day DATE")
	sink := Parquet{Path: "/t", PartitionBy: []string{"day"}, Options: map[string]string{"successFile": "true"}}
	// Epoch n has a row for the days n and n+1, and its watermark is at the end of day n.
	run := func(ctx context.Context) error {
		p, err := takeOver(ctx, sink, schema)
		next := int64(0)
		if p.marker != nil {
			next = p.marker.Epoch + 1
		}
		for ; err == nil && next < days; next++ {
			rows := vec.Batch{Len: 2, Columns: []*vec.Vector{vec.Of(types.BigInt, 2*next, 2*next+1), vec.Of(types.Date, int32(next), int32(next+1))}}
			err = commit(ctx, p, next, rows.Record(schema))
		}
		return err
	}
	marks := func(ctx context.Context) (marked int) {
		files := slices.Collect(maps.Keys(filesIn(ctx, "/t", ".parquet")))
		for mark := range filesIn(ctx, "/t", "_SUCCESS") {
			folder, want := strings.TrimSuffix(mark, "_SUCCESS"), 2
			if marked++; strings.Contains(mark, "1970-01-01") {
				want = 1
			}
			if have := len(slices.DeleteFunc(slices.Clone(files), func(name string) bool { return !strings.HasPrefix(name, folder) })); have != want {
				t.Errorf("%s stands beside %d files", mark, have)
			}
		}
		return marked
	}
	atEveryOperation(t, 3, func(context.Context) {}, func(ctx context.Context) { _ = run(ctx) }, func(ctx context.Context) {
		marks(ctx)
		check(run(ctx))
		if marked := marks(ctx); marked != days {
			t.Errorf("%d partitions are marked", marked)
		}
	})
}
