package expr

import (
	"strconv"

	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/types"
	"github.com/mbatch-engine/mbatch/internal/vec"
)

func init() {
	register("collections", []function{
		{"array", "[x, ...]", "An array of the arguments.", bindArray},
		{"map", "[key, value, ...]", "A map of the pairs. A NULL or repeated key is an error.", bindMap},
		{"struct", "[x, ...]", "A struct of the arguments, named after their columns or else col1, col2 and so on.",
			bindStruct},
		{"named_struct", "[name, x, ...]", "A struct with the given field names.", bindNamedStruct},
	})
}

func bindArray(c *call) *Expr {
	return c.lenient(types.Array(c.unify()), func(f *frame) error {
		interleave(f, f.out.Children[0], 0, 1)
		endRows(f, len(f.args))
		return nil
	})
}

func bindMap(c *call) *Expr {
	if len(c.args)%2 != 0 {
		return c.wrongCount("an even number of")
	}
	key, value := c.unify(everyNth(0, 2, len(c.args))...), c.unify(everyNth(1, 2, len(c.args))...)
	return c.lenient(c.mapOf(key, value), func(f *frame) error {
		interleave(f, f.out.Children[0], 0, 2)
		interleave(f, f.out.Children[1], 1, 2)
		endRows(f, len(f.args)/2)
		return checkKeys(f)
	})
}

// mapOf returns the type of a map that the call makes.
func (c *call) mapOf(key, value *types.Type) *types.Type {
	if key.Contains(types.KindMap) {
		c.mismatch("INVALID_MAP_KEY_TYPE", "has keys of type %s, but a key cannot hold a map", key.SQL())
	}
	return types.Map(key, value)
}

// interleave appends to out, row by row, the arguments at first, first+step and so on.
func interleave(f *frame, out *vec.Vector, first, step int) {
	stacked := f.New(out.Type)
	for i := first; i < len(f.args); i += step {
		stacked.AppendRange(f.args[i], 0, f.n)
	}
	order := f.Rows(stacked.Len)
	for row := range f.n {
		for at := row; at < stacked.Len; at += f.n {
			order = append(order, int32(at))
		}
	}
	out.AppendRows(stacked, order)
}

// endRows parts the children of f.out into rows of one size.
func endRows(f *frame, size int) {
	for row := range f.n {
		f.out.Offsets = append(f.out.Offsets, int32((row+1)*size))
	}
	f.out.Len = f.n
}

// checkKeys fails if a map in f.out has a NULL key or has a key twice.
func checkKeys(f *frame) error {
	keys := f.out.Children[0]
	for row := range f.out.Len {
		from, to := f.out.Bounds(row)
		for k := from; k < to && keys.HasNulls(); k++ {
			if keys.IsNull(k) {
				return fault.Data("NULL_MAP_KEY", "%s was given a NULL key", f.site.name).
					WithHint("Leave the entry out, or give the key a value with coalesce.")
			}
		}
		if k := repeatedKey(keys, from, to); k >= 0 {
			return fault.Data("DUPLICATED_MAP_KEY", "%s was given the key %s twice", f.site.name,
				shorten(spellValue(keys, k, f.site.zone))).WithHint("Remove repeated keys first.")
		}
	}
	return nil
}

// repeatedKey returns the place of a key that equals an earlier one, or -1.
func repeatedKey(keys *vec.Vector, from, to int) int {
	const mostCompared = 32
	if to-from <= mostCompared {
		for k := from + 1; k < to; k++ {
			for earlier := from; earlier < k; earlier++ {
				if vec.Compare(keys, earlier, keys, k) == 0 {
					return k
				}
			}
		}
		return -1
	}
	seen := make(map[string]bool, to-from)
	var key []byte
	for k := from; k < to; k++ {
		if key = keys.EncodeKey(key[:0], k); seen[string(key)] {
			return k
		}
		seen[string(key)] = true
	}
	return -1
}

func bindStruct(c *call) *Expr {
	names := make([]string, len(c.args))
	for i, arg := range c.args {
		names[i] = "col" + strconv.Itoa(i+1)
		if arg.Op == OpColumn {
			names[i] = arg.Name
		} else if arg.Name == "." || arg.Name == "[]" {
			if key, ok := literal[string](arg.Args[1]); ok {
				names[i] = key
			}
		}
	}
	return Struct(names, c.args)
}

func bindNamedStruct(c *call) *Expr {
	if len(c.args)%2 != 0 {
		return c.wrongCount("an even number of")
	}
	var names []string
	var values []*Expr
	for i := 0; i < len(c.args); i += 2 {
		name, ok := literal[string](c.args[i])
		if !ok {
			return c.mismatch("CREATE_NAMED_STRUCT_WITHOUT_FOLDABLE_STRING", "needs a constant string as argument %d", i+1)
		}
		names, values = append(names, name), append(values, c.args[i+1])
	}
	return Struct(names, values)
}

// Struct returns a struct of the values, with the given field names.
func Struct(names []string, values []*Expr) *Expr {
	fields := make([]types.Field, len(values))
	for i, value := range values {
		fields[i] = types.Field{Name: names[i], Type: value.Type}
	}
	t := types.Struct(fields...)
	return cheap(NewCall("struct", t, values, func(in *Rows, args []*Expr) (*vec.Vector, error) {
		out := &vec.Vector{Type: t, Len: in.Len, Children: make([]*vec.Vector, len(args))}
		for i, arg := range args {
			var err error
			if out.Children[i], err = arg.Eval(in); err != nil {
				return nil, err
			}
		}
		return out, nil
	}))
}
