package plan

import (
	"slices"

	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

// pushIntoJoin is pushFilters for a join. Since filters decide the watermark, it moves and infers what Spark does.
// So, as there, a condition on one side also runs on rows that have no match.
func pushIntoJoin(n *Join, conditions []*expr.Expr) Node {
	fence := slices.IndexFunc(conditions, isRandom)
	if fence >= 0 {
		return filtered(pushIntoJoin(n, conditions[:fence]), conditions[fence:])
	}
	if better, all := reordered(n, conditions); better != nil {
		return narrow(pushIntoJoin(better, all), n.Columns())
	}
	n = new(*n)
	columns := n.sides()
	n.Kind = narrowed(n.Kind, columns, conditions)
	var lowered [2][]*expr.Expr
	var on, held []*expr.Expr
	for _, e := range n.conjuncts() {
		if side := columns.of(e); side >= 0 && n.dropsUnmatched(side) && !isRandom(e) {
			lowered[side] = append(lowered[side], e)
		} else {
			on = append(on, e)
		}
	}
	for _, e := range conditions {
		switch side := columns.of(e); {
		case side >= 0 && !n.pads(side) && (side == leftSide || n.Temporal == nil):
			lowered[side] = append(lowered[side], e)
		case n.Kind == InnerJoin && n.Temporal == nil:
			on = append(on, e)
		default:
			held = append(held, e)
		}
	}
	inputs := n.Inputs()
	known := [2][]*expr.Expr{append(knownOf(n.Left), lowered[leftSide]...), append(knownOf(n.Right), lowered[rightSide]...)}
	for side, input := range inputs {
		if n.dropsUnmatched(side) {
			lowered[side] = append(lowered[side], without(inferred(columns, side, on, known[1-side]), known[side])...)
		}
		inputs[side] = pushFilters(input, lowered[side])
	}
	n.Left, n.Right, n.Condition = inputs[leftSide], inputs[rightSide], allOf(on)
	if moved := belowWatermark(n); moved != nil {
		return filtered(moved, held)
	}
	return filtered(n, held)
}

// dropsUnmatched reports whether a row of a side that matches nothing may as well not exist.
func (n *Join) dropsUnmatched(side int) bool {
	return !n.Kind.KeepsUnmatched(side) && (side == leftSide || n.Temporal == nil) // a version still ends the one before
}

// pads reports whether the join makes up NULLs for the columns of a side.
func (n *Join) pads(side int) bool { return n.Kind.Pairs() && n.Kind.KeepsUnmatched(1-side) }

// narrowed returns the kind of an outer join without the padded rows that the conditions on its output drop anyway.
func narrowed(kind JoinKind, columns sides, conditions []*expr.Expr) JoinKind {
	var required [2]bool
	for _, e := range conditions {
		for _, test := range requiredNotNull(e) {
			if side := columns.of(test); side >= 0 {
				required[side] = true
			}
		}
	}
	if kind == FullJoin && required[leftSide] {
		kind = LeftJoin
	} else if kind == FullJoin && required[rightSide] {
		kind = RightJoin
	}
	if kind == LeftJoin && required[rightSide] || kind == RightJoin && required[leftSide] {
		return InnerJoin
	}
	return kind
}

// requiredNotNull returns a test of each column whose NULL keeps a whole condition from being true.
func requiredNotNull(condition *expr.Expr) []*expr.Expr {
	if condition.Calls("isnotnull") {
		condition = condition.Args[0]
	}
	return impliedNotNull(condition, 0)
}

// inferred returns what a side's row must satisfy to have a match: its columns in the condition are not NULL,
// and a column that equals one of the other side has what is known of that.
func inferred(columns sides, side int, on, knownOfOther []*expr.Expr) (tests []*expr.Expr) {
	twins := map[expr.ColumnID]*expr.Expr{}
	for _, e := range on {
		for _, test := range requiredNotNull(e) {
			if columns.of(test) == side {
				tests = append(tests, test)
			}
		}
		operands, ok := columns.equated(e)
		if own, other := operands[side], operands[1-side]; ok && e.Calls("=") && own.Op == expr.OpColumn &&
			other.Op == expr.OpColumn && !own.Type.IsFloating() && !own.Type.IsNested() { // 0.0 equals -0.0, but is not the same
			twins[other.Column] = own
		}
	}
	for _, e := range knownOfOther {
		if e = substitute(e, twins); columns.of(e) == side && !e.Any(isSubquery) {
			if !e.CannotFail() {
				e = expr.TrueOnError(e)
			}
			tests = append(tests, e)
		}
	}
	return tests
}

func isSubquery(e *expr.Expr) bool { return subqueryOf(e) != nil }

// knownOf returns conditions that hold for every row of n, because filters below it say so.
func knownOf(n Node) (known []*expr.Expr) {
	switch n := n.(type) {
	case *Filter:
		return append(knownOf(n.Input), slices.DeleteFunc(n.Condition.Conjuncts(), isRandom)...)
	case *Watermark, *Window, *Deduplicate:
		return knownOf(n.Inputs()[0])
	case *Project:
		aliases := map[expr.ColumnID]*expr.Expr{}
		for _, item := range n.Items {
			if item.Expr.Op == expr.OpColumn && aliases[item.Expr.Column] == nil {
				aliases[item.Expr.Column] = item.Ref()
			}
		}
		for _, e := range knownOf(n.Input) {
			if !slices.ContainsFunc(e.Columns(), func(id expr.ColumnID) bool { return aliases[id] == nil }) {
				known = append(known, substitute(e, aliases))
			}
		}
	}
	return known
}

// unknownOf returns those conditions that filters below n have not made sure of.
func unknownOf(n Node, conditions []*expr.Expr) []*expr.Expr { return without(conditions, knownOf(n)) }

// without returns the conditions that are not among the known ones, each once.
func without(conditions, known []*expr.Expr) (rest []*expr.Expr) {
	for _, e := range conditions {
		if isRandom(e) || !slices.ContainsFunc(known, e.Equal) && !slices.ContainsFunc(rest, e.Equal) {
			rest = append(rest, e)
		}
	}
	return rest
}

// reordered returns a chain of inner joins in an order in which a condition links each input to those before it,
// where that can be, and all of its conditions. It returns nil if the chain is in such an order already.
func reordered(n *Join, conditions []*expr.Expr) (*Join, []*expr.Expr) {
	var inputs []Node
	var first Node = n
	for join, ok := n, true; ok && join.Kind == InnerJoin && join.Temporal == nil; join, ok = first.(*Join) {
		first, inputs = join.Left, append(inputs, join.Right)
		conditions = append(join.conjuncts(), conditions...)
	}
	if len(inputs) < 2 || slices.ContainsFunc(conditions, isRandom) {
		return nil, nil
	}
	slices.Reverse(inputs)
	var chain *Join
	moved := false
	for ; len(inputs) > 0; first = chain {
		next := max(0, slices.IndexFunc(inputs, func(input Node) bool { return linked(first, input, conditions) }))
		chain, moved = &Join{Kind: InnerJoin, Left: first, Right: inputs[next]}, moved || next > 0
		inputs = slices.Delete(inputs, next, next+1)
	}
	if !moved {
		return nil, nil
	}
	return chain, conditions
}

// linked reports whether a condition reads both inputs and nothing else.
func linked(left, right Node, conditions []*expr.Expr) bool {
	join := &Join{Kind: InnerJoin, Left: left, Right: right}
	columns, both := join.sides(), setOf(IDs(join.Columns()))
	return slices.ContainsFunc(conditions, func(e *expr.Expr) bool {
		return both.covers(e) && columns[leftSide].firstRead(e) != nil && columns[rightSide].firstRead(e) != nil
	})
}

// belowWatermark returns a join that stands for a condition, as such below a watermark that the condition could pass.
// It returns nil if there is none.
func belowWatermark(n *Join) Node {
	if !n.ofSubquery || n.Kind != SemiJoin && n.Kind != AntiJoin || IsStreaming(n.Right) || slices.ContainsFunc(exprsOf(n), isRandom) {
		return nil
	}
	var definitions map[expr.ColumnID]*expr.Expr
	switch left := n.Left.(type) {
	case *Watermark:
		if (idSet{left.Column: true}).firstReadBy(exprsOf(n)) != nil {
			return nil
		}
	case *Project:
		if definitions = definitionsOf(left.Items); hasRandomItem(left) {
			return nil
		}
	case *Filter:
	default:
		return nil
	}
	moved := edited(n, func(moved *Join) { moved.Left, moved.unread = n.Left.Inputs()[0], nil })
	lower := moved.withCondition(func(e *expr.Expr) *expr.Expr { return substitute(e, definitions) })
	if !is[*Watermark](n.Left) {
		if lower = belowWatermark(lower.(*Join)); lower == nil {
			return nil
		}
	}
	return narrow(withInputs(n.Left, []Node{lower}), n.Columns())
}
