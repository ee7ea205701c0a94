package expr

import (
	"github.com/mbatch-engine/mbatch/internal/types"
	"github.com/mbatch-engine/mbatch/internal/vec"
)

func init() {
	register("collections", []function{
		{"map_keys", "map", "An array of the keys.", mapSide(0)},
		{"map_values", "map", "An array of the values.", mapSide(1)},
		{"map_entries", "map", "An array of structs with the fields key and value.", bindMapEntries},
		{"map_contains_key", "map, key", "Whether the map has the key.", func(c *call) *Expr {
			c.wantTyped(0, 1).wantMap(0)
			return c.call("array_contains", c.call("map_keys", c.args[0]), c.args[1])
		}},
		{"map_from_arrays", "keys, values", "A map from two arrays of one length.", func(c *call) *Expr {
			return c.strict(c.mapOf(c.wantArray(0), c.wantArray(1)), makingMaps(appendPairedArrays))
		}},
		{"map_from_entries", "entries", "A map from an array of structs with two fields, or NULL if a struct is.",
			bindMapFromEntries},
		{"map_concat", "[map, ...]", "The entries of all the maps. A repeated key is an error.", bindMapConcat},
	})
}

var errUnpaired = &problem{"", "there are not as many keys as values"}

// wantMap fails unless argument i is a map or a NULL, and returns its type.
func (c *call) wantMap(i int) *types.Type {
	if kind := c.args[i].Type.Kind; kind != types.KindMap {
		if kind != types.KindNull || c.args[i].isUnbound() {
			c.wrongType(i, "a map")
		}
		c.args[i] = null(types.Map(types.Null, types.Null))
	}
	return c.args[i].Type
}

// wantKey casts the map in argument 0 and the key in argument 1 to one type of key.
func (c *call) wantKey() {
	t := c.wantMap(0)
	key := c.tightest("MAP_FUNCTION_DIFF_TYPES", t.Key, c.args[1].Type)
	c.wantOrdered(key)
	c.args[0], c.args[1] = c.cast(c.args[0], types.Map(key, t.Elem)), c.cast(c.args[1], key)
}

// viewing makes a node that gives the rows of argument 0 other children, without a copy.
func (c *call) viewing(t *types.Type, child func(source *vec.Vector) *vec.Vector) *Expr {
	return cheap(c.returns(t, func(in *Rows, args []*Expr) (*vec.Vector, error) {
		source, err := args[0].Eval(in)
		if err != nil {
			return nil, err
		}
		return withEntries(source, t, child(source)), nil
	}))
}

// withEntries returns a view of arrays or maps of type t with the bounds of source and other children.
func withEntries(source *vec.Vector, t *types.Type, children ...*vec.Vector) *vec.Vector {
	return &vec.Vector{Type: t, Len: source.Len, Nulls: source.Nulls, Offsets: source.Offsets, Children: children}
}

func mapSide(side int) binder {
	return func(c *call) *Expr {
		t := types.Array(c.wantMap(0).Children()[side])
		return c.viewing(t, func(maps *vec.Vector) *vec.Vector { return maps.Children[side] })
	}
}

func bindMapEntries(c *call) *Expr {
	t := c.wantMap(0)
	entry := types.Struct(types.Field{Name: "key", Type: t.Key}, types.Field{Name: "value", Type: t.Elem})
	return c.viewing(types.Array(entry), func(maps *vec.Vector) *vec.Vector {
		return &vec.Vector{Type: entry, Len: maps.Children[0].Len, Children: maps.Children}
	})
}

// makingMaps is eachRow for maps whose keys have to be checked.
func makingMaps(fn func(f *frame, i int) error) loop {
	return func(f *frame) error {
		if err := eachRow(fn)(f); err != nil {
			return err
		}
		return checkKeys(f)
	}
}

func appendPairedArrays(f *frame, i int) error {
	keys, values := f.args[0], f.args[1]
	if keys.Offsets[i+1]-keys.Offsets[i] != values.Offsets[i+1]-values.Offsets[i] {
		return errUnpaired
	}
	for side, array := range f.args {
		from, to := array.Bounds(i)
		f.out.Children[side].AppendRange(array.Children[0], from, to)
	}
	f.out.EndNested()
	return nil
}

// appendEntries adds the rows from up to to of each source to the child of out at its place.
func appendEntries(out *vec.Vector, sources []*vec.Vector, from, to int) {
	for side, child := range out.Children {
		child.AppendRange(sources[side], from, to)
	}
}

func bindMapFromEntries(c *call) *Expr {
	entry := c.wantArray(0)
	if len(entry.Fields) != 2 {
		return c.wrongType(0, "an array of structs with two fields")
	}
	return c.strict(c.mapOf(entry.Fields[0].Type, entry.Fields[1].Type), makingMaps(func(f *frame, i int) error {
		entries := f.args[0].Children[0]
		from, to := f.args[0].Bounds(i)
		if anyNull(entries, from, to) {
			return errNull
		}
		appendEntries(f.out, entries.Children, from, to)
		f.out.EndNested()
		return nil
	}))
}

func bindMapConcat(c *call) *Expr {
	if len(c.args) == 0 {
		return Literal(types.Map(types.String, types.String), vec.Map{})
	}
	for i := range c.args {
		c.wantTyped(i).wantMap(i)
	}
	return c.strict(c.unify(), makingMaps(concatEntries))
}
