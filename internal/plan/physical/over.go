package physical

import (
	"fmt"
	"slices"

	"github.com/mbatch-engine/mbatch/internal/function/expr"
	"github.com/mbatch-engine/mbatch/internal/plan/logical"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator/window"
	"github.com/mbatch-engine/mbatch/internal/state/deploy"
)

// Over computes functions of the partitions of rows.
type Over window.OverSpec

// New makes the operator.
func (o Over) New(env operator.Env) operator.Keyed { return window.NewOver(env, window.OverSpec(o)) }

// Rank keeps the first rows of each partition.
type Rank window.RankSpec

// New makes the operator.
func (o Rank) New(env operator.Env) operator.Keyed { return window.NewRank(env, window.RankSpec(o)) }

// describeRows describes state that holds whole rows of input, in order.
func (p *planner) describeRows(input logical.Node, keys []expr.ColumnID, order []logical.SortKey) *deploy.State {
	return &deploy.State{Keys: p.columns(input, columnsAt(input.Columns(), keys)), Sides: []deploy.Side{p.side(input, input.Columns(), order)}}
}

func (p *planner) over(n *logical.Over) Node {
	input, strategy := n.Input, n.Strategy(p.write.Mode)
	columns := input.Columns()
	keys, order := refsOf(columns, n.Partition), sortKeys(columns, n.Order)
	if strategy == logical.RankOnClose || strategy == logical.RankOnChange {
		spec := window.RankSpec{Function: n.Calls[0].Function, Limit: n.Limit, Numbered: true}
		if strategy == logical.RankOnClose {
			return p.rank(n, n.Partition, n.Order, n.ClosingTime(), spec)
		}
		return p.rank(n, n.Partition, n.Order, nil, spec)
	}
	spec := window.OverSpec{Keys: typesOf(keys), Columns: typesOf(refs(columns)), Order: order, Streaming: strategy == logical.InOrderOfTime}
	bound := func(b logical.FrameBound) window.FrameBound {
		return window.FrameBound{Unbounded: b.Unbounded, Column: logical.IndexOf(columns, b.Column), Rows: b.Rows, Peers: b.Peers}
	}
	described := p.describeRows(input, n.Partition, n.Order)
	for _, call := range n.Calls {
		placed := window.OverCall{
			Function: call.Function, Aggregate: call.Aggregate, Type: call.Type, Args: placesOf(columns, call.Args),
			Number: call.Number, IgnoreNulls: call.IgnoreNulls, Start: bound(call.Start), End: bound(call.End), Reach: call.Reach,
		}
		function := deploy.Call{Field: p.column(n, call.Column), Function: call.Function}
		if call.Aggregate != nil {
			function = describeCall(function.Field, call.Aggregate, placed.Accumulator())
		}
		spec.Calls, described.Calls = append(spec.Calls, placed), append(described.Calls, function)
	}
	spec.Layout.Name = "partitions"
	if spec.Streaming {
		p.write.Evicts = true
		input = &logical.Filter{Input: input, Condition: expr.IsNotNull(columns[order[0].Column].Ref())}
	}
	s := &Stage{Kind: deploy.Over, State: described}
	s.Operator = Over(spec)
	return p.keyed(s, n, feed{input, logical.Passed(columns), keys})
}

// rank keeps the first rows of each partition of the input of n. closing, if not nil, is the event time at which one is complete.
func (p *planner) rank(n logical.Node, partition []expr.ColumnID, order []logical.SortKey, closing *expr.Expr, spec window.RankSpec) *Stage {
	input := n.Inputs()[0]
	carried, keys := logical.Passed(input.Columns()), refsOf(input.Columns(), partition)
	spec.Keys, spec.Columns, spec.EventTime = typesOf(keys), typesOf(refs(input.Columns())), operator.NoEventTime
	spec.Order, spec.TakesDeletes, spec.Layout.Name = sortKeys(input.Columns(), order), p.retracts(input), "ranks"
	described := p.describeRows(input, partition, order)
	described.Traits = append(takesDeletes(spec.TakesDeletes), fmt.Sprintf("%s %d to %d", spec.Function, spec.Skip+1, spec.Limit))
	if closing != nil {
		column := logical.Column{ID: expr.NewColumnID(), Type: closing.Type, EventTime: true}
		spec.EventTime, carried = len(carried), append(slices.Clip(carried), logical.Named{Column: column, Expr: closing})
		p.write.Evicts, described.Traits = true, append(described.Traits, deploy.UntilWatermark)
	}
	s := &Stage{Kind: deploy.Rank, State: described}
	s.Operator = Rank(spec)
	return p.keyed(s, n, feed{input, carried, keys})
}
