package logical

import (
	"slices"

	"github.com/mbatch-engine/mbatch/internal/data/words"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

// Project computes its output from each row.
type Project struct {
	Input Node
	Items []Named
}

func (n *Project) Columns() []Column { return ColumnsOf(n.Items) }
func (n *Project) Inputs() []Node    { return []Node{n.Input} }

func (n *Project) WithInputs(inputs []Node) Node {
	return Edited(n, func(n *Project) { n.Input = inputs[0] })
}

func (n *Project) WithExprs(f Rewrite) Node {
	return Edited(n, func(n *Project) { n.Items = rewriteItems(n.Items, f) })
}

func (n *Project) String() string {
	return "Project " + words.List(n.Items, describeItem)
}

// WithEventTime marks each item that is an event time of input. As in Spark, that takes a bare reference,
// under any name, or window_time of one.
func WithEventTime(items []Named, input Node) []Named {
	times := slices.DeleteFunc(slices.Clone(input.Columns()), func(column Column) bool { return !column.EventTime })
	items = slices.Clone(items)
	for i, item := range items {
		source := item.Expr
		if source.Calls("window_time") {
			source = source.Args[0]
		}
		items[i].EventTime, items[i].Delay = false, 0
		if at := IndexOf(times, source.Column); source.Op == expr.OpColumn && at >= 0 {
			items[i].EventTime, items[i].Delay = true, times[at].Delay
		}
	}
	return items
}

// NewProject returns a projection whose items keep the event time of its input.
func NewProject(input Node, items []Named) Node {
	return &Project{Input: input, Items: WithEventTime(items, input)}
}

// Extend adds to the columns of input the items that are not among them.
func Extend(input Node, items []Named) Node {
	columns := input.Columns()
	all, present := Passed(columns), SetOf(IDs(columns))
	for _, item := range items {
		if !present[item.ID] {
			all = append(all, item)
		}
	}
	if len(all) == len(columns) {
		return input
	}
	return NewProject(input, all)
}

// Materialize extends input so that each expression is a column, and returns those columns.
func Materialize(input Node, exprs []*expr.Expr) (Node, []expr.ColumnID) {
	items := make([]Named, len(exprs))
	for i, e := range exprs {
		if items[i] = NewNamed(NameOf(e), e); e.Op == expr.OpColumn {
			items[i].ID = e.Column
		}
	}
	return Extend(input, items), IDs(ColumnsOf(items))
}

// Narrow returns n with just the given columns.
func Narrow(n Node, columns []Column) Node {
	if slices.Equal(IDs(n.Columns()), IDs(columns)) {
		return n
	}
	return &Project{Input: n, Items: Passed(columns)}
}

// Added returns n with one more column, and that column.
func Added(n Node, name string, value *expr.Expr) (Node, *Column) {
	item := NewNamed(name, value)
	return &Project{Input: n, Items: append(Passed(n.Columns()), item)}, &item.Column
}

// LooksSame reports whether an item passes a column on under its name.
func LooksSame(item Named, column Column) bool {
	return item.Expr.Op == expr.OpColumn && item.Expr.Column == column.ID && item.Name == column.Name
}

// HasRandomItem reports whether a projection would give other values if it ran again.
func HasRandomItem(n *Project) bool { return slices.ContainsFunc(ExprsOf(n), (*expr.Expr).IsRandom) }
