package logical

import (
	"github.com/mbatch-engine/mbatch/internal/data/each"
	"github.com/mbatch-engine/mbatch/internal/data/words"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

// Sort orders all the rows of an epoch. Only Project, Filter and Limit above it keep that order.
type Sort struct {
	Input Node
	Keys  []SortKey
}

// SortKey is one column of an ordering.
type SortKey struct {
	Column                 expr.ColumnID
	Descending, NullsFirst bool
}

func (n *Sort) Columns() []Column { return n.Input.Columns() }
func (n *Sort) Inputs() []Node    { return []Node{n.Input} }

func (n *Sort) WithInputs(inputs []Node) Node {
	return Edited(n, func(n *Sort) { n.Input = inputs[0] })
}

func (n *Sort) WithExprs(Rewrite) Node { return n }

func (n *Sort) Reads() []expr.ColumnID {
	return each.Map(n.Keys, func(key SortKey) expr.ColumnID { return key.Column })
}

func (n *Sort) String() string {
	return "Sort by " + words.List(n.Keys, func(key SortKey) string {
		return NamesIn(n, key.Column) + words.If(key.Descending, " DESC") +
			words.If(key.Descending && key.NullsFirst, " NULLS FIRST") + words.If(!key.Descending && !key.NullsFirst, " NULLS LAST")
	})
}
