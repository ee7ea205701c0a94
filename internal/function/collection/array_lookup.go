package collection

import (
	"errors"
	"slices"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

func init() {
	expr.Register("collections",
		expr.Func("size cardinality", "x", "The number of an array's elements or a map's entries.", bindSize),
		expr.Func("array_size", "array", "The number of elements.", func(c *expr.Call) *expr.Expr {
			wantArray(c, 0)
			return bindSize(c)
		}),
		expr.Func("element_at", "x, key", "An array's element, counted from 1, or from the end if negative; or a map's value.",
			bindElementAt, expr.OfInstants, expr.MayBeNull),
		expr.Func("try_element_at", "x, key", "element_at, with NULL for an index outside the array.", expr.Trying(bindElementAt), expr.MayBeNull),
		expr.Func("get", "array, index", "The element, counted from 0, or NULL outside the array.", func(c *expr.Call) *expr.Expr {
			c.Try = true
			return wantTyped(c, 0).Want(nil, types.Int).Strict(wantArray(c, 0), elementsAt(placeFromZero))
		}, expr.MayBeNull),
		expr.Func("array_contains", "array, x", "Whether x is an element; NULL if it is not and an element is NULL.", bindArrayContains, expr.MayBeNull),
		expr.Func("array_position", "array, x", "The place of the first x, counted from 1, or 0.", bindArrayPosition),
		expr.Func("array_min", "array", "The least element that is not NULL.", arrayExtreme(-1), expr.MayBeNull),
		expr.Func("array_max", "array", "The greatest element that is not NULL.", arrayExtreme(1), expr.MayBeNull),
	)
}

var errElementIndex = expr.NewProblem("INVALID_ARRAY_INDEX_IN_ELEMENT_AT", expr.ErrArrayIndex.What)

// wantTyped fails if an argument at one of the places is a NULL that has no type.
func wantTyped(c *expr.Call, places ...int) *expr.Call {
	for _, i := range places {
		if c.Args[i].Type.Kind == types.KindNull && !c.Args[i].IsUnbound() {
			c.Mismatch("NULL_TYPE", "needs a type for the NULL in argument %d; give it one with CAST", i+1)
		}
	}
	return c
}

// wantIndex widens argument i to an INT, but neither narrows it nor reads it from text.
func wantIndex(c *expr.Call, i int) *expr.Call {
	if t := c.Args[i].Type; t.IsIntegral() && t.Kind != types.KindBigInt {
		c.WantAt(i, types.Int)
	}
	return wantTyped(c, i).WantExactly(i, types.Int)
}

// wantArray fails unless argument i is an array or a NULL, and returns the type of its elements.
func wantArray(c *expr.Call, i int) *types.Type {
	if kind := c.Args[i].Type.Kind; kind != types.KindArray {
		if kind != types.KindNull || c.Args[i].IsUnbound() {
			c.WrongType(i, "an array")
		}
		c.Args[i] = expr.Null(types.Array(types.Null))
	}
	return c.Args[i].Type.Elem
}

// tightest returns the type in which an array's elements meet other values. Unlike CommonType, it never reads text
// as another type or widens a decimal.
func tightest(c *expr.Call, subclass string, a, b *types.Type) *types.Type {
	common := expr.Wider(a, b)
	if common == nil || !meetTightly(a, b) {
		c.Mismatch(subclass, "mixes %s and %s", a.SQL(), b.SQL())
		return a
	}
	return common
}

func meetTightly(a, b *types.Type) bool {
	switch {
	case a.Kind == types.KindNull || b.Kind == types.KindNull || a.Equal(b):
		return true
	case a.IsNested():
		return slices.EqualFunc(a.Children(), b.Children(), meetTightly)
	case a.Kind == types.KindDecimal || b.Kind == types.KindDecimal:
		common := expr.Wider(a, b)
		return a.IsIntegral() && common.Equal(b) || b.IsIntegral() && common.Equal(a)
	default:
		return meetWithoutText(a, b)
	}
}

// meetWithoutText reports whether two types reach their common type with no text read as something else.
func meetWithoutText(a, b *types.Type) bool {
	if a.IsNested() && b.IsNested() {
		return slices.EqualFunc(a.Children(), b.Children(), meetWithoutText)
	}
	return a.Kind == types.KindNull || b.Kind == types.KindNull || (a.Kind == types.KindString) == (b.Kind == types.KindString)
}

// wantElement casts the array in argument 0 and the value in argument i to one type of element, and returns it.
func wantElement(c *expr.Call, i int) *types.Type {
	t := tightest(c, "ARRAY_FUNCTION_DIFF_TYPES", wantArray(wantTyped(c, 0), 0), c.Args[i].Type)
	c.Args[0], c.Args[i] = c.Cast(c.Args[0], types.Array(t)), c.Cast(c.Args[i], t)
	return t
}

func bindSize(c *expr.Call) *expr.Expr {
	if kind := c.Args[0].Type.Kind; kind == types.KindNull {
		return expr.Null(types.Int)
	} else if kind != types.KindArray && kind != types.KindMap {
		return c.WrongType(0, "an array or a map")
	}
	return expr.Cheap(c.Strict(types.Int, func(f *expr.Frame) error {
		out, offsets := vec.Extend[int32](f.Out, f.Len), f.Args[0].Offsets
		for i := range out {
			out[i] = offsets[i+1] - offsets[i]
		}
		return nil
	}))
}

func bindElementAt(c *expr.Call) *expr.Expr {
	switch t := c.Args[0].Type; t.Kind {
	case types.KindMap:
		wantKey(c)
		return c.Strict(t.Elem, expr.EachRow(expr.AppendMapValue))
	case types.KindArray:
		return wantIndex(c, 1).Strict(t.Elem, elementsAt(placeFromOne))
	default:
		return c.WrongType(0, "an array or a map")
	}
}

func placeFromZero(index, size int) (int, error) {
	return index, expr.Unless(0 <= index && index < size, expr.ErrArrayIndex)
}

func placeFromOne(index, size int) (int, error) {
	switch {
	case index == 0:
		return 0, expr.ErrIndexZero
	case index < 0:
		return size + index, expr.Unless(-index <= size, errElementIndex)
	default:
		return index - 1, expr.Unless(index <= size, errElementIndex)
	}
}

// noPlace stands for a NULL among the places of elements.
const noPlace = vec.NoRow

// oneElement gives each row the element of its array that choose returns, or NULL for noPlace.
func oneElement(f *expr.Frame, choose func(i, from, to int) (int, error)) error {
	arrays, places := f.Args[0], f.Rows(f.Len)[:f.Len]
	for i := range places {
		if places[i] = noPlace; f.Out.IsNull(i) {
			continue
		}
		from, to := arrays.Bounds(i)
		if place, err := choose(i, from, to); err == nil {
			places[i] = int32(place)
		} else if err = f.Reject(i, err); err != nil {
			return err
		}
	}
	f.Out.AppendRowsOrNull(arrays.Children[0], places)
	return nil
}

func elementsAt(find func(index, size int) (int, error)) expr.Loop {
	return func(f *expr.Frame) error {
		indexes := vec.Values[int32](f.Args[1])
		return oneElement(f, func(i, from, to int) (int, error) {
			place, err := find(int(indexes[i]), to-from)
			if errors.Is(err, expr.ErrIndexZero) {
				return 0, f.Report(i, expr.ErrIndexZero) // even try_element_at fails
			}
			return from + place, err
		})
	}
}

// finder returns a search among elements for row i of sought, which is not NULL. It gives a place, or noPlace.
func finder(elements, sought *vec.Vector) func(from, to, i int) int {
	switch t := elements.Type; {
	case t.IsBytes():
		return scalarFinder[string](elements, sought)
	case t.Width() == 4 && !t.IsFloating():
		return scalarFinder[int32](elements, sought)
	case t.Width() == 8 && !t.IsFloating():
		return scalarFinder[int64](elements, sought)
	}
	return func(from, to, i int) int {
		for k := from; k < to; k++ {
			if vec.Compare(elements, k, sought, i) == 0 {
				return k
			}
		}
		return noPlace
	}
}

func scalarFinder[T expr.Scalar](elements, sought *vec.Vector) func(from, to, i int) int {
	among, values := expr.Read[T](elements), expr.Read[T](sought)
	return func(from, to, i int) int {
		for k, value := from, values.At(i); k < to; k++ {
			if among.At(k) == value && !elements.IsNull(k) {
				return k
			}
		}
		return noPlace
	}
}

// anyNull reports whether a row from up to to is NULL.
func anyNull(v *vec.Vector, from, to int) bool {
	for k := from; k < to && v.HasNulls(); k++ {
		if v.IsNull(k) {
			return true
		}
	}
	return false
}

func bindArrayContains(c *expr.Call) *expr.Expr {
	// Of the array functions, only this one widens decimals.
	if t := expr.Wider(wantArray(wantTyped(c, 0, 1), 0), c.Args[1].Type); t != nil && meetWithoutText(c.Args[0].Type.Elem, c.Args[1].Type) {
		c.Args[0], c.Args[1] = c.Cast(c.Args[0], types.Array(t)), c.Cast(c.Args[1], t)
	}
	c.WantOrdered(wantElement(c, 1))
	return c.Strict(types.Boolean, func(f *expr.Frame) error {
		elements := f.Args[0].Children[0]
		find := finder(elements, f.Args[1])
		return expr.Fill(f, func(i int) (bool, error) {
			from, to := f.Args[0].Bounds(i)
			found := find(from, to, i) != noPlace
			return found, expr.Unless(found || !anyNull(elements, from, to), expr.ErrNull)
		})
	})
}

func bindArrayPosition(c *expr.Call) *expr.Expr {
	c.WantOrdered(wantElement(c, 1))
	return c.Strict(types.BigInt, func(f *expr.Frame) error {
		find := finder(f.Args[0].Children[0], f.Args[1])
		return expr.Fill(f, func(i int) (int64, error) {
			from, to := f.Args[0].Bounds(i)
			return int64(max(find(from, to, i)-from+1, 0)), nil
		})
	})
}

func arrayExtreme(sign int) expr.Binder {
	return func(c *expr.Call) *expr.Expr {
		t := wantArray(c, 0)
		c.WantOrdered(t)
		return c.Strict(t, func(f *expr.Frame) error {
			elements := f.Args[0].Children[0]
			return oneElement(f, func(_, from, to int) (int, error) {
				best := noPlace
				for k := from; k < to; k++ {
					if !elements.IsNull(k) && (best == noPlace || sign*vec.Compare(elements, k, elements, best) > 0) {
						best = k
					}
				}
				return best, nil
			})
		})
	}
}
