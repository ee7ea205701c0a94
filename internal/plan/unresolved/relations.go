package unresolved

import (
	"slices"
	"time"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/fault"
)

// Relation is anything that has rows. Where an input is nil, it is one row with no columns.
type Relation interface{ Position() fault.Pos }

// Table names a table, a view or a CTE.
type Table struct {
	At
	Name   string
	Stream bool // it is read as one, even if it is declared static
}

// Read is a source that has no name. Without a Schema it has the source's own columns.
type Read struct {
	At
	Source connector.Source
	Schema *Schema
}

// LocalRelation is rows that the program has given.
type LocalRelation struct {
	At
	Fields []types.Field
	Rows   *vec.Batch
}

// Values is an inline table.
type Values struct {
	At
	Rows [][]Expr
}

// TableFunction makes rows from its arguments, which may read the relation to its left in a Join.
// UNNEST is a call of "unnest", and a LATERAL VIEW is a join to one of these.
type TableFunction struct {
	At
	Call       *Call
	Ordinality bool
}

// Resolved is a relation that has been analysed, as each step of a DataFrame is when it is made.
type Resolved struct {
	At
	Of       Relation
	Analysed any // what the analyzer made of it
}

// Tagged gives a relation an id, by which a Name can ask for the column that came from it.
type Tagged struct {
	At
	Input Relation
	ID    int64
}

// Aliased gives a relation a name, which may be "", and perhaps its columns too.
type Aliased struct {
	At
	Input   Relation
	Name    string
	Columns []string
}

// With names some relations for its input.
type With struct {
	At
	CTEs  []CTE
	Input Relation
}

// CTE is a named query in a WITH clause.
type CTE struct {
	At
	Name    string
	Columns []string
	Query   Relation
}

// GroupBy is a GROUP BY clause. Its grouping sets are the cross product of those of its elements.
type GroupBy struct {
	All      bool
	Elements []Grouping
}

// Grouping is an element of GROUP BY: Keys if it is Plain, and otherwise made of Parts.
// The Keys of GroupingSets are those that stand before it, as in GROUP BY a, b GROUPING SETS (a).
type Grouping struct {
	Kind  GroupingKind
	Keys  []Expr
	Parts []Grouping
}

// GroupingKind says how a Grouping makes its sets.
type GroupingKind uint8

// The kinds of grouping.
const (
	Plain GroupingKind = iota
	Rollup
	Cube
	GroupingSets
)

// Project computes items, which may be stars, generators, time windows or aggregates of all the rows.
type Project struct {
	At
	Input   Relation
	Items   []Expr
	Windows map[string]*Over // that the items may name, in lower case
}

// Aggregate is a Project of groups.
type Aggregate struct {
	Project
	GroupBy *GroupBy
}

// Grouped returns the aggregation that has its keys, which may have aliases, and then the aggregates.
func Grouped(input Relation, kind GroupingKind, keys, aggregates []Expr) *Aggregate {
	var elements []Grouping
	for _, key := range keys {
		elements = append(elements, Grouping{Keys: []Expr{key}})
	}
	if kind != Plain {
		elements = []Grouping{{Kind: kind, Parts: elements}}
	}
	return &Aggregate{Project{Input: input, Items: slices.Concat(keys, aggregates)}, &GroupBy{Elements: elements}}
}

// Filter keeps the rows for which a condition is true. It can read columns that the last projections dropped.
type Filter struct {
	At
	Input     Relation
	Condition Expr
}

// Having is a Filter of the groups of the Project or Aggregate under it, and may have aggregates of its own.
type Having Filter

// Distinct keeps one of each set of equal rows. As in Spark's SQL, it is an aggregation.
type Distinct struct {
	At
	Input Relation
}

// DistinctOn keeps the first row of each key. The keys read the input of the Project under it, or else its items.
type DistinctOn struct {
	At
	Input           Relation
	Keys            []Expr
	WithinWatermark bool
}

// Deduplicate keeps the first row of each value of some columns, or of all if none is named.
type Deduplicate struct {
	At
	Input           Relation
	Columns         []string
	WithinWatermark bool
}

// Sort orders rows, also by what the Project or Aggregate under it could compute.
type Sort struct {
	At
	Input Relation
	Order []SortItem
}

// Limit skips Offset rows and then keeps Count. Either may be nil.
type Limit struct {
	At
	Input         Relation
	Count, Offset Expr
}

// WithColumns replaces the columns that have the names of its aliases, and adds the others at the end.
type WithColumns struct {
	At
	Input   Relation
	Columns []*Alias
}

// DropColumns leaves out columns, by their names or by expressions. One that is not there is no error.
type DropColumns struct {
	At
	Input   Relation
	Names   []string
	Columns []Expr
}

// Rename gives the columns of one name another. One that is not there is no error.
type Rename struct {
	At
	Input    Relation
	From, To string
}

// WithWatermark makes a column the event time of a stream.
type WithWatermark struct {
	At
	Input  Relation
	Column string
	Delay  time.Duration
	// Interval, if set, is the delay as SQL has it.
	Interval Expr
}

// SetOperation combines two or more inputs, from left to right.
type SetOperation struct {
	At
	Operator string // "UNION", "INTERSECT" or "EXCEPT"
	All      bool
	// ByName has the columns of a UNION meet by their names. With AllowMissing, one that an input lacks is NULL there.
	ByName, AllowMissing bool
	Inputs               []Relation
}

// Join pairs the rows of two relations.
type Join struct {
	At
	Kind             JoinKind
	Left, Right      Relation
	Natural, Lateral bool
	On               Expr
	Using            []string
	AsOf             Expr // of FOR SYSTEM_TIME AS OF
}

// JoinKind is the keyword of a join. CROSS JOIN and the comma are inner joins.
type JoinKind string

// The kinds of join.
const (
	InnerJoin JoinKind = "INNER"
	LeftJoin  JoinKind = "LEFT"
	RightJoin JoinKind = "RIGHT"
	FullJoin  JoinKind = "FULL"
	SemiJoin  JoinKind = "SEMI"
	AntiJoin  JoinKind = "ANTI"
)

// FilesInPlace is the remedy for files that are named as another engine would have them.
const FilesInPlace = "To read files, name their format and put the path in backquotes, as in parquet.`out`."
