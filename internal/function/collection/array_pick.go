package collection

import (
	"math"
	"slices"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

func init() {
	expr.Register("collections",
		expr.Func("slice", "array, start, length", "The elements from start, counted from 1, or from the end if negative.",
			func(c *expr.Call) *expr.Expr {
				return c.Want(nil, types.Int).Strict(types.Array(wantArray(c, 0)), expr.Picking(sliceOf))
			}),
		expr.Func("array_compact", "array", "The elements that are not NULL.", func(c *expr.Call) *expr.Expr {
			return c.Strict(types.Array(wantArray(c, 0)), expr.Picking(func(f *expr.Frame, _ int, places []int32) ([]int32, error) {
				return slices.DeleteFunc(places, func(k int32) bool { return f.Args[0].Children[0].IsNull(int(k)) }), nil
			}))
		}),
		expr.Func("array_remove", "array, x", "The elements other than x.", bindArrayRemove),
		expr.Func("sort_array", "array[, ascending]", "The elements in order, with NULL as the least.", bindSortArray),
		expr.Func("array_distinct", "array", "Each element once, in order of first appearance.", bindArrayDistinct),
		expr.Func("array_union", "a, b", "The distinct elements of both.", func(c *expr.Call) *expr.Expr {
			wantComparableArrays(c)
			return c.Call("array_distinct", c.Call("concat", c.Args...))
		}),
		expr.Func("array_intersect", "a, b", "The distinct elements of a that are in b.", setOperation(true)),
		expr.Func("array_except", "a, b", "The distinct elements of a that are not in b.", setOperation(false)),
		expr.Func("arrays_overlap", "a, b", "Whether they share an element; NULL if they do not, but one has a NULL and none is empty.",
			bindArraysOverlap, expr.MayBeNull),
	)
}

var (
	errSliceStart  = expr.NewProblem("INVALID_PARAMETER_VALUE.START", "the start is 0, but the first is 1 and the last is -1")
	errSliceLength = expr.NewProblem("INVALID_PARAMETER_VALUE.LENGTH", "the length is negative")
)

func sliceOf(f *expr.Frame, i int, places []int32) ([]int32, error) {
	start, length := int(vec.Values[int32](f.Args[1])[i]), int(vec.Values[int32](f.Args[2])[i])
	if start == 0 {
		return nil, errSliceStart
	} else if length < 0 {
		return nil, errSliceLength
	}
	from, err := placeFromOne(start, len(places))
	if err != nil {
		return nil, nil //nolint:nilerr // a slice that starts outside the array is empty
	}
	return places[from:min(from+length, len(places))], nil
}

func bindArrayRemove(c *expr.Call) *expr.Expr {
	t := wantElement(c, 1)
	c.WantOrdered(t)
	return c.Strict(types.Array(t), expr.Picking(func(f *expr.Frame, i int, places []int32) ([]int32, error) {
		return slices.DeleteFunc(places, func(k int32) bool {
			return vec.Compare(f.Args[0].Children[0], int(k), f.Args[1], i) == 0
		}), nil
	}))
}

func bindSortArray(c *expr.Call) *expr.Expr {
	t := wantArray(c.Optional(2, expr.Literal(types.Boolean, true)), 0)
	c.WantOrdered(t)
	ascending, _ := expr.ConstantArg[bool](c.WantExactly(1, types.Boolean), 1)
	return c.Strict(types.Array(t), expr.Picking(func(f *expr.Frame, _ int, p []int32) ([]int32, error) {
		elements := f.Args[0].Children[0]
		slices.SortStableFunc(p, func(a, b int32) int {
			if !ascending {
				a, b = b, a
			}
			return vec.Compare(elements, int(a), elements, int(b))
		})
		return p, nil
	}))
}

// valueSet holds values of one type, NULL among them. A small set is a list, and so allocates nothing.
type valueSet struct {
	listed []member
	hashed map[string]struct{}
	key    []byte

	oneZero bool // Spark's set functions tell -0.0 from 0.0 in an array of floats, but for arrays_overlap
}

func (s *valueSet) isOtherZero(v *vec.Vector, row int) bool {
	return v.Type.IsFloating() && !s.oneZero && !v.IsNull(row) && math.Float64bits(expr.FloatAt(v, row)) == 1<<63
}

type member struct {
	vector *vec.Vector
	row    int
}

const mostListed = 24

func (s *valueSet) clear() { s.listed, s.hashed = s.listed[:0], nil }

func (s *valueSet) has(v *vec.Vector, row int) bool {
	if s.hashed == nil {
		return slices.ContainsFunc(s.listed, func(m member) bool {
			return vec.Compare(m.vector, m.row, v, row) == 0 && s.isOtherZero(m.vector, m.row) == s.isOtherZero(v, row)
		})
	}
	if s.key = s.key[:0]; !s.isOtherZero(v, row) {
		s.key = v.EncodeKey(s.key, row)
	}
	_, found := s.hashed[string(s.key)]
	return found
}

// add reports whether the value is new.
func (s *valueSet) add(v *vec.Vector, row int) bool {
	switch {
	case s.has(v, row):
		return false
	case s.hashed != nil:
		s.hashed[string(s.key)] = struct{}{}
	default:
		if s.listed = append(s.listed, member{v, row}); len(s.listed) > mostListed {
			s.hashed = map[string]struct{}{}
			for _, m := range s.listed {
				s.add(m.vector, m.row)
			}
		}
	}
	return true
}

// setTo makes s hold the elements of row i of arrays.
func (s *valueSet) setTo(arrays *vec.Vector, i int) {
	s.clear()
	for k, end := arrays.Bounds(i); k < end; k++ {
		s.add(arrays.Children[0], k)
	}
}

func bindArrayDistinct(c *expr.Call) *expr.Expr {
	t := wantArray(c, 0)
	c.WantOrdered(t)
	return c.Strict(types.Array(t), func(f *expr.Frame) error {
		var seen valueSet
		return expr.Picking(func(f *expr.Frame, _ int, places []int32) ([]int32, error) {
			seen.clear()
			return slices.DeleteFunc(places, func(k int32) bool { return !seen.add(f.Args[0].Children[0], int(k)) }), nil
		})(f)
	})
}

// wantComparableArrays casts two arrays to one type, and returns it.
func wantComparableArrays(c *expr.Call) *types.Type {
	t := types.Array(tightest(c, "BINARY_ARRAY_DIFF_TYPES", wantArray(wantTyped(c, 0, 1), 0), wantArray(c, 1)))
	c.WantOrdered(t)
	c.Args[0], c.Args[1] = c.Cast(c.Args[0], t), c.Cast(c.Args[1], t)
	return t
}

func setOperation(shared bool) expr.Binder {
	return func(c *expr.Call) *expr.Expr {
		return c.Strict(wantComparableArrays(c), func(f *expr.Frame) error {
			var seen, other valueSet
			elements := f.Args[0].Children[0]
			return expr.Picking(func(f *expr.Frame, i int, places []int32) ([]int32, error) {
				seen.clear()
				other.setTo(f.Args[1], i)
				return slices.DeleteFunc(places, func(k int32) bool {
					return other.has(elements, int(k)) != shared || !seen.add(elements, int(k))
				}), nil
			})(f)
		})
	}
}

func bindArraysOverlap(c *expr.Call) *expr.Expr {
	wantComparableArrays(c)
	return c.Strict(types.Boolean, func(f *expr.Frame) error {
		other := valueSet{oneZero: true}
		a, b := f.Args[0].Children[0], f.Args[1].Children[0]
		return expr.Fill(f, func(i int) (bool, error) {
			other.setTo(f.Args[1], i)
			from, to := f.Args[0].Bounds(i)
			for k := from; k < to; k++ {
				if !a.IsNull(k) && other.has(a, k) {
					return true, nil
				}
			}
			bFrom, bTo := f.Args[1].Bounds(i)
			return false, expr.Unless(from == to || bFrom == bTo || !anyNull(a, from, to) && !anyNull(b, bFrom, bTo), expr.ErrNull)
		})
	})
}
