package optimizer

import (
	"slices"

	"github.com/mbatch-engine/mbatch/internal/data/each"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
	"github.com/mbatch-engine/mbatch/internal/plan/logical"
)

// factored returns the conditions of n, with what stands in every branch of an OR as a condition of its own,
// where it can be a join's key. A join of streams is left as written, because checkpoints hold its rows by their keys.
func factored(n logical.Node, conditions []*expr.Expr) []*expr.Expr {
	all := slices.Concat(each.Map(conditions, factor)...)
	if !slices.Equal(all, conditions) && logical.Contains(n, isJoinOfStreams) {
		return conditions
	}
	return all
}

func isJoinOfStreams(n logical.Node) bool {
	join, ok := n.(*logical.Join)
	return ok && join.OfStreams()
}

// factor makes (a AND b) OR (a AND c) into a and b OR c. A part that can fail stays behind its guards.
func factor(e *expr.Expr) []*expr.Expr {
	if !e.Calls("or") || e.IsRandom() || logical.IsLarge(e) {
		return []*expr.Expr{e}
	}
	left, right := slices.Concat(each.Map(e.Args[0].Conjuncts(), factor)...), slices.Concat(each.Map(e.Args[1].Conjuncts(), factor)...)
	common := slices.DeleteFunc(slices.Clone(left), func(part *expr.Expr) bool { return !slices.ContainsFunc(right, part.Equal) })
	if len(common) == 0 {
		return []*expr.Expr{e}
	} else if !e.CannotFail() {
		return append(each.Map(common, harmless), e)
	}
	isCommon := func(part *expr.Expr) bool { return slices.ContainsFunc(common, part.Equal) }
	if left, right = slices.DeleteFunc(left, isCommon), slices.DeleteFunc(right, isCommon); len(left) == 0 || len(right) == 0 {
		return common
	}
	return append(common, logical.Called("or", expr.And(left), expr.And(right)))
}

func harmless(e *expr.Expr) *expr.Expr {
	if e.CannotFail() {
		return e
	}
	return expr.TrueOnError(e)
}

// implied returns a condition on one side of a join that is true wherever e is, or nil.
func implied(e *expr.Expr, side logical.ColumnSet) *expr.Expr {
	switch {
	case e.Calls("and"):
		parts := each.Map(e.Args, func(part *expr.Expr) *expr.Expr { return implied(part, side) })
		return logical.AllOf(slices.DeleteFunc(parts, func(part *expr.Expr) bool { return part == nil }))
	case e.Calls("or"):
		if left, right := implied(e.Args[0], side), implied(e.Args[1], side); left != nil && right != nil {
			return logical.Called("or", left, right)
		}
	case side.Covers(e) && side.FirstRead(e) != nil && !e.IsRandom() && !e.Any(logical.IsSubquery):
		return e
	}
	return nil
}
