package logical

import (
	"math"
	"slices"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/data/datetime"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

// JoinTime is the time bound of a join of two streams. Lengths are in microseconds.
type JoinTime struct {
	// Of has each side's time: a timestamp, or a window by its end.
	Of [2]Column
	// Low and High bound the right time less the left. They are math.MinInt64 and math.MaxInt64 for no bound.
	Low, High int64
	// Evicts says that a side's row can match only late rows once the watermark reaches its time plus Hold.
	Evicts [2]bool
	Hold   [2]int64
}

// Lag returns how far the watermark of the join's output trails that of its inputs.
func (t *JoinTime) Lag() (lag int64) {
	for side, column := range t.Of {
		if t.Evicts[side] && column.EventTime {
			lag = max(lag, t.Hold[side])
		}
	}
	return lag
}

// timeOf returns the join's time bound, and the residual conditions that the bound does not make sure of.
// A join has none if it would have to pad rows that are never evicted: it pads them at once, and takes that back.
func (n *Join) timeOf(p *JoinParts, nullSafe []bool, residual []*expr.Expr) (*JoinTime, []*expr.Expr) {
	if n.Temporal != nil {
		left, right := n.Left.Columns(), n.Right.Columns()
		of := [2]Column{left[IndexOf(left, n.Temporal.At)], right[IndexOf(right, n.Temporal.Since)]}
		return &JoinTime{Of: of, Evicts: [2]bool{Left: true}}, residual
	}
	for i, left := range p.Keys[Left] {
		if right := p.Keys[Right][i]; !nullSafe[i] && (left.EventTime || right.EventTime) {
			return &JoinTime{Of: [2]Column{left, right}, Evicts: [2]bool{true, true}}, residual
		}
	}
	var best *JoinTime
	rest, bestScore := residual, 0
	for _, e := range residual {
		if bound, ok := n.boundOf(e); ok {
			t, others := n.timeBetween(bound.of, residual)
			if score := n.score(t); score > bestScore {
				best, rest, bestScore = t, others, score
			}
		}
	}
	return best, rest
}

// score ranks a bound by how much it evicts. It is 0 for one that the join cannot use.
func (n *Join) score(t *JoinTime) int {
	score := 1
	for side, evicts := range t.Evicts {
		if evicts {
			score++
		} else if n.Kind.KeepsUnmatched(side) {
			return 0
		}
	}
	return score
}

// timeBound says that the time of one side is at most, or else less than, that of the other plus a length.
type timeBound struct {
	of     [2]Column
	lesser int // the side
	length int64
	strict bool
	// slack is how far off the length may be: days are added on the wall clock, which some zones move.
	slack int64
}

const (
	milli      = 1000
	clockShift = 3 * 3600 * 1000 * milli
	// longestBound keeps sums of lengths far from overflow.
	longestBound = 1 << 56
)

// timeBetween gathers the conditions that bound two columns, and returns those that still have to be tested.
func (n *Join) timeBetween(of [2]Column, conditions []*expr.Expr) (t *JoinTime, rest []*expr.Expr) {
	t = &JoinTime{Of: of, Low: math.MinInt64, High: math.MaxInt64}
	for _, e := range conditions {
		bound, ok := n.boundOf(e)
		if ok = ok && bound.of[Left].ID == of[Left].ID && bound.of[Right].ID == of[Right].ID; ok {
			t.add(bound)
		}
		if !ok || bound.slack > 0 {
			rest = append(rest, e)
		}
	}
	return t, rest
}

func (t *JoinTime) add(bound timeBound) {
	// Spark holds a row for whole milliseconds, one more if the bound is inclusive, and by the loosest bound.
	most, hold := bound.length+bound.slack, -datetime.FloorDiv(-bound.length, milli)*milli
	if bound.strict {
		most--
	} else {
		hold += milli
	}
	if bound.lesser == Right {
		t.High = min(t.High, most)
	} else {
		t.Low = max(t.Low, -most)
	}
	if held := 1 - bound.lesser; t.Of[bound.lesser].EventTime && (!t.Evicts[held] || hold > t.Hold[held]) {
		t.Evicts[held], t.Hold[held] = true, hold
	}
}

// boundOf reads a comparison of a timestamp of each side, to which constant intervals may be added.
func (n *Join) boundOf(e *expr.Expr) (bound timeBound, ok bool) {
	if !slices.ContainsFunc([]string{"<", "<=", ">", ">="}, e.Calls) {
		return bound, false
	}
	lesser, greater := e.Args[0], e.Args[1]
	if e.Name[0] == '>' {
		lesser, greater = greater, lesser
	}
	bound.strict = len(e.Name) == 1
	ids := [2]expr.ColumnID{bound.shifted(lesser, -1), bound.shifted(greater, 1)}
	left, right := n.Left.Columns(), n.Right.Columns()
	if IndexOf(left, ids[0]) < 0 {
		bound.lesser, ids[0], ids[1] = Right, ids[1], ids[0]
	}
	if IndexOf(left, ids[0]) < 0 || IndexOf(right, ids[1]) < 0 {
		return bound, false
	}
	bound.of = [2]Column{left[IndexOf(left, ids[0])], right[IndexOf(right, ids[1])]}
	return bound, true
}

// shifted returns the timestamp column that e moves by constants, or 0, and adds those to the length with a sign.
func (b *timeBound) shifted(e *expr.Expr, sign int64) expr.ColumnID {
	for e.Type.Kind == types.KindTimestamp && (e.Calls("+") || e.Calls("-")) {
		length, ok := e.Args[1].Value.(int64)
		if !ok || e.Args[1].Op != expr.OpLiteral || length > longestBound || length < -longestBound {
			return 0
		}
		if e.Calls("-") {
			length = -length
		}
		if b.length += sign * length; max(b.length, -b.length) > longestBound {
			return 0
		}
		if max(length, -length) >= datetime.Day {
			b.slack += clockShift
		}
		e = e.Args[0]
	}
	if e.Op != expr.OpColumn || e.Type.Kind != types.KindTimestamp {
		return 0
	}
	return e.Column
}

// Retracts reports whether the join emits deletes though its inputs have none.
func (n *Join) Retracts() bool {
	return (n.Kind.KeepsUnmatched(Left) || n.Kind.KeepsUnmatched(Right)) && n.OfStreams() && n.Split(true).Time == nil
}

// GetsDeletes reports whether an input of the join may take rows back.
func (n *Join) GetsDeletes(mode connector.OutputMode) bool {
	return mode == connector.Changelog && slices.ContainsFunc(n.Inputs(), Retracts)
}
