package expr

import (
	"strconv"

	"github.com/mbatch-engine/mbatch/internal/types"
	"github.com/mbatch-engine/mbatch/internal/vec"
)

func init() {
	register("collections", []function{
		{"array_append", "array, x", "The array with x at its end.", inserter(-1)},
		{"array_prepend", "array, x", "The array with x at its start.", inserter(1)},
		{"array_insert", "array, index, x", "The array with x at the index, counted as by element_at. NULLs fill a gap.",
			bindArrayInsert},
		{"array_repeat", "x, n", "An array that has x n times.", func(c *call) *Expr {
			return c.wantExactly(1, types.Int).lenient(types.Array(c.args[0].Type), eachRow(appendRepeatedElement))
		}},
		{"flatten", "arrays", "The elements of an array's arrays, or NULL if one of those is.", bindFlatten},
		{"arrays_zip", "[array, ...]", "An array of structs, each with the elements at one place. NULLs pad short arrays.",
			bindArraysZip},
	})
}

func inserter(index int32) binder {
	return func(c *call) *Expr {
		c.wantElement(1)
		return c.call("array_insert", c.args[0], intLiteral(index), c.args[1])
	}
}

func bindArrayInsert(c *call) *Expr {
	return c.wantIndex(1).lenient(types.Array(c.wantElement(2)), eachRow(appendInserted))
}

func appendInserted(f *frame, i int) error {
	if f.args[0].IsNull(i) || f.args[1].IsNull(i) {
		return errNull
	}
	from, to := f.args[0].Bounds(i)
	elements, out, size := f.args[0].Children[0], f.out.Children[0], to-from
	at := int(vec.Values[int32](f.args[1])[i]) - 1
	if at == -1 {
		return errIndexZero
	} else if at < 0 {
		at += size + 2
	}
	if gap := max(at-size, -at); gap > 0 {
		if err := f.roomForElements(uint64(size+gap+1), max(out.Type.Width(), 4)); err != nil {
			return err
		}
	}
	cut := from + min(max(at, 0), size)
	out.AppendRange(elements, from, cut)
	out.AppendNulls(at - size)
	out.AppendRow(f.args[2], i)
	out.AppendNulls(-at)
	out.AppendRange(elements, cut, to)
	f.out.EndNested()
	return nil
}

func appendRepeatedElement(f *frame, i int) error {
	if f.args[1].IsNull(i) {
		return errNull
	}
	n := max(vec.Values[int32](f.args[1])[i], 0)
	if err := f.roomForElements(uint64(n), rangeSize(f.args[0], i, i+1)); err != nil {
		return err
	}
	for range n {
		f.out.Children[0].AppendRow(f.args[0], i)
	}
	f.out.EndNested()
	return nil
}

func bindFlatten(c *call) *Expr {
	t := c.wantArray(0)
	if t.Kind != types.KindArray {
		return c.wrongType(0, "an array of arrays")
	}
	return c.strict(t, eachRow(func(f *frame, i int) error {
		inner := f.args[0].Children[0]
		from, to := f.args[0].Bounds(i)
		if anyNull(inner, from, to) {
			return errNull
		}
		f.out.Children[0].AppendRange(inner.Children[0], int(inner.Offsets[from]), int(inner.Offsets[to]))
		f.out.EndNested()
		return nil
	}))
}

func bindArraysZip(c *call) *Expr {
	fields := make([]types.Field, len(c.args))
	for i, arg := range c.args {
		fields[i] = types.Field{Name: strconv.Itoa(i), Type: c.wantArray(i)}
		if arg.Op == OpColumn {
			fields[i].Name = arg.Name
		} else if arg.Name == "." {
			fields[i].Name, _ = literal[string](arg.Args[1])
		}
	}
	return c.strict(types.Array(types.Struct(fields...)), eachRow(appendZipped))
}

func appendZipped(f *frame, i int) error {
	structs, longest := f.out.Children[0], 0
	for _, array := range f.args {
		from, to := array.Bounds(i)
		longest = max(longest, to-from)
	}
	for k, array := range f.args {
		from, to := array.Bounds(i)
		structs.Children[k].AppendRange(array.Children[0], from, to)
		structs.Children[k].AppendNulls(longest - (to - from))
	}
	structs.Len += longest
	f.out.EndNested()
	return nil
}
