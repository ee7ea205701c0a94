package text

import (
	"slices"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

func init() {
	expr.Register("string",
		expr.Func("concat ||", "[x, ...]", "The strings, binaries or arrays joined, or NULL if any is NULL.", bindConcat),
	)
}

func bindConcat(c *expr.Call) *expr.Expr {
	isArray := func(e *expr.Expr) bool { return e.Type.Kind == types.KindArray }
	if slices.ContainsFunc(c.Args, isArray) {
		if i := slices.IndexFunc(c.Args, func(e *expr.Expr) bool { return !isArray(e) }); i >= 0 {
			return c.WrongType(i, "an array")
		}
		return c.Strict(c.Unify(), expr.EachRow(expr.ConcatEntries))
	}
	t := types.Binary
	if len(c.Args) == 0 || slices.ContainsFunc(c.Args, func(e *expr.Expr) bool { return e.Type.Kind != types.KindBinary }) {
		t = types.String
	}
	var flat []*expr.Expr // a || b || c copies its text once
	for _, arg := range c.Want(t).Args {
		if arg.Op == expr.OpCall && arg.Name == c.Name {
			flat = append(flat, arg.Args...)
		} else {
			flat = append(flat, arg)
		}
	}
	c.Args = flat
	return c.Strict(t, func(f *expr.Frame) error {
		return expr.FillText(f, func(dst []byte, i int) ([]byte, error) {
			for _, arg := range f.Args {
				dst = append(dst, arg.Bytes(i)...)
			}
			return dst, nil
		})
	})
}
