package logical

import (
	"slices"

	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

// ColumnSet is a set of columns.
type ColumnSet map[expr.ColumnID]bool

// SetOf returns the set of some columns.
func SetOf(ids []expr.ColumnID) ColumnSet {
	set := make(ColumnSet, len(ids))
	for _, id := range ids {
		set[id] = true
	}
	return set
}

// Covers reports whether e reads only columns of the set.
func (set ColumnSet) Covers(e *expr.Expr) bool {
	return !slices.ContainsFunc(e.Columns(), func(id expr.ColumnID) bool { return !set[id] })
}

// FirstRead returns a reference in e to a column of the set, or nil.
func (set ColumnSet) FirstRead(e *expr.Expr) (found *expr.Expr) {
	e.Any(func(node *expr.Expr) bool {
		if node.Op == expr.OpColumn && set[node.Column] {
			found = node
		}
		return found != nil
	})
	return found
}

func (set ColumnSet) FirstReadBy(exprs []*expr.Expr) *expr.Expr {
	for _, e := range exprs {
		if found := set.FirstRead(e); found != nil {
			return found
		}
	}
	return nil
}

// Keep returns the items at the places of the needed columns.
func Keep[T any](items []T, columns []Column, needed ColumnSet) []T {
	var kept []T
	for i, item := range items {
		if needed[columns[i].ID] {
			kept = append(kept, item)
		}
	}
	return kept
}
