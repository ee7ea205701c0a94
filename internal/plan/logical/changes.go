package logical

import (
	"github.com/mbatch-engine/mbatch/connector"
)

// retractor is a node that may take rows back in every output mode, even if its inputs only add them.
type retractor interface{ Retracts() bool }

var _, _ retractor = (*Join)(nil), (*Upsert)(nil)

// Retracts reports whether an optimized plan may take rows back in changelog mode.
func Retracts(n Node) bool {
	return Contains(n, func(n Node) bool {
		switch n := n.(type) {
		case *Aggregate:
			return !n.Session && IsStreaming(n)
		case *Sort:
			return IsStreaming(n)
		default:
			return MustRetract(n, connector.Changelog)
		}
	})
}

// MustRetract reports whether n takes rows back whatever its inputs do.
func MustRetract(n Node, mode connector.OutputMode) bool {
	switch n := n.(type) {
	case *Over:
		return n.Limit > 0 && n.Strategy(mode) == RankOnChange
	case retractor:
		return n.Retracts()
	default:
		return false
	}
}

// AggregatesStream reports whether n has a step that gives a stream's keys more than one result.
func AggregatesStream(n Node) bool {
	return Contains(n, func(n Node) bool { return (Is[*Aggregate](n) || emitsEveryKey(n)) && IsStreaming(n) })
}

// emitsEveryKey reports whether n is like an aggregation in complete mode.
func emitsEveryKey(n Node) bool {
	group, ok := n.(*GroupState)
	return ok && group.Function.EveryKey
}
