package logical

import (
	"fmt"
	"slices"
	"time"

	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

// Watermark passes its input on, with Column marked as the event time, and tracks that column's largest value.
type Watermark struct {
	Input  Node
	Column expr.ColumnID
	Delay  time.Duration

	// Optimize sets these, for the tables' TimeOptions.
	RecordTime expr.ColumnID // or 0
	MaxAhead   time.Duration // if not 0, an event time so far past the RecordTime or the clock does not count
	Row        []Column      // the table's own columns, if its late rows are kept
}

func (n *Watermark) Columns() []Column {
	columns := slices.Clone(n.Input.Columns())
	for i := range columns {
		columns[i].EventTime, columns[i].Delay = false, 0
		if columns[i].ID == n.Column {
			columns[i].EventTime, columns[i].Delay = true, n.Delay
		}
	}
	return columns
}

func (n *Watermark) Inputs() []Node { return []Node{n.Input} }

func (n *Watermark) WithInputs(inputs []Node) Node {
	return Edited(n, func(n *Watermark) { n.Input = inputs[0] })
}

func (n *Watermark) WithExprs(Rewrite) Node { return n }

func (n *Watermark) Reads() []expr.ColumnID {
	return append(IDs(n.Row), n.Column, n.RecordTime)
}

func (n *Watermark) String() string {
	return fmt.Sprintf("Watermark %s - %s", NamesIn(n, n.Column), n.Delay)
}
