package source

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/connectors/delta/deltalog"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/format/parquet"
	"github.com/mbatch-engine/mbatch/internal/format/prune"
	"github.com/mbatch-engine/mbatch/internal/storage"
	"github.com/mbatch-engine/mbatch/offsets"
)

// splitSize is about how many bytes of a file one worker takes, in whole row groups.
const splitSize = 16 << 20

type reader struct {
	store          storage.Store
	table          *deltalog.Snapshot
	fields, stored []types.Field // those that the query reads, and those of them that are in the files
	schema         *arrow.Schema
	workers        []worker
	predicate      prune.Predicate
	limit          *prune.Limit
}

type worker struct {
	parquet.Reader
	all, stored *vec.Batch // share their vectors
	zeros       []int32
}

func (*reader) Start(context.Context) (offsets.Position, error) { return offsets.Position{}, nil }
func (*reader) Committed(context.Context, []offsets.Range)      {}
func (*reader) Close() error                                    { return nil }

func (r *reader) Plan(_ context.Context, request connector.PlanRequest) (step offsets.Step, err error) {
	for _, name := range slices.Sorted(maps.Keys(r.table.Files)) {
		if request.From[name] == 0 {
			step.Ranges = append(step.Ranges, offsets.Range{Partition: name, To: 1})
		}
	}
	return step, nil
}

func (r *reader) Read(_ context.Context, ranges []offsets.Range, yield func(connector.Split) error) error {
	for _, part := range ranges {
		shares := int(min(max(r.table.Files[part.Partition].Size/splitSize, 1), 1024))
		for share := range shares {
			if r.limit.Reached() {
				return nil
			}
			if err := yield(split{r, part.Partition, share, shares}); err != nil {
				return err
			}
		}
	}
	return nil
}

// split is one of some equal shares of a file's row groups.
type split struct {
	*reader
	name          string
	share, shares int
}

func (s split) Partition() string { return s.name }

func (s split) Decode(ctx context.Context, number int, out connector.Collector) error {
	in, err := s.store.Open(ctx, s.name)
	if errors.Is(err, fs.ErrNotExist) {
		return fault.Data("FAILED_READ_FILE.FILE_NOT_EXIST", "%s is in version %d of its table, but is gone", s.store.Path(s.name), s.table.Version).
			WithHint("It was deleted by hand, or by a VACUUM after a later version replaced it.")
	}
	if err != nil {
		return err
	}
	defer in.Close()
	var refused error // by out, and so no fault of the file
	err = s.decode(ctx, in, &s.workers[number], func(rows arrow.Record) error {
		refused = out.Collect(rows)
		return refused
	})
	if refused != nil {
		return refused
	}
	return parquet.Blame(s.store.Path(s.name), err)
}

func (s split) decode(ctx context.Context, in storage.File, w *worker, collect func(arrow.Record) error) error {
	footer, err := parquet.Open(in, in.Size())
	if err != nil {
		return err
	}
	projection, err := footer.Project(s.stored)
	if err != nil {
		return err
	}
	if w.all == nil {
		w.all, w.stored, w.zeros = vec.NewBatch(types.Of(s.fields)), &vec.Batch{}, make([]int32, vec.ChunkRows)
	}
	w.stored.Columns = w.stored.Columns[:0]
	constants := make([]*vec.Vector, len(s.fields))
	for i, field := range s.fields {
		if !s.table.Metadata.IsPartitionColumn(field.Name) {
			w.stored.Columns = append(w.stored.Columns, w.all.Columns[i])
		} else if constants[i], err = deltalog.PartitionValue(s.table.Files[s.name].PartitionValues, field); err != nil {
			return err
		}
	}
	use := func() error {
		w.all.Len = w.stored.Len
		for i, constant := range constants {
			if constant != nil {
				w.all.Columns[i].Reset(constant.Type)
				w.all.Columns[i].AppendRows(constant, w.zeros[:w.all.Len])
			}
		}
		s.limit.Count(w.all.Len)
		return collect(w.all.Record(s.schema))
	}
	groups := footer.RowGroups()
	for group := groups * s.share / s.shares; err == nil && group < groups*(s.share+1)/s.shares; group++ {
		if !s.excludes(footer, group) {
			err = w.Each(ctx, in, projection, group, group+1, w.stored, use)
		}
	}
	return err
}
