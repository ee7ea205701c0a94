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

// Test gives 0 for those of some values that are certain to fail, and 1 for the others. None is NULL, which fails too.
type Test func(values *vec.Vector) []uint8

// longestTestedList bounds the work on each value.
const longestTestedList = 16

// TestOf returns the test of a column's values, or nil if the predicate compares them with nothing.
func (p Predicate) TestOf(field types.Field) Test {
	own := slices.DeleteFunc(slices.Clone(p), func(f filter) bool {
		return f.field.Name != field.Name || f.op == connector.IsNull || f.op == connector.IsNotNull || f.values.Len > longestTestedList
	})
	if len(own) == 0 {
		return nil
	}
	return func(values *vec.Vector) []uint8 {
		passes := make([]uint8, values.Len)
		for i := range passes {
			if !slices.ContainsFunc(own, func(f filter) bool { return !f.meets(values, i, i) }) {
				passes[i] = 1
			}
		}
		return passes
	}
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
	return f.meets(b.Range, 0, b.Range.Len-1) || b.OrNaN && f.meets(f.nan, 0, 0)
}

// meets reports whether some value between two rows of bounds passes the comparison.
func (f filter) meets(bounds *vec.Vector, first, last int) bool {
	for i := range f.values.Len {
		low, high := vec.Compare(bounds, first, f.values, i), vec.Compare(bounds, last, f.values, i)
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
