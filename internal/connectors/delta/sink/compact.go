package sink

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"math"
	"path"
	"reflect"
	"slices"
	"time"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/connectors/delta/deltalog"
	filesink "github.com/mbatch-engine/mbatch/internal/connectors/file/sink"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/format/parquet"
	"github.com/mbatch-engine/mbatch/internal/storage"
)

const (
	// A partition that has had no new file for this long has its small files merged, however few they are.
	idleAfter = time.Hour
	// Files below this size count as equally small.
	tinyFile = 64 << 10
	// One commit merges about so many bytes or bins, which bounds what a crash loses and a stop waits for.
	roundBytes = 1 << 30
	roundBins  = 256
)

// compactor merges a table's small files.
type compactor struct {
	*config
	*owner
	memory      int64
	reservation *connector.Reservation
	// planned is the version at which the running query last looked for small files and was left with none to merge.
	planned int64
	done    filesink.Compacted
}

// Compact merges all the small files of a table, whoever wrote them, and then does the rest of the maintenance.
func Compact(ctx context.Context, store storage.Store, targetSize int64) (done filesink.Compacted, err error) {
	settings := &config{targetSize: targetSize, format: parquet.FileFormat(parquet.Snappy)}
	c := &compactor{config: settings, owner: newOwner(store, filesink.Compactor)}
	err = c.claim(ctx, func(table *deltalog.Snapshot) (string, []deltalog.Action, error) {
		if err := table.CheckWritable(); err != nil {
			return "", nil, err
		}
		return table.Metadata.ID, nil, nil
	})
	if err == nil {
		err = c.discard(ctx)
	}
	var table *deltalog.Snapshot
	if err == nil {
		table, err = c.log.Current(ctx)
	}
	var bins [][]*deltalog.Add
	if err == nil {
		bins, err = c.plan(table, func(files []*deltalog.Add) [][]*deltalog.Add { return [][]*deltalog.Add{files} })
	}
	for err == nil && len(bins) > 0 {
		bins, err = c.round(ctx, table, bins)
	}
	if err == nil {
		table, err = c.log.Current(ctx)
	}
	if err == nil {
		c.done.Deleted, err = (&housekeeper{owner: c.owner}).tidy(ctx, table)
	}
	return c.done, err
}

// mergeCrowded runs one round over mbatch's own files. Those of other writers are theirs to look after.
func (c *compactor) mergeCrowded(ctx context.Context) error {
	var table *deltalog.Snapshot
	err := c.look(ctx, func(now *deltalog.Snapshot) {
		if c.planned == 0 || now.Version-c.planned >= int64(c.minFiles/2) {
			table = now.Clone()
		}
	})
	if table == nil {
		return err
	}
	maps.DeleteFunc(table.Files, func(name string, _ *deltalog.Add) bool { return !filesink.IsOwn(name) })
	bins, err := c.plan(table, c.crowded)
	if c.planned = table.Version; err == nil && len(bins) > 0 {
		if bins, err = c.round(ctx, table, bins); len(bins) > 0 {
			c.planned = 0
		}
	}
	return err
}

// crowded returns the groups of a partition's files that are worth merging now. Files are merged with others of
// about their size, so that a row is rewritten a few times on its way into a full file, and not at every turn.
func (c *compactor) crowded(files []*deltalog.Add) (groups [][]*deltalog.Add) {
	tiers, newest := map[int][]*deltalog.Add{}, int64(0)
	for _, f := range files {
		tier := math.Ceil(math.Log(float64(max(f.Size, tinyFile))/tinyFile) / math.Log(float64(c.minFiles)))
		tiers[int(tier)], newest = append(tiers[int(tier)], f), max(newest, f.ModificationTime)
	}
	if time.Since(time.UnixMilli(newest)) > idleAfter {
		return [][]*deltalog.Add{files}
	}
	return slices.DeleteFunc(slices.Collect(maps.Values(tiers)), func(tier []*deltalog.Add) bool { return len(tier) < c.minFiles })
}

// plan returns the files that will become one, from the groups that choose makes of each partition's.
func (c *compactor) plan(table *deltalog.Snapshot, choose func([]*deltalog.Add) [][]*deltalog.Add) (bins [][]*deltalog.Add, err error) {
	if err := table.CheckWritable(); err != nil {
		return nil, err
	}
	partitioning, _ := table.Partitioning() // CheckWritable has read the schema
	partitions, err := partitioning.Group(table.Files)
	for _, files := range partitions {
		slices.SortStableFunc(files, func(a, b *deltalog.Add) int { return cmp.Compare(a.ModificationTime, b.ModificationTime) })
		for _, group := range choose(files) {
			bins = append(bins, filesink.Pack(group, func(f *deltalog.Add) int64 { return f.Size }, c.targetSize)...)
		}
	}
	return bins, err
}

// merged is a bin, and what it became.
type merged struct {
	from []*deltalog.Add
	to   []stagedFile
}

// round merges the first bins in one commit, and returns the others. A bin that fails does not hold up the rest.
func (c *compactor) round(ctx context.Context, table *deltalog.Snapshot, bins [][]*deltalog.Add) (left [][]*deltalog.Add, err error) {
	columns, _ := table.Columns() // all of the table's, of which the query may lack some
	columns = slices.DeleteFunc(columns, func(column types.Field) bool { return table.Metadata.IsPartitionColumn(column.Name) })
	layout, err := c.layout(types.ArrowSchema(columns), nil)
	if err != nil {
		return nil, err
	}
	files := layout.NewTable(c.store, connector.WriteSpec{Memory: c.memory, Reservation: c.reservation})
	defer files.Release()
	indexed := table.Metadata.StatsColumns(columns)
	var results []merged
	var failure error
	for size := int64(0); len(bins) > 0 && size < roundBytes && len(results) < roundBins && ctx.Err() == nil; bins = bins[1:] {
		var names []string
		for _, f := range bins[0] {
			names, size = append(names, deltalog.Name(f.Path)), size+f.Size
		}
		set, result := files.Stage(ctx, c.staging, table.Version, rand.Text()), merged{from: bins[0]}
		folder, _ := path.Split(names[0])
		written, err := set.Merge(folder, names)
		if err != nil {
			failure = cmp.Or(failure, err)
			continue
		}
		for _, f := range written {
			result.to = append(result.to, describe(set, f, bins[0][0].PartitionValues, indexed, false))
		}
		results = append(results, result)
	}
	return bins, errors.Join(c.replace(ctx, table, results), failure, ctx.Err())
}

// replace commits the bins whose files are still in the table as they were read.
func (c *compactor) replace(ctx context.Context, read *deltalog.Snapshot, results []merged) error {
	if len(results) == 0 {
		return nil
	}
	var files []stagedFile
	for _, result := range results {
		files = append(files, result.to...)
	}
	number, err := c.publish(ctx, nil, files)
	if err != nil {
		return err
	}
	var before, after int
	err = c.commit(ctx, deltalog.Info{Operation: "OPTIMIZE"}, nil, func(table *deltalog.Snapshot) (actions []deltalog.Action, err error) {
		if !reflect.DeepEqual(table.Metadata, read.Metadata) || !reflect.DeepEqual(table.Protocol, read.Protocol) {
			return nil, nil
		}
		before, after = 0, 0
		for _, result := range results {
			if slices.ContainsFunc(result.from, func(f *deltalog.Add) bool {
				live := table.Files[deltalog.Name(f.Path)]
				return live == nil || live.DeletionVector != nil
			}) {
				continue
			}
			for _, f := range result.from {
				actions = append(actions, f.Removal(false))
			}
			actions, before, after = append(actions, additions(result.to)...), before+len(result.from), after+len(result.to)
		}
		return actions, nil
	})
	if err != nil {
		return err
	}
	c.done.Before, c.done.After = c.done.Before+before, c.done.After+after
	return c.retire(ctx, number)
}
