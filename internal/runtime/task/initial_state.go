package task

import (
	"context"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/connectors/relay"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/format"
	"github.com/mbatch-engine/mbatch/internal/plan/logical"
	"github.com/mbatch-engine/mbatch/offsets"
)

// initialState is a physical.InitialState as a source, its reader, and its one split.
type initialState struct {
	job   Job
	table *logical.Table
	query logical.Node
}

func (s initialState) Describe() (connector.SourceInfo, error) { return s.table.Info, nil }

func (s initialState) Open(context.Context, connector.ReadSpec) (connector.Reader, error) {
	return s, nil
}
func (initialState) Start(context.Context) (offsets.Position, error) { return nil, nil }
func (initialState) Committed(context.Context, []offsets.Range)      {}
func (initialState) Close() error                                    { return nil }
func (initialState) Partition() string                               { return "rows" }

func (s initialState) Plan(_ context.Context, request connector.PlanRequest) (offsets.Step, error) {
	return offsets.Step{Ranges: []offsets.Range{{Partition: s.Partition(), From: request.From[s.Partition()], To: 1}}}, nil
}

func (s initialState) Read(_ context.Context, _ []offsets.Range, yield func(connector.Split) error) error {
	return yield(s)
}

func (s initialState) Decode(ctx context.Context, _ int, out connector.Collector) error {
	schema := types.ArrowSchema(logical.Fields(s.query.Columns()))
	collect := relay.Func(func(b *vec.Batch) error { return out.Collect(b.Record(schema)) })
	sink := relay.Sink{Description: "initial state", Begin: func(relay.Epoch) format.FileEncoder { return collect }}
	s.job.Writes = []Write{{Plan: s.query, Target: logical.Target{Sink: sink}, Mode: connector.Append}}
	return RunStatic(ctx, s.job)
}
