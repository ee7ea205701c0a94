package plan

import (
	"slices"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

// Ref returns an expression that reads c.
func (c Column) Ref() *expr.Expr { return expr.Column(c.ID, c.Name, c.Type) }

// IDs returns the id of each column.
func IDs(columns []Column) []expr.ColumnID {
	ids := make([]expr.ColumnID, len(columns))
	for i, column := range columns {
		ids[i] = column.ID
	}
	return ids
}

// Fields returns the name and type of each column.
func Fields(columns []Column) []types.Field {
	fields := make([]types.Field, len(columns))
	for i, column := range columns {
		fields[i] = types.Field{Name: column.Name, Type: column.Type}
	}
	return fields
}

// IndexOf returns the place of the column with the given id, or -1.
func IndexOf(columns []Column, id expr.ColumnID) int {
	return slices.IndexFunc(columns, func(column Column) bool { return column.ID == id })
}

// IsStreaming reports whether n reads a stream.
func IsStreaming(n Node) bool {
	if scan, ok := n.(*Scan); ok {
		return !scan.Table.Info.Static
	}
	return slices.ContainsFunc(n.Inputs(), IsStreaming)
}

func columnsOf(items []Named) []Column {
	columns := make([]Column, len(items))
	for i, item := range items {
		columns[i] = item.Column
	}
	return columns
}

func (n *Scan) Columns() []Column        { return n.Output }
func (n *Values) Columns() []Column      { return n.Output }
func (n *Filter) Columns() []Column      { return n.Input.Columns() }
func (n *Project) Columns() []Column     { return columnsOf(n.Items) }
func (n *Window) Columns() []Column      { return append(slices.Clip(n.Input.Columns()), n.Window) }
func (n *Expand) Columns() []Column      { return n.Output }
func (n *Deduplicate) Columns() []Column { return n.Input.Columns() }
func (n *Union) Columns() []Column       { return n.Output }
func (n *Sort) Columns() []Column        { return n.Input.Columns() }
func (n *Limit) Columns() []Column       { return n.Input.Columns() }

func (n *Watermark) Columns() []Column {
	columns := slices.Clone(n.Input.Columns())
	for i := range columns {
		columns[i].EventTime, columns[i].Delay = false, 0
		if columns[i].ID == n.Column {
			columns[i].EventTime, columns[i].Delay = true, n.Delay
		}
	}
	return columns
}

func (n *Generate) Columns() []Column {
	input := n.Input.Columns()
	var columns []Column
	for _, id := range n.Keep {
		columns = append(columns, input[IndexOf(input, id)])
	}
	return append(columns, n.Generated...)
}

func (n *Aggregate) Columns() []Column {
	columns := columnsOf(n.Keys)
	for _, call := range n.Calls {
		columns = append(columns, call.Column)
	}
	return columns
}

func (*Scan) Inputs() []Node          { return nil }
func (*Values) Inputs() []Node        { return nil }
func (n *Filter) Inputs() []Node      { return []Node{n.Input} }
func (n *Project) Inputs() []Node     { return []Node{n.Input} }
func (n *Watermark) Inputs() []Node   { return []Node{n.Input} }
func (n *Window) Inputs() []Node      { return []Node{n.Input} }
func (n *Expand) Inputs() []Node      { return []Node{n.Input} }
func (n *Generate) Inputs() []Node    { return []Node{n.Input} }
func (n *Aggregate) Inputs() []Node   { return []Node{n.Input} }
func (n *Deduplicate) Inputs() []Node { return []Node{n.Input} }
func (n *Union) Inputs() []Node       { return n.Branches }
func (n *Sort) Inputs() []Node        { return []Node{n.Input} }
func (n *Limit) Inputs() []Node       { return []Node{n.Input} }
