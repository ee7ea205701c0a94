package plan

import (
	"slices"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/expr"
	"github.com/mbatch-engine/mbatch/internal/fault"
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

func checkOver(n *Over, mode connector.OutputMode) error {
	if n.Strategy(mode) == Unsupported {
		return fault.Script("NON_TIME_WINDOW_NOT_SUPPORTED_IN_STREAMING", "a stream cannot compute %s", joined(n.Calls, func(call OverCall) string { return call.Name })).
			WithHint("Order by the event time, with no frame or function that looks ahead; or filter a rank by a constant, as in WHERE rn <= 3.")
	}
	if mode == connector.Update && aggregatesStream(n.Input) {
		return afterAggregation(mode)
	}
	return nil
}

func (e *explainer) overNotes(n *Over) []string {
	each := "each (" + namesIn(n, n.Partition...) + ")"
	switch n.Strategy(e.mode) {
	case RankOnClose:
		return []string{"state: the first rows of " + each, "evicted: when the watermark closes the partition"}
	case RankOnChange:
		if Retracts(n.Input) {
			return []string{"state: all rows of " + each, "evicted: as they are taken back"}
		}
		return []string{"state: the first rows of " + each, growsWithKeys}
	case InOrderOfTime:
		return []string{"state: for " + each + ", running values and the rows that frames can still reach", growsWithKeys}
	default:
		return nil
	}
}
