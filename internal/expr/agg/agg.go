// Package agg has the aggregate functions. Each keeps its accumulators in columns, indexed by dense group ids.
package agg

import (
	"github.com/mbatch-engine/mbatch/internal/expr"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/types"
	"github.com/mbatch-engine/mbatch/internal/vec"
)

// Call is a bound aggregate function.
type Call struct {
	Name        string
	Args        []*expr.Expr // with implicit casts in place
	Type        *types.Type
	IgnoreNulls bool
	Pos         fault.Pos
	// Distinct and Filter choose the rows that reach the accumulator. The operator applies them.
	Distinct bool
	Filter   *expr.Expr
	// New returns an accumulator with no groups.
	New func() Accumulator
}

// Accumulator holds one aggregate's running value for every group. It is a state.Column.
type Accumulator interface {
	// Update adds row i of args to group groups[i], in row order.
	Update(groups []uint32, args []*vec.Vector) error
	// Merge adds group from to group into, as when two sessions meet. The rows of into come first.
	Merge(into, from uint32) error
	// Result appends each group's value to out, and leaves the groups as they are.
	Result(out *vec.Vector, groups []uint32) error

	// Grow makes room for the groups below n. New groups are empty.
	Grow(n int)
	// Clear empties a group, so that its id can be used again.
	Clear(group uint32)
	// Encode appends a group's stored form to dst.
	Encode(dst []byte, group uint32) []byte
	// Decode sets an empty group from the stored form at the start of src, and returns the rest of src.
	Decode(src []byte, group uint32) []byte
	// Size returns the bytes held, in constant time.
	Size() int
}
