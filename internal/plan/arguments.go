package plan

import (
	"slices"

	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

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
			e = called("if", filter, e, expr.Literal(e.Type, nil))
		}
		var column *Column
		ahead.Input, column = added(ahead.Input, "", e)
		return column.Ref()
	}
	for i := range ahead.Calls {
		call := *ahead.Calls[i].Call
		call.Filter = compute(call.Filter, nil)
		call.Args = mapped(call.Args, func(arg *expr.Expr) *expr.Expr { return compute(arg, call.Filter) })
		ahead.Calls[i].Call = &call
	}
	return &ahead
}
