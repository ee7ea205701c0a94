package expr

import (
	"math"
	"slices"

	"github.com/mbatch-engine/mbatch/internal/types"
	"github.com/mbatch-engine/mbatch/internal/vec"
)

func init() {
	register("collections", []function{
		{"slice", "array, start, length", "The elements from start, counted from 1, or from the end if negative.",
			func(c *call) *Expr {
				return c.want(nil, types.Int).strict(types.Array(c.wantArray(0)), picking(sliceOf))
			}},
		{"array_compact", "array", "The elements that are not NULL.", func(c *call) *Expr {
			return c.strict(types.Array(c.wantArray(0)), picking(func(f *frame, _ int, places []int32) ([]int32, error) {
				return slices.DeleteFunc(places, func(k int32) bool { return f.args[0].Children[0].IsNull(int(k)) }), nil
			}))
		}},
		{"array_remove", "array, x", "The elements other than x.", bindArrayRemove},
		{"sort_array", "array[, ascending]", "The elements in order, with NULL as the least.", bindSortArray},
		{"shuffle", "array", "The elements in a random order.", func(c *call) *Expr {
			return volatile(c.strict(types.Array(c.wantArray(0)), picking(func(f *frame, _ int, p []int32) ([]int32, error) {
				f.Clock.Random.Shuffle(len(p), func(i, j int) { p[i], p[j] = p[j], p[i] })
				return p, nil
			})))
		}},
		{"array_distinct", "array", "Each element once, in order of first appearance.", bindArrayDistinct},
		{"array_union", "a, b", "The distinct elements of both.", func(c *call) *Expr {
			c.wantComparableArrays()
			return c.call("array_distinct", c.call("concat", c.args...))
		}},
		{"array_intersect", "a, b", "The distinct elements of a that are in b.", setOperation(true)},
		{"array_except", "a, b", "The distinct elements of a that are not in b.", setOperation(false)},
		{"arrays_overlap", "a, b", "Whether they share an element; NULL if they do not, but one has a NULL and none is empty.",
			bindArraysOverlap},
	})
}

var (
	errSliceStart  = &problem{"INVALID_PARAMETER_VALUE.START", "the start is 0, but the first is 1 and the last is -1"}
	errSliceLength = &problem{"INVALID_PARAMETER_VALUE.LENGTH", "the length is negative"}
)

// picking makes arrays or maps out of the entries of argument 0. pick gets the places of row i's entries, and
// reorders or drops them in place. The entries are then gathered at once.
func picking(pick func(f *frame, i int, places []int32) ([]int32, error)) loop {
	return func(f *frame) error {
		source := f.args[0]
		all := f.Rows(int(source.Offsets[f.n] - source.Offsets[0]))
		for i := range f.n {
			if start := len(all); !f.out.IsNull(i) {
				for k := source.Offsets[i]; k < source.Offsets[i+1]; k++ {
					all = append(all, k)
				}
				picked, err := pick(f, i, all[start:])
				if err != nil {
					if err = f.reject(i, err); err != nil {
						return err
					}
				}
				all = append(all[:start], picked...)
			}
			f.out.Offsets = append(f.out.Offsets, int32(len(all)))
		}
		f.out.Len = f.n
		for k, child := range f.out.Children {
			child.AppendRows(source.Children[k], all)
		}
		return nil
	}
}

func sliceOf(f *frame, i int, places []int32) ([]int32, error) {
	start, length := int(vec.Values[int32](f.args[1])[i]), int(vec.Values[int32](f.args[2])[i])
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

func bindArrayRemove(c *call) *Expr {
	t := c.wantElement(1)
	c.wantOrdered(t)
	return c.strict(types.Array(t), picking(func(f *frame, i int, places []int32) ([]int32, error) {
		return slices.DeleteFunc(places, func(k int32) bool {
			return vec.Compare(f.args[0].Children[0], int(k), f.args[1], i) == 0
		}), nil
	}))
}

func bindSortArray(c *call) *Expr {
	t := c.optional(2, Literal(types.Boolean, true)).wantArray(0)
	c.wantOrdered(t)
	ascending, _ := constant[bool](c.wantExactly(1, types.Boolean), 1)
	return c.strict(types.Array(t), picking(func(f *frame, _ int, p []int32) ([]int32, error) {
		elements := f.args[0].Children[0]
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
	return v.Type.IsFloating() && !s.oneZero && !v.IsNull(row) && math.Float64bits(floatAt(v, row)) == 1<<63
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

func bindArrayDistinct(c *call) *Expr {
	t := c.wantArray(0)
	c.wantOrdered(t)
	return c.strict(types.Array(t), func(f *frame) error {
		var seen valueSet
		return picking(func(f *frame, _ int, places []int32) ([]int32, error) {
			seen.clear()
			return slices.DeleteFunc(places, func(k int32) bool { return !seen.add(f.args[0].Children[0], int(k)) }), nil
		})(f)
	})
}

// wantComparableArrays casts two arrays to one type, and returns it.
func (c *call) wantComparableArrays() *types.Type {
	t := types.Array(c.tightest("BINARY_ARRAY_DIFF_TYPES", c.wantTyped(0, 1).wantArray(0), c.wantArray(1)))
	c.wantOrdered(t)
	c.args[0], c.args[1] = c.cast(c.args[0], t), c.cast(c.args[1], t)
	return t
}

func setOperation(shared bool) binder {
	return func(c *call) *Expr {
		return c.strict(c.wantComparableArrays(), func(f *frame) error {
			var seen, other valueSet
			elements := f.args[0].Children[0]
			return picking(func(f *frame, i int, places []int32) ([]int32, error) {
				seen.clear()
				other.setTo(f.args[1], i)
				return slices.DeleteFunc(places, func(k int32) bool {
					return other.has(elements, int(k)) != shared || !seen.add(elements, int(k))
				}), nil
			})(f)
		})
	}
}

func bindArraysOverlap(c *call) *Expr {
	c.wantComparableArrays()
	return c.strict(types.Boolean, func(f *frame) error {
		other := valueSet{oneZero: true}
		a, b := f.args[0].Children[0], f.args[1].Children[0]
		return fill(f, func(i int) (bool, error) {
			other.setTo(f.args[1], i)
			from, to := f.args[0].Bounds(i)
			for k := from; k < to; k++ {
				if !a.IsNull(k) && other.has(a, k) {
					return true, nil
				}
			}
			bFrom, bTo := f.args[1].Bounds(i)
			return false, unless(from == to || bFrom == bTo || !anyNull(a, from, to) && !anyNull(b, bFrom, bTo), errNull)
		})
	})
}
