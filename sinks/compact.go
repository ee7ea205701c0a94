package sinks

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/mbatch-engine/mbatch/internal/connectors/delta/deltalog"
	deltasink "github.com/mbatch-engine/mbatch/internal/connectors/delta/sink"
	filesink "github.com/mbatch-engine/mbatch/internal/connectors/file/sink"
	"github.com/mbatch-engine/mbatch/internal/options"
	"github.com/mbatch-engine/mbatch/internal/storage"
)

// Compaction merges the small files of a file sink's folder or of a Delta table, as `mbatch compact` does.
// It is safe to interrupt, and to run beside the table's writers.
type Compaction struct {
	// Path is the sink's folder.
	Path string
	// TargetFileSize is the size in bytes that merged files stay below. The default is 128 MiB.
	TargetFileSize int64
	// Idle is how long a partition with no _SUCCESS must have had no new file to count as closed while a pipeline runs.
	// The default is an hour.
	Idle time.Duration
	// All merges the files of open partitions too. In a Delta table that is always done.
	All bool
}

// Compacted is what a Compaction has done.
type Compacted struct {
	// Before is how many files were merged, and After how many they became.
	Before, After int
	// Open is how many partitions with small files were left alone, since they may get more.
	Open int
	// Unmergeable is how many small files were left alone, since they are neither Parquet nor JSON.
	Unmergeable int
	// Deleted is how many replaced files of a Delta table were past its retention.
	Deleted int
}

// Run returns what it has done, also with an error.
func (c Compaction) Run(ctx context.Context) (Compacted, error) {
	given := map[string]string{"path": c.Path}
	if c.TargetFileSize != 0 {
		given["targetFileSize"] = strconv.FormatInt(c.TargetFileSize, 10)
	}
	set := options.New("the compaction", filesink.PlaceOptions, given)
	root, targetSize := filesink.ReadPlace(set)
	store, err := storage.Open(ctx, root)
	if err = cmp.Or(set.Err(), err); err != nil {
		return Compacted{}, err
	}
	entries, err := store.List(ctx, "")
	var done filesink.Compacted
	switch {
	case err != nil:
	case slices.ContainsFunc(entries, func(entry storage.Entry) bool { return entry.Name == deltalog.Folder }):
		done, err = deltasink.Compact(ctx, store, targetSize)
	default:
		done, err = filesink.Compaction{TargetSize: targetSize, Idle: cmp.Or(c.Idle, time.Hour), All: c.All}.Run(ctx, store)
	}
	return Compacted(done), err
}
