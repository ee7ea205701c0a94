// Package prune tells from the bounds of some rows whether any of them can pass a query's filters.
package prune

import (
	"math"
	"slices"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
)

// Bounds is what is known of one column in some rows. The zero value knows nothing.
type Bounds struct {
	// Range, unless it is nil, starts with a value that none is below and ends with one that none is above.
	// Neither is NULL.
	Range *vec.Vector
	// OrNaN says that there may be NaNs beyond the range.
	OrNaN bool
	// NoNulls and OnlyNulls are set where that is certain.
	NoNulls, OnlyNulls bool
}

// Constant returns the bounds of a column whose every value is the one of v.
func Constant(v *vec.Vector) Bounds {
	if v.IsNull(0) {
		return Bounds{OnlyNulls: true}
	}
	return Bounds{Range: v, NoNulls: true}
}

// Predicate is the filters of a query. It is safe for concurrent use.
type Predicate []filter

type filter struct {
	field  types.Field
	op     connector.FilterOp
	values *vec.Vector
	nan    *vec.Vector // for a floating type
}

// New returns the predicate of filters on a table with the given fields.
func New(fields []types.Field, filters []connector.Filter) Predicate {
	p := make(Predicate, len(filters))
	for i, f := range filters {
		field := fields[f.Column]
		p[i] = filter{field: field, op: f.Op, values: vec.Of(field.Type, f.Values...)}
		switch field.Type.Kind {
		case types.KindFloat:
			p[i].nan = vec.Of(field.Type, float32(math.NaN()))
		case types.KindDouble:
			p[i].nan = vec.Of(field.Type, math.NaN())
		}
	}
	return p
}

// Excludes reports whether it is certain that no row passes, given the bounds of each column in its declared type.
func (p Predicate) Excludes(boundsOf func(types.Field) Bounds) bool {
	return slices.ContainsFunc(p, func(f filter) bool { return !f.mayPass(boundsOf(f.field)) })
}

func (f filter) mayPass(b Bounds) bool {
	switch {
	case f.op == connector.IsNull:
		return !b.NoNulls
	case b.OnlyNulls:
		return false
	case f.op == connector.IsNotNull || b.Range == nil:
		return true
	}
	return f.meets(b.Range) || b.OrNaN && f.meets(f.nan)
}

// meets reports whether some value from the first of bounds to its last passes the comparison.
func (f filter) meets(bounds *vec.Vector) bool {
	for i := range f.values.Len {
		low, high := vec.Compare(bounds, 0, f.values, i), vec.Compare(bounds, bounds.Len-1, f.values, i)
		met := true
		switch f.op {
		case connector.Equal, connector.In:
			met = low <= 0 && high >= 0
		case connector.NotEqual:
			met = low != 0 || high != 0
		case connector.Less:
			met = low < 0
		case connector.LessOrEqual:
			met = low <= 0
		case connector.Greater:
			met = high > 0
		case connector.GreaterOrEqual:
			met = high >= 0
		}
		if met {
			return true
		}
	}
	return false
}
