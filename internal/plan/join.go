package plan

import (
	"slices"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

// JoinKind says which rows a join emits.
type JoinKind string

// The kinds of join.
const (
	InnerJoin JoinKind = "inner"
	LeftJoin  JoinKind = "left"
	RightJoin JoinKind = "right"
	FullJoin  JoinKind = "full"
	SemiJoin  JoinKind = "semi"
	AntiJoin  JoinKind = "anti"
	// MarkJoin emits each left row once, and says in a column whether it has a match.
	MarkJoin JoinKind = "mark"
	// SingleJoin is a left join in which a second match is an error.
	SingleJoin JoinKind = "single"
)

// The places of a join's sides in arrays.
const (
	leftSide = iota
	rightSide
)

// Pairs reports whether the join emits pairs of rows, and not only left rows.
func (k JoinKind) Pairs() bool { return k != SemiJoin && k != AntiJoin && k != MarkJoin }

// KeepsUnmatched reports whether the join emits the rows of a side, 0 or 1, that have no match.
func (k JoinKind) KeepsUnmatched(side int) bool {
	if side == rightSide {
		return k == RightJoin || k == FullJoin
	}
	return k != InnerJoin && k != RightJoin && k != SemiJoin
}

// Join matches the rows of two inputs. Its output is the left columns, and then the right ones or the Mark.
type Join struct {
	Kind        JoinKind
	Left, Right Node
	Condition   *expr.Expr // nil if every pair matches
	Mark        Column     // of a MarkJoin
	Temporal    *Temporal

	unread     idSet // columns that the output leaves out
	ofSubquery bool

	written *expr.Expr // as for Filter
}

// Temporal says that the right rows are versions, of which a left row meets only the one that holds at its time.
type Temporal struct {
	At    expr.ColumnID   // the left row's time
	Since expr.ColumnID   // when a version begins to hold
	Key   []expr.ColumnID // what it is a version of
}

func (n *Join) Inputs() []Node { return []Node{n.Left, n.Right} }

func (n *Join) Columns() []Column {
	columns := slices.Clone(n.Left.Columns())
	if n.Kind == MarkJoin {
		columns = append(columns, n.Mark)
	} else if n.Kind.Pairs() {
		for _, column := range n.Right.Columns() {
			if n.Temporal != nil { // a version may be of any age
				column.EventTime, column.Delay = false, 0
			}
			columns = append(columns, column)
		}
	}
	return slices.DeleteFunc(columns, func(column Column) bool { return n.unread[column.ID] })
}

// OfStreams reports whether both inputs are streams, so that the join keeps state.
func (n *Join) OfStreams() bool { return IsStreaming(n.Left) && IsStreaming(n.Right) }

func (n *Join) conjuncts() []*expr.Expr {
	if n.Condition == nil {
		return nil
	}
	return slices.DeleteFunc(n.Condition.Conjuncts(), func(e *expr.Expr) bool { return e.Value == true })
}

func allOf(conditions []*expr.Expr) *expr.Expr {
	if len(conditions) == 0 {
		return nil
	}
	return expr.And(conditions)
}

// called binds a call whose types are known to fit.
func called(name string, args ...*expr.Expr) *expr.Expr {
	e, err := expr.Env{}.Call(name, args...)
	if err != nil {
		panic(err)
	}
	return e
}

// sides is the columns of a join's two inputs.
type sides [2]idSet

func (n *Join) sides() sides {
	return sides{setOf(IDs(n.Left.Columns())), setOf(IDs(n.Right.Columns()))}
}

// of returns the side that has all the columns that e reads, or -1 if neither has or it reads none.
func (s sides) of(e *expr.Expr) int {
	if len(e.Columns()) == 0 {
		return -1
	}
	return slices.IndexFunc(s[:], func(side idSet) bool { return side.covers(e) })
}

// equated returns the left and the right operand of an equality between the two sides.
func (s sides) equated(e *expr.Expr) (operands [2]*expr.Expr, ok bool) {
	if !e.Calls("=") && !e.Calls("<=>") || !e.Args[0].Type.Equal(e.Args[1].Type) {
		return operands, false
	}
	first, second := s.of(e.Args[0]), s.of(e.Args[1])
	if first < 0 || second < 0 || first == second {
		return operands, false
	}
	operands[first], operands[second] = e.Args[0], e.Args[1]
	return operands, true
}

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
	return n.parts(n.OfStreams() && !n.GetsDeletes(mode))
}

func (n *Join) parts(timed bool) JoinParts {
	var keys, eligible, present [2][]*expr.Expr
	var nullSafe []bool
	var residual []*expr.Expr
	columns := n.sides()
	for _, e := range n.conjuncts() {
		operands, isKey := columns.equated(e)
		switch side := columns.of(e); {
		case isKey && n.Temporal.admitsKey(operands[rightSide], keys[rightSide]):
			keys[leftSide], keys[rightSide] = append(keys[leftSide], operands[leftSide]), append(keys[rightSide], operands[rightSide])
			nullSafe = append(nullSafe, e.Calls("<=>"))
		case side == leftSide || side == rightSide && n.Temporal == nil:
			eligible[side] = append(eligible[side], e)
		default:
			residual = append(residual, e)
		}
	}
	var p JoinParts
	for side, input := range n.Inputs() {
		input, ids := materialize(input, keys[side])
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
			p.HasKeys[side] = allOf(unknownOf(p.Inputs[side], present[side]))
		} else {
			eligible[side] = append(eligible[side], present[side]...)
		}
		if p.Time != nil {
			eligible[side] = append(eligible[side], expr.IsNotNull(p.Time.Of[side].Ref()))
		}
		p.Eligible[side] = allOf(unknownOf(p.Inputs[side], eligible[side]))
	}
	p.Residual = allOf(residual)
	return p
}

// admitsKey reports whether an expression of the right side can be a key beside those so far.
// Versions are kept by their primary key and nothing else. With no versions, any can.
func (t *Temporal) admitsKey(e *expr.Expr, keys []*expr.Expr) bool {
	return t == nil || slices.Contains(t.Key, widenedColumn(e)) &&
		!slices.ContainsFunc(keys, func(key *expr.Expr) bool { return widenedColumn(key) == widenedColumn(e) })
}

// widenedColumn returns the column that e is, perhaps as a wider integer, or 0.
func widenedColumn(e *expr.Expr) expr.ColumnID {
	if e.Calls("cast") && e.Type.IsIntegral() && e.Args[0].Type.IsIntegral() {
		e = e.Args[0]
	}
	if e.Op != expr.OpColumn {
		return 0
	}
	return e.Column
}

// pruneJoin returns a copy of n that emits only the needed columns, of inputs that have only those that it reads.
func pruneJoin(n *Join, needed idSet) Node {
	reads := readsOf(n, needed)
	if n.Temporal != nil {
		reads[n.Temporal.At], reads[n.Temporal.Since] = true, true
	}
	pruned := withInputs(n, mapped(n.Inputs(), func(input Node) Node {
		input = prune(input, reads)
		return narrow(input, keep(input.Columns(), input.Columns(), reads))
	})).(*Join)
	pruned.unread = nil
	unread := idSet{}
	for _, column := range pruned.Columns() {
		unread[column.ID] = !needed[column.ID]
	}
	pruned.unread = unread
	return pruned
}

// threadJoin hands a column up through a join of a stream to a static table. See thread.
func threadJoin(n *Join, threadInput func(Node) (Node, *Column)) (Node, *Column) {
	inputs := n.Inputs()
	if side := slices.IndexFunc(inputs, IsStreaming); side >= 0 && !n.OfStreams() {
		var column *Column
		if inputs[side], column = threadInput(inputs[side]); column != nil {
			return withInputs(n, inputs), column
		}
	}
	return n, nil
}

var alwaysTrue = expr.Literal(types.Boolean, true)
