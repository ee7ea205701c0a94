package plan

import (
	"math"
	"slices"
	"time"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/data/types"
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

func (n *Over) Inputs() []Node { return []Node{n.Input} }

func (n *Over) Columns() []Column {
	return append(slices.Clip(n.Input.Columns()), mapped(n.Calls, func(call OverCall) Column { return call.Column })...)
}

// reads returns the input columns that the calls depend on.
func (n *Over) reads() []expr.ColumnID {
	ids := append(slices.Clip(n.Partition), mapped(n.Order, func(key SortKey) expr.ColumnID { return key.Column })...)
	for _, call := range n.Calls {
		ids = append(append(ids, call.Args...), call.Start.Column, call.End.Column)
	}
	return ids
}

var rankFunctions = []string{"row_number", "rank", "dense_rank"}

// withLimit returns n with the Limit that one of the conditions on its output sets.
func (n *Over) withLimit(conditions []*expr.Expr) *Over {
	if len(n.Calls) != 1 || !slices.Contains(rankFunctions, n.Calls[0].Function) {
		return n
	}
	isRank := func(e *expr.Expr) bool {
		return e.Column == n.Calls[0].ID || e.Calls("cast") && e.Args[0].Column == n.Calls[0].ID
	}
	for _, e := range conditions {
		var bound *expr.Expr
		switch {
		case (e.Calls("<") || e.Calls("<=") || e.Calls("=")) && isRank(e.Args[0]):
			bound = e.Args[1]
		case (e.Calls(">") || e.Calls(">=") || e.Calls("=")) && isRank(e.Args[1]):
			bound = e.Args[0]
		case e.Calls("between") && isRank(e.Args[0]):
			bound = e.Args[2]
		default:
			continue
		}
		if limit, ok := wholeConstant(bound); ok {
			if e.Calls("<") || e.Calls(">") {
				limit--
			}
			return edited(n, func(n *Over) { n.Limit = min(max(limit, 1), math.MaxInt32) })
		}
	}
	return n
}

func wholeConstant(e *expr.Expr) (int64, bool) {
	if e.Op != expr.OpLiteral || !e.Type.IsIntegral() {
		return 0, false
	}
	wide, err := expr.Env{}.Cast(e, types.BigInt)
	if err != nil {
		return 0, false
	}
	value, ok := wide.Value.(int64)
	return value, ok
}

// OverStrategy is how an Over runs.
type OverStrategy int

// The strategies.
const (
	Unsupported   OverStrategy = iota
	WholeEpoch                 // every epoch brings whole partitions
	RankOnClose                // the first rows of a partition are emitted when the watermark closes it
	RankOnChange               // they are emitted as they change, and taken back
	InOrderOfTime              // a row is emitted when the watermark reaches it
)

// Strategy returns how an optimized Over runs in an output mode.
func (n *Over) Strategy(mode connector.OutputMode) OverStrategy {
	changing := mode == connector.Changelog && Retracts(n.Input)
	switch {
	case !IsStreaming(n) || mode == connector.Complete && aggregatesStream(n):
		return WholeEpoch
	case n.Limit > 0 && !changing && n.ClosingTime() != nil:
		return RankOnClose
	case n.Limit > 0 && (mode == connector.Changelog || n.obstacle() != nil):
		return RankOnChange
	case !changing && n.obstacle() == nil:
		return InOrderOfTime
	default:
		return Unsupported
	}
}

// ClosingTime returns the event time at which a row's partition is complete, or nil if none ever is.
func (n *Over) ClosingTime() *expr.Expr {
	input := n.Input.Columns()
	for _, id := range n.Partition {
		column := input[IndexOf(input, id)]
		if column.EventTime {
			return column.Ref()
		}
		if untilEnd, ok := edgeOfWindow(n.Input, column.Ref()); ok {
			end, _ := expr.Env{Zone: time.UTC}.Call("+", column.Ref(), expr.Literal(types.DayTime, untilEnd))
			return end
		}
	}
	return nil
}

// edgeOfWindow reports whether e, over the output of n, is the start or end of a window of event time,
// and how long before that window's end.
func edgeOfWindow(n Node, e *expr.Expr) (untilEnd int64, ok bool) {
	if e.Op == expr.OpColumn {
		input, definition := definitionOf(n, e)
		if definition == nil {
			return 0, false
		}
		return edgeOfWindow(input, definition)
	}
	if !e.Calls(".") || e.Args[0].Op != expr.OpColumn || !n.Columns()[IndexOf(n.Columns(), e.Args[0].Column)].EventTime {
		return 0, false
	}
	field, _ := e.Args[1].Value.(string)
	for window := e.Args[0]; window != nil && window.Op == expr.OpColumn && field == "start"; n, window = definitionOf(n, window) {
		if made, ok := n.(*Window); ok && made.Window.ID == window.Column {
			return made.Size, true
		}
	}
	return 0, field == "end"
}

// definitionOf returns what a column of n is over one of n's inputs, and that input; or nil if n makes it in another way.
func definitionOf(n Node, column *expr.Expr) (Node, *expr.Expr) {
	place := IndexOf(n.Columns(), column.Column)
	switch n := n.(type) {
	case *Project:
		return n.Input, n.Items[place].Expr
	case *Aggregate:
		if place < len(n.Keys) {
			return n.Input, n.Keys[place].Expr
		}
	}
	if len(n.Inputs()) == 1 && IndexOf(n.Inputs()[0].Columns(), column.Column) >= 0 {
		return n.Inputs()[0], column
	}
	return nil, nil
}
