package task

import (
	"context"
	"slices"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/connectors/relay"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/format"
	"github.com/mbatch-engine/mbatch/internal/plan/logical"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator/group"
	"github.com/mbatch-engine/mbatch/internal/state/codec"
	"github.com/mbatch-engine/mbatch/internal/state/deploy"
	"github.com/mbatch-engine/mbatch/offsets"
)

// GroupSpec describes the operator of a group-state function. Its input is n.Rows and then n.Time.
func GroupSpec(n *logical.GroupState) group.Spec {
	keys := expressionsOf(n.Keys)
	spec := group.Spec{
		Program: n.Program.(group.Program), Name: n.Function.Name,
		Keys: typesOf(keys), Rows: typesOf(expressionsOf(n.Rows)), Output: typesOf(refs(n.Output)),
		EventTime: eventTimeAmong(slices.Concat(n.Rows, n.Time)), OutputTime: eventTimeAmong(unchanged(n.Output)),
	}
	for _, key := range n.Order {
		place := slices.IndexFunc(n.Rows, func(item logical.Named) bool { return item.ID == key.Column })
		spec.Order = append(spec.Order, operator.SortKey{Column: place, Descending: key.Descending, NullsFirst: key.NullsFirst})
	}
	if n.Initial != nil {
		spec.Initial = typesOf(refs(n.Initial.Columns()[len(keys):]))
	}
	return spec
}

func (c *compiler) groupState(n *logical.GroupState, out builder) error {
	spec := GroupSpec(n)
	c.write.evicts = c.write.evicts || n.Function.EventTime
	s := &stage{operatorName: deploy.GroupFunction, output: out, state: &deploy.State{Traits: spec.Traits(), FieldNames: codec.FieldNames()}}
	for _, key := range n.Keys {
		f := c.field(func(l *logical.Lineage) logical.Term { return l.Expr(n.Input, key.Expr) })
		f.Name, f.Type = key.Name, key.Type.SQL()
		s.state.Keys = append(s.state.Keys, f)
	}
	if spec.Kind == group.Primitives {
		s.operatorName = deploy.GroupPrimitives
	}
	s.newOperator = func(env operator.Env) operator.Keyed { return group.New(env, spec) }
	feeds := []feed{{node: n.Input, carried: slices.Concat(n.Rows, n.Time), keys: expressionsOf(n.Keys)}}
	if n.Initial != nil {
		columns := n.Initial.Columns()
		scan := scanOfAll(initialState{c.Job, n.Initial, !logical.IsStreaming(n)}, columns)
		feeds = append(feeds, feed{node: scan, carried: unchanged(columns[len(n.Keys):]), keys: refs(columns[:len(n.Keys)])})
	}
	return c.keyed(s, n, feeds...)
}

// initialState is a static query as a source of one offset, so the checkpoint sees to it that one epoch reads it.
// It is also its reader, and its one split.
type initialState struct {
	job    Job
	query  logical.Node
	static bool
}

func (s initialState) Describe() (connector.SourceInfo, error) {
	return connector.SourceInfo{Description: "initial state", Kind: "initial state", Static: s.static}, nil
}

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
