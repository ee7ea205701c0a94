package logical

import (
	"slices"

	"github.com/mbatch-engine/mbatch/internal/data/each"
	"github.com/mbatch-engine/mbatch/internal/data/words"
	"github.com/mbatch-engine/mbatch/internal/function/agg"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

// Aggregate groups rows. Its output is the Keys and then the Calls.
type Aggregate struct {
	Input Node
	Keys  []Named
	Calls []AggregateCall
	// Session, if set, makes the first key a session window. Its expression gives each row's own window,
	// from its time to its time plus the gap, and windows of equal other keys that meet are merged.
	Session bool
}

// AggregateCall is an aggregate function and the column that it fills.
type AggregateCall struct {
	Column
	Call *agg.Call
}

func (n *Aggregate) Columns() []Column {
	columns := ColumnsOf(n.Keys)
	for _, call := range n.Calls {
		columns = append(columns, call.Column)
	}
	return columns
}

func (n *Aggregate) Inputs() []Node { return []Node{n.Input} }

func (n *Aggregate) WithInputs(inputs []Node) Node {
	return Edited(n, func(n *Aggregate) { n.Input = inputs[0] })
}

func (n *Aggregate) WithExprs(f Rewrite) Node {
	return Edited(n, func(n *Aggregate) {
		n.Keys = rewriteItems(n.Keys, f)
		n.Calls = each.Map(n.Calls, func(call AggregateCall) AggregateCall {
			call.Call = new(*call.Call)
			if call.Call.Args = each.Map(call.Call.Args, f); call.Call.Filter != nil {
				call.Call.Filter = f(call.Call.Filter)
			}
			return call
		})
	})
}

func (n *Aggregate) String() string {
	return "Aggregate" + words.If(len(n.Calls) > 0, " "+words.List(n.Calls, DescribeCall)) + words.If(len(n.Keys) > 0, " by "+words.List(n.Keys, describeItem))
}

// DescribeCall returns an aggregate as a plan shows it.
func DescribeCall(column AggregateCall) string {
	call := column.Call
	text := call.Name + "(" + words.If(call.Distinct, "DISTINCT ") + words.List(call.Args, (*expr.Expr).String) +
		words.If(len(call.Args) == 0, "*") + ")" + words.If(call.IgnoreNulls, " IGNORE NULLS")
	if call.Filter != nil {
		text += " FILTER (WHERE " + call.Filter.String() + ")"
	}
	return text
}

// ClockKey returns the place of the key that is a window of processing time, and so closes by the clock, or -1.
func (n *Aggregate) ClockKey() int {
	if EventTimeOf(ColumnsOf(n.Keys)) != nil {
		return -1
	}
	return slices.IndexFunc(n.Keys, func(key Named) bool { return expr.IsWindow(key.Type) && FollowsClock(n.Input, key.Expr) })
}

// FollowsClock reports whether e, over the output of n, is the time of the epoch in which a row came, or a window of it.
func FollowsClock(n Node, e *expr.Expr) bool {
	if e.Op != expr.OpColumn {
		return e.IsClock() || e.Calls("session_window") && FollowsClock(n, e.Args[0])
	}
	place := IndexOf(n.Columns(), e.Column)
	switch n := n.(type) {
	case *Project:
		return FollowsClock(n.Input, n.Items[place].Expr)
	case *Window:
		if e.Column == n.Window.ID {
			e = n.Time
		}
		return FollowsClock(n.Input, e)
	case *Union:
		return !slices.ContainsFunc(n.Branches, func(branch Node) bool { return !FollowsClock(branch, branch.Columns()[place].Ref()) })
	case *Join:
		return !n.OfStreams() && slices.ContainsFunc(n.Inputs(), func(input Node) bool {
			return IsStreaming(input) && IndexOf(input.Columns(), e.Column) >= 0 && FollowsClock(input, e)
		})
	case *Filter, *Watermark, *Generate, *Deduplicate, *Lookup, *Shared:
		return IndexOf(n.Inputs()[0].Columns(), e.Column) >= 0 && FollowsClock(n.Inputs()[0], e)
	default:
		return false
	}
}

// WithArgumentsAhead returns n with its calls' filters and arguments as columns of its input, so that a row for which
// one fails is found before any group has changed.
func (n *Aggregate) WithArgumentsAhead() *Aggregate {
	ahead := *n
	ahead.Calls = slices.Clone(n.Calls)
	compute := func(e, filter *expr.Expr) *expr.Expr {
		if e == nil || e.Op == expr.OpColumn || len(e.Columns()) == 0 {
			return e
		}
		if filter != nil { // which guards it
			e = Called("if", filter, e, expr.Literal(e.Type, nil))
		}
		var column *Column
		ahead.Input, column = Added(ahead.Input, "", e)
		return column.Ref()
	}
	for i := range ahead.Calls {
		call := *ahead.Calls[i].Call
		call.Filter = compute(call.Filter, nil)
		call.Args = each.Map(call.Args, func(arg *expr.Expr) *expr.Expr { return compute(arg, call.Filter) })
		ahead.Calls[i].Call = &call
	}
	return &ahead
}
