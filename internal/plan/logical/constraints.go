package logical

import (
	"slices"

	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

// KnownOf returns conditions that hold for every row of n, because filters below it say so.
func KnownOf(n Node) (known []*expr.Expr) {
	switch n := n.(type) {
	case *Filter:
		return append(KnownOf(n.Input), slices.DeleteFunc(n.Condition.Conjuncts(), (*expr.Expr).IsRandom)...)
	case *Watermark, *Window, *Deduplicate:
		return KnownOf(n.Inputs()[0])
	case *Project:
		aliases := map[expr.ColumnID]*expr.Expr{}
		for _, item := range n.Items {
			if item.Expr.Op == expr.OpColumn && aliases[item.Expr.Column] == nil {
				aliases[item.Expr.Column] = item.Ref()
			}
		}
		for _, e := range KnownOf(n.Input) {
			if !slices.ContainsFunc(e.Columns(), func(id expr.ColumnID) bool { return aliases[id] == nil }) {
				known = append(known, Substitute(e, aliases))
			}
		}
	}
	return known
}

// unknownOf returns those conditions that filters below n have not made sure of.
func unknownOf(n Node, conditions []*expr.Expr) []*expr.Expr { return Without(conditions, KnownOf(n)) }

// Without returns the conditions that are not among the known ones, each once.
func Without(conditions, known []*expr.Expr) (rest []*expr.Expr) {
	for _, e := range conditions {
		if e.IsRandom() || !slices.ContainsFunc(known, e.Equal) && !slices.ContainsFunc(rest, e.Equal) {
			rest = append(rest, e)
		}
	}
	return rest
}
