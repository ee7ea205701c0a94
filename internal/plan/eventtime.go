package plan

import (
	"slices"
	"time"

	"github.com/mbatch-engine/mbatch/internal/expr"
	"github.com/mbatch-engine/mbatch/internal/types"
)

// TimeOptions is what a table says of its event time, beyond the watermark's delay.
type TimeOptions struct {
	// MaxAhead, if not 0, is how far an event time may be past its record's own time and still move the watermark.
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
	n = withInputs(n, mapped(n.Inputs(), withTimeOptions))
	watermark, ok := n.(*Watermark)
	if !ok {
		return n
	}
	visible := n.Columns()
	if tables := Tables(n); len(tables) == 1 && tables[0].LateRows != nil {
		watermark.Row = watermark.Input.Columns()
	}
	input, recordTime := thread(watermark.Input, func(n Node) (Node, *Column) {
		scan, ok := n.(*Scan)
		if !ok || scan.Table.MaxAhead == 0 {
			return nil, nil
		}
		watermark.MaxAhead = max(watermark.MaxAhead, scan.Table.MaxAhead)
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

// inLatestWindow is row, but NULL in all of a row's windows except the last to close: only if that is late is the row lost.
func inLatestWindow(n *Window, row *expr.Expr) *expr.Expr {
	start := called(".", n.Window.Ref(), expr.Literal(types.String, "start"))
	sinceStart := called("timestampdiff", expr.Literal(types.String, "MICROSECOND"), start, n.Time)
	return called("if", called("<", sinceStart, expr.Literal(types.BigInt, n.Slide)), row, expr.Literal(row.Type, nil))
}

// thread returns n with the column that origin adds somewhere below it, handed up through the stateless steps between.
// If there is none, the column is nil. inWindow, if set, gives its value in each of a row's sliding windows.
func thread(n Node, origin func(Node) (Node, *Column), inWindow func(*Window, *expr.Expr) *expr.Expr) (Node, *Column) {
	if found, column := origin(n); column != nil {
		return found, column
	}
	if union, ok := n.(*Union); ok {
		return threadUnion(union, func(branch Node) (Node, *Column) { return thread(branch, origin, inWindow) })
	}
	if join, ok := n.(*Join); ok {
		return threadJoin(join, func(input Node) (Node, *Column) { return thread(input, origin, inWindow) })
	}
	if !is[*Filter](n) && !is[*Project](n) && !is[*Window](n) && !is[*Generate](n) && !is[*Expand](n) && !is[*Lookup](n) {
		return n, nil
	}
	input, column := thread(n.Inputs()[0], origin, inWindow)
	if column == nil {
		return n, nil
	}
	switch n := withInputs(n, []Node{input}).(type) {
	case *Project:
		n.Items = append(slices.Clip(n.Items), Named{*column, column.Ref()})
		return n, column
	case *Generate:
		n.Keep = append(slices.Clip(n.Keep), column.ID)
		return n, column
	case *Expand:
		value := column.Ref()
		n.Output = append(slices.Clip(n.Output), newColumn("", column.Type))
		n.Projections = mapped(n.Projections, func(row []*expr.Expr) []*expr.Expr {
			row, value = append(slices.Clip(row), value), expr.Literal(column.Type, nil) // only the first copy has it
			return row
		})
		return n, &n.Output[len(n.Output)-1]
	case *Window:
		if inWindow != nil && n.Size != n.Slide {
			return added(n, column.Name, inWindow(n, column.Ref()))
		}
		return n, column
	default:
		return n, column
	}
}

func threadUnion(n *Union, threadBranch func(Node) (Node, *Column)) (Node, *Column) {
	branches, columns := make([]Node, len(n.Branches)), make([]*Column, len(n.Branches))
	var output *Column
	for i, branch := range n.Branches {
		if branches[i], columns[i] = threadBranch(branch); columns[i] != nil {
			output = new(newColumn("", columns[i].Type))
		}
	}
	if output == nil {
		return n, nil
	}
	for i, branch := range n.Branches {
		value := expr.Literal(output.Type, nil)
		if columns[i] != nil {
			value = columns[i].Ref()
		}
		branches[i] = &Project{Input: branches[i], Items: append(passed(branch.Columns()), named("", value))}
	}
	return &Union{Branches: branches, Output: append(slices.Clip(n.Output), *output)}, output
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
		return e.Calls("current_timestamp") || e.Calls("session_window") && followsClock(n, e.Args[0])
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
	case *Filter, *Watermark, *Generate, *Deduplicate, *Lookup:
		return IndexOf(n.Inputs()[0].Columns(), e.Column) >= 0 && followsClock(n.Inputs()[0], e)
	default:
		return false
	}
}
