package vec

import (
	"fmt"

	"github.com/apache/arrow/go/v17/arrow/decimal128"

	"github.com/mbatch-engine/mbatch/internal/data/types"
)

// Map is the boxed value of a map: its entries in order.
type Map struct{ Keys, Values []any }

// Get returns a copy of row i as the Go type that its types.Kind names, or nil for NULL.
// It allocates, so it is for constants, tests and rare functions.
func (v *Vector) Get(i int) any {
	if v.IsNull(i) {
		return nil
	}
	switch v.Type.Kind {
	case types.KindBoolean:
		return Values[bool](v)[i]
	case types.KindTinyInt:
		return Values[int8](v)[i]
	case types.KindSmallInt:
		return Values[int16](v)[i]
	case types.KindInt, types.KindDate, types.KindYearMonth:
		return Values[int32](v)[i]
	case types.KindBigInt, types.KindTimestamp, types.KindTimestampNTZ, types.KindDayTime:
		return Values[int64](v)[i]
	case types.KindFloat:
		return Values[float32](v)[i]
	case types.KindDouble:
		return Values[float64](v)[i]
	case types.KindDecimal, types.KindCalendar:
		return Values[decimal128.Num](v)[i]
	case types.KindString:
		return string(v.Bytes(i))
	case types.KindBinary, types.KindVariant:
		return append([]byte{}, v.Bytes(i)...)
	case types.KindArray:
		return v.Children[0].getRange(v.Bounds(i))
	case types.KindMap:
		return Map{v.Children[0].getRange(v.Bounds(i)), v.Children[1].getRange(v.Bounds(i))}
	case types.KindStruct:
		fields := make([]any, len(v.Children))
		for f, child := range v.Children {
			fields[f] = child.Get(i)
		}
		return fields
	default:
		return nil
	}
}

// Boxed returns every row as Get does.
func (v *Vector) Boxed() []any { return v.getRange(0, v.Len) }

func (v *Vector) getRange(from, to int) []any {
	values := make([]any, to-from)
	for i := range values {
		values[i] = v.Get(from + i)
	}
	return values
}

// Of returns a vector of the given boxed values.
func Of(t *types.Type, values ...any) *Vector {
	v := New(t)
	v.appendAll(values)
	return v
}

// AppendBoxed adds a value of the Go type that Get returns for v's type.
func (v *Vector) AppendBoxed(value any) {
	switch value := value.(type) {
	case nil:
		v.AppendNull()
	case bool:
		Append(v, value)
	case int8:
		Append(v, value)
	case int16:
		Append(v, value)
	case int32:
		Append(v, value)
	case int64:
		Append(v, value)
	case float32:
		Append(v, value)
	case float64:
		Append(v, value)
	case decimal128.Num:
		Append(v, value)
	case string:
		v.AppendText(value)
	case []byte:
		v.AppendBytes(value)
	case Map:
		v.Children[0].appendAll(value.Keys)
		v.Children[1].appendAll(value.Values)
		v.EndNested()
	case []any:
		if v.Type.Kind == types.KindArray {
			v.Children[0].appendAll(value)
		} else {
			for f, child := range v.Children {
				child.AppendBoxed(value[f])
			}
		}
		v.EndNested()
	default:
		panic(fmt.Sprintf("a Go %T is no value of %s", value, v.Type))
	}
	if width := v.Type.Width(); width > 0 && len(v.Data) != v.Len*width {
		panic(fmt.Sprintf("a Go %T is no value of %s", value, v.Type))
	}
}

func (v *Vector) appendAll(values []any) {
	for _, value := range values {
		v.AppendBoxed(value)
	}
}
