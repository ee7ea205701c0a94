package expr

import (
	"slices"

	"github.com/mbatch-engine/mbatch/internal/types"
)

func init() {
	register("string", []function{
		{"concat ||", "[x, ...]", "The strings, binaries or arrays joined, or NULL if any is NULL.", bindConcat},
	})
}

func bindConcat(c *call) *Expr {
	isArray := func(e *Expr) bool { return e.Type.Kind == types.KindArray }
	if slices.ContainsFunc(c.args, isArray) {
		if i := slices.IndexFunc(c.args, func(e *Expr) bool { return !isArray(e) }); i >= 0 {
			return c.wrongType(i, "an array")
		}
		return c.strict(c.unify(), eachRow(concatEntries))
	}
	t := types.Binary
	if len(c.args) == 0 || slices.ContainsFunc(c.args, func(e *Expr) bool { return e.Type.Kind != types.KindBinary }) {
		t = types.String
	}
	var flat []*Expr // a || b || c copies its text once
	for _, arg := range c.want(t).args {
		if arg.Op == OpCall && arg.Name == c.name {
			flat = append(flat, arg.Args...)
		} else {
			flat = append(flat, arg)
		}
	}
	c.args = flat
	return c.strict(t, func(f *frame) error {
		return fillText(f, func(dst []byte, i int) ([]byte, error) {
			for _, arg := range f.args {
				dst = append(dst, arg.Bytes(i)...)
			}
			return dst, nil
		})
	})
}

func concatEntries(f *frame, i int) error {
	for _, array := range f.args {
		from, to := array.Bounds(i)
		appendEntries(f.out, array.Children, from, to)
	}
	f.out.EndNested()
	return nil
}
