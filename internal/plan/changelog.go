package plan

import (
	"slices"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

// retractor is a node that may take rows back in every output mode, even if its inputs only add them.
type retractor interface{ retracts() bool }

// Retracts reports whether an optimized plan may take rows back in changelog mode.
func Retracts(n Node) bool {
	return contains(n, func(n Node) bool {
		switch n := n.(type) {
		case *Aggregate:
			return !n.Session && IsStreaming(n)
		case *Sort:
			return IsStreaming(n)
		default:
			return mustRetract(n, connector.Changelog)
		}
	})
}

func mustRetract(n Node, mode connector.OutputMode) bool {
	switch n := n.(type) {
	case *Over:
		return n.Limit > 0 && n.Strategy(mode) == RankOnChange
	case retractor:
		return n.retracts()
	default:
		return false
	}
}

// SortUnder returns the Sort whose first rows a Limit keeps, or nil.
func SortUnder(limit *Limit) *Sort {
	n := limit.Input
	for is[*Project](n) {
		n = n.Inputs()[0]
	}
	sort, _ := n.(*Sort)
	return sort
}

// checkChanges reports a step that takes rows back where the sink cannot, or that gets such rows and cannot use them.
func checkChanges(root, n Node, mode connector.OutputMode) error {
	if mode != connector.Changelog {
		if mustRetract(n, mode) && !is[*Join](n) { // checkJoin has other remedies
			return wrongMode(mode, "a result whose rows are taken back later, as at: "+describeNode(n)).
				WithHint("Give the sink 'outputMode' = 'changelog'; or let the watermark close each partition, by making a window one of its keys.")
		}
		return nil
	}
	if sort, ok := n.(*Sort); ok && IsStreaming(n) && !contains(root, func(above Node) bool {
		limit, ok := above.(*Limit)
		return ok && limit.Count >= 0 && SortUnder(limit) == sort
	}) {
		return wrongMode(mode, "ORDER BY with no LIMIT, because changes have no order").WithHint("Add a LIMIT, or leave out the ORDER BY.")
	}
	if !slices.ContainsFunc(n.Inputs(), Retracts) {
		return nil
	}
	var remedy string
	switch n := n.(type) {
	case *Deduplicate:
		remedy = "Write SELECT DISTINCT, or keep the rows whose ROW_NUMBER is 1."
	case *GroupState:
		remedy = "Call the function first, or on rows that are final."
	case *Lookup:
		remedy = "A delete has to equal its insert, and a later request may find other rows, so look up before that."
	case *Limit:
		remedy = when(SortUnder(n) == nil, "Add an ORDER BY, to say which rows stay.")
	case *Aggregate:
		remedy = when(n.Session, "Make the sessions first.")
	}
	if slices.ContainsFunc(exprsOf(n), (*expr.Expr).IsVolatile) {
		remedy = "A delete has to equal its insert, so compute random values, the time and Go functions before that."
	}
	if remedy == "" {
		return nil
	}
	return fault.Script("UNSUPPORTED_FEATURE", "this step cannot follow one that takes rows back: %s", describeNode(n)).WithHint("%s", remedy)
}
