package logical

import (
	"slices"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

// Upsert turns changes into the table that they make. A row replaces that of its key or, if Deleted is true in it,
// removes that. The output is the input without Deleted.
type Upsert struct {
	Input   Node
	Keys    []expr.ColumnID
	Deleted expr.ColumnID
	// Counted says that the Keys are all the data and not a primary key, so that equal rows add up.
	Counted bool
	// InOrder has the changes come out in the order in which they came in. Over a static input, which gives only
	// the final rows, their numbers in that order replace the last column instead.
	InOrder bool
	// Unavailable, if not 0, is the column debezium.Unavailable, which the output lacks too.
	// Origins then has the places in an event's row from which each column is made, with -1 for anything else.
	Unavailable expr.ColumnID
	Origins     map[expr.ColumnID][]int
}

func (n *Upsert) Columns() []Column {
	return slices.DeleteFunc(slices.Clone(n.Input.Columns()), func(column Column) bool { return column.ID == n.Deleted || column.ID == n.Unavailable })
}

func (n *Upsert) Inputs() []Node { return []Node{n.Input} }

func (n *Upsert) WithInputs(inputs []Node) Node {
	return Edited(n, func(n *Upsert) { n.Input = inputs[0] })
}

func (n *Upsert) WithExprs(Rewrite) Node { return n }

func (n *Upsert) String() string {
	return "Upsert by " + NamesIn(n, n.Keys...)
}

// Reads has all of the input, because the state must not depend on what is selected from it.
func (n *Upsert) Reads() []expr.ColumnID { return IDs(n.Input.Columns()) }
func (n *Upsert) Retracts() bool         { return IsStreaming(n) }

// InOrderOfArrival returns an optimized plan in which the rows of an Upsert come in the order of their last changes,
// and a column that tells them apart. If n has no Upsert under its stateless steps, the column is nil.
func InOrderOfArrival(n Node) (Node, *Column) {
	streaming := IsStreaming(n)
	return Thread(n, func(n Node) (Node, *Column) {
		upsert, ok := n.(*Upsert)
		if !ok || IsStreaming(n) != streaming {
			return nil, nil
		}
		keys := []*expr.Expr{expr.Literal(types.Int, int32(0))}
		for _, column := range n.Columns() {
			if slices.Contains(upsert.Keys, column.ID) && !column.Type.Contains(types.KindMap) {
				keys = append(keys, column.Ref())
			}
		}
		upsert = Edited(upsert, func(n *Upsert) { n.InOrder = true })
		if n = upsert; !streaming {
			var number *Column
			upsert.Input, number = Added(upsert.Input, "arrival", expr.Literal(types.BigInt, int64(0)))
			n = &Sort{Input: upsert, Keys: []SortKey{{Column: number.ID}}}
		}
		return Added(n, "row_key", Called("xxhash64", keys...))
	}, nil)
}
