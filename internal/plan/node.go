// Package logical is the second stage of a plan: a tree of steps whose columns have ids and types.
package plan

import (
	"time"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/function/agg"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

// Node is an immutable step of a plan.
type Node interface {
	// Columns returns the node's output. No id occurs twice.
	Columns() []Column
	Inputs() []Node
}

// Column is one column of a node's output.
type Column struct {
	ID   expr.ColumnID
	Name string
	Type *types.Type
	// EventTime says that the watermark bounds the column: a timestamp, or a window by its end.
	EventTime bool
	// Delay is the delay of the watermark that an EventTime column comes from.
	Delay time.Duration
	// NotNull and Metadata are set where a column is read or is given an alias. Schema works out those of any other.
	NotNull  bool
	Metadata string
}

// Named is an expression and the column that it fills.
type Named struct {
	Column
	Expr *expr.Expr
}

// Table is a source with its declared columns. A query reads a table once, however many scans it has.
type Table struct {
	Name   string // "" for one made in Go
	Source connector.Source
	Info   connector.SourceInfo
	Fields []types.Field // the columns of the data, without metadata and computed columns
	// DeadLetter, if set, takes the records that cannot be read.
	DeadLetter *DeadLetter
	// RefreshInterval, if not 0, is how often a static table is read again while a stream is joined to it.
	RefreshInterval time.Duration
	TimeOptions

	declared map[expr.ColumnID]string // the name in the data of each stored column, however it is got from there
}

// Scan reads a table.
type Scan struct {
	Table    *Table
	Output   []Column // one for each of Fields, then one for each of Metadata
	Fields   []int    // places in Table.Fields, in rising order
	Metadata []string // names in Table.Info.Metadata
}

// Values is a static table of constants. A SELECT with no FROM reads one row of no columns.
type Values struct {
	Output []Column
	Rows   *vec.Batch
}

// Filter keeps the rows for which Condition is true.
type Filter struct {
	Input     Node
	Condition *expr.Expr

	written *expr.Expr // the Condition before its subqueries were answered, or nil
}

// Project computes its output from each row.
type Project struct {
	Input Node
	Items []Named
}

// Watermark passes its input on, with Column marked as the event time, and tracks that column's largest value.
type Watermark struct {
	Input  Node
	Column expr.ColumnID
	Delay  time.Duration

	// Optimize sets these, for the tables' TimeOptions.
	RecordTime expr.ColumnID // or 0
	MaxAhead   time.Duration // if not 0, an event time so far past the RecordTime or the clock does not count
	Row        []Column      // the table's own columns, if its late rows are kept
}

// Window repeats each row for every window that holds its Time, and adds that window, a struct of start and end,
// as the last column. A row whose time is NULL has none. Lengths are in microseconds.
type Window struct {
	Input               Node
	Time                *expr.Expr
	Size, Slide, Offset int64
	Window              Column
}

// Expand emits each row once for every projection, as grouping sets need.
type Expand struct {
	Input       Node
	Output      []Column
	Projections [][]*expr.Expr
}

// Generate joins each row to the rows that a generator makes of it. Every generator is bound to Rows,
// an array of structs whose fields are the Generated columns.
type Generate struct {
	Input     Node
	Rows      *expr.Expr
	Outer     bool            // a row that generates nothing is kept, with NULLs
	Keep      []expr.ColumnID // the input columns that the output starts with
	Generated []Column
}

// Aggregate groups rows. Its output is the Keys and then the Calls.
type Aggregate struct {
	Input Node
	Keys  []Named
	Calls []AggregateCall
	// Session, if set, makes the first key a session window. Its expression gives each row's own window,
	// from its time to its time plus the gap, and windows of equal other keys that meet are merged.
	Session bool
}

// AggregateCall is an aggregate function and the column that it fills.
type AggregateCall struct {
	Column
	Call *agg.Call
}

// Deduplicate keeps the first row of each key.
type Deduplicate struct {
	Input           Node
	Keys            []expr.ColumnID
	WithinWatermark bool
}

// Union emits the rows of all its branches, whose columns have the types of Output, place by place.
type Union struct {
	Branches []Node
	Output   []Column
}

// Sort orders all the rows of an epoch. Only Project, Filter and Limit above it keep that order.
type Sort struct {
	Input Node
	Keys  []SortKey
}

// SortKey is one column of an ordering.
type SortKey struct {
	Column                 expr.ColumnID
	Descending, NullsFirst bool
}

// Limit skips Offset rows and then keeps Count, or all if Count is negative.
type Limit struct {
	Input         Node
	Offset, Count int64
}
