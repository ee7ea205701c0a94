// Package sink is the sink that writes a Delta Lake table.
//
// Data files are staged in the pipeline's hidden folder, where no VACUUM looks. A commit first writes a record that
// lists them, then gives them their final names, and then writes the log entry. So what a crash leaves behind
// is found without a walk through the table.
package sink

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/connectors/delta/deltalog"
	filesink "github.com/mbatch-engine/mbatch/internal/connectors/file/sink"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/format"
	"github.com/mbatch-engine/mbatch/internal/format/parquet"
	"github.com/mbatch-engine/mbatch/internal/options"
	"github.com/mbatch-engine/mbatch/internal/storage"
)

type config struct {
	root        string
	format      format.FileFormat
	targetSize  int64
	mergeSchema bool
	autoCompact bool
	minFiles    int // of about one size, at which they are merged
	properties  map[string]string
	partitionBy []string // none for those of the table
	fields      []types.Field
}

func configure(set *options.Set, partitionBy []string, schema *arrow.Schema, mode connector.OutputMode) (*config, error) {
	c := &config{
		format: parquet.ReadFileFormat(set), mergeSchema: set.Bool("mergeSchema"), autoCompact: set.Bool("autoCompact"),
		minFiles: int(set.Int("autoCompact.minNumFiles")), properties: deltalog.ReadProperties(set), partitionBy: partitionBy,
	}
	c.root, c.targetSize = filesink.ReadPlace(set)
	c.format.Name, c.format.Check = "Delta", checkType
	if err := set.Err(); err != nil {
		return nil, err
	}
	_, err := c.layout(schema, partitionBy)
	if err == nil {
		c.fields, err = types.FromArrow(schema.Fields())
	}
	return c, cmp.Or(err, filesink.CheckMode("Delta tables", mode))
}

// Describe is connector.Sink's, for a sink with the given options.
func Describe(set *options.Set, partitionBy []string, schema *arrow.Schema, mode connector.OutputMode) (connector.SinkInfo, error) {
	c, err := configure(set, partitionBy, schema, mode)
	if err != nil {
		return connector.SinkInfo{}, err
	}
	return connector.SinkInfo{Description: "delta[" + c.root + "]", ID: "delta:" + c.root, Transactional: true, Overwrites: true, Trigger: time.Minute}, nil
}

// Open is connector.Sink's, for a sink with the given options.
func Open(ctx context.Context, set *options.Set, partitionBy []string, spec connector.WriteSpec) (connector.Output, error) {
	c, err := configure(set, partitionBy, spec.Schema, spec.Mode)
	if err != nil {
		return nil, err
	}
	store, err := storage.Open(ctx, c.root)
	if err != nil {
		return nil, err
	}
	spec.Zone, spec.Log = time.UTC, cmp.Or(spec.Log, slog.New(slog.DiscardHandler)) // the log has times in UTC
	o := &output{config: c, owner: newOwner(store, spec.Pipeline), spec: spec, lifetime: ctx}
	table, err := o.log.Current(ctx)
	if err == nil && !table.Exists() {
		err = checkEmpty(ctx, store)
	}
	if err == nil {
		err = o.adapt(table) // a query that does not fit is refused before it fences one that does
	}
	if err != nil {
		return nil, err
	}
	return o, nil
}
