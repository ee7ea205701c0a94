package sinks

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/storage"
	"github.com/mbatch-engine/mbatch/internal/storage/storagetest"
)

var numbered = schemaOf("id BIGINT, note STRING, k STRING")

// numbers returns rows whose ids are from up to to, spread over some keys.
func numbers(from, to int64, keys int64) arrow.Record {
	b := vec.NewBatch([]*types.Type{types.BigInt, types.String, types.String})
	random := rand.New(rand.NewPCG(uint64(from), 0))
	for id := from; id < to; id++ {
		vec.Append(b.Columns[0], id)
		b.Columns[1].AppendText(fmt.Sprintf("note %x", random.Uint64()))
		b.Columns[2].AppendText(fmt.Sprint("key", id%keys))
		b.Len++
	}
	return b.Record(numbered)
}

func idsIn(ctx context.Context, root, fileFormat string, options map[string]string) []string {
	return idsOf(readAll(ctx, root, fileFormat, options))
}

func idsOf(schema *arrow.Schema, rows *vec.Batch) (ids []string) {
	for _, id := range rows.Columns[schema.FieldIndices("id")[0]].Boxed() {
		ids = append(ids, fmt.Sprint(id))
	}
	slices.Sort(ids)
	return ids
}

func expectIDs(t *testing.T, got []string, count int) {
	t.Helper()
	want := make([]string, count)
	for id := range want {
		want[id] = fmt.Sprint(id)
	}
	if slices.Sort(want); !slices.Equal(got, want) {
		t.Fatalf("got %d rows, want each id below %d once", len(got), count)
	}
}

func expectFailure(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got error %v, want one with %q", err, text)
	}
}

func inMemory(t *testing.T) context.Context {
	return storage.WithDisk(t.Context(), storagetest.NewMachine(1).Start())
}

func TestFilesSurviveAFailureOfEveryOperation(t *testing.T) {
	const epochs, perEpoch = 3, 6
	sink := Parquet{Path: "/out", PartitionBy: []string{"k"}}
	// run returns the number of epochs of which a commit was begun.
	run := func(ctx context.Context) (begun int64, err error) {
		p, err := takeOver(ctx, sink, numbered)
		if p.marker != nil {
			begun = p.marker.Epoch + 1
		}
		for err == nil && begun < epochs {
			var staged []byte
			if staged, err = stage(ctx, p, begun, numbers(begun*perEpoch, (begun+1)*perEpoch, 2)); err == nil {
				err = p.Commit(ctx, connector.Marker{Epoch: begun}, staged)
				begun++
			}
		}
		return begun, err
	}
	for _, failure := range storagetest.Failures {
		for n, failed := 1, true; failed; n++ {
			machine := storagetest.NewMachine(uint64(n))
			process := machine.StartFailing(n, failure)
			begun, _ := run(storage.WithDisk(t.Context(), process))
			failed = process.Failed()
			process.Crash(max(failure, storagetest.Kill))

			ctx := storage.WithDisk(t.Context(), machine.Start())
			if len(filesIn(ctx, "/out", ".parquet")) > 0 {
				if ids := idsIn(ctx, "/out", "parquet", nil); len(slices.Compact(ids)) > int(begun)*perEpoch {
					t.Fatalf("%s at operation %d shows rows that were not committed: %v", failure, n, ids)
				}
			}
			must(run(ctx))
			expectIDs(t, idsIn(ctx, "/out", "parquet", nil), epochs*perEpoch)
			if left := filesIn(ctx, "/out", ".staged"); len(left) > 0 {
				t.Fatalf("%s at operation %d leaves %v", failure, n, left)
			}
		}
	}
}

func TestAFencedOutputCanDoNoHarm(t *testing.T) {
	ctx, sink := inMemory(t), Parquet{Path: "/out"}
	old := must(takeOver(ctx, sink, numbered))
	current := must(takeOver(ctx, sink, numbered))
	staged := must(stage(ctx, current, 0, numbers(0, 5, 1)))
	expectFailure(t, commit(ctx, old, 0, numbers(0, 9, 1)), "fenced out")
	expectFailure(t, old.Discard(ctx), "fenced out")

	// Another pipeline in the folder leaves these files alone, and a later process can commit them.
	other := must(sink.Open(ctx, connector.WriteSpec{Pipeline: "q", Schema: numbered, Mode: connector.Append}))
	must(other.(connector.TransactionalOutput).Fence(ctx))
	check(other.(connector.TransactionalOutput).Discard(ctx))
	later := must(sink.Open(ctx, connector.WriteSpec{Pipeline: "p", Schema: numbered, Mode: connector.Append}))
	must(later.(connector.TransactionalOutput).Fence(ctx))
	check(later.(connector.TransactionalOutput).Commit(ctx, connector.Marker{}, staged))
	expectIDs(t, idsIn(ctx, "/out", "parquet", nil), 5)
}

func TestARepeatedFenceNeverTakesTheSinkBack(t *testing.T) {
	for operation, reached := 0, true; reached; operation++ {
		machine, sink := storagetest.NewMachine(1), Parquet{Path: "/out"}
		ctx := storage.WithDisk(t.Context(), machine.Start())
		check(commit(ctx, must(takeOver(ctx, sink, numbered)), 0, numbers(0, 5, 1)))
		for _, overtaken := range []bool{false, true} {
			disk := &lossyDisk{Disk: machine.Start(), left: operation}
			first, err := takeOver(storage.WithDisk(t.Context(), disk), sink, numbered)
			if reached, disk.left = err != nil, -1; !overtaken {
				if marker, err := first.Fence(ctx); err != nil || marker.Epoch != 0 {
					t.Fatalf("after losing answer %d: %+v, %v", operation, marker, err)
				}
				continue
			}
			later := must(takeOver(ctx, sink, numbered))
			if _, err := first.Fence(ctx); !errors.Is(err, connector.ErrFenced) {
				t.Fatalf("after losing answer %d, a later owner was not noticed: %v", operation, err)
			}
			check(commit(ctx, later, 1, numbers(5, 9, 1)))
		}
	}
}

// lossyDisk reports one change as failed, though it was made.
type lossyDisk struct {
	storage.Disk
	left int
}

func (d *lossyDisk) lose(err error) error {
	if d.left--; d.left == -1 {
		return connector.ErrUnavailable
	}
	return err
}

func (d *lossyDisk) Rename(from, to string) error { return d.lose(d.Disk.Rename(from, to)) }
func (d *lossyDisk) SyncDir(path string) error    { return d.lose(d.Disk.SyncDir(path)) }

func TestUsersMayDeleteOutputButNotStagedFiles(t *testing.T) {
	ctx, sink := inMemory(t), Parquet{Path: "/out"}
	remove := func(suffix string) {
		check(must(storage.Open(ctx, "/out")).Remove(ctx, slices.Collect(maps.Keys(filesIn(ctx, "/out", suffix)))...))
	}
	check(commit(ctx, must(takeOver(ctx, sink, numbered)), 7, numbers(0, 5, 1)))
	remove(".parquet")
	p := must(takeOver(ctx, sink, numbered))
	check(commit(ctx, p, 8, numbers(0, 0, 1)))
	if files := filesIn(ctx, "/out", ".parquet"); p.marker.Epoch != 7 || len(files) > 0 {
		t.Errorf("the marker is %+v and the files are %v", p.marker, files)
	}
	staged := must(stage(ctx, p, 9, numbers(0, 5, 1)))
	remove(".staged")
	expectFailure(t, p.Commit(ctx, connector.Marker{Epoch: 9}, staged), "removed before its commit")
	remove("head")
	expectFailure(t, commit(ctx, p, 9), "removed while the query ran")
}

func TestWorkersShareFilesUpToTheTargetSize(t *testing.T) {
	const rows, target = 40_000, 200 << 10
	for suffix, options := range map[string]map[string]string{
		".parquet": {"format": "parquet"}, ".json": {"format": "json"}, ".json.zst": {"format": "json", "compression": "zstd"},
		".csv.gz": {"format": "csv", "compression": "gzip", "header": "true"},
	} {
		ctx, reading := inMemory(t), map[string]string{}
		if options["header"] != "" {
			reading["header"] = "true"
		}
		for _, root := range []string{"/whole", "/cut"} {
			p := must(takeOver(ctx, Files{Path: root, Options: options}, numbered))
			check(commit(ctx, p, 0, numbers(0, rows/2, 3), numbers(rows/2, rows, 3)))
			expectIDs(t, idsIn(ctx, root, options["format"], reading), rows)
			options["targetFileSize"] = fmt.Sprint(target)
		}
		whole, cut := filesIn(ctx, "/whole", suffix), slices.Sorted(maps.Values(filesIn(ctx, "/cut", suffix)))
		if len(whole) != 1 || len(cut) < 2 || cut[1] < target/2 || slices.Max(cut) > target+target/20 {
			t.Errorf("%s: the sizes are %v, and %v with a target", suffix, whole, cut)
		}
	}
}

// countingDisk notes the most files that were open at once.
type countingDisk struct {
	storage.Disk
	open, most atomic.Int64
}

type countedHandle struct {
	storage.Handle
	disk *countingDisk
}

func (d *countingDisk) OpenFile(path string, flag int) (storage.Handle, error) {
	handle, err := d.Disk.OpenFile(path, flag)
	if err != nil {
		return nil, err
	}
	if open := d.open.Add(1); open > d.most.Load() {
		d.most.Store(open)
	}
	return countedHandle{handle, d}, nil
}

func (h countedHandle) Close() error {
	h.disk.open.Add(-1)
	return h.Handle.Close()
}

func TestAThousandPartitions(t *testing.T) {
	const rows, keys = 60_000, 1000
	disk := &countingDisk{Disk: storagetest.NewMachine(1).Start()}
	ctx := storage.WithDisk(t.Context(), disk)
	p := must(takeOver(ctx, Parquet{Path: "/out", PartitionBy: []string{"K"}}, numbered))
	check(commit(ctx, p, 0, numbers(0, rows/2, keys), numbers(rows/2, rows, keys)))
	if files := len(filesIn(ctx, "/out", ".parquet")); files != keys || disk.most.Load() > storage.SyncsAtOnce {
		t.Errorf("there are %d files, and %d were open at once", files, disk.most.Load())
	}
	_, got := readAll(ctx, "/out", "parquet", nil)
	for row, id := range vec.Values[int64](got.Columns[0]) {
		if key := got.Columns[2].Text(row); key != fmt.Sprint("key", id%keys) {
			t.Fatalf("row %d is in %s", id, key)
		}
	}
	expectIDs(t, idsIn(ctx, "/out", "parquet", nil), rows)
}

func TestPartitionFolders(t *testing.T) {
	schema := schemaOf("id INT, `a/b` STRING")
	for value, want := range map[any]string{
		nil: "__HIVE_DEFAULT_PARTITION__", "": "__HIVE_DEFAULT_PARTITION__", "../../x": "..%2F..%2Fx",
		"é=5%\\\x00\xff\n": "é%3D5%25%5C%00%FF%0A", strings.Repeat("x", 249): strings.Repeat("x", 249),
		strings.Repeat("x", 250): "", strings.Repeat(":", 84): "",
	} {
		root := t.TempDir()
		p := must(takeOver(t.Context(), JSON{Path: root, PartitionBy: []string{"a/b"}}, schema))
		b := &vec.Batch{Len: 1, Columns: []*vec.Vector{vec.Of(types.Int, int32(1)), vec.Of(types.String, value)}}
		if err := commit(t.Context(), p, 0, b.Record(schema)); want == "" {
			expectFailure(t, err, "too long for a folder's name")
		} else if files := must(os.ReadDir(path.Join(root, "a%2Fb="+want))); err != nil || len(files) != 1 {
			t.Errorf("%q: got %v, %v", value, files, err)
		}
	}
}

func TestDescribeFiles(t *testing.T) {
	info := must(Files{Options: map[string]string{"PATH": "./a//out/"}}.Describe(numbered, connector.Append))
	if got := fmt.Sprintln(info.Description, info.ID, info.Transactional, info.Trigger); got != "parquet[a/out] file:a/out true 1m0s\n" {
		t.Error(got)
	}
	_, err := CSV{Path: "o"}.Describe(numbered, connector.Update)
	expectFailure(t, err, "STREAMING_OUTPUT_MODE.UNSUPPORTED_DATASOURCE")
	schema := schemaOf("id INT, tags ARRAY<INT>")
	for want, sink := range map[string]connector.Sink{
		"'path' of the file sink: it is required": Parquet{},
		"csv files cannot hold the column `tags`": CSV{Path: "o"},
		"'snappy' is not one of":                  JSON{Path: "o", Options: map[string]string{"compression": "snappy"}},
		"has no option 'header'":                  Parquet{Path: "o", Options: map[string]string{"header": "true"}},
		"no column `day`":                         Parquet{Path: "o", PartitionBy: []string{"day"}},
		"named twice":                             Parquet{Path: "o", PartitionBy: []string{"id", "ID"}},
		"INVALID_PARTITION_COLUMN_DATA_TYPE":      Parquet{Path: "o", PartitionBy: []string{"tags"}},
	} {
		_, err := sink.Describe(schema, connector.Append)
		expectFailure(t, err, want)
	}
	for want, fields := range map[string][]types.Field{
		"COLUMN_ALREADY_EXISTS":                {{Name: "a", Type: types.Int}, {Name: "A", Type: types.Int}},
		"UNSUPPORTED_DATA_TYPE_FOR_DATASOURCE": {{Name: "a", Type: types.Int}, {Name: "b", Type: types.Array(types.Null)}},
		"ALL_PARTITION_COLUMNS_NOT_ALLOWED":    {{Name: "a", Type: types.Int}},
	} {
		_, err := Parquet{Path: "o", PartitionBy: []string{"a"}}.Describe(types.ArrowSchema(fields), connector.Append)
		expectFailure(t, err, want)
	}
}
