package vec

import (
	"reflect"
	"slices"

	"github.com/apache/arrow/go/v17/arrow/decimal128"

	"github.com/mbatch-engine/mbatch/internal/data/types"
)

// Reshape turns encoded rows of some columns into rows of others. It boxes each value that it widens,
// which is quick enough for what happens once, to stored state.
type Reshape struct {
	from, to *Batch
	places   []int
	// Reencodes says that rows were stored in an older form, so that they change even where their types do not.
	Reencodes bool
}

// NewReshape returns the Reshape that fills each column from the one at its place, or with NULL if that is -1.
// Each type that is kept must evolve, as types.Evolves says.
func NewReshape(from, to []*types.Type, places []int) *Reshape {
	return &Reshape{from: NewBatch(from), to: NewBatch(to), places: places}
}

// NewWidening returns the Reshape that keeps every column in its place.
func NewWidening(from, to []*types.Type) *Reshape {
	places := make([]int, len(to))
	for i := range places {
		places[i] = i
	}
	return NewReshape(from, to, places)
}

// IsIdentity reports whether every row stays as it is.
func (r *Reshape) IsIdentity() bool {
	for i, place := range r.places {
		if place != i || !r.from.Columns[i].Type.Equal(r.to.Columns[i].Type) {
			return false
		}
	}
	return len(r.places) == len(r.from.Columns) && !r.Reencodes
}

// Decode reads the row at the start of src, and returns the rest. The batch of one row is valid until the next call.
func (r *Reshape) Decode(src []byte) (*Batch, []byte) {
	r.from.Reset()
	r.to.Reset()
	src = r.from.AppendEncoded(src)
	for i, column := range r.to.Columns {
		switch place := r.places[i]; {
		case place < 0:
			column.AppendNull()
		case r.from.Columns[place].Type.Equal(column.Type):
			column.AppendRow(r.from.Columns[place], 0)
		default:
			column.AppendBoxed(Widen(r.from.Columns[place].Get(0), r.from.Columns[place].Type, column.Type))
		}
	}
	r.to.Len = 1
	return r.to, src
}

// Recode appends the new form of the row at the start of src to dst, and returns the rest of src too.
func (r *Reshape) Recode(dst, src []byte) (recoded, rest []byte) {
	row, rest := r.Decode(src)
	return row.Encode(dst, 0), rest
}

// Widen returns a boxed value in a type that its own evolves to.
func Widen(value any, from, to *types.Type) any {
	if value == nil || from.Equal(to) {
		return value
	}
	all := func(values []any, from, to *types.Type) []any {
		widened := slices.Clone(values)
		for i, value := range values {
			widened[i] = Widen(value, from, to)
		}
		return widened
	}
	switch to.Kind {
	case types.KindArray:
		return all(value.([]any), from.Elem, to.Elem)
	case types.KindMap:
		return Map{all(value.(Map).Keys, from.Key, to.Key), all(value.(Map).Values, from.Elem, to.Elem)}
	case types.KindStruct:
		fields := make([]any, len(to.Fields))
		for i, field := range to.Fields {
			if place := types.IndexOf(from.Fields, field.Name); place >= 0 {
				fields[i] = Widen(value.([]any)[place], from.Fields[place].Type, field.Type)
			}
		}
		return fields
	case types.KindDecimal:
		unscaled, isDecimal := value.(decimal128.Num)
		if !isDecimal {
			unscaled = decimal128.FromI64(reflect.ValueOf(value).Int())
		}
		return unscaled.IncreaseScaleBy(int32(to.Scale - from.Scale))
	default:
		zero := map[types.Kind]any{types.KindSmallInt: int16(0), types.KindInt: int32(0), types.KindBigInt: int64(0), types.KindDouble: 0.0}
		return reflect.ValueOf(value).Convert(reflect.TypeOf(zero[to.Kind])).Interface()
	}
}

// From returns the types of the rows that r reads.
func (r *Reshape) From() []*types.Type {
	from := make([]*types.Type, len(r.from.Columns))
	for i, column := range r.from.Columns {
		from[i] = column.Type
	}
	return from
}

// Places returns a copy of those that r was made with.
func (r *Reshape) Places() []int { return slices.Clone(r.places) }
