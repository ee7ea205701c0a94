package plan

import (
	"slices"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/fault"
)

// obstacle is why a stream cannot compute a call as its rows come, and what to do instead.
type obstacle struct{ call, cause, remedy string }

const orFilterRank = " Or filter a rank by a constant, as in WHERE rn <= 3, with one such call in its SELECT."

// obstacle returns nil if the order is that of the event time, and no call needs a later row.
func (n *Over) obstacle() *obstacle {
	for _, call := range n.Calls {
		if cause, remedy := call.obstacle(len(n.Order) > 0); cause != "" {
			return &obstacle{call.Name, cause, remedy}
		}
	}
	input := n.Input.Columns()
	first, time := input[IndexOf(input, n.Order[0].Column)], eventTime(input)
	o := n.obstacleOfAll()
	switch {
	case first.EventTime && first.Type.IsTimestamp() && !n.Order[0].Descending:
		return nil
	case first.EventTime && first.Type.IsTimestamp():
		o.cause, o.remedy = "in descending order each row waits for all later ones", "Leave out the DESC."
	case time == nil:
		o.cause, o.remedy = "its input has no event time", "Give the table a WATERMARK, select that column as it is, and order by it."
	case !time.Type.IsTimestamp():
		o.cause, o.remedy = "its first sort key is not the event time", "Select window_time("+time.Name+") in a subquery, and order by that."
	default:
		o.cause, o.remedy = "its first sort key is not the event time", "Order by "+time.Name+" first."
	}
	if slices.ContainsFunc(n.Calls, func(call OverCall) bool { return slices.Contains(rankFunctions, call.Function) }) {
		o.remedy += orFilterRank
	}
	return o
}

func (n *Over) obstacleOfAll() *obstacle {
	return &obstacle{call: joined(n.Calls, func(call OverCall) string { return call.Name })}
}

func (call OverCall) obstacle(ordered bool) (cause, remedy string) {
	switch {
	case !ordered:
		return "with no ORDER BY its frame is the whole partition, which never ends",
			"Order by the event time for a running value, or use GROUP BY for one value of each key."
	case call.Aggregate != nil && (call.End.Unbounded || call.End.Rows > 0):
		return "its frame ends at a FOLLOWING row, which has not come yet", "End the frame at CURRENT ROW, or at a PRECEDING one."
	case call.Aggregate != nil || slices.Contains(rankFunctions, call.Function):
		return "", ""
	case call.Function == "lag" && call.Number < 0:
		return "lead, or lag by a negative number, reads a row that has not come yet", "Use lag on the later row instead."
	case call.Function == "lag" && call.IgnoreNulls:
		return "lag with IGNORE NULLS is only for static tables",
			"Use last(x, true) over ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING, which is the last value that is not NULL."
	case call.Function == "lag":
		return "", ""
	case call.Function == "nth_value":
		return "nth_value is only for static tables", "Use first, last or lag."
	default:
		return call.Function + " needs the size of the whole partition, which never ends", "Use row_number, rank or dense_rank."
	}
}

func checkOver(n *Over, mode connector.OutputMode) error {
	if n.Strategy(mode) == Unsupported {
		o := n.obstacle()
		if mode == connector.Changelog && Retracts(n.Input) {
			o = n.obstacleOfAll()
			o.cause, o.remedy = "its input takes rows back", "Compute it before that step, or on rows that are final."+orFilterRank
		}
		return fault.Script("NON_TIME_WINDOW_NOT_SUPPORTED_IN_STREAMING", "a stream cannot compute %s: %s", o.call, o.cause).WithHint("%s", o.remedy)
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
		if !slices.ContainsFunc(n.Calls, OverCall.outlastsTime) {
			return []string{"state: for " + each + ", the rows that frames can still reach", "evicted: when the watermark is a frame's length past them"}
		}
		return []string{"state: for " + each + ", running values and the rows that frames can still reach", growsWithKeys}
	default:
		return nil
	}
}

// outlastsTime reports whether a call needs something of a partition however long that has been quiet.
func (call OverCall) outlastsTime() bool {
	return call.Aggregate == nil || call.Start.Unbounded || call.Start.Column == 0 && call.Start.Rows < 0
}
