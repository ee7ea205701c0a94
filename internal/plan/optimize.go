package plan

import (
	"slices"

	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

// Optimize returns a plan with the same columns and rows as n that filters early and reads only what it needs.
// It is a tree: no node is shared.
func Optimize(n Node) Node {
	columns := n.Columns()
	needed := setOf(IDs(columns))
	// Pruning comes first too, so that a random column that nothing reads does not hold a filter back.
	n = mergeProjects(prune(withTimeOptions(n), needed))
	n = prune(pushFilters(n, nil), needed)
	return mergeProjects(&Project{Input: n, Items: passed(columns)})
}

// mergeProjects folds each projection into the projection or aggregation above it, where that repeats no work.
func mergeProjects(n Node) Node {
	n = rewriteInputs(n, mergeProjects)
	for is[*Project](n) || is[*Aggregate](n) {
		lower, ok := n.Inputs()[0].(*Project)
		if !ok || !canInline(lower, n) {
			break
		}
		definitions := definitionsOf(lower.Items)
		n = withExprs(withInputs(n, []Node{lower.Input}), func(e *expr.Expr) *expr.Expr { return substitute(e, definitions) })
	}
	if p, ok := n.(*Project); ok && slices.EqualFunc(p.Items, p.Input.Columns(), passesOn) {
		return p.Input
	}
	return n
}

func passesOn(item Named, column Column) bool { return item.ID == column.ID && looksSame(item, column) }

func looksSame(item Named, column Column) bool {
	return item.Expr.Op == expr.OpColumn && item.Expr.Column == column.ID && item.Name == column.Name
}

// canInline reports whether upper would compute each costly item of lower at most once a row.
func canInline(lower *Project, upper Node) bool {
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
	bare := idSet{}
	for _, e := range exprsOf(upper) {
		count(e, 1)
		bare[e.Column] = e.Op == expr.OpColumn
	}
	return !slices.ContainsFunc(lower.Items, func(item Named) bool {
		if isFree(item.Expr) || uses[item.ID] == 0 {
			return false
		}
		return uses[item.ID] > 1 || is[*Aggregate](upper) || !bare[item.ID] && (isRandom(item.Expr) || isLarge(item.Expr))
	})
}

// isLarge marks the expressions that rewrites stop building on, so that none grows without bound.
func isLarge(e *expr.Expr) bool {
	const mostNodes = 1000
	size := 0
	return e.Any(func(*expr.Expr) bool { size++; return size > mostNodes })
}
