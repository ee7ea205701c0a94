package plan

import (
	"math"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/data/datetime"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

// Reach returns how many microseconds past a row's event time the watermark has to go, for all that the row gives
// to be emitted. For a timer, or a gap that depends on the row, it allows a day.
func Reach(n Node, mode connector.OutputMode) (reach int64) {
	for _, input := range n.Inputs() {
		reach = max(reach, Reach(input, mode))
	}
	var own int64
	switch n := n.(type) {
	case *Window:
		own = n.Size
	case *GroupState:
		own = datetime.Day
	case *Aggregate:
		if n.Session {
			own = sessionGap(n.Input, n.Keys[0].Expr)
		}
	case *Join:
		if t := n.Parts(mode).Time; t != nil && n.OfStreams() {
			for side, evicts := range t.Evicts {
				if evicts {
					own = max(own, t.Hold[side])
				}
			}
		}
	}
	return min(reach+min(own, math.MaxInt64/4), math.MaxInt64/4)
}

// sessionGap returns the gap of the sessions that e, over the output of n, makes.
func sessionGap(n Node, e *expr.Expr) int64 {
	for e != nil && e.Op == expr.OpColumn {
		n, e = definitionOf(n, e)
	}
	if e != nil && e.Calls("session_window") {
		if gap, ok := longestSpan(e.Args[1]); ok {
			return gap
		}
	}
	return datetime.Day
}

// longestSpan returns the most microseconds that a constant interval, or the text of one, can stand for.
func longestSpan(e *expr.Expr) (int64, bool) {
	const month = 31*datetime.Day + datetime.Hour // in which the clocks go back
	switch value := e.Value.(type) {
	case string:
		span, ok := datetime.ParseSpan(value)
		return int64(span.Months)*month + span.Micros, ok
	case int32:
		return int64(value) * month, e.Type.IsInterval()
	case int64:
		return value, e.Type.IsInterval()
	default:
		return 0, false
	}
}
