package engine

import (
	"github.com/mbatch-engine/mbatch/internal/checkpoint"
	"github.com/mbatch-engine/mbatch/internal/expr"
	"github.com/mbatch-engine/mbatch/internal/plan"
	"github.com/mbatch-engine/mbatch/internal/vec"
)

// viewOf describes state with the given keys and calls, under the names that the query goes on to give them.
func (c *compiler) viewOf(keys []plan.Named, calls []plan.AggregateCall) *checkpoint.View {
	view := &checkpoint.View{}
	for _, key := range keys {
		view.Keys = append(view.Keys, checkpoint.ViewColumn{Name: aliasOf(c.root, key.Column), Type: key.Type.SQL()})
	}
	for _, call := range calls {
		described := checkpoint.ViewCall{Name: aliasOf(c.root, call.Column), Function: call.Call.Name, Distinct: call.Call.Distinct}
		for _, arg := range call.Call.Given {
			column := checkpoint.ViewColumn{Type: arg.Type.SQL()}
			if arg.Op == expr.OpLiteral {
				column.Constant = vec.Of(arg.Type, arg.Value).Encode(nil, 0)
			}
			described.Args = append(described.Args, column)
		}
		view.Calls = append(view.Calls, described)
	}
	return view
}

// aliasOf returns the name under which the lowest projection in n passes a column on, or else the column's own.
func aliasOf(n plan.Node, column plan.Column) string {
	for _, input := range n.Inputs() {
		if alias := aliasOf(input, column); alias != column.Name {
			return alias
		}
	}
	if project, ok := n.(*plan.Project); ok {
		for _, item := range project.Items {
			if item.Expr.Op == expr.OpColumn && item.Expr.Column == column.ID {
				return item.Name
			}
		}
	}
	return column.Name
}
