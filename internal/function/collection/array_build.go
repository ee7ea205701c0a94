// Package collection has the functions of arrays and maps, with or without lambdas.
package collection

import (
	"strconv"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

func init() {
	expr.Register("collections",
		expr.Func("array_append", "array, x", "The array with x at its end.", inserter(-1)),
		expr.Func("array_prepend", "array, x", "The array with x at its start.", inserter(1)),
		expr.Func("array_insert", "array, index, x", "The array with x at the index, counted as by element_at. NULLs fill a gap.",
			bindArrayInsert, expr.NullButLast),
		expr.Func("array_repeat", "x, n", "An array that has x n times.", func(c *expr.Call) *expr.Expr {
			return c.WantExactly(1, types.Int).Lenient(types.Array(c.Args[0].Type), expr.EachRow(appendRepeatedElement))
		}, expr.NullIfLast),
		expr.Func("flatten", "arrays", "The elements of an array's arrays, or NULL if one of those is.", bindFlatten, expr.MayBeNull),
		expr.Func("arrays_zip", "[array, ...]", "An array of structs, each with the elements at one place. NULLs pad short arrays.",
			bindArraysZip),
	)
}

func inserter(index int32) expr.Binder {
	return func(c *expr.Call) *expr.Expr {
		wantElement(c, 1)
		return c.Call("array_insert", c.Args[0], expr.IntLiteral(index), c.Args[1])
	}
}

func bindArrayInsert(c *expr.Call) *expr.Expr {
	return wantIndex(c, 1).Lenient(types.Array(wantElement(c, 2)), expr.EachRow(appendInserted))
}

func appendInserted(f *expr.Frame, i int) error {
	if f.Args[0].IsNull(i) || f.Args[1].IsNull(i) {
		return expr.ErrNull
	}
	from, to := f.Args[0].Bounds(i)
	elements, out, size := f.Args[0].Children[0], f.Out.Children[0], to-from
	at := int(vec.Values[int32](f.Args[1])[i]) - 1
	if at == -1 {
		return expr.ErrIndexZero
	} else if at < 0 {
		at += size + 2
	}
	if gap := max(at-size, -at); gap > 0 {
		if err := f.RoomForElements(uint64(size+gap+1), max(out.Type.Width(), 4)); err != nil {
			return err
		}
	}
	cut := from + min(max(at, 0), size)
	out.AppendRange(elements, from, cut)
	out.AppendNulls(at - size)
	out.AppendRow(f.Args[2], i)
	out.AppendNulls(-at)
	out.AppendRange(elements, cut, to)
	f.Out.EndNested()
	return nil
}

func appendRepeatedElement(f *expr.Frame, i int) error {
	if f.Args[1].IsNull(i) {
		return expr.ErrNull
	}
	n := max(vec.Values[int32](f.Args[1])[i], 0)
	if err := f.RoomForElements(uint64(n), expr.RangeSize(f.Args[0], i, i+1)); err != nil {
		return err
	}
	for range n {
		f.Out.Children[0].AppendRow(f.Args[0], i)
	}
	f.Out.EndNested()
	return nil
}

func bindFlatten(c *expr.Call) *expr.Expr {
	t := wantArray(c, 0)
	if t.Kind != types.KindArray {
		return c.WrongType(0, "an array of arrays")
	}
	return c.Strict(t, expr.EachRow(func(f *expr.Frame, i int) error {
		inner := f.Args[0].Children[0]
		from, to := f.Args[0].Bounds(i)
		if anyNull(inner, from, to) {
			return expr.ErrNull
		}
		f.Out.Children[0].AppendRange(inner.Children[0], int(inner.Offsets[from]), int(inner.Offsets[to]))
		f.Out.EndNested()
		return nil
	}))
}

func bindArraysZip(c *expr.Call) *expr.Expr {
	fields := make([]types.Field, len(c.Args))
	for i, arg := range c.Args {
		fields[i] = types.Field{Name: strconv.Itoa(i), Type: wantArray(c, i)}
		if arg.Op == expr.OpColumn {
			fields[i].Name = arg.Name
		} else if arg.Name == "." {
			fields[i].Name, _ = expr.LiteralValue[string](arg.Args[1])
		}
	}
	return c.Strict(types.Array(types.Struct(fields...)), expr.EachRow(appendZipped))
}

func appendZipped(f *expr.Frame, i int) error {
	structs, longest := f.Out.Children[0], 0
	for _, array := range f.Args {
		from, to := array.Bounds(i)
		longest = max(longest, to-from)
	}
	for k, array := range f.Args {
		from, to := array.Bounds(i)
		structs.Children[k].AppendRange(array.Children[0], from, to)
		structs.Children[k].AppendNulls(longest - (to - from))
	}
	structs.Len += longest
	f.Out.EndNested()
	return nil
}
