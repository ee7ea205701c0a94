package logical

import (
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

// Subquery is a static query whose rows an expression needs. It is the Value of an expr.Placeholder, and not
// a column, because a column would repeat all of its rows for each row of the outer query.
type Subquery struct {
	Query     Node
	Recursion *Recursion // or nil
}

// The names of the placeholders.
const (
	ScalarSubquery = "scalar_subquery"
	ExistsSubquery = "exists_subquery"
	InSubquery     = "in_subquery" // its arguments are the values that it looks for
)

// SubqueryOf returns the subquery that e stands for, or nil.
func SubqueryOf(e *expr.Expr) *Subquery {
	s, _ := e.Value.(*Subquery)
	return s
}

// IsSubquery reports whether e stands for a subquery.
func IsSubquery(e *expr.Expr) bool { return SubqueryOf(e) != nil }
