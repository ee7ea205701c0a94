package engine

import (
	"fmt"
	"slices"

	"github.com/mbatch-engine/mbatch/internal/expr"
	"github.com/mbatch-engine/mbatch/internal/operator"
	"github.com/mbatch-engine/mbatch/internal/plan"
	"github.com/mbatch-engine/mbatch/internal/state"
)

func sortKeys(columns []plan.Column, keys []plan.SortKey) []operator.SortKey {
	var placed []operator.SortKey
	for _, key := range keys {
		placed = append(placed, operator.SortKey{Column: plan.IndexOf(columns, key.Column), Descending: key.Descending, NullsFirst: key.NullsFirst})
	}
	return placed
}

func refsOf(columns []plan.Column, ids []expr.ColumnID) []*expr.Expr {
	var expressions []*expr.Expr
	for _, place := range placesOf(columns, ids) {
		expressions = append(expressions, columns[place].Ref())
	}
	return expressions
}

// rowsLayout describes state that holds whole rows of input in order, and so depends on all its columns.
func rowsLayout(name string, input plan.Node, keys []*expr.Expr, order []operator.SortKey, detail string) state.Layout {
	rows := describeAll(input, refs(input.Columns()))
	return state.Layout{Name: name, Key: fmt.Sprintf("%s, of rows %s in order of %s, %s", describeAll(input, keys), rows, describeOrder(input, order), detail)}
}

func (c *compiler) over(n *plan.Over, out builder) error {
	input, strategy := n.Input, n.Strategy(c.write.mode)
	columns := input.Columns()
	keys, order := refsOf(columns, n.Partition), sortKeys(columns, n.Order)
	if strategy == plan.RankOnClose || strategy == plan.RankOnChange {
		spec := operator.RankSpec{Function: n.Calls[0].Function, Limit: n.Limit, Numbered: true, Order: order}
		if strategy == plan.RankOnClose {
			return c.rank(input, keys, n.ClosingTime(), spec, out)
		}
		return c.rank(input, keys, nil, spec, out)
	}
	spec := operator.OverSpec{Keys: typesOf(keys), Columns: typesOf(refs(columns)), Order: order, Streaming: strategy == plan.InOrderOfTime}
	bound := func(b plan.FrameBound) operator.FrameBound {
		return operator.FrameBound{Unbounded: b.Unbounded, Column: plan.IndexOf(columns, b.Column), Rows: b.Rows, Peers: b.Peers}
	}
	var functions []string
	for _, call := range n.Calls {
		placed := operator.OverCall{
			Function: call.Function, Aggregate: call.Aggregate, Type: call.Type, Args: placesOf(columns, call.Args),
			Number: call.Number, IgnoreNulls: call.IgnoreNulls, Start: bound(call.Start), End: bound(call.End), Reach: call.Reach,
		}
		name := call.Function
		if call.Aggregate != nil {
			name = call.Aggregate.Name
		}
		spec.Calls, functions = append(spec.Calls, placed), append(functions, fmt.Sprint(name, placed.Args, placed.Number, placed.Start, placed.End))
	}
	spec.Layout = rowsLayout("partitions", input, keys, order, fmt.Sprint("with ", functions))
	if spec.Streaming {
		c.write.evicts = true
		input = &plan.Filter{Input: input, Condition: expr.IsNotNull(columns[order[0].Column].Ref())}
	}
	s := &stage{operatorName: "over", output: out}
	s.newOperator = func(env operator.Env) operator.Keyed { return operator.NewOver(env, spec) }
	return c.keyed(s, feed{input, unchanged(columns), keys})
}

// rank keeps the first rows of each partition of input. closing, if not nil, is the event time at which one is complete.
func (c *compiler) rank(input plan.Node, keys []*expr.Expr, closing *expr.Expr, spec operator.RankSpec, out builder) error {
	carried := unchanged(input.Columns())
	spec.Keys, spec.Columns, spec.EventTime = typesOf(keys), typesOf(refs(input.Columns())), operator.NoEventTime
	spec.TakesDeletes = c.retracts(input)
	detail := fmt.Sprintf("%s %d to %d, deletes %t", spec.Function, spec.Skip+1, spec.Limit, spec.TakesDeletes)
	if closing != nil {
		column := plan.Column{ID: expr.NewColumnID(), Type: closing.Type, EventTime: true}
		spec.EventTime, carried = len(carried), append(slices.Clip(carried), plan.Named{Column: column, Expr: closing})
		c.write.evicts, detail = true, detail+", until the watermark"
	}
	if closing == nil || spec.TakesDeletes {
		detail += c.chain
	}
	spec.Layout = rowsLayout("ranks", input, keys, spec.Order, detail)
	s := &stage{operatorName: "rank", output: out}
	s.newOperator = func(env operator.Env) operator.Keyed { return operator.NewRank(env, spec) }
	return c.keyed(s, feed{input, carried, keys})
}
