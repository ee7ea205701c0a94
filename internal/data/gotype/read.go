package gotype

import (
	"math/big"
	"reflect"
	"slices"
	"strings"
	"time"
	"unsafe"

	"github.com/mbatch-engine/mbatch/internal/data/decimal"
	"github.com/mbatch-engine/mbatch/internal/data/text"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/fault"
)

// Reader sets the Go value that p points to from one row of a vector. The value shares nothing with the vector,
// nor with what p held before.
type Reader func(v *vec.Vector, row int, p unsafe.Pointer) error

// Reader returns the conversion from a SQL type, or an error if that could change a value's meaning.
func (t *Type) Reader(from *types.Type) (Reader, error) {
	read, err := t.presentReader(from)
	if err != nil {
		return nil, err
	}
	nullable := t.Nullable()
	return func(v *vec.Vector, row int, p unsafe.Pointer) error {
		switch {
		case !v.IsNull(row):
			return read(v, row, p)
		case nullable:
			reflect.NewAt(t.Go, p).Elem().SetZero()
			return nil
		default:
			return fault.Data("NOT_NULL_ASSERT_VIOLATION", "%s cannot hold a NULL", t.path).
				WithHint("Make it a *%s, or filter the NULLs out first.", t.Go)
		}
	}, nil
}

// presentReader reads values that are not NULL.
func (t *Type) presentReader(from *types.Type) (Reader, error) {
	switch kind := t.Go.Kind(); {
	case from.Kind == types.KindNull:
		return nil, nil
	case kind == reflect.Pointer:
		return t.pointerReader(from)
	case from.IsNested() && from.Kind != t.SQL.Kind:
	case from.Kind == types.KindArray:
		return t.sliceReader(from)
	case from.Kind == types.KindMap:
		return t.mapReader(from)
	case from.Kind == types.KindStruct:
		fields, err := t.matchFields(from.Fields)
		return func(v *vec.Vector, row int, p unsafe.Pointer) error { return fields.read(v.Children, row, p) }, err
	default:
		if read := t.plainReader(from); read != nil {
			return read, nil
		}
	}
	return nil, fault.Script("CANNOT_UP_CAST_DATATYPE", "%s is a Go %s, and cannot take a value of type %s", t.path, t.Go, from.SQL()).
		WithHint("Change the Go type, or cast the column to %s.", t.SQL.SQL())
}

// plainReader returns nil if there is no conversion.
func (t *Type) plainReader(from *types.Type) Reader {
	switch kind := t.Go.Kind(); {
	case t.Go == timeType && from.IsTimestamp():
		return converting(func(micros int64) time.Time { return time.UnixMicro(micros).UTC() })
	case t.Go == timeType && from.Kind == types.KindDate:
		return converting(func(days int32) time.Time { return time.Unix(int64(days)*86400, 0).UTC() })
	case t.Go == dateType && from.Kind == types.KindDate:
		return converting(func(days int32) int32 { return days })
	case t.Go == durationType && from.Kind == types.KindDayTime:
		return t.readDuration
	case t.Go == ratType && from.Kind == types.KindDecimal:
		unit := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(from.Scale)), nil)
		return converting(func(n decimal.Num) big.Rat { return *new(big.Rat).SetFrac(n.BigInt(), unit) })
	case specialTypes[t.Go] != nil:
	case t.SQL.IsIntegral() && from.IsIntegral():
		return integers[kind].reader(t, from)
	case kind == reflect.Float64:
		return floatReader[float64](from)
	case kind == reflect.Float32 && from.Kind != types.KindDouble:
		return floatReader[float32](from)
	case kind == reflect.Bool && from.Kind == types.KindBoolean:
		return converting(func(b bool) bool { return b })
	case kind == reflect.String && from.Kind == types.KindDecimal:
		return converting(func(n decimal.Num) string { return string(decimal.Append(nil, n, from.Scale)) })
	case kind == reflect.String && (from.Kind == types.KindVariant || from.Kind == types.KindCalendar):
		return func(v *vec.Vector, row int, p unsafe.Pointer) error {
			*(*string)(p) = string(text.Append(nil, v, row, time.UTC))
			return nil
		}
	case kind == reflect.String && from.IsBytes():
		return func(v *vec.Vector, row int, p unsafe.Pointer) error {
			*(*string)(p) = string(v.Bytes(row))
			return nil
		}
	case t.SQL.Kind == types.KindBinary && from.IsBytes():
		return func(v *vec.Vector, row int, p unsafe.Pointer) error {
			*(*[]byte)(p) = append([]byte{}, v.Bytes(row)...)
			return nil
		}
	}
	return nil
}

func converting[S vec.Fixed, G any](convert func(S) G) Reader {
	return func(v *vec.Vector, row int, p unsafe.Pointer) error {
		*(*G)(p) = convert(vec.Values[S](v)[row])
		return nil
	}
}

func readInt[G integer, S int8 | int16 | int32 | int64](t *Type) Reader {
	return func(v *vec.Vector, row int, p unsafe.Pointer) error {
		value := vec.Values[S](v)[row]
		n, fits := narrow[G](value)
		if !fits {
			return t.overflow(value, "a Go "+t.Go.Kind().String())
		}
		*(*G)(p) = n
		return nil
	}
}

func floatReader[G float32 | float64](from *types.Type) Reader {
	return map[types.Kind]Reader{
		types.KindTinyInt:  converting(func(n int8) G { return G(n) }),
		types.KindSmallInt: converting(func(n int16) G { return G(n) }),
		types.KindInt:      converting(func(n int32) G { return G(n) }),
		types.KindBigInt:   converting(func(n int64) G { return G(n) }),
		types.KindFloat:    converting(func(f float32) G { return G(f) }),
		types.KindDouble:   converting(func(f float64) G { return G(f) }),
		types.KindDecimal:  converting(func(n decimal.Num) G { return G(decimal.Float(n, from.Scale)) }),
	}[from.Kind]
}

func (t *Type) readDuration(v *vec.Vector, row int, p unsafe.Pointer) error {
	micros := vec.Values[int64](v)[row]
	d := time.Duration(micros) * time.Microsecond
	if d.Microseconds() != micros {
		return t.overflow(micros, "a time.Duration, as microseconds")
	}
	*(*time.Duration)(p) = d
	return nil
}

func (t *Type) pointerReader(from *types.Type) (Reader, error) {
	read, err := t.elem.presentReader(from)
	return func(v *vec.Vector, row int, p unsafe.Pointer) error {
		target := reflect.New(t.elem.Go).UnsafePointer()
		*(*unsafe.Pointer)(p) = target
		return read(v, row, target)
	}, err
}

// MakeSlice sets the slice of type t that p points to to a new one of n zero elements, and returns where they lie.
func MakeSlice(t reflect.Type, p unsafe.Pointer, n int) unsafe.Pointer {
	s := reflect.NewAt(t, p).Elem()
	if n == 0 {
		s.Set(reflect.MakeSlice(t, 0, 0))
		return nil
	}
	s.SetZero()
	s.Grow(n)
	s.SetLen(n)
	return s.UnsafePointer()
}

func (t *Type) sliceReader(from *types.Type) (Reader, error) {
	read, err := t.elem.Reader(from.Elem)
	size := int(t.elem.Go.Size())
	return func(v *vec.Vector, row int, p unsafe.Pointer) error {
		start, end := v.Bounds(row)
		first := MakeSlice(t.Go, p, end-start)
		for i := range end - start {
			if err := read(v.Children[0], start+i, unsafe.Add(first, i*size)); err != nil {
				return err
			}
		}
		return nil
	}, err
}

func (t *Type) mapReader(from *types.Type) (Reader, error) {
	readKey, err := t.key.Reader(from.Key)
	if err != nil {
		return nil, err
	}
	readValue, err := t.elem.Reader(from.Elem)
	return func(v *vec.Vector, row int, p unsafe.Pointer) error {
		start, end := v.Bounds(row)
		m, key, value := reflect.MakeMapWithSize(t.Go, end-start), reflect.New(t.key.Go), reflect.New(t.elem.Go)
		for i := start; i < end; i++ {
			if err := readKey(v.Children[0], i, key.UnsafePointer()); err != nil {
				return err
			}
			if err := readValue(v.Children[1], i, value.UnsafePointer()); err != nil {
				return err
			}
			m.SetMapIndex(key.Elem(), value.Elem())
		}
		reflect.NewAt(t.Go, p).Elem().Set(m)
		return nil
	}, err
}

// fieldReaders fill the fields of a struct.
type fieldReaders []fieldReader

type fieldReader struct {
	read   Reader
	column int
	offset uintptr
}

func (readers fieldReaders) read(columns []*vec.Vector, row int, p unsafe.Pointer) error {
	for _, f := range readers {
		if err := f.read(columns[f.column], row, unsafe.Add(p, f.offset)); err != nil {
			return err
		}
	}
	return nil
}

// matchFields finds a column for each field of a struct. Other columns are passed over.
func (t *Type) matchFields(columns []types.Field) (readers fieldReaders, err error) {
	for _, f := range t.fields {
		column := types.IndexOf(columns, f.name)
		if column < 0 {
			return nil, fault.Script("UNRESOLVED_COLUMN.WITH_SUGGESTION", "there is no column `%s` for %s", f.name, f.path).
				WithHint("The columns are %s. Name one in a tag, as in `mbatch:\"name\"`, or leave the field out with `mbatch:\"-\"`.",
					strings.Join(types.Names(columns), ", "))
		}
		if slices.ContainsFunc(columns[column+1:], func(c types.Field) bool { return strings.EqualFold(c.Name, f.name) }) {
			return nil, fault.Script("AMBIGUOUS_REFERENCE", "several columns are named `%s`, which %s reads", f.name, f.path).
				WithHint("Give them different aliases.")
		}
		read, err := f.Reader(columns[column].Type)
		if err != nil {
			return nil, err
		}
		readers = append(readers, fieldReader{read, column, f.offset})
	}
	return readers, nil
}
