package plan

import (
	"fmt"
	"slices"

	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

// contains reports whether test holds for n or a node below it.
func contains(n Node, test func(Node) bool) bool {
	return test(n) || slices.ContainsFunc(n.Inputs(), func(input Node) bool { return contains(input, test) })
}

func is[T Node](n Node) bool {
	_, ok := n.(T)
	return ok
}

func edited[T any](n *T, edit func(*T)) *T {
	changed := *n
	edit(&changed)
	return &changed
}

// withInputs returns a copy of n that reads other inputs.
func withInputs(n Node, inputs []Node) Node {
	switch n := n.(type) {
	case *Scan:
		return new(*n)
	case *Values:
		return new(*n)
	case *Shared: // all its readers hold the one node
		return n
	case *Join:
		return edited(n, func(n *Join) { n.Left, n.Right = inputs[0], inputs[1] })
	case *Union:
		return edited(n, func(n *Union) { n.Branches = inputs })
	case *Filter:
		return edited(n, func(n *Filter) { n.Input = inputs[0] })
	case *Project:
		return edited(n, func(n *Project) { n.Input = inputs[0] })
	case *Watermark:
		return edited(n, func(n *Watermark) { n.Input = inputs[0] })
	case *Window:
		return edited(n, func(n *Window) { n.Input = inputs[0] })
	case *Expand:
		return edited(n, func(n *Expand) { n.Input = inputs[0] })
	case *Generate:
		return edited(n, func(n *Generate) { n.Input = inputs[0] })
	case *Aggregate:
		return edited(n, func(n *Aggregate) { n.Input = inputs[0] })
	case *GroupState:
		return edited(n, func(n *GroupState) { n.Input = inputs[0] })
	case *Deduplicate:
		return edited(n, func(n *Deduplicate) { n.Input = inputs[0] })
	case *Sort:
		return edited(n, func(n *Sort) { n.Input = inputs[0] })
	case *Upsert:
		return edited(n, func(n *Upsert) { n.Input = inputs[0] })
	case *Lookup:
		return edited(n, func(n *Lookup) { n.Input = inputs[0] })
	case *Over:
		return edited(n, func(n *Over) { n.Input = inputs[0] })
	case *Limit:
		return edited(n, func(n *Limit) { n.Input = inputs[0] })
	default:
		panic(fmt.Sprintf("unknown plan node %T", n))
	}
}

// withExprs returns n with each of its own expressions replaced by what f makes of it.
func withExprs(n Node, f func(*expr.Expr) *expr.Expr) Node {
	item := func(item Named) Named { return Named{item.Column, f(item.Expr)} }
	switch n := n.(type) {
	case *Join:
		return n.withCondition(f)
	case *Filter:
		return edited(n, func(n *Filter) { n.Condition = f(n.Condition) })
	case *Project:
		return edited(n, func(n *Project) { n.Items = mapped(n.Items, item) })
	case *GroupState:
		return edited(n, func(n *GroupState) {
			n.Keys, n.Rows, n.Time = mapped(n.Keys, item), mapped(n.Rows, item), mapped(n.Time, item)
		})
	case *Window:
		return edited(n, func(n *Window) { n.Time = f(n.Time) })
	case *Generate:
		return edited(n, func(n *Generate) { n.Rows = f(n.Rows) })
	case *Expand:
		return edited(n, func(n *Expand) {
			n.Projections = mapped(n.Projections, func(row []*expr.Expr) []*expr.Expr { return mapped(row, f) })
		})
	case *Aggregate:
		return edited(n, func(n *Aggregate) {
			n.Keys = mapped(n.Keys, item)
			n.Calls = mapped(n.Calls, func(call AggregateCall) AggregateCall {
				call.Call = new(*call.Call)
				if call.Call.Args = mapped(call.Call.Args, f); call.Call.Filter != nil {
					call.Call.Filter = f(call.Call.Filter)
				}
				return call
			})
		})
	default:
		return n
	}
}

// exprsOf returns the expressions of n itself.
func exprsOf(n Node) []*expr.Expr {
	var all []*expr.Expr
	withExprs(n, func(e *expr.Expr) *expr.Expr {
		all = append(all, e)
		return e
	})
	return all
}

func isRandom(e *expr.Expr) bool { return e.IsRandom() }

// isFree reports whether e only picks a value, so that nothing is lost by repeating it.
func isFree(e *expr.Expr) bool {
	return e.Op == expr.OpColumn || e.Op == expr.OpLiteral || e.Calls(".") && isFree(e.Args[0])
}

// rewriteInputs returns n over what rewrite makes of its inputs. A Shared view is rewritten apart from its readers.
func rewriteInputs(n Node, rewrite func(Node) Node) Node {
	if is[*Shared](n) {
		return n
	}
	return withInputs(n, mapped(n.Inputs(), rewrite))
}
