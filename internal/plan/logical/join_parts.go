package logical

import (
	"slices"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

// JoinParts is a join's condition, taken apart to be run. Its arrays have the left side and then the right.
type JoinParts struct {
	// Inputs are the join's, with a column for each key.
	Inputs [2]Node
	// Keys must be equal, and NULL equals NULL. Where it should not, Eligible or HasKeys rules the row out.
	Keys [2][]Column
	// Eligible, if set, is what a row must satisfy to have any match.
	Eligible [2]*expr.Expr
	// HasKeys, if set, is false for a row with a NULL key. As in Spark, that is padded only when it is evicted.
	HasKeys [2]*expr.Expr
	// Residual, if set, is what else a pair must satisfy.
	Residual *expr.Expr
	// Time, if set, bounds how far apart the times of two matching rows of streams are.
	Time *JoinTime
}

// Parts takes the join's condition apart.
func (n *Join) Parts(mode connector.OutputMode) JoinParts {
	return n.Split(n.OfStreams() && !n.GetsDeletes(mode))
}

func (n *Join) Split(timed bool) JoinParts {
	var keys, eligible, present [2][]*expr.Expr
	var nullSafe []bool
	var residual []*expr.Expr
	columns := n.Sides()
	for _, e := range n.Conjuncts() {
		operands, isKey := columns.Equated(e)
		switch side := columns.Of(e); {
		case isKey && n.Temporal.admitsKey(operands[Right], keys[Right]):
			keys[Left], keys[Right] = append(keys[Left], operands[Left]), append(keys[Right], operands[Right])
			nullSafe = append(nullSafe, e.Calls("<=>"))
		case side == Left || side == Right && n.Temporal == nil:
			eligible[side] = append(eligible[side], e)
		default:
			residual = append(residual, e)
		}
	}
	var p JoinParts
	for side, input := range n.Inputs() {
		input, ids := Materialize(input, keys[side])
		p.Inputs[side] = input
		for i, id := range ids {
			key := input.Columns()[IndexOf(input.Columns(), id)]
			if p.Keys[side] = append(p.Keys[side], key); !nullSafe[i] {
				present[side] = append(present[side], expr.IsNotNull(key.Ref()))
			}
		}
	}
	if timed {
		p.Time, residual = n.timeOf(&p, nullSafe, residual)
	}
	for side := range eligible {
		if p.Time != nil && n.Kind.KeepsUnmatched(side) && n.Temporal == nil {
			p.HasKeys[side] = AllOf(unknownOf(p.Inputs[side], present[side]))
		} else {
			eligible[side] = append(eligible[side], present[side]...)
		}
		if p.Time != nil {
			eligible[side] = append(eligible[side], expr.IsNotNull(p.Time.Of[side].Ref()))
		}
		p.Eligible[side] = AllOf(unknownOf(p.Inputs[side], eligible[side]))
	}
	p.Residual = AllOf(residual)
	return p
}

// admitsKey reports whether an expression of the right side can be a key beside those so far.
// Versions are kept by their primary key and nothing else. With no versions, any can.
func (t *Temporal) admitsKey(e *expr.Expr, keys []*expr.Expr) bool {
	return t == nil || slices.Contains(t.Key, WidenedColumn(e)) &&
		!slices.ContainsFunc(keys, func(key *expr.Expr) bool { return WidenedColumn(key) == WidenedColumn(e) })
}

// WidenedColumn returns the column that e is, perhaps as a wider integer, or 0.
func WidenedColumn(e *expr.Expr) expr.ColumnID {
	if e.Calls("cast") && e.Type.IsIntegral() && e.Args[0].Type.IsIntegral() {
		e = e.Args[0]
	}
	if e.Op != expr.OpColumn {
		return 0
	}
	return e.Column
}
