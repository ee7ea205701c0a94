package task

import (
	"context"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/plan/logical"
	"github.com/mbatch-engine/mbatch/offsets"
)

// valuesOf makes constants a source like any other.
func valuesOf(table *logical.Table, rows *vec.Batch) values {
	return values{table, func(visit func(*vec.Batch) error) error {
		for from := 0; from < rows.Len; from += vec.ChunkRows {
			if err := visit(rows.Slice(from, min(from+vec.ChunkRows, rows.Len))); err != nil {
				return err
			}
		}
		return nil
	}}
}

// values is a source, its reader, and its one split.
type values struct {
	table *logical.Table
	each  func(visit func(*vec.Batch) error) error
}

func (v values) Describe() (connector.SourceInfo, error) { return v.table.Info, nil }

func (v values) Open(context.Context, connector.ReadSpec) (connector.Reader, error) { return v, nil }
func (values) Start(context.Context) (offsets.Position, error)                      { return nil, nil }
func (values) Committed(context.Context, []offsets.Range)                           {}
func (values) Close() error                                                         { return nil }
func (values) Partition() string                                                    { return "values" }

func (v values) Plan(_ context.Context, request connector.PlanRequest) (offsets.Step, error) {
	all := offsets.Range{Partition: v.Partition(), From: request.From[v.Partition()], To: 1}
	return offsets.Step{Ranges: []offsets.Range{all}}, nil
}

func (v values) Read(_ context.Context, _ []offsets.Range, yield func(connector.Split) error) error {
	return yield(v)
}

func (v values) Decode(_ context.Context, _ int, out connector.Collector) error {
	schema := types.ArrowSchema(v.table.Fields)
	return v.each(func(b *vec.Batch) error { return out.Collect(b.Record(schema)) })
}
