package expr

import (
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
)

// Picking makes arrays or maps out of the entries of argument 0. pick gets the places of row i's entries, and
// reorders or drops them in place. The entries are then gathered at once.
func Picking(pick func(f *Frame, i int, places []int32) ([]int32, error)) Loop {
	return func(f *Frame) error {
		source := f.Args[0]
		all := f.Rows(int(source.Offsets[f.Len] - source.Offsets[0]))
		for i := range f.Len {
			if start := len(all); !f.Out.IsNull(i) {
				for k := source.Offsets[i]; k < source.Offsets[i+1]; k++ {
					all = append(all, k)
				}
				picked, err := pick(f, i, all[start:])
				if err != nil {
					if err = f.Reject(i, err); err != nil {
						return err
					}
				}
				all = append(all[:start], picked...)
			}
			f.Out.Offsets = append(f.Out.Offsets, int32(len(all)))
		}
		f.Out.Len = f.Len
		for k, child := range f.Out.Children {
			child.AppendRows(source.Children[k], all)
		}
		return nil
	}
}

// FloatAt returns a row of a FLOAT or DOUBLE vector.
func FloatAt(v *vec.Vector, i int) float64 {
	if v.Type.Kind == types.KindFloat {
		return float64(vec.Values[float32](v)[i])
	}
	return vec.Values[float64](v)[i]
}

// IsTrue reports whether row i of a boolean vector is true, and so not NULL.
func IsTrue(v *vec.Vector, i int) bool { return v.Data[i]&1 != 0 && !v.IsNull(i) }

// WithEntries returns a view of arrays or maps of type t with the bounds of source and other children.
func WithEntries(source *vec.Vector, t *types.Type, children ...*vec.Vector) *vec.Vector {
	return &vec.Vector{Type: t, Len: source.Len, Nulls: source.Nulls, Offsets: source.Offsets, Children: children}
}

// MakingMaps is eachRow for maps whose keys have to be checked.
func MakingMaps(fn func(f *Frame, i int) error) Loop {
	return func(f *Frame) error {
		if err := EachRow(fn)(f); err != nil {
			return err
		}
		return CheckKeys(f)
	}
}

// AppendEntries adds the rows from up to to of each source to the child of out at its place.
func AppendEntries(out *vec.Vector, sources []*vec.Vector, from, to int) {
	for side, child := range out.Children {
		child.AppendRange(sources[side], from, to)
	}
}

// ConcatEntries joins the arrays or maps of a row, for EachRow.
func ConcatEntries(f *Frame, i int) error {
	for _, array := range f.Args {
		from, to := array.Bounds(i)
		AppendEntries(f.Out, array.Children, from, to)
	}
	f.Out.EndNested()
	return nil
}

// ErrIndexZero is the problem of an index counted from 1.
var ErrIndexZero = &Problem{"INVALID_INDEX_OF_ZERO", "the index is 0, but the first is 1 and the last is -1"}
