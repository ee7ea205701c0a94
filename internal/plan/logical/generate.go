package logical

import (
	"fmt"

	"github.com/mbatch-engine/mbatch/internal/data/words"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

// Generate joins each row to the rows that a generator makes of it. Every generator is bound to Rows,
// an array of structs whose fields are the Generated columns.
type Generate struct {
	Input     Node
	Rows      *expr.Expr
	Outer     bool            // a row that generates nothing is kept, with NULLs
	Keep      []expr.ColumnID // the input columns that the output starts with
	Generated []Column
}

func (n *Generate) Columns() []Column {
	input := n.Input.Columns()
	var columns []Column
	for _, id := range n.Keep {
		columns = append(columns, input[IndexOf(input, id)])
	}
	return append(columns, n.Generated...)
}

func (n *Generate) Inputs() []Node { return []Node{n.Input} }

func (n *Generate) WithInputs(inputs []Node) Node {
	return Edited(n, func(n *Generate) { n.Input = inputs[0] })
}

func (n *Generate) WithExprs(f Rewrite) Node {
	return Edited(n, func(n *Generate) { n.Rows = f(n.Rows) })
}

func (n *Generate) String() string {
	return fmt.Sprintf("Generate %s%s AS (%s)", words.If(n.Outer, "outer "), n.Rows, words.List(n.Generated, ColumnName))
}

// Above returns n on top of input, all of whose columns it keeps.
func (n *Generate) Above(input Node) *Generate {
	placed := *n
	placed.Input, placed.Keep = input, IDs(input.Columns())
	return &placed
}
