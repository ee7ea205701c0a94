package logical

import (
	"fmt"
	"slices"

	"github.com/mbatch-engine/mbatch/internal/data/each"
	"github.com/mbatch-engine/mbatch/internal/data/words"
	"github.com/mbatch-engine/mbatch/internal/function/agg"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

// Over adds to each row functions of its partition. They read only columns of the input.
type Over struct {
	Input     Node
	Partition []expr.ColumnID
	Order     []SortKey
	Calls     []OverCall
	// Limit, if not 0, says that the one call is a rank, and that a filter above drops the rows ranked beyond it.
	Limit int64
}

// OverCall is a function of a row's place in its partition, or of a frame of rows around it.
type OverCall struct {
	Column
	// Function is row_number, rank, dense_rank, percent_rank, cume_dist, ntile, lag or nth_value; or "" for Aggregate.
	Function  string
	Aggregate *agg.Call
	Args      []expr.ColumnID // the aggregate's arguments, or the value and then lag's default
	// Number is how many rows lag looks back, or ahead if negative; nth_value's row, from 1; or ntile's buckets.
	Number      int64
	IgnoreNulls bool
	Start, End  FrameBound
	// Reach is the most microseconds by which a Start in a RANGE of time precedes its row.
	Reach int64
}

// FrameBound is one end of a frame: the partition's own if Unbounded, the row whose first sort key has the value
// in Column, or, if that is 0, the row Rows after the current one. Peers moves that to the edge of its ties.
type FrameBound struct {
	Unbounded bool
	Column    expr.ColumnID
	Rows      int64 // with a Column, only its sign counts
	Peers     bool
}

func (n *Over) Columns() []Column {
	return append(slices.Clip(n.Input.Columns()), each.Map(n.Calls, func(call OverCall) Column { return call.Column })...)
}

func (n *Over) Inputs() []Node { return []Node{n.Input} }

func (n *Over) WithInputs(inputs []Node) Node {
	return Edited(n, func(n *Over) { n.Input = inputs[0] })
}

func (n *Over) WithExprs(Rewrite) Node { return n }

func (n *Over) Reads() []expr.ColumnID {
	ids := append(slices.Clip(n.Partition), each.Map(n.Order, func(key SortKey) expr.ColumnID { return key.Column })...)
	for _, call := range n.Calls {
		ids = append(append(ids, call.Args...), call.Start.Column, call.End.Column)
	}
	return ids
}

func (n *Over) String() string {
	return "Over " + words.List(n.Calls, func(call OverCall) string { return call.Name }) + words.If(n.Limit > 0, fmt.Sprint(", up to ", n.Limit))
}

// RankFunctions are those that number the rows of a partition.
var RankFunctions = []string{"row_number", "rank", "dense_rank"}
