package expr

import (
	"slices"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
)

func init() {
	Register("conditional",
		Func("case when", "condition, value, ...",
			"The value of the first true condition, or else otherwise, or else NULL.", bindCase, OfInstants, NullIfBranch),
		Func("if", "condition, a, b", "a if the condition is true, or else b.", bindIf, OfInstants, NullIfBranch),
		Func("coalesce", "x, ...", "The first argument that is not NULL.", bindCoalesce, OfInstants, NullIfAll),
		Func("nvl ifnull", "a, b", "a, or b if a is NULL.", func(c *Call) *Expr { return c.Call("coalesce", c.Args...) }),
		Func("nvl2", "x, a, b", "a if x is not NULL, or else b.", func(c *Call) *Expr {
			return c.Call("if", c.Call("isnotnull", c.Args[0]), c.Args[1], c.Args[2])
		}),
		Func("nullif", "a, b", "NULL if a = b, or else a.", bindNullIf),
		Func("nullifzero", "x", "NULL if x is 0, or else x.",
			func(c *Call) *Expr { return c.Call("nullif", c.Args[0], IntLiteral(0)) }),
		Func("zeroifnull", "x", "0 if x is NULL, or else x.",
			func(c *Call) *Expr { return c.Call("coalesce", c.Args[0], IntLiteral(0)) }),
		Func("isnan", "x", "Whether x is NaN. It is false for NULL.", bindIsNaN, NeverNull),
		Func("nanvl", "a, b", "a, or b if a is NaN.", bindNaNValue),
		Func("greatest", "a, b, ...", "The largest argument that is not NULL.", extreme(">"), OfInstants, NullIfAll),
		Func("least", "a, b, ...", "The smallest argument that is not NULL.", extreme("<"), OfInstants, NullIfAll),
	)
}

func bindIf(c *Call) *Expr {
	return bindCase(c.WantExactly(0, types.Boolean))
}

func bindCase(c *Call) *Expr {
	values := EveryNth(1, 2, len(c.Args))
	for _, i := range values {
		if c.Args[i-1].Type.Kind != types.KindBoolean {
			return c.WrongType(i-1, "BOOLEAN")
		}
	}
	if len(c.Args)%2 == 1 {
		values = append(values, len(c.Args)-1)
	}
	t := c.Unify(values...)
	return Cheap(c.Returns(t, func(in *Rows, args []*Expr) (*vec.Vector, error) { return evalCase(in, t, args) }))
}

func evalCase(in *Rows, t *types.Type, args []*Expr) (*vec.Vector, error) {
	pieces, open := make([]piece, 0, len(args)/2+1), AllRows(in)
	for len(args) > 0 && len(open) > 0 {
		taken := open
		if open = nil; len(args) > 1 {
			condition, err := evalPiece(in, args[0], taken)
			if err != nil {
				return nil, err
			}
			taken, open = splitTrue(in.Context, condition)
			args = args[1:]
		}
		value, err := evalPiece(in, args[0], taken)
		if err != nil {
			return nil, err
		}
		pieces, args = append(pieces, value), args[1:]
	}
	return merge(in, t, append(pieces, piece{rows: open})), nil
}

func bindCoalesce(c *Call) *Expr {
	t := c.Unify()
	return Cheap(c.Returns(t, func(in *Rows, args []*Expr) (*vec.Vector, error) {
		pieces, open := make([]piece, 0, len(args)), AllRows(in)
		for i := 0; i < len(args) && len(open) > 0; i++ {
			value, err := evalPiece(in, args[i], open)
			if err != nil {
				return nil, err
			}
			pieces = append(pieces, value)
			open, _ = splitNulls(in.Context, value)
		}
		return merge(in, t, pieces), nil
	}))
}

func bindNullIf(c *Call) *Expr {
	return c.Sharing(0, func(a *Expr) *Expr { return c.Call("if", c.Call("=", a, c.Args[1]), Null(a.Type), a) })
}

func bindIsNaN(c *Call) *Expr {
	return Cheap(c.Want(types.Double).Lenient(types.Boolean, func(f *Frame) error {
		out := vec.Extend[bool](f.Out, f.Len)
		for i, x := range vec.Values[float64](f.Args[0]) {
			out[i] = IsNaN(x) && !f.Args[0].IsNull(i)
		}
		return nil
	}))
}

func bindNaNValue(c *Call) *Expr {
	if t := c.WantAt(0, types.Double, types.Float); c.Args[1].Type.Kind == types.KindNull {
		c.WantAt(1, t)
	}
	c.WantAt(1, types.Double, types.Float)
	return c.Sharing(0, func(a *Expr) *Expr { return c.Call("if", c.Call("isnan", a), c.Args[1], a) })
}

// extreme binds greatest or least, in which a later argument wins if it compares so with the best before it.
func extreme(operator string) Binder {
	return func(c *Call) *Expr {
		hasText := slices.ContainsFunc(c.Args, func(arg *Expr) bool { return arg.Type.Kind == types.KindString })
		t := c.Unify()
		if hasText && t.Kind != types.KindString {
			return c.Mismatch("DATA_DIFF_TYPES", "mixes STRING with another type")
		}
		c.WantOrdered(t)
		less := comparerOf(t, false)
		return Cheap(c.Returns(t, func(in *Rows, args []*Expr) (*vec.Vector, error) {
			best, err := args[0].Eval(in)
			for i := 1; i < len(args) && err == nil; i++ {
				var next *vec.Vector
				if next, err = args[i].Eval(in); err == nil {
					best = pickExtreme(in, best, next, less, operator == ">")
				}
			}
			return best, err
		}))
	}
}

func pickExtreme(in *Rows, best, next *vec.Vector, less compareAll, greatest bool) *vec.Vector {
	wins := vec.Extend[bool](in.New(types.Boolean), in.Len)
	if greatest {
		less(wins, best, next, false)
	} else {
		less(wins, next, best, false)
	}
	kept, replaced := in.Rows(in.Len), in.Rows(in.Len)
	for i, won := range wins {
		if !next.IsNull(i) && (won || best.IsNull(i)) {
			replaced = append(replaced, int32(i))
		} else {
			kept = append(kept, int32(i))
		}
	}
	return merge(in, best.Type, []piece{{best, kept, true}, {next, replaced, true}})
}
