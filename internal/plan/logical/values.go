package logical

import (
	"fmt"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/data/words"
)

// Values is a static table of constants. A SELECT with no FROM reads one row of no columns.
type Values struct {
	Output []Column
	Rows   *vec.Batch
}

func (n *Values) Columns() []Column      { return n.Output }
func (*Values) Inputs() []Node           { return nil }
func (n *Values) WithInputs([]Node) Node { return new(*n) }
func (n *Values) WithExprs(Rewrite) Node { return n }

func (n *Values) String() string {
	return fmt.Sprintf("Values (%s) x %d", words.List(n.Output, ColumnName), n.Rows.Len)
}

// NoRows returns a static plan with the columns of n, and no rows.
func NoRows(n Node) Node {
	return &Values{Output: n.Columns(), Rows: vec.NewBatch(types.Of(Fields(n.Columns())))}
}
