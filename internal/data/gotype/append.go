package gotype

import (
	"math"
	"math/big"
	"reflect"
	"slices"
	"time"
	"unsafe"

	"github.com/mbatch-engine/mbatch/internal/data/datetime"
	"github.com/mbatch-engine/mbatch/internal/data/decimal"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/fault"
)

type appender = func(v *vec.Vector, p unsafe.Pointer) error

type integer interface {
	int | int8 | int16 | int32 | int64 | uint | uint8 | uint16 | uint32 | uint64
}

// Slice returns where the elements of the slice that p points to lie, or nil for a nil slice, and how many there are.
func Slice(p unsafe.Pointer) (first unsafe.Pointer, n int) {
	s := *(*[]byte)(p)
	return unsafe.Pointer(unsafe.SliceData(s)), len(s)
}

func (t *Type) appender() appender {
	switch kind := t.Go.Kind(); {
	case kind == reflect.Pointer:
		return t.appendPointer
	case t.SQL.Kind == types.KindDecimal:
		return t.appendDecimal
	case t.Go == timeType:
		return t.appendTime
	case t.Go == durationType:
		return func(v *vec.Vector, p unsafe.Pointer) error {
			vec.Append(v, (*time.Duration)(p).Microseconds())
			return nil
		}
	case t.SQL.IsIntegral():
		return integers[kind].appender(t)
	case t.SQL.Kind == types.KindBinary:
		return appendBinary
	case kind == reflect.Slice:
		return t.appendSlice
	case kind == reflect.Map:
		return t.appendMap
	case kind == reflect.Struct:
		return t.appendStruct
	default:
		return plainAppenders[kind]
	}
}

var plainAppenders = map[reflect.Kind]appender{
	reflect.Bool: appendSame[bool], reflect.Float32: appendSame[float32], reflect.Float64: appendSame[float64],
	reflect.Int32: appendSame[int32], // a date
	reflect.String: func(v *vec.Vector, p unsafe.Pointer) error {
		v.AppendText(*(*string)(p))
		return nil
	},
}

func appendSame[T vec.Fixed](v *vec.Vector, p unsafe.Pointer) error {
	vec.Append(v, *(*T)(p))
	return nil
}

func appendBinary(v *vec.Vector, p unsafe.Pointer) error {
	if value := *(*[]byte)(p); value == nil {
		v.AppendNull()
	} else {
		v.AppendBytes(value)
	}
	return nil
}

// integerKind has the conversions of one Go integer type from and to each of SQL's.
type integerKind struct {
	appenders [4]func(*Type) appender
	readers   [4]func(*Type) Reader
}

func (k integerKind) appender(t *Type) appender { return k.appenders[t.SQL.Kind-types.KindTinyInt](t) }

func (k integerKind) reader(t *Type, from *types.Type) Reader {
	return k.readers[from.Kind-types.KindTinyInt](t)
}

func integerKindOf[G integer]() integerKind {
	return integerKind{
		[...]func(*Type) appender{appendInt[G, int8], appendInt[G, int16], appendInt[G, int32], appendInt[G, int64]},
		[...]func(*Type) Reader{readInt[G, int8], readInt[G, int16], readInt[G, int32], readInt[G, int64]},
	}
}

var integers = map[reflect.Kind]integerKind{
	reflect.Int: integerKindOf[int](), reflect.Uint: integerKindOf[uint](),
	reflect.Int8: integerKindOf[int8](), reflect.Uint8: integerKindOf[uint8](),
	reflect.Int16: integerKindOf[int16](), reflect.Uint16: integerKindOf[uint16](),
	reflect.Int32: integerKindOf[int32](), reflect.Uint32: integerKindOf[uint32](),
	reflect.Int64: integerKindOf[int64](), reflect.Uint64: integerKindOf[uint64](),
}

func narrow[To, From integer](n From) (To, bool) {
	return To(n), From(To(n)) == n && (To(n) < 0) == (n < 0)
}

func appendInt[G integer, S int8 | int16 | int32 | int64](t *Type) appender {
	return func(v *vec.Vector, p unsafe.Pointer) error {
		n, fits := narrow[S](*(*G)(p))
		if !fits {
			return t.overflow(*(*G)(p), t.SQL.SQL())
		}
		vec.Append(v, n)
		return nil
	}
}

func (t *Type) overflow(value any, target string) error {
	return fault.Data("CAST_OVERFLOW", "the value %v of %s does not fit in %s", value, t.path, target).
		WithHint("Use a wider type.")
}

func (t *Type) appendPointer(v *vec.Vector, p unsafe.Pointer) error {
	if target := *(*unsafe.Pointer)(p); target != nil {
		return t.elem.Append(v, target)
	}
	v.AppendNull()
	return nil
}

// appendTime takes a DATE or TIMESTAMP_NTZ from the time's own wall clock.
func (t *Type) appendTime(v *vec.Vector, p unsafe.Pointer) error {
	const secondsPerDay, mostSeconds = 86400, math.MaxInt64/1_000_000 - 86400
	at := *(*time.Time)(p)
	if seconds := at.Unix(); seconds > mostSeconds || seconds < -mostSeconds {
		return t.overflow(at, t.SQL.SQL())
	}
	if t.SQL.Kind == types.KindTimestamp {
		vec.Append(v, at.UnixMicro())
		return nil
	}
	if _, offset := at.Zone(); t.SQL.Kind == types.KindDate {
		vec.Append(v, int32(datetime.FloorDiv(at.Unix()+int64(offset), secondsPerDay)))
	} else {
		vec.Append(v, at.UnixMicro()+int64(offset)*1e6)
	}
	return nil
}

func (t *Type) appendDecimal(v *vec.Vector, p unsafe.Pointer) error {
	var digits string
	switch t.Go.Kind() {
	case reflect.Float64:
		f := *(*float64)(p)
		if !math.IsNaN(f) && !math.IsInf(f, 0) {
			if n, fits := decimal.FromFloat(f, t.SQL); fits {
				vec.Append(v, n)
				return nil
			}
		}
		return t.overflow(f, t.SQL.SQL())
	case reflect.String:
		digits = *(*string)(p)
	default:
		digits = (*big.Rat)(p).FloatString(t.SQL.Scale)
	}
	n, err := decimal.Parse(digits, t.SQL)
	if err != nil {
		return fault.Data("CAST_INVALID_INPUT", "the value %.60q of %s is not a %s", digits, t.path, t.SQL.SQL())
	}
	vec.Append(v, n)
	return nil
}

func (t *Type) appendSlice(v *vec.Vector, p unsafe.Pointer) error {
	first, n := Slice(p)
	if first == nil {
		v.AppendNull()
		return nil
	}
	size := int(t.elem.Go.Size())
	for i := range n {
		if err := t.elem.Append(v.Children[0], unsafe.Add(first, i*size)); err != nil {
			return err
		}
	}
	v.EndNested()
	return nil
}

// appendMap puts the entries in the order of their keys, so that a replay writes the same.
func (t *Type) appendMap(v *vec.Vector, p unsafe.Pointer) error {
	m := reflect.NewAt(t.Go, p).Elem()
	if m.IsNil() {
		v.AppendNull()
		return nil
	}
	key, value := reflect.New(t.key.Go), reflect.New(t.elem.Go)
	keys, values, order := vec.New(t.key.SQL), vec.New(t.elem.SQL), make([]int32, 0, m.Len())
	for entries := m.MapRange(); entries.Next(); {
		key.Elem().SetIterKey(entries)
		value.Elem().SetIterValue(entries)
		if err := t.key.Append(keys, key.UnsafePointer()); err != nil {
			return err
		}
		if err := t.elem.Append(values, value.UnsafePointer()); err != nil {
			return err
		}
		order = append(order, int32(len(order)))
	}
	slices.SortFunc(order, func(a, b int32) int { return vec.Compare(keys, int(a), keys, int(b)) })
	v.Children[0].AppendRows(keys, order)
	v.Children[1].AppendRows(values, order)
	v.EndNested()
	return nil
}

func (t *Type) appendStruct(v *vec.Vector, p unsafe.Pointer) error {
	if err := appendFields(t.fields, v.Children, p); err != nil {
		return err
	}
	v.EndNested()
	return nil
}

func appendFields(fields []field, columns []*vec.Vector, p unsafe.Pointer) error {
	for i, f := range fields {
		if err := f.Append(columns[i], unsafe.Add(p, f.offset)); err != nil {
			return err
		}
	}
	return nil
}
