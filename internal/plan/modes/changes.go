package modes

import (
	"slices"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/data/words"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
	"github.com/mbatch-engine/mbatch/internal/plan/logical"
)

// checkChanges reports a step that takes rows back where the sink cannot, or that gets such rows and cannot use them.
func checkChanges(root, n logical.Node, mode connector.OutputMode) error {
	if mode != connector.Changelog {
		if logical.MustRetract(n, mode) && !logical.Is[*logical.Join](n) { // checkJoin has other remedies
			return WrongMode(mode, "a result whose rows are taken back later, as at: "+n.String()).
				WithHint("Give the sink 'outputMode' = 'changelog'; or let the watermark close each partition, by making a window one of its keys.")
		}
		return nil
	}
	if sort, ok := n.(*logical.Sort); ok && logical.IsStreaming(n) && !logical.Contains(root, func(above logical.Node) bool {
		limit, ok := above.(*logical.Limit)
		return ok && limit.Count >= 0 && logical.SortUnder(limit) == sort
	}) {
		return WrongMode(mode, "ORDER BY with no LIMIT, because changes have no order").WithHint("Add a LIMIT, or leave out the ORDER BY.")
	}
	if !slices.ContainsFunc(n.Inputs(), logical.Retracts) {
		return nil
	}
	var remedy string
	switch n := n.(type) {
	case *logical.Deduplicate:
		remedy = "Write SELECT DISTINCT, or keep the rows whose ROW_NUMBER is 1."
	case *logical.GroupState:
		remedy = "Call the function first, or on rows that are final."
	case *logical.Lookup:
		remedy = "A delete has to equal its insert, and a later request may find other rows, so look up before that."
	case *logical.Limit:
		remedy = words.If(logical.SortUnder(n) == nil, "Add an ORDER BY, to say which rows stay.")
	case *logical.Aggregate:
		remedy = words.If(n.Session, "Make the sessions first.")
	}
	if slices.ContainsFunc(logical.ExprsOf(n), (*expr.Expr).IsVolatile) {
		remedy = "A delete has to equal its insert, so compute random values, the time and Go functions before that."
	}
	if remedy == "" {
		return nil
	}
	return fault.Script("UNSUPPORTED_FEATURE", "this step cannot follow one that takes rows back: %s", n.String()).WithHint("%s", remedy)
}
