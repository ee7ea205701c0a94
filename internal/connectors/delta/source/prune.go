package source

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/connectors/delta/deltalog"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/format/parquet"
	"github.com/mbatch-engine/mbatch/internal/format/prune"
)

// prunePartitions takes the files whose partition values fail the predicate out of a snapshot.
func prunePartitions(table *deltalog.Snapshot, predicate prune.Predicate) {
	maps.DeleteFunc(table.Files, func(_ string, file *deltalog.Add) bool {
		return predicate.Excludes(func(field types.Field) prune.Bounds {
			if table.Metadata.IsPartitionColumn(field.Name) {
				if value, err := deltalog.PartitionValue(file.PartitionValues, field); err == nil {
					return prune.Constant(value)
				}
			}
			return prune.Bounds{}
		})
	})
}

// excludes reports whether no row of a row group can pass the table's filters.
func (r *reader) excludes(footer *parquet.File, group int) bool {
	return r.predicate.Excludes(func(field types.Field) prune.Bounds {
		if r.table.Metadata.IsPartitionColumn(field.Name) {
			return prune.Bounds{}
		}
		return footer.Bounds(group, field)
	})
}

// Estimate adds up what the log says of the files in the partitions that are read.
func (s *Source) Estimate(ctx context.Context, spec connector.ReadSpec) (total connector.Statistics, err error) {
	_, table, _, err := s.load(ctx)
	declared, schemaErr := types.FromArrow(spec.Schema.Fields())
	if err = cmp.Or(err, schemaErr); err != nil {
		return total, err
	}
	prunePartitions(table, prune.New(declared, spec.Filters))
	for _, file := range table.Files {
		var stats struct{ NumRecords *int64 }
		total.Bytes += file.Size
		if total.Rows == connector.Unknown || file.Stats == nil || json.Unmarshal([]byte(*file.Stats), &stats) != nil || stats.NumRecords == nil {
			total.Rows = connector.Unknown
		} else {
			total.Rows += *stats.NumRecords
		}
	}
	return total, nil
}
