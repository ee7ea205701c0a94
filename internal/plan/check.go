package plan

import (
	"cmp"
	"slices"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/fault"
)

// Check reports why a plan cannot run in an output mode, if it cannot. A static plan runs in any.
func Check(n Node, mode connector.OutputMode) error {
	if !IsStreaming(n) {
		return nil
	}
	if mode == connector.Complete && !aggregatesStream(n) {
		return wrongMode(mode, "a query with no aggregation, which would have to keep every row").
			WithHint("Use the output mode 'append'.")
	}
	return checkOptimized(Optimize(n), mode) // which finds the limits of ranks
}

func checkOptimized(root Node, mode connector.OutputMode) (err error) {
	contains(root, func(n Node) bool {
		err = cmp.Or(checkChanges(root, n, mode), checkNode(n, mode))
		return err != nil
	})
	return err
}

// SuitableMode returns the output mode in which to show a plan's rows: the first in which it can run.
func SuitableMode(n Node) connector.OutputMode {
	for _, mode := range []connector.OutputMode{connector.Append, connector.Update, connector.Complete, connector.Changelog} {
		if Check(n, mode) == nil {
			return mode
		}
	}
	if aggregatesStream(n) {
		return connector.Complete
	}
	return connector.Append
}

func aggregatesStream(n Node) bool {
	return contains(n, func(n Node) bool { return (is[*Aggregate](n) || emitsEveryKey(n)) && IsStreaming(n) })
}

func wrongMode(mode connector.OutputMode, what string) *fault.Error {
	return fault.Script("STREAMING_OUTPUT_MODE.UNSUPPORTED_OPERATION", "the output mode '%s' does not support %s", mode, what)
}

func checkNode(n Node, mode connector.OutputMode) error {
	if is[*Project](n) || is[*Filter](n) || !IsStreaming(n) {
		return nil
	}
	switch n := n.(type) {
	case *Join:
		return checkJoin(n, mode)
	case *GroupState:
		return n.check(mode)
	case *Over:
		return checkOver(n, mode)
	case *Aggregate:
		return checkAggregate(n, mode)
	case *Deduplicate:
		return checkDeduplicate(n, mode)
	case *Sort:
		if mode != connector.Changelog && (mode != connector.Complete || !aggregatesStream(n)) {
			return wrongMode(mode, "this ORDER BY, because a stream has no last row").
				WithHint("Sort only the result of an aggregation, in the output mode 'complete'; or add a LIMIT, in the output mode 'changelog'.")
		}
	case *Limit:
		if mode == connector.Changelog && SortUnder(n) != nil {
			return nil
		}
		if mode == connector.Update || n.Offset > 0 && (mode != connector.Complete || !aggregatesStream(n)) {
			return wrongMode(mode, "this LIMIT or OFFSET").
				WithHint("Use the output mode 'complete' over an aggregation, or 'append' with no OFFSET.")
		}
	case *Union:
		if slices.ContainsFunc(n.Branches, func(branch Node) bool { return !IsStreaming(branch) }) {
			return unsupported(fault.Pos{}, "a union of a stream and a static table").
				WithHint("Read the table as a stream too: leave out 'static' = 'true'.")
		}
	}
	return nil
}

func checkAggregate(n *Aggregate, mode connector.OutputMode) error {
	switch {
	case (mode == connector.Append || mode == connector.Changelog && n.Session) && eventTime(columnsOf(n.Keys)) == nil && n.ClockKey() < 0:
		err := wrongMode(mode, "an aggregation or DISTINCT whose groups never become final")
		if !contains(n, is[*Watermark]) {
			return err.WithHint("Give the table a WATERMARK and group by a window of that column, " +
				"or use the output mode 'update' or 'complete'.")
		}
		return err.WithHint("Group by the watermark's column as it is, or by a window of it, " +
			"or use the output mode 'update' or 'complete'. For the first row of each key, write SELECT DISTINCT ON.")
	case mode == connector.Update && n.Session:
		return wrongMode(mode, "session windows, which merge").WithHint("Use the output mode 'append' or 'complete'.")
	case mode != connector.Append && mode != connector.Changelog && aggregatesStream(n.Input):
		return afterAggregation(mode)
	default:
		return nil
	}
}

func checkDeduplicate(n *Deduplicate, mode connector.OutputMode) error {
	if n.WithinWatermark && eventTime(n.Columns()) == nil {
		return unsupported(fault.Pos{}, "deduplication WITHIN WATERMARK of rows that have no event time").
			WithHint("Give the table a WATERMARK, and keep that column until after the deduplication.")
	}
	if (mode == connector.Complete || mode == connector.Update && n.evictedBy() != nil) && aggregatesStream(n.Input) {
		return afterAggregation(mode)
	}
	return nil
}

func afterAggregation(mode connector.OutputMode) error {
	return wrongMode(mode, "a stateful step after an aggregation, which would see each group more than once").
		WithHint("Use the output mode 'append', with a window of the event time among the keys of each step; or 'changelog'.")
}

// evictedBy returns the column by which the watermark removes keys, or nil.
func (n *Deduplicate) evictedBy() *Column {
	if n.WithinWatermark {
		return eventTime(n.Columns())
	}
	return eventTime(keep(n.Columns(), n.Columns(), setOf(n.Keys)))
}
