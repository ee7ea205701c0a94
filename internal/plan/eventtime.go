package plan

import (
	"slices"
	"time"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

// TimeOptions is what a table says of its event time, beyond the watermark's delay.
type TimeOptions struct {
	// MaxAhead, if not 0, is how far an event time may be past the clock and its record's own time, and still move the watermark.
	MaxAhead time.Duration
	// IdleTimeout, if not 0, is how long the table may be without data before it stops holding the watermark back.
	IdleTimeout time.Duration
	// AdvanceWhenIdle lets the watermark follow the clock once the table is idle.
	AdvanceWhenIdle bool
	// LateRows, if set, takes the table's rows that an operator drops for being late.
	LateRows *Target
}

// defaultMaxAhead is far more than any skew of clocks, and far less than a mistaken year or unit.
const defaultMaxAhead = 24 * time.Hour

// Tables returns the tables that n scans, each once.
func Tables(n Node) (tables []*Table) {
	contains(n, func(n Node) bool {
		if scan, ok := n.(*Scan); ok && !slices.Contains(tables, scan.Table) {
			tables = append(tables, scan.Table)
		}
		return false
	})
	return tables
}

// withTimeOptions gives each watermark the columns that its tables' options need, before pruning would drop them.
func withTimeOptions(n Node) Node {
	n = rewriteInputs(n, withTimeOptions)
	watermark, ok := n.(*Watermark)
	if !ok {
		return n
	}
	visible := n.Columns()
	if tables := Tables(n); len(tables) == 1 && tables[0].LateRows != nil {
		watermark.Row = watermark.Input.Columns()
	}
	for _, table := range Tables(n) {
		if !table.Info.Static {
			watermark.MaxAhead = max(watermark.MaxAhead, table.MaxAhead)
		}
	}
	input, recordTime := thread(watermark.Input, func(n Node) (Node, *Column) {
		scan, ok := n.(*Scan)
		if !ok || scan.Table.MaxAhead == 0 || scan.Table.Info.RecordTime == "" {
			return nil, nil
		}
		column := scan.Output[len(scan.Fields)+slices.Index(scan.Metadata, scan.Table.Info.RecordTime)]
		return added(n, "record_time", column.Ref())
	}, nil)
	if recordTime != nil {
		watermark.Input, watermark.RecordTime = input, recordTime.ID
	}
	return narrow(watermark, visible)
}

func added(n Node, name string, value *expr.Expr) (Node, *Column) {
	item := named(name, value)
	return &Project{Input: n, Items: append(passed(n.Columns()), item)}, &item.Column
}

// WithLateRows returns an optimized plan with one more column: the row of table, as a struct, that each of its rows
// comes from. The column is nil if no row comes straight from there, with no stateful step between.
func WithLateRows(n Node, table *Table) (Node, *Column) {
	origin := func(n Node) (Node, *Column) {
		watermark, ok := n.(*Watermark)
		if !ok || watermark.Row == nil || Tables(n)[0] != table {
			return nil, nil
		}
		return added(n, "row", expr.Struct(types.Names(Fields(watermark.Row)), mapped(watermark.Row, Column.Ref)))
	}
	return thread(n, origin, inLatestWindow)
}

// WithRowIDs returns an optimized plan with one more column, in which the copies of one row are equal.
// That is a row of a stream, or of the last stateful step.
func WithRowIDs(n Node) (Node, *Column) {
	return thread(n, func(n Node) (Node, *Column) {
		if handsOn(n) || !IsStreaming(n) {
			return nil, nil
		}
		return added(n, "row_id", expr.RowID(is[*Scan](n)))
	}, nil)
}

// RepeatsRows reports whether the stateless steps at the top of n may make several rows of one.
func RepeatsRows(n Node) bool {
	window, isWindow := n.(*Window)
	return handsOn(n) && (isWindow && window.Size != window.Slide || is[*Generate](n) || is[*Expand](n) || is[*Lookup](n) || is[*Join](n) ||
		slices.ContainsFunc(n.Inputs(), RepeatsRows))
}

// ScansOf returns how often n scans a table.
func ScansOf(n Node, table *Table) (scans int) {
	contains(n, func(n Node) bool {
		if scan, ok := n.(*Scan); ok && scan.Table == table {
			scans++
		}
		return false
	})
	return scans
}

// inLatestWindow is row, but NULL in all of a row's windows except the last to close: only if that is late is the row lost.
func inLatestWindow(n *Window, row *expr.Expr) *expr.Expr {
	start := called(".", n.Window.Ref(), expr.Literal(types.String, "start"))
	sinceStart := called("timestampdiff", expr.Literal(types.String, "MICROSECOND"), start, n.Time)
	return called("if", called("<", sinceStart, expr.Literal(types.BigInt, n.Slide)), row, expr.Literal(row.Type, nil))
}

// ClockKey returns the place of the key that is a window of processing time, and so closes by the clock, or -1.
func (n *Aggregate) ClockKey() int {
	if eventTime(columnsOf(n.Keys)) != nil {
		return -1
	}
	return slices.IndexFunc(n.Keys, func(key Named) bool { return expr.IsWindow(key.Type) && followsClock(n.Input, key.Expr) })
}

// followsClock reports whether e, over the output of n, is the time of the epoch in which a row came, or a window of it.
func followsClock(n Node, e *expr.Expr) bool {
	if e.Op != expr.OpColumn {
		return e.IsClock() || e.Calls("session_window") && followsClock(n, e.Args[0])
	}
	place := IndexOf(n.Columns(), e.Column)
	switch n := n.(type) {
	case *Project:
		return followsClock(n.Input, n.Items[place].Expr)
	case *Window:
		if e.Column == n.Window.ID {
			e = n.Time
		}
		return followsClock(n.Input, e)
	case *Union:
		return !slices.ContainsFunc(n.Branches, func(branch Node) bool { return !followsClock(branch, branch.Columns()[place].Ref()) })
	case *Join:
		return !n.OfStreams() && slices.ContainsFunc(n.Inputs(), func(input Node) bool {
			return IsStreaming(input) && IndexOf(input.Columns(), e.Column) >= 0 && followsClock(input, e)
		})
	case *Filter, *Watermark, *Generate, *Deduplicate, *Lookup, *Shared:
		return IndexOf(n.Inputs()[0].Columns(), e.Column) >= 0 && followsClock(n.Inputs()[0], e)
	default:
		return false
	}
}
