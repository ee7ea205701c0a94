package modes

import (
	"fmt"
	"slices"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/plan/logical"
)

func checkJoin(n *logical.Join, mode connector.OutputMode) error {
	if !n.OfStreams() {
		return checkStaticJoin(n, mode)
	}
	switch {
	case n.Kind == logical.SingleJoin:
		return refused("a subquery of a stream as a value, unless it is an aggregate with no GROUP BY,")
	case n.Temporal != nil && n.GetsDeletes(mode):
		return refused("a join FOR SYSTEM_TIME AS OF of rows that can be taken back")
	case (mode == connector.Update || mode == connector.Complete) && logical.AggregatesStream(n):
		return WrongMode(mode, "a join of streams after an aggregation, which would see each group more than once").
			WithHint("Use the output mode 'changelog', or 'append' with windows of the event time.")
	case mode != connector.Changelog && n.Retracts():
		return WrongMode(mode, "this "+string(n.Kind)+" join of streams, which must take a row back when its match arrives").
			WithHint("Use the output mode 'changelog'. Or give the streams watermarks and bound their times in ON, " +
				"as in b.ts BETWEEN a.ts AND a.ts + INTERVAL '1' HOUR.")
	default:
		return nil
	}
}

func checkStaticJoin(n *logical.Join, mode connector.OutputMode) error {
	inputs := n.Inputs()
	stream := slices.IndexFunc(inputs, logical.IsStreaming)
	switch static := 1 - stream; {
	case n.OfSubquery && static == logical.Left:
		return fault.Script("INVALID_SUBQUERY_EXPRESSION.STREAMING_QUERY", "a subquery can read a stream only if the query around it does").
			WithHint("Declare both tables as streams, or both with 'static' = 'true'.")
	case n.Kind.KeepsUnmatched(static) || static == logical.Left && !n.Kind.Pairs():
		return refused(fmt.Sprintf("a %s join whose %s side is static and whose other side is a stream",
			n.Kind, logical.SideNames[static])).
			WithHint("Read the table as a stream too: leave out 'static' = 'true', and use the output mode 'changelog'.")
	case logical.RefreshInterval(inputs[static]) > 0 && n.GetsDeletes(mode):
		return refused("a join of rows that can be taken back to a table with a 'refreshInterval'").
			WithHint("A delete would meet other rows than its insert did. Join first, or read the table as a stream.")
	default:
		return nil
	}
}
