package expr

import (
	"errors"
	"slices"

	"github.com/mbatch-engine/mbatch/internal/types"
	"github.com/mbatch-engine/mbatch/internal/vec"
)

func init() {
	register("collections", []function{
		{"size cardinality", "x", "The number of an array's elements or a map's entries.", bindSize},
		{"array_size", "array", "The number of elements.", func(c *call) *Expr {
			c.wantArray(0)
			return bindSize(c)
		}},
		{"element_at", "x, key", "An array's element, counted from 1, or from the end if negative; or a map's value.",
			bindElementAt},
		{"try_element_at", "x, key", "element_at, with NULL for an index outside the array.", trying(bindElementAt)},
		{"get", "array, index", "The element, counted from 0, or NULL outside the array.", func(c *call) *Expr {
			c.try = true
			return c.wantTyped(0).want(nil, types.Int).strict(c.wantArray(0), elementsAt(placeFromZero))
		}},
		{"array_contains", "array, x", "Whether x is an element; NULL if it is not and an element is NULL.", bindArrayContains},
		{"array_position", "array, x", "The place of the first x, counted from 1, or 0.", bindArrayPosition},
		{"array_min", "array", "The least element that is not NULL.", arrayExtreme(-1)},
		{"array_max", "array", "The greatest element that is not NULL.", arrayExtreme(1)},
		{"array_join", "array, separator[, null]", "The elements joined. NULLs are left out unless a text is given for them.",
			func(c *call) *Expr {
				for i := range c.args[1:] {
					c.wantExactly(i+1, types.String)
				}
				return c.want(types.Array(types.String), nil).strict(types.String, joinArrays)
			}},
	})
}

var errElementIndex = &problem{"INVALID_ARRAY_INDEX_IN_ELEMENT_AT", errArrayIndex.what}

// wantTyped fails if an argument at one of the places is a NULL that has no type.
func (c *call) wantTyped(places ...int) *call {
	for _, i := range places {
		if c.args[i].Type.Kind == types.KindNull && !c.args[i].isUnbound() {
			c.mismatch("NULL_TYPE", "needs a type for the NULL in argument %d; give it one with CAST", i+1)
		}
	}
	return c
}

// wantIndex widens argument i to an INT, but neither narrows it nor reads it from text.
func (c *call) wantIndex(i int) *call {
	if t := c.args[i].Type; t.IsIntegral() && t.Kind != types.KindBigInt {
		c.wantAt(i, types.Int)
	}
	return c.wantTyped(i).wantExactly(i, types.Int)
}

// wantArray fails unless argument i is an array or a NULL, and returns the type of its elements.
func (c *call) wantArray(i int) *types.Type {
	if kind := c.args[i].Type.Kind; kind != types.KindArray {
		if kind != types.KindNull || c.args[i].isUnbound() {
			c.wrongType(i, "an array")
		}
		c.args[i] = null(types.Array(types.Null))
	}
	return c.args[i].Type.Elem
}

// tightest returns the type in which an array's elements meet other values. Unlike CommonType, it never reads text
// as another type or widens a decimal.
func (c *call) tightest(subclass string, a, b *types.Type) *types.Type {
	common := wider(a, b)
	if common == nil || !meetTightly(a, b) {
		c.mismatch(subclass, "mixes %s and %s", a.SQL(), b.SQL())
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
		common := wider(a, b)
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
func (c *call) wantElement(i int) *types.Type {
	t := c.tightest("ARRAY_FUNCTION_DIFF_TYPES", c.wantTyped(0).wantArray(0), c.args[i].Type)
	c.args[0], c.args[i] = c.cast(c.args[0], types.Array(t)), c.cast(c.args[i], t)
	return t
}

func bindSize(c *call) *Expr {
	if kind := c.args[0].Type.Kind; kind == types.KindNull {
		return null(types.Int)
	} else if kind != types.KindArray && kind != types.KindMap {
		return c.wrongType(0, "an array or a map")
	}
	return cheap(c.strict(types.Int, func(f *frame) error {
		out, offsets := vec.Extend[int32](f.out, f.n), f.args[0].Offsets
		for i := range out {
			out[i] = offsets[i+1] - offsets[i]
		}
		return nil
	}))
}

func bindElementAt(c *call) *Expr {
	switch t := c.args[0].Type; t.Kind {
	case types.KindMap:
		c.wantKey()
		return c.strict(t.Elem, eachRow(appendMapValue))
	case types.KindArray:
		return c.wantIndex(1).strict(t.Elem, elementsAt(placeFromOne))
	default:
		return c.wrongType(0, "an array or a map")
	}
}

func placeFromZero(index, size int) (int, error) {
	return index, unless(0 <= index && index < size, errArrayIndex)
}

func placeFromOne(index, size int) (int, error) {
	switch {
	case index == 0:
		return 0, errIndexZero
	case index < 0:
		return size + index, unless(-index <= size, errElementIndex)
	default:
		return index - 1, unless(index <= size, errElementIndex)
	}
}

// noPlace stands for a NULL among the places of elements.
const noPlace = vec.NoRow

// oneElement gives each row the element of its array that choose returns, or NULL for noPlace.
func oneElement(f *frame, choose func(i, from, to int) (int, error)) error {
	arrays, places := f.args[0], f.Rows(f.n)[:f.n]
	for i := range places {
		if places[i] = noPlace; f.out.IsNull(i) {
			continue
		}
		from, to := arrays.Bounds(i)
		if place, err := choose(i, from, to); err == nil {
			places[i] = int32(place)
		} else if err = f.reject(i, err); err != nil {
			return err
		}
	}
	f.out.AppendRowsOrNull(arrays.Children[0], places)
	return nil
}

func elementsAt(find func(index, size int) (int, error)) loop {
	return func(f *frame) error {
		indexes := vec.Values[int32](f.args[1])
		return oneElement(f, func(i, from, to int) (int, error) {
			place, err := find(int(indexes[i]), to-from)
			if errors.Is(err, errIndexZero) {
				return 0, f.report(i, errIndexZero) // even try_element_at fails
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

func scalarFinder[T scalar](elements, sought *vec.Vector) func(from, to, i int) int {
	among, values := read[T](elements), read[T](sought)
	return func(from, to, i int) int {
		for k, value := from, values.at(i); k < to; k++ {
			if among.at(k) == value && !elements.IsNull(k) {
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

func bindArrayContains(c *call) *Expr {
	// Of the array functions, only this one widens decimals.
	if t := wider(c.wantTyped(0, 1).wantArray(0), c.args[1].Type); t != nil && meetWithoutText(c.args[0].Type.Elem, c.args[1].Type) {
		c.args[0], c.args[1] = c.cast(c.args[0], types.Array(t)), c.cast(c.args[1], t)
	}
	c.wantOrdered(c.wantElement(1))
	return c.strict(types.Boolean, func(f *frame) error {
		elements := f.args[0].Children[0]
		find := finder(elements, f.args[1])
		return fill(f, func(i int) (bool, error) {
			from, to := f.args[0].Bounds(i)
			found := find(from, to, i) != noPlace
			return found, unless(found || !anyNull(elements, from, to), errNull)
		})
	})
}

func bindArrayPosition(c *call) *Expr {
	c.wantOrdered(c.wantElement(1))
	return c.strict(types.BigInt, func(f *frame) error {
		find := finder(f.args[0].Children[0], f.args[1])
		return fill(f, func(i int) (int64, error) {
			from, to := f.args[0].Bounds(i)
			return int64(max(find(from, to, i)-from+1, 0)), nil
		})
	})
}

func arrayExtreme(sign int) binder {
	return func(c *call) *Expr {
		t := c.wantArray(0)
		c.wantOrdered(t)
		return c.strict(t, func(f *frame) error {
			elements := f.args[0].Children[0]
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

func joinArrays(f *frame) error {
	elements := f.args[0].Children[0]
	return fillText(f, func(dst []byte, i int) (_ []byte, err error) {
		j := joiner{f: f, separator: f.args[1].Text(i)}
		for k, end := f.args[0].Bounds(i); k < end && err == nil; k++ {
			if !elements.IsNull(k) {
				dst, err = j.add(dst, elements.Text(k))
			} else if len(f.args) == 3 {
				dst, err = j.add(dst, f.args[2].Text(i))
			}
		}
		return dst, err
	})
}
