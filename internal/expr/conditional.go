package expr

import (
	"slices"

	"github.com/mbatch-engine/mbatch/internal/types"
	"github.com/mbatch-engine/mbatch/internal/vec"
)

func init() {
	register("conditional", []function{
		{"case when", "condition, value, ...",
			"The value of the first true condition, or else otherwise, or else NULL.", bindCase},
		{"if", "condition, a, b", "a if the condition is true, or else b.", bindIf},
		{"coalesce", "x, ...", "The first argument that is not NULL.", bindCoalesce},
		{"nvl ifnull", "a, b", "a, or b if a is NULL.", func(c *call) *Expr { return c.call("coalesce", c.args...) }},
		{"nvl2", "x, a, b", "a if x is not NULL, or else b.", func(c *call) *Expr {
			return c.call("if", c.call("isnotnull", c.args[0]), c.args[1], c.args[2])
		}},
		{"nullif", "a, b", "NULL if a = b, or else a.", bindNullIf},
		{"nullifzero", "x", "NULL if x is 0, or else x.",
			func(c *call) *Expr { return c.call("nullif", c.args[0], intLiteral(0)) }},
		{"zeroifnull", "x", "0 if x is NULL, or else x.",
			func(c *call) *Expr { return c.call("coalesce", c.args[0], intLiteral(0)) }},
		{"isnan", "x", "Whether x is NaN. It is false for NULL.", bindIsNaN},
		{"nanvl", "a, b", "a, or b if a is NaN.", bindNaNValue},
		{"greatest", "a, b, ...", "The largest argument that is not NULL.", extreme(">")},
		{"least", "a, b, ...", "The smallest argument that is not NULL.", extreme("<")},
	})
}

func bindIf(c *call) *Expr {
	return bindCase(c.wantExactly(0, types.Boolean))
}

func bindCase(c *call) *Expr {
	values := everyNth(1, 2, len(c.args))
	for _, i := range values {
		if c.args[i-1].Type.Kind != types.KindBoolean {
			return c.wrongType(i-1, "BOOLEAN")
		}
	}
	if len(c.args)%2 == 1 {
		values = append(values, len(c.args)-1)
	}
	t := c.unify(values...)
	return cheap(c.returns(t, func(in *Rows, args []*Expr) (*vec.Vector, error) { return evalCase(in, t, args) }))
}

func evalCase(in *Rows, t *types.Type, args []*Expr) (*vec.Vector, error) {
	pieces, open := make([]piece, 0, len(args)/2+1), allRows(in)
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

func bindCoalesce(c *call) *Expr {
	t := c.unify()
	return cheap(c.returns(t, func(in *Rows, args []*Expr) (*vec.Vector, error) {
		pieces, open := make([]piece, 0, len(args)), allRows(in)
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

func bindNullIf(c *call) *Expr {
	return c.sharing(0, func(a *Expr) *Expr { return c.call("if", c.call("=", a, c.args[1]), null(a.Type), a) })
}

func bindIsNaN(c *call) *Expr {
	return cheap(c.want(types.Double).lenient(types.Boolean, func(f *frame) error {
		out := vec.Extend[bool](f.out, f.n)
		for i, x := range vec.Values[float64](f.args[0]) {
			out[i] = isNaN(x) && !f.args[0].IsNull(i)
		}
		return nil
	}))
}

func bindNaNValue(c *call) *Expr {
	if t := c.wantAt(0, types.Double, types.Float); c.args[1].Type.Kind == types.KindNull {
		c.wantAt(1, t)
	}
	c.wantAt(1, types.Double, types.Float)
	return c.sharing(0, func(a *Expr) *Expr { return c.call("if", c.call("isnan", a), c.args[1], a) })
}

// extreme binds greatest or least, in which a later argument wins if it compares so with the best before it.
func extreme(operator string) binder {
	return func(c *call) *Expr {
		hasText := slices.ContainsFunc(c.args, func(arg *Expr) bool { return arg.Type.Kind == types.KindString })
		t := c.unify()
		if hasText && t.Kind != types.KindString {
			return c.mismatch("DATA_DIFF_TYPES", "mixes STRING with another type")
		}
		c.wantOrdered(t)
		less := comparerOf(t, false)
		return cheap(c.returns(t, func(in *Rows, args []*Expr) (*vec.Vector, error) {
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
