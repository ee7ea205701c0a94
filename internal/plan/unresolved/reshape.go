package unresolved

// Pivot has a column for each of Values and Aggregates, which aggregates the rows whose Column has that value.
type Pivot struct {
	At
	Input      Relation
	Column     Expr
	Values     []Expr // constants, perhaps with aliases
	Aggregates []Expr
	// Keys has what to group by. If it is nil, that is every column that neither Column nor Aggregates read.
	Keys []Expr
}

// Unpivot makes a row of each of Sets, with the set's label in NameColumn and its columns in ValueColumns.
type Unpivot struct {
	At
	Input        Relation
	NameColumn   string
	ValueColumns []string
	Sets         []UnpivotSet // nil for one of each column that is not in Keep
	Keep         []*Name      // nil for the columns that are in no set
	IncludeNulls bool
}

// UnpivotSet is the columns that become one row. Without a Label, their names are joined.
type UnpivotSet struct {
	Columns []*Name
	Label   string
}

// Qualify is a Filter of the rows of the Project, Aggregate or Having under it, after their window functions.
type Qualify Filter
