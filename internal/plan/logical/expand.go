package logical

import (
	"github.com/mbatch-engine/mbatch/internal/data/each"
	"github.com/mbatch-engine/mbatch/internal/data/words"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

// Expand emits each row once for every projection, as grouping sets need.
type Expand struct {
	Input       Node
	Output      []Column
	Projections [][]*expr.Expr
}

func (n *Expand) Columns() []Column { return n.Output }
func (n *Expand) Inputs() []Node    { return []Node{n.Input} }

func (n *Expand) WithInputs(inputs []Node) Node {
	return Edited(n, func(n *Expand) { n.Input = inputs[0] })
}

func (n *Expand) WithExprs(f Rewrite) Node {
	return Edited(n, func(n *Expand) {
		n.Projections = each.Map(n.Projections, func(row []*expr.Expr) []*expr.Expr { return each.Map(row, f) })
	})
}

func (n *Expand) String() string {
	return "Expand " + words.List(n.Projections, func(row []*expr.Expr) string { return "(" + words.List(row, (*expr.Expr).String) + ")" })
}
