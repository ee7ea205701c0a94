package physical

import (
	"slices"

	"github.com/mbatch-engine/mbatch/internal/data/each"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
	"github.com/mbatch-engine/mbatch/internal/plan/logical"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator"
)

func refs(columns []logical.Column) []*expr.Expr { return each.Map(columns, logical.Column.Ref) }

func expressionsOf(items []logical.Named) []*expr.Expr {
	return each.Map(items, func(item logical.Named) *expr.Expr { return item.Expr })
}

func typesOf(expressions []*expr.Expr) []*types.Type {
	return each.Map(expressions, func(e *expr.Expr) *types.Type { return e.Type })
}

func placesOf(columns []logical.Column, ids []expr.ColumnID) []int {
	places := make([]int, len(ids))
	for i, id := range ids {
		places[i] = logical.IndexOf(columns, id)
	}
	return places
}

func pickColumns(columns []logical.Column, ids []expr.ColumnID) []logical.Column {
	return slices.DeleteFunc(slices.Clone(columns), func(column logical.Column) bool { return !slices.Contains(ids, column.ID) })
}

func columnsAt(columns []logical.Column, ids []expr.ColumnID) (picked []logical.Column) {
	for _, place := range placesOf(columns, ids) {
		picked = append(picked, columns[place])
	}
	return picked
}

func refsOf(columns []logical.Column, ids []expr.ColumnID) []*expr.Expr {
	return refs(columnsAt(columns, ids))
}

func sortKeys(columns []logical.Column, keys []logical.SortKey) []operator.SortKey {
	var placed []operator.SortKey
	for _, key := range keys {
		placed = append(placed, operator.SortKey{Column: logical.IndexOf(columns, key.Column), Descending: key.Descending, NullsFirst: key.NullsFirst})
	}
	return placed
}

// eventTimeAmong returns the place of the event-time column, a window for choice, or operator.NoEventTime.
func eventTimeAmong(items []logical.Named) int {
	isWindow := func(item logical.Named) bool { return item.EventTime && item.Type.Kind == types.KindStruct }
	if place := slices.IndexFunc(items, isWindow); place >= 0 {
		return place
	}
	return slices.IndexFunc(items, func(item logical.Named) bool { return item.EventTime })
}
