package plan

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

// Explain returns a plan as an indented tree. Under each step that keeps state between batches, it says what that
// is and what evicts it, and warns if nothing does.
func Explain(n Node, mode connector.OutputMode, stateTTL time.Duration) string {
	e := explainer{mode: mode, stateTTL: stateTTL, shown: map[*subquery]bool{}}
	e.node(n, 0)
	return e.String()
}

type explainer struct {
	strings.Builder
	mode     connector.OutputMode
	stateTTL time.Duration
	shown    map[*subquery]bool
}

func (e *explainer) line(depth int, text string) {
	const longestLine, deepestIndent = 500, 100
	e.WriteString(strings.Repeat("  ", min(depth, deepestIndent)) + shorten(strings.TrimSpace(text), longestLine) + "\n")
}

func (e *explainer) node(n Node, depth int) {
	if p, ok := n.(*Project); ok && slices.EqualFunc(p.Items, p.Input.Columns(), looksSame) {
		e.node(p.Input, depth) // it only gives the columns other ids
		return
	}
	e.line(depth, describeNode(n))
	for _, note := range e.stateNotes(n) {
		e.line(depth, "| "+note)
	}
	for _, own := range exprsOf(n) {
		own.Any(func(node *expr.Expr) bool {
			if s := subqueryOf(node); s != nil && !e.shown[s] {
				e.shown[s] = true
				e.line(depth+1, node.Name+", run once at the start:")
				e.node(Optimize(s.query), depth+2)
			}
			return false
		})
	}
	for _, input := range n.Inputs() {
		e.node(input, depth+1)
	}
}

func joined[T any](items []T, spell func(T) string) string {
	return strings.Join(mapped(items, spell), ", ")
}

func columnName(column Column) string { return column.Name }

func describeItem(item Named) string {
	if nameOf(item.Expr) == item.Name {
		return item.Name
	}
	return item.Expr.String() + " AS " + types.QuoteName(item.Name)
}

func namesIn(n Node, ids ...expr.ColumnID) string {
	columns := n.Columns()
	return joined(ids, func(id expr.ColumnID) string { return columns[IndexOf(columns, id)].Name })
}

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

func duration(micros int64) string {
	if !fits(micros, time.Microsecond) {
		return fmt.Sprintf("%ds", micros/1e6)
	}
	return (time.Duration(micros) * time.Microsecond).String()
}

func describeNode(n Node) string {
	switch n := n.(type) {
	case *Scan:
		return fmt.Sprintf("Scan %s%s%s: %s", when(n.Table.Info.Static, "static "), when(n.Table.Name != "", n.Table.Name+" "),
			n.Table.Info.Description, joined(n.Output, columnName)+when(len(n.Output) == 0, "no columns"))
	case *Values:
		return fmt.Sprintf("Values (%s) x %d", joined(n.Output, columnName), n.Rows.Len)
	case *Filter:
		return "Filter " + n.Condition.String()
	case *Project:
		return "Project " + joined(n.Items, describeItem)
	case *Watermark:
		return fmt.Sprintf("Watermark %s - %s", namesIn(n, n.Column), n.Delay)
	case *Window:
		return fmt.Sprintf("Window of %s, size %s", n.Time, duration(n.Size)) +
			when(n.Slide != n.Size, ", slide "+duration(n.Slide)) + when(n.Offset != 0, ", offset "+duration(n.Offset))
	case *Expand:
		return "Expand " + joined(n.Projections, func(row []*expr.Expr) string {
			return "(" + joined(row, (*expr.Expr).String) + ")"
		})
	case *Generate:
		return fmt.Sprintf("Generate %s%s AS (%s)", when(n.Outer, "outer "), n.Rows, joined(n.Generated, columnName))
	case *Aggregate:
		return "Aggregate" + when(len(n.Calls) > 0, " "+joined(n.Calls, describeCall)) +
			when(len(n.Keys) > 0, " by "+joined(n.Keys, describeItem))
	case *GroupState:
		return n.describe()
	case *Deduplicate:
		return "Deduplicate by " + namesIn(n, n.Keys...) + when(n.WithinWatermark, " within the watermark")
	case *Join:
		return describeJoin(n)
	case *Sort:
		return "Sort by " + joined(n.Keys, func(key SortKey) string {
			return namesIn(n, key.Column) + when(key.Descending, " DESC") +
				when(key.Descending && key.NullsFirst, " NULLS FIRST") + when(!key.Descending && !key.NullsFirst, " NULLS LAST")
		})
	case *Shared:
		return "View that runs once for all its readers"
	case *Upsert:
		return "Upsert by " + namesIn(n, n.Keys...)
	case *Lookup:
		return "Lookup in " + n.Name + " by " + namesIn(n, n.Keys...)
	case *Over:
		return "Over " + joined(n.Calls, func(call OverCall) string { return call.Name }) + when(n.Limit > 0, fmt.Sprint(", up to ", n.Limit))
	case *Limit:
		return "Limit" + when(n.Count >= 0, fmt.Sprint(" ", n.Count)) + when(n.Offset > 0, fmt.Sprint(" offset ", n.Offset))
	default:
		return "Union"
	}
}

func describeCall(column AggregateCall) string {
	call := column.Call
	text := call.Name + "(" + when(call.Distinct, "DISTINCT ") + joined(call.Args, (*expr.Expr).String) +
		when(len(call.Args) == 0, "*") + ")" + when(call.IgnoreNulls, " IGNORE NULLS")
	if call.Filter != nil {
		text += " FILTER (WHERE " + call.Filter.String() + ")"
	}
	return text
}

func (e *explainer) stateNotes(n Node) []string {
	if join, ok := n.(*Join); ok {
		return e.joinNotes(join)
	}
	if group, ok := n.(*GroupState); ok {
		return group.stateNotes()
	}
	if is[*Upsert](n) && IsStreaming(n) {
		return []string{"state: the table's current rows", "evicted: as they are deleted"}
	}
	if over, ok := n.(*Over); ok {
		return e.overNotes(over)
	}
	if is[*Sort](n) && IsStreaming(n) && e.mode == connector.Changelog {
		return []string{"state: the first rows" + when(Retracts(n.Inputs()[0]), ", and all others until they are taken back")}
	}
	if !is[*Aggregate](n) && !is[*Deduplicate](n) && !is[*Limit](n) || !IsStreaming(n) {
		return nil
	}
	switch n := n.(type) {
	case *Aggregate:
		return e.aggregateNotes(n)
	case *Deduplicate:
		state := "state: each distinct (" + namesIn(n, n.Keys...) + ")"
		switch time := n.evictedBy(); {
		case time == nil:
			return []string{state, e.unbounded("Add the event time to the keys, or deduplicate WITHIN WATERMARK.")}
		case n.WithinWatermark:
			return []string{state, fmt.Sprintf("evicted: when the watermark reaches its first %s plus %s", time.Name, time.Delay)}
		default:
			return []string{state, evictedAt(time)}
		}
	default:
		if e.mode == connector.Complete && aggregatesStream(n) || e.mode == connector.Changelog && Retracts(n) {
			return nil
		}
		return []string{"state: a count of the rows so far"}
	}
}

const growsWithKeys = "warning: nothing evicts this state, so it grows with every new key."

// unbounded is the note on state that no watermark evicts.
func (e *explainer) unbounded(remedy string) string {
	if e.mode == connector.Changelog {
		return growsWithKeys
	}
	return e.boundedByTTL(remedy)
}

func (e *explainer) boundedByTTL(remedy string) string {
	if e.stateTTL > 0 {
		return fmt.Sprintf("evicted: %s after it was last written, by stateTtl", e.stateTTL)
	}
	return growsWithKeys + " " + remedy + " Or bound it with SET 'stateTtl'."
}

// keepEveryValue lists the aggregates whose state for one group grows with its rows.
var keepEveryValue = []string{"collect_list", "collect_set", "array_agg", "percentile", "median", "mode"}

func (e *explainer) aggregateNotes(n *Aggregate) []string {
	notes := []string{"state: one entry for each (" + joined(columnsOf(n.Keys), columnName) + ")"}
	switch time := eventTime(columnsOf(n.Keys)); {
	case len(n.Keys) == 0:
		notes[0] = "state: one entry"
	case e.mode == connector.Complete:
		notes = append(notes, e.unbounded("The output mode 'complete' keeps every group."))
	case n.ClockKey() >= 0:
		return append(notes, "evicted: when the clock reaches the end of "+n.Keys[n.ClockKey()].Name)
	case time == nil:
		notes = append(notes, e.unbounded("Group by a window of a column that has a watermark."))
	default:
		return append(notes, evictedAt(time))
	}
	for _, call := range n.Calls {
		if call.Call.Distinct || slices.Contains(keepEveryValue, call.Call.Name) {
			notes = append(notes, "warning: "+describeCall(call)+" keeps its values for ever.")
		}
	}
	return notes
}

func evictedAt(time *Column) string {
	return "evicted: when the watermark reaches " + when(expr.IsWindow(time.Type), "the end of ") + time.Name
}
