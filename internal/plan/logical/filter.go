package logical

import (
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

// Filter keeps the rows for which Condition is true.
type Filter struct {
	Input     Node
	Condition *expr.Expr

	Written *expr.Expr // the Condition before its subqueries were answered, or nil
}

func (n *Filter) Columns() []Column { return n.Input.Columns() }
func (n *Filter) Inputs() []Node    { return []Node{n.Input} }

func (n *Filter) WithInputs(inputs []Node) Node {
	return Edited(n, func(n *Filter) { n.Input = inputs[0] })
}

func (n *Filter) WithExprs(f Rewrite) Node {
	return Edited(n, func(n *Filter) { n.Condition = f(n.Condition) })
}

func (n *Filter) String() string {
	return "Filter " + n.Condition.String()
}

// Filtered returns the rows of n for which all the conditions hold.
func Filtered(n Node, conditions []*expr.Expr) Node {
	if len(conditions) == 0 {
		return n
	}
	return &Filter{Input: n, Condition: expr.And(conditions)}
}
