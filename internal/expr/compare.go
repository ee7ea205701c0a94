package expr

import (
	"slices"

	"github.com/mbatch-engine/mbatch/internal/decimal"
	"github.com/mbatch-engine/mbatch/internal/types"
	"github.com/mbatch-engine/mbatch/internal/vec"
)

func init() {
	register("operators", []function{
		{"= ==", "a, b", "Whether the values are equal. NaN equals NaN.", comparison{equality: true}.bind},
		{"!= <>", "a, b", "Whether the values differ.", comparison{equality: true, negated: true}.bind},
		{"<", "a, b", "Whether a is less than b. NaN is the largest number.", comparison{}.bind},
		{">", "a, b", "Whether a is greater than b.", comparison{swapped: true}.bind},
		{"<=", "a, b", "Whether a is at most b.", comparison{swapped: true, negated: true}.bind},
		{">=", "a, b", "Whether a is at least b.", comparison{negated: true}.bind},
		{"<=> equal_null", "a, b", "Whether the values are equal or both NULL: IS NOT DISTINCT FROM.", bindNullSafeEqual},
		{"between", "x, low, high", "Whether x >= low AND x <= high.", bindBetween},
	})
}

// comparison is a = b or a < b, perhaps with the operands swapped and the answer negated. Every type's order is total.
type comparison struct{ equality, swapped, negated bool }

// wantComparable casts the arguments to one type that has an order. Structs are compared by position.
func (c *call) wantComparable() *types.Type {
	for i, arg := range c.args {
		if named := namedLike(arg.Type, c.args[0].Type); !named.Equal(arg.Type) {
			c.args[i] = c.cast(arg, named)
		}
	}
	t := c.unify()
	c.wantOrdered(t)
	return t
}

// wantOperands is wantComparable for an operator, which casts less inside nested values than IN does.
func (c *call) wantOperands() *types.Type {
	c.narrowLiterals()
	if a, b := c.args[0].Type, c.args[1].Type; a.IsNested() && !namedLike(b, a).Equal(a) && !widensSimply(a, b) {
		c.mismatch("BINARY_OP_DIFF_TYPES", "cannot compare %s with %s", a.SQL(), b.SQL())
	}
	return c.wantComparable()
}

// widensSimply reports whether two types meet without reading text or making a new decimal type.
func widensSimply(a, b *types.Type) bool {
	common := wider(a, b)
	switch {
	case common == nil:
		return false
	case a.Kind == types.KindNull || b.Kind == types.KindNull || a.Equal(b):
		return true
	case a.IsNested():
		return slices.EqualFunc(a.Children(), b.Children(), widensSimply)
	case a.Kind == types.KindDecimal || b.Kind == types.KindDecimal:
		return a.IsIntegral() && common.Equal(b) || b.IsIntegral() && common.Equal(a)
	default:
		return a.Kind != types.KindString && b.Kind != types.KindString
	}
}

func (how comparison) bind(c *call) *Expr {
	return cheap(c.strict(types.Boolean, how.loop(c.wantOperands())))
}

func bindNullSafeEqual(c *call) *Expr {
	equal := comparison{equality: true}.loop(c.wantOperands())
	return cheap(c.lenient(types.Boolean, func(f *frame) error {
		err := equal(f)
		if a, b := f.args[0], f.args[1]; a.HasNulls() || b.HasNulls() {
			out := vec.Values[bool](f.out)
			for i := range out {
				if a.IsNull(i) || b.IsNull(i) {
					out[i] = a.IsNull(i) == b.IsNull(i)
				}
			}
		}
		return err
	}))
}

func bindBetween(c *call) *Expr {
	return c.sharing(0, func(x *Expr) *Expr {
		return c.call("and", c.call(">=", x, c.args[1]), c.call("<=", x, c.args[2]))
	})
}

// compareAll sets out[i] to whether the rows' answer differs from negated.
type compareAll func(out []bool, a, b *vec.Vector, negated bool)

func (how comparison) loop(t *types.Type) loop {
	compare := comparerOf(t, how.equality)
	return func(f *frame) error {
		a, b := f.args[0], f.args[1]
		if how.swapped {
			a, b = b, a
		}
		compare(vec.Extend[bool](f.out, f.n), a, b, how.negated)
		return nil
	}
}

func comparerOf(t *types.Type, equality bool) compareAll {
	var equal, less compareAll
	switch {
	case t.IsBytes():
		equal, less = equalTexts, lessTexts
	case t.Kind == types.KindDecimal:
		equal, less = equalValues[decimal.Num], lessDecimals
	case t.IsFloating():
		equal = byWidth(t, nil, nil, equalFloats[float32], equalFloats[float64])
		less = byWidth(t, nil, nil, lessFloats[float32], lessFloats[float64])
	case t.Width() > 0:
		equal = byWidth(t, equalValues[int8], equalValues[int16], equalValues[int32], equalValues[int64])
		less = byWidth(t, lessIntegers[int8], lessIntegers[int16], lessIntegers[int32], lessIntegers[int64])
	default:
		return func(out []bool, a, b *vec.Vector, negated bool) {
			for i := range out {
				order := vec.Compare(a, i, b, i)
				out[i] = (equality && order == 0 || !equality && order < 0) != negated
			}
		}
	}
	if equality {
		return equal
	}
	return less
}

func operands[T vec.Fixed](a, b *vec.Vector, n int) (x, y []T) {
	return vec.Values[T](a)[:n], vec.Values[T](b)[:n]
}

func equalValues[T vec.Fixed](out []bool, a, b *vec.Vector, negated bool) {
	x, y := operands[T](a, b, len(out))
	for i := range out {
		out[i] = (x[i] == y[i]) != negated
	}
}

func lessIntegers[T integer](out []bool, a, b *vec.Vector, negated bool) {
	x, y := operands[T](a, b, len(out))
	for i := range out {
		out[i] = (x[i] < y[i]) != negated
	}
}

func isNaN[T floating](x T) bool { return x != x }

func equalFloats[T floating](out []bool, a, b *vec.Vector, negated bool) {
	x, y := operands[T](a, b, len(out))
	for i := range out {
		if out[i] = (x[i] == y[i]) != negated; isNaN(y[i]) {
			out[i] = isNaN(x[i]) != negated
		}
	}
}

func lessFloats[T floating](out []bool, a, b *vec.Vector, negated bool) {
	x, y := operands[T](a, b, len(out))
	for i := range out {
		if out[i] = (x[i] < y[i]) != negated; isNaN(y[i]) {
			out[i] = isNaN(x[i]) == negated
		}
	}
}

func lessDecimals(out []bool, a, b *vec.Vector, negated bool) {
	x, y := operands[decimal.Num](a, b, len(out))
	for i := range out {
		out[i] = x[i].Less(y[i]) != negated
	}
}

func equalTexts(out []bool, a, b *vec.Vector, negated bool) {
	for i := range out {
		out[i] = (a.Text(i) == b.Text(i)) != negated
	}
}

func lessTexts(out []bool, a, b *vec.Vector, negated bool) {
	for i := range out {
		out[i] = (a.Text(i) < b.Text(i)) != negated
	}
}
