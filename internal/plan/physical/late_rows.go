package physical

import (
	"slices"

	"github.com/mbatch-engine/mbatch/internal/data/each"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
	"github.com/mbatch-engine/mbatch/internal/plan/logical"
)

// WithLateRows returns an optimized plan with one more column: the row of table, as a struct, that each of its rows
// comes from. The column is nil if no row comes straight from there, with no stateful step between.
func WithLateRows(n logical.Node, table *logical.Table) (logical.Node, *logical.Column) {
	origin := func(n logical.Node) (logical.Node, *logical.Column) {
		watermark, ok := n.(*logical.Watermark)
		if !ok || watermark.Row == nil || logical.Tables(n)[0] != table {
			return nil, nil
		}
		return logical.Added(n, "row", expr.Struct(types.Names(logical.Fields(watermark.Row)), each.Map(watermark.Row, logical.Column.Ref)))
	}
	return logical.Thread(n, origin, inLatestWindow)
}

// WithRowIDs returns an optimized plan with one more column, in which the copies of one row are equal.
// That is a row of a stream, or of the last stateful step.
func WithRowIDs(n logical.Node) (logical.Node, *logical.Column) {
	return logical.Thread(n, func(n logical.Node) (logical.Node, *logical.Column) {
		if logical.HandsOn(n) || !logical.IsStreaming(n) {
			return nil, nil
		}
		return logical.Added(n, "row_id", expr.RowID(logical.Is[*logical.Scan](n)))
	}, nil)
}

// RepeatsRows reports whether the stateless steps at the top of n may make several rows of one.
func RepeatsRows(n logical.Node) bool {
	window, isWindow := n.(*logical.Window)
	return logical.HandsOn(n) && (isWindow && window.Size != window.Slide || logical.Is[*logical.Generate](n) || logical.Is[*logical.Expand](n) || logical.Is[*logical.Lookup](n) || logical.Is[*logical.Join](n) ||
		slices.ContainsFunc(n.Inputs(), RepeatsRows))
}

// inLatestWindow is row, but NULL in all of a row's windows except the last to close: only if that is late is the row lost.
func inLatestWindow(n *logical.Window, row *expr.Expr) *expr.Expr {
	start := logical.Called(".", n.Window.Ref(), expr.Literal(types.String, "start"))
	sinceStart := logical.Called("timestampdiff", expr.Literal(types.String, "MICROSECOND"), start, n.Time)
	return logical.Called("if", logical.Called("<", sinceStart, expr.Literal(types.BigInt, n.Slide)), row, expr.Literal(row.Type, nil))
}
