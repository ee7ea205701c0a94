package optimizer

import (
	"slices"

	"github.com/mbatch-engine/mbatch/internal/function/expr"
	"github.com/mbatch-engine/mbatch/internal/plan/logical"
)

// mergeProjects folds each projection into the projection or aggregation above it, where that repeats no work.
func mergeProjects(n logical.Node) logical.Node {
	n = logical.RewriteInputs(n, mergeProjects)
	for logical.Is[*logical.Project](n) || logical.Is[*logical.Aggregate](n) {
		lower, ok := n.Inputs()[0].(*logical.Project)
		if !ok || !canInline(lower, n) {
			break
		}
		definitions := logical.DefinitionsOf(lower.Items)
		n = n.WithInputs([]logical.Node{lower.Input}).WithExprs(func(e *expr.Expr) *expr.Expr { return logical.Substitute(e, definitions) })
	}
	if p, ok := n.(*logical.Project); ok && slices.EqualFunc(p.Items, p.Input.Columns(), passesOn) {
		return p.Input
	}
	return n
}

func passesOn(item logical.Named, column logical.Column) bool {
	return item.ID == column.ID && logical.LooksSame(item, column)
}

// canInline reports whether upper would compute each costly item of lower at most once a row.
func canInline(lower *logical.Project, upper logical.Node) bool {
	uses := map[expr.ColumnID]int{}
	var count func(e *expr.Expr, weight int)
	count = func(e *expr.Expr, weight int) {
		switch e.Op {
		case expr.OpColumn:
			uses[e.Column] += weight
		case expr.OpLambda:
			weight = 2 // it runs for every element
		}
		for _, arg := range e.Args {
			count(arg, weight)
		}
	}
	bare := logical.ColumnSet{}
	for _, e := range logical.ExprsOf(upper) {
		count(e, 1)
		bare[e.Column] = e.Op == expr.OpColumn
	}
	return !slices.ContainsFunc(lower.Items, func(item logical.Named) bool {
		if logical.IsFree(item.Expr) || uses[item.ID] == 0 {
			return false
		}
		return uses[item.ID] > 1 || logical.Is[*logical.Aggregate](upper) || !bare[item.ID] && (item.Expr.IsRandom() || logical.IsLarge(item.Expr))
	})
}
