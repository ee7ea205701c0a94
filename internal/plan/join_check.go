package plan

import (
	"fmt"
	"slices"
	"time"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

// RefreshInterval returns how often the static tables of n are to be read again, or 0 for never.
func RefreshInterval(n Node) (shortest time.Duration) {
	for _, table := range Tables(n) {
		if every := table.RefreshInterval; every > 0 && (shortest == 0 || every < shortest) {
			shortest = every
		}
	}
	return shortest
}

func checkJoin(n *Join, mode connector.OutputMode) error {
	if !n.OfStreams() {
		return checkStaticJoin(n, mode)
	}
	switch {
	case n.Kind == SingleJoin:
		return unsupported(fault.Pos{}, "a subquery of a stream as a value, unless it is an aggregate with no GROUP BY,")
	case n.Temporal != nil && n.GetsDeletes(mode):
		return unsupported(fault.Pos{}, "a join FOR SYSTEM_TIME AS OF of rows that can be taken back")
	case (mode == connector.Update || mode == connector.Complete) && aggregatesStream(n):
		return wrongMode(mode, "a join of streams after an aggregation, which would see each group more than once").
			WithHint("Use the output mode 'changelog', or 'append' with windows of the event time.")
	case mode != connector.Changelog && n.retracts():
		return wrongMode(mode, "this "+string(n.Kind)+" join of streams, which must take a row back when its match arrives").
			WithHint("Use the output mode 'changelog'. Or give the streams watermarks and bound their times in ON, " +
				"as in b.ts BETWEEN a.ts AND a.ts + INTERVAL '1' HOUR.")
	default:
		return nil
	}
}

func checkStaticJoin(n *Join, mode connector.OutputMode) error {
	inputs := n.Inputs()
	stream := slices.IndexFunc(inputs, IsStreaming)
	switch static := 1 - stream; {
	case n.ofSubquery && static == leftSide:
		return fault.Script("INVALID_SUBQUERY_EXPRESSION.STREAMING_QUERY", "a subquery can read a stream only if the query around it does").
			WithHint("Declare both tables as streams, or both with 'static' = 'true'.")
	case n.Kind.KeepsUnmatched(static) || static == leftSide && !n.Kind.Pairs():
		return unsupported(fault.Pos{}, fmt.Sprintf("a %s join whose %s side is static and whose other side is a stream",
			n.Kind, sideNames[static])).
			WithHint("Read the table as a stream too: leave out 'static' = 'true', and use the output mode 'changelog'.")
	case RefreshInterval(inputs[static]) > 0 && n.GetsDeletes(mode):
		return unsupported(fault.Pos{}, "a join of rows that can be taken back to a table with a 'refreshInterval'").
			WithHint("A delete would meet other rows than its insert did. Join first, or read the table as a stream.")
	default:
		return nil
	}
}

func describeJoin(n *Join) string {
	text := "Join " + string(n.Kind)
	if n.Temporal != nil {
		text += " as of " + namesIn(n.Left, n.Temporal.At)
	}
	if n.Condition != nil {
		text += " on " + n.Condition.String()
	}
	return text
}

func (e *explainer) joinNotes(n *Join) []string {
	p := n.Parts(e.mode)
	var notes []string
	if len(p.Keys[leftSide]) == 0 && p.Residual != nil && p.Time == nil {
		notes = append(notes, "no equal keys: every pair of rows is tested")
	}
	if !n.OfStreams() {
		side := n.Built()
		note := "in memory: the " + sideNames[side] + " side, read once at the start"
		if every := RefreshInterval(n.Inputs()[side]); every > 0 && IsStreaming(n) {
			note += " and again every " + every.String()
		}
		return append(notes, note)
	}
	for side, name := range sideNames {
		notes = append(notes, "state: the "+name+" rows"+when(len(p.Keys[side]) > 0, ", by ("+joined(p.Keys[side], columnName)+")"))
		switch {
		case n.Temporal != nil && side == rightSide:
			notes = append(notes, "evicted: when the watermark reaches the next version. The last one of each key stays.")
		case p.Time != nil && p.Time.Evicts[side]:
			hold := p.Time.Hold[side]
			notes = append(notes, evictedAt(&p.Time.Of[side])+when(hold != 0, " plus "+duration(hold)))
		default:
			notes = append(notes, e.boundedByTTL("Bound the other side's event time by a time of this one."))
		}
	}
	return notes
}

// Built returns the side, 0 or 1, that is held in memory for the other to probe, unless both are streams.
func (n *Join) Built() int {
	if IsStreaming(n.Right) || n.Kind == RightJoin {
		return leftSide
	}
	return rightSide
}

// withCondition is withExprs for a join.
func (n *Join) withCondition(f func(*expr.Expr) *expr.Expr) Node {
	if n.Condition == nil {
		return n
	}
	return edited(n, func(n *Join) { n.Condition = f(n.Condition) })
}
