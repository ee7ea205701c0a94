package task

import (
	"fmt"
	"slices"

	"github.com/mbatch-engine/mbatch/internal/function/expr"
	"github.com/mbatch-engine/mbatch/internal/plan/logical"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator/window"
	"github.com/mbatch-engine/mbatch/internal/state/deploy"
)

func sortKeys(columns []logical.Column, keys []logical.SortKey) []operator.SortKey {
	var placed []operator.SortKey
	for _, key := range keys {
		placed = append(placed, operator.SortKey{Column: logical.IndexOf(columns, key.Column), Descending: key.Descending, NullsFirst: key.NullsFirst})
	}
	return placed
}

func columnsAt(columns []logical.Column, ids []expr.ColumnID) (picked []logical.Column) {
	for _, place := range placesOf(columns, ids) {
		picked = append(picked, columns[place])
	}
	return picked
}

func refsOf(columns []logical.Column, ids []expr.ColumnID) []*expr.Expr {
	return refs(columnsAt(columns, ids))
}

// describeRows describes state that holds whole rows of input, in order.
func (c *compiler) describeRows(input logical.Node, keys []expr.ColumnID, order []logical.SortKey) *deploy.State {
	return &deploy.State{Keys: c.columns(input, columnsAt(input.Columns(), keys)), Sides: []deploy.Side{c.side(input, input.Columns(), order)}}
}

func (c *compiler) over(n *logical.Over, out builder) error {
	input, strategy := n.Input, n.Strategy(c.write.mode)
	columns := input.Columns()
	keys, order := refsOf(columns, n.Partition), sortKeys(columns, n.Order)
	if strategy == logical.RankOnClose || strategy == logical.RankOnChange {
		spec := window.RankSpec{Function: n.Calls[0].Function, Limit: n.Limit, Numbered: true}
		if strategy == logical.RankOnClose {
			return c.rank(n, n.Partition, n.Order, n.ClosingTime(), spec, out)
		}
		return c.rank(n, n.Partition, n.Order, nil, spec, out)
	}
	spec := window.OverSpec{Keys: typesOf(keys), Columns: typesOf(refs(columns)), Order: order, Streaming: strategy == logical.InOrderOfTime}
	bound := func(b logical.FrameBound) window.FrameBound {
		return window.FrameBound{Unbounded: b.Unbounded, Column: logical.IndexOf(columns, b.Column), Rows: b.Rows, Peers: b.Peers}
	}
	described := c.describeRows(input, n.Partition, n.Order)
	for _, call := range n.Calls {
		placed := window.OverCall{
			Function: call.Function, Aggregate: call.Aggregate, Type: call.Type, Args: placesOf(columns, call.Args),
			Number: call.Number, IgnoreNulls: call.IgnoreNulls, Start: bound(call.Start), End: bound(call.End), Reach: call.Reach,
		}
		function := deploy.Call{Field: c.column(n, call.Column), Function: call.Function}
		if call.Aggregate != nil {
			function = describeCall(function.Field, call.Aggregate, placed.Accumulator())
		}
		spec.Calls, described.Calls = append(spec.Calls, placed), append(described.Calls, function)
	}
	spec.Layout.Name = "partitions"
	if spec.Streaming {
		c.write.evicts = true
		input = &logical.Filter{Input: input, Condition: expr.IsNotNull(columns[order[0].Column].Ref())}
	}
	s := &stage{operatorName: deploy.Over, output: out, state: described}
	s.newOperator = func(env operator.Env) operator.Keyed { return window.NewOver(env, spec) }
	return c.keyed(s, n, feed{input, unchanged(columns), keys})
}

// rank keeps the first rows of each partition of the input of n. closing, if not nil, is the event time at which one is complete.
func (c *compiler) rank(n logical.Node, partition []expr.ColumnID, order []logical.SortKey, closing *expr.Expr, spec window.RankSpec, out builder) error {
	input := n.Inputs()[0]
	carried, keys := unchanged(input.Columns()), refsOf(input.Columns(), partition)
	spec.Keys, spec.Columns, spec.EventTime = typesOf(keys), typesOf(refs(input.Columns())), operator.NoEventTime
	spec.Order, spec.TakesDeletes, spec.Layout.Name = sortKeys(input.Columns(), order), c.retracts(input), "ranks"
	described := c.describeRows(input, partition, order)
	described.Traits = append(takesDeletes(spec.TakesDeletes), fmt.Sprintf("%s %d to %d", spec.Function, spec.Skip+1, spec.Limit))
	if closing != nil {
		column := logical.Column{ID: expr.NewColumnID(), Type: closing.Type, EventTime: true}
		spec.EventTime, carried = len(carried), append(slices.Clip(carried), logical.Named{Column: column, Expr: closing})
		c.write.evicts, described.Traits = true, append(described.Traits, deploy.UntilWatermark)
	}
	s := &stage{operatorName: deploy.Rank, output: out, state: described}
	s.newOperator = func(env operator.Env) operator.Keyed { return window.NewRank(env, spec) }
	return c.keyed(s, n, feed{input, carried, keys})
}
