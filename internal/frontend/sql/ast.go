// Package sql turns Spark SQL queries and Flink-style table declarations into syntax trees.
package sql

import (
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/fault"
)

// At is the place of a node in its script. A node made in Go has none.
type At struct{ Pos fault.Pos }

// Position returns the node's place.
func (a At) Position() fault.Pos { return a.Pos }

// Expr is an immutable expression whose names are not yet resolved.
type Expr interface {
	Position() fault.Pos
	isExpr()
}

// Constant is a value that has its type, boxed as by vec.Vector.Get.
type Constant struct {
	At
	Type  *types.Type
	Value any
	// Secret, if the value comes from the environment, is what stands for it in names and plans.
	Secret string
}

// Literal is a constant that is still text, because reading it takes more than the grammar.
type Literal struct {
	At
	Kind LiteralKind
	Text string
	// Interval is the type that `DAY TO SECOND` and the like give. Without it the Text names its own units.
	Interval *types.Type
	Secret   string // as that of a Constant
}

// LiteralKind is the keyword of a Literal.
type LiteralKind string

// The kinds of literal.
const (
	Decimal      LiteralKind = "DECIMAL"
	Date         LiteralKind = "DATE"
	Timestamp    LiteralKind = "TIMESTAMP"
	TimestampNTZ LiteralKind = "TIMESTAMP_NTZ"
	Interval     LiteralKind = "INTERVAL"
)

// Name is a column, perhaps after its table and before struct fields.
type Name struct {
	At
	Parts []string
}

// Star is all the columns of the input or of a table, or all the fields of a struct.
type Star struct {
	At
	Qualifier []string
	Except    []*Name
}

// Call applies a function by its name in lower case. Operators and special syntax are calls too:
//
//	"+" "-" "*" "/" "%" "div" "&" "|" "^" "~" "<<" ">>" ">>>" "negative" "positive" "concat"
//	"=" "!=" "<" "<=" ">" ">=" "<=>" "and" "or" "not" "isnull" "isnotnull"
//	"in"(value, candidates...) "between"(value, low, high) "like" and "ilike"(text, pattern[, escape]) "rlike"
//	"case"(condition, result, ...[, otherwise]) "[]"(collection, index) "struct"(fields...)
type Call struct {
	At
	Name        string
	Args        []Expr
	Distinct    bool
	IgnoreNulls bool
	Filter      Expr
	WithinGroup []SortItem
	Over        *Over
}

// Cast converts a value. A TRY_CAST gives NULL where a CAST fails.
type Cast struct {
	At
	Value Expr
	Type  *types.Type
	Try   bool
}

// Field takes a field of a struct that is not a plain Name.
type Field struct {
	At
	Value Expr
	Name  string
}

// Lambda is an argument of a higher-order function.
type Lambda struct {
	At
	Params []string
	Body   Expr
}

// Alias names a select item or a field of a struct. Only a generator takes several names.
type Alias struct {
	At
	Value Expr
	Names []string
}

// Subquery is a query used as a value: scalar unless Exists or In is set.
type Subquery struct {
	At
	Query  *Query
	Exists bool
	In     Expr // the value that is looked for among the query's rows
}

// TableArgument passes a relation to a table function.
type TableArgument struct {
	At
	Input       Relation
	PartitionBy []Expr
	OrderBy     []SortItem
}

// SortItem is one key of an ordering.
type SortItem struct {
	Value                  Expr
	Descending, NullsFirst bool
}

// Over is the window of rows that an analytic function sees.
type Over struct {
	Name        string // of a window in the WINDOW clause
	PartitionBy []Expr
	OrderBy     []SortItem
	Frame       *Frame
}

// Frame bounds a window of rows, by counting them or by the range of their sort key.
type Frame struct {
	Rows       bool
	Start, End Bound
}

// Bound is one end of a Frame.
type Bound struct {
	Direction int  // -1 for PRECEDING, 0 for CURRENT ROW, 1 for FOLLOWING
	Distance  Expr // nil for UNBOUNDED
}

func (*Constant) isExpr()      {}
func (*Literal) isExpr()       {}
func (*Name) isExpr()          {}
func (*Star) isExpr()          {}
func (*Call) isExpr()          {}
func (*Cast) isExpr()          {}
func (*Field) isExpr()         {}
func (*Lambda) isExpr()        {}
func (*Alias) isExpr()         {}
func (*Subquery) isExpr()      {}
func (*TableArgument) isExpr() {}

// Query is a relation with the clauses that stand around it.
type Query struct {
	At
	With          []CTE
	Body          Relation
	OrderBy       []SortItem
	Limit, Offset Expr
}

// CTE is a named query in a WITH clause.
type CTE struct {
	At
	Name    string
	Columns []string
	Query   *Query
}

// Relation is anything that has rows.
type Relation interface {
	Position() fault.Pos
	isRelation()
}

// Select is a SELECT up to its WINDOW clause.
type Select struct {
	At
	Distinct        bool
	DistinctOn      []Expr
	WithinWatermark bool
	Items           []Expr
	From            Relation // nil without FROM
	Where           Expr
	GroupBy         *GroupBy
	Having          Expr
	Windows         map[string]*Over // by name in lower case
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

// SetOperation combines two or more inputs, from left to right.
type SetOperation struct {
	At
	Operator string // "UNION", "INTERSECT" or "EXCEPT"
	All      bool
	Inputs   []Relation
}

// Values is an inline table.
type Values struct {
	At
	Rows [][]Expr
}

// Table names a table, a view or a CTE.
type Table struct {
	At
	Name string
	AsOf Expr // of FOR SYSTEM_TIME AS OF
}

// TableFunction makes rows from its arguments, which may read the relation to its left in a Join.
// UNNEST is a call of "unnest", and a LATERAL VIEW is a join to one of these.
type TableFunction struct {
	At
	Call       *Call
	Ordinality bool
}

// Aliased gives a relation a name, and perhaps its columns too.
type Aliased struct {
	At
	Input   Relation
	Name    string
	Columns []string
}

// Join pairs the rows of two relations.
type Join struct {
	At
	Kind             JoinKind
	Left, Right      Relation
	Natural, Lateral bool
	On               Expr
	Using            []string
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

func (*Query) isRelation()         {}
func (*Select) isRelation()        {}
func (*SetOperation) isRelation()  {}
func (*Values) isRelation()        {}
func (*Table) isRelation()         {}
func (*TableFunction) isRelation() {}
func (*Aliased) isRelation()       {}
func (*Join) isRelation()          {}
