package collection

import (
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

func init() {
	expr.Register("collections",
		expr.Func("map_keys", "map", "An array of the keys.", mapSide(0)),
		expr.Func("map_values", "map", "An array of the values.", mapSide(1)),
		expr.Func("map_entries", "map", "An array of structs with the fields key and value.", bindMapEntries),
		expr.Func("map_contains_key", "map, key", "Whether the map has the key.", func(c *expr.Call) *expr.Expr {
			wantMap(wantTyped(c, 0, 1), 0)
			return c.Call("array_contains", c.Call("map_keys", c.Args[0]), c.Args[1])
		}, expr.MayBeNull),
		expr.Func("map_from_arrays", "keys, values", "A map from two arrays of one length.", func(c *expr.Call) *expr.Expr {
			return c.Strict(c.MapOf(wantArray(c, 0), wantArray(c, 1)), expr.MakingMaps(appendPairedArrays))
		}),
		expr.Func("map_from_entries", "entries", "A map from an array of structs with two fields, or NULL if a struct is.",
			bindMapFromEntries, expr.MayBeNull),
		expr.Func("map_concat", "[map, ...]", "The entries of all the maps. A repeated key is an error.", bindMapConcat),
	)
}

var errUnpaired = expr.NewProblem("MAP_KEY_VALUE_DIFF_SIZES", "there are not as many keys as values")

// wantMap fails unless argument i is a map or a NULL, and returns its type.
func wantMap(c *expr.Call, i int) *types.Type {
	if kind := c.Args[i].Type.Kind; kind != types.KindMap {
		if kind != types.KindNull || c.Args[i].IsUnbound() {
			c.WrongType(i, "a map")
		}
		c.Args[i] = expr.Null(types.Map(types.Null, types.Null))
	}
	return c.Args[i].Type
}

// wantKey casts the map in argument 0 and the key in argument 1 to one type of key.
func wantKey(c *expr.Call) {
	t := wantMap(c, 0)
	key := tightest(c, "MAP_FUNCTION_DIFF_TYPES", t.Key, c.Args[1].Type)
	c.WantOrdered(key)
	c.Args[0], c.Args[1] = c.Cast(c.Args[0], types.Map(key, t.Elem)), c.Cast(c.Args[1], key)
}

// viewing makes a node that gives the rows of argument 0 other children, without a copy.
func viewing(c *expr.Call, t *types.Type, child func(source *vec.Vector) *vec.Vector) *expr.Expr {
	return expr.Cheap(c.Returns(t, func(in *expr.Rows, args []*expr.Expr) (*vec.Vector, error) {
		source, err := args[0].Eval(in)
		if err != nil {
			return nil, err
		}
		return expr.WithEntries(source, t, child(source)), nil
	}))
}

func mapSide(side int) expr.Binder {
	return func(c *expr.Call) *expr.Expr {
		t := types.Array(wantMap(c, 0).Children()[side])
		return viewing(c, t, func(maps *vec.Vector) *vec.Vector { return maps.Children[side] })
	}
}

func bindMapEntries(c *expr.Call) *expr.Expr {
	t := wantMap(c, 0)
	entry := types.Struct(types.Field{Name: "key", Type: t.Key}, types.Field{Name: "value", Type: t.Elem})
	return viewing(c, types.Array(entry), func(maps *vec.Vector) *vec.Vector {
		return &vec.Vector{Type: entry, Len: maps.Children[0].Len, Children: maps.Children}
	})
}

func appendPairedArrays(f *expr.Frame, i int) error {
	keys, values := f.Args[0], f.Args[1]
	if keys.Offsets[i+1]-keys.Offsets[i] != values.Offsets[i+1]-values.Offsets[i] {
		return errUnpaired
	}
	for side, array := range f.Args {
		from, to := array.Bounds(i)
		f.Out.Children[side].AppendRange(array.Children[0], from, to)
	}
	f.Out.EndNested()
	return nil
}

func bindMapFromEntries(c *expr.Call) *expr.Expr {
	entry := wantArray(c, 0)
	if len(entry.Fields) != 2 {
		return c.WrongType(0, "an array of structs with two fields")
	}
	return c.Strict(c.MapOf(entry.Fields[0].Type, entry.Fields[1].Type), expr.MakingMaps(func(f *expr.Frame, i int) error {
		entries := f.Args[0].Children[0]
		from, to := f.Args[0].Bounds(i)
		if anyNull(entries, from, to) {
			return expr.ErrNull
		}
		expr.AppendEntries(f.Out, entries.Children, from, to)
		f.Out.EndNested()
		return nil
	}))
}

func bindMapConcat(c *expr.Call) *expr.Expr {
	if len(c.Args) == 0 {
		return expr.Literal(types.Map(types.String, types.String), vec.Map{})
	}
	for i := range c.Args {
		wantMap(wantTyped(c, i), i)
	}
	return c.Strict(c.Unify(), expr.MakingMaps(expr.ConcatEntries))
}
