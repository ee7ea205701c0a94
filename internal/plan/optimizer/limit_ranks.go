package optimizer

import (
	"math"
	"slices"

	"github.com/mbatch-engine/mbatch/internal/function/expr"
	"github.com/mbatch-engine/mbatch/internal/plan/logical"
)

// limitRank returns n with the Limit that one of the conditions on its output sets.
func limitRank(n *logical.Over, conditions []*expr.Expr) *logical.Over {
	if len(n.Calls) != 1 || !slices.Contains(logical.RankFunctions, n.Calls[0].Function) {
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
		if limit, ok := logical.WholeConstant(bound); ok {
			if e.Calls("<") || e.Calls(">") {
				limit--
			}
			return logical.Edited(n, func(n *logical.Over) { n.Limit = min(max(limit, 1), math.MaxInt32) })
		}
	}
	return n
}
