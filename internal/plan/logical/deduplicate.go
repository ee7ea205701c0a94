package logical

import (
	"slices"

	"github.com/mbatch-engine/mbatch/internal/data/words"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

// Deduplicate keeps the first row of each key.
type Deduplicate struct {
	Input           Node
	Keys            []expr.ColumnID
	WithinWatermark bool
}

func (n *Deduplicate) Columns() []Column { return n.Input.Columns() }
func (n *Deduplicate) Inputs() []Node    { return []Node{n.Input} }

func (n *Deduplicate) WithInputs(inputs []Node) Node {
	return Edited(n, func(n *Deduplicate) { n.Input = inputs[0] })
}

func (n *Deduplicate) WithExprs(Rewrite) Node { return n }

func (n *Deduplicate) Reads() []expr.ColumnID {
	if time := EventTimeOf(n.Input.Columns()); time != nil { // it says which rows are late, even if it is no key
		return append(slices.Clip(n.Keys), time.ID)
	}
	return n.Keys
}

func (n *Deduplicate) String() string {
	return "Deduplicate by " + NamesIn(n, n.Keys...) + words.If(n.WithinWatermark, " within the watermark")
}

// EvictedBy returns the column by which the watermark removes keys, or nil.
func (n *Deduplicate) EvictedBy() *Column {
	if n.WithinWatermark {
		return EventTimeOf(n.Columns())
	}
	return EventTimeOf(Keep(n.Columns(), n.Columns(), SetOf(n.Keys)))
}
