package logical

import (
	"fmt"

	"github.com/mbatch-engine/mbatch/internal/data/words"
)

// Scan reads a table.
type Scan struct {
	Table    *Table
	Output   []Column // one for each of Fields, then one for each of Metadata
	Fields   []int    // places in Table.Fields, in rising order
	Metadata []string // names in Table.Info.Metadata
}

func (n *Scan) Columns() []Column      { return n.Output }
func (*Scan) Inputs() []Node           { return nil }
func (n *Scan) WithInputs([]Node) Node { return new(*n) }
func (n *Scan) WithExprs(Rewrite) Node { return n }

func (n *Scan) String() string {
	return fmt.Sprintf("Scan %s%s%s: %s", words.If(n.Table.Info.Static, "static "), words.If(n.Table.Name != "", n.Table.Name+" "),
		n.Table.Info.Description, words.List(n.Output, ColumnName)+words.If(len(n.Output) == 0, "no columns"))
}
