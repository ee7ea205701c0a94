package logical

import (
	"context"
	"slices"
	"time"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/data/each"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

// Lookup adds to each row, as Result, an array of the rows that an asynchronous request finds for its Keys.
type Lookup struct {
	Input   Node
	Keys    []expr.ColumnID
	Result  Column
	Name    string
	Options connector.LookupOptions
	Open    func(ctx context.Context, zone *time.Location) (connector.Lookup, error)
	// EveryRow asks once for each row, whether its key is NULL or has been asked before.
	EveryRow bool
}

func (n *Lookup) Columns() []Column { return append(slices.Clip(n.Input.Columns()), n.Result) }
func (n *Lookup) Inputs() []Node    { return []Node{n.Input} }

func (n *Lookup) WithInputs(inputs []Node) Node {
	return Edited(n, func(n *Lookup) { n.Input = inputs[0] })
}

func (n *Lookup) WithExprs(Rewrite) Node { return n }

func (n *Lookup) Reads() []expr.ColumnID {
	return n.Keys
}

func (n *Lookup) String() string {
	return "Lookup in " + n.Name + " by " + NamesIn(n, n.Keys...)
}

// Rows returns the step that joins each row to what it found.
func (n *Lookup) Rows(keep []expr.ColumnID) *Generate {
	generated := each.Map(n.Result.Type.Elem.Fields, func(field types.Field) Column { return NewColumn(field.Name, field.Type) })
	return &Generate{Input: n, Rows: n.Result.Ref(), Keep: keep, Generated: generated}
}
