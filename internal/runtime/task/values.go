package task

import (
	"context"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/plan/logical"
	"github.com/mbatch-engine/mbatch/offsets"
)

// scanOfValues makes constants a table like any other.
func scanOfValues(n *logical.Values) *logical.Scan {
	return scanOfAll(values{n.Output, func(visit func(*vec.Batch) error) error {
		for from := 0; from < n.Rows.Len; from += vec.ChunkRows {
			if err := visit(n.Rows.Slice(from, min(from+vec.ChunkRows, n.Rows.Len))); err != nil {
				return err
			}
		}
		return nil
	}}, n.Output)
}

// scanOfAll reads every column of one of the engine's own sources.
func scanOfAll(source connector.Source, columns []logical.Column) *logical.Scan {
	info, _ := source.Describe()
	scan := &logical.Scan{Table: &logical.Table{Source: source, Info: info, Fields: logical.Fields(columns)}, Output: columns}
	for i := range columns {
		scan.Fields = append(scan.Fields, i)
	}
	return scan
}

// values is a source, its reader, and its one split.
type values struct {
	columns []logical.Column
	each    func(visit func(*vec.Batch) error) error
}

func (values) Describe() (connector.SourceInfo, error) {
	return connector.SourceInfo{Description: "values", Kind: "values", Static: true}, nil
}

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
	schema := types.ArrowSchema(logical.Fields(v.columns))
	return v.each(func(b *vec.Batch) error { return out.Collect(b.Record(schema)) })
}
