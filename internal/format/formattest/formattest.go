// Package formattest has what the tests of the data formats share.
package formattest

import (
	"bytes"
	"fmt"
	"math"
	"slices"

	"pgregory.net/rapid"

	"github.com/mbatch-engine/mbatch/internal/data/datetime"
	"github.com/mbatch-engine/mbatch/internal/data/decimal"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/format"
)

// T is the part of a test that both testing and rapid have.
type T interface {
	Fatal(args ...any)
	Fatalf(format string, args ...any)
}

var scalars = []*types.Type{
	types.Boolean, types.TinyInt, types.SmallInt, types.Int, types.BigInt, types.Float, types.Double, types.Decimal(28, 9),
	types.String, types.String, types.Date, types.Timestamp, types.TimestampNTZ, types.YearMonth, types.DayTime,
}

// Fields draws fields whose types nest at most depth deep.
func Fields(t *rapid.T, depth int) []types.Field {
	fields := make([]types.Field, rapid.IntRange(1, 5).Draw(t, "fields"))
	for i := range fields {
		name := rapid.SampledFrom([]string{"f", "é \"q\"", "a name of more than sixteen bytes"}).Draw(t, "name")
		fields[i] = types.Field{Name: fmt.Sprint(name, i), Type: drawType(t, depth)}
	}
	return fields
}

func drawType(t *rapid.T, depth int) *types.Type {
	switch rapid.IntRange(0, 3*depth).Draw(t, "nesting") {
	case 1:
		return types.Array(drawType(t, depth-1))
	case 2:
		return types.Map(types.String, drawType(t, depth-1))
	case 3:
		return types.Struct(Fields(t, depth-1)...)
	default:
		return rapid.SampledFrom(scalars).Draw(t, "type")
	}
}

// Rows draws a few rows. No string is empty.
func Rows(t *rapid.T, fields []types.Field) *vec.Batch {
	b := vec.NewBatch(types.Of(fields))
	b.Len = rapid.IntRange(1, 6).Draw(t, "rows")
	for _, column := range b.Columns {
		for range b.Len {
			appendValue(t, column)
		}
	}
	return b
}

var texts = rapid.OneOf(rapid.StringN(1, 30, -1), rapid.StringOfN(rapid.RuneFrom([]rune("a \"\\,;\n\r#")), 1, 8, -1))

func appendValue(t *rapid.T, v *vec.Vector) {
	const firstDay, lastDay = -719162, 2932895 // of the years 1 to 9999
	if rapid.IntRange(0, 5).Draw(t, "null") == 5 {
		v.AppendNull()
		return
	}
	switch n := rapid.Int64().Draw(t, "number"); v.Type.Kind {
	case types.KindBoolean:
		vec.Append(v, n%2 == 0)
	case types.KindTinyInt, types.KindSmallInt, types.KindInt, types.KindBigInt:
		format.AppendInteger(v, n<<(64-8*v.Type.Width())>>(64-8*v.Type.Width()))
	case types.KindFloat, types.KindDouble:
		format.AppendFloat(v, rapid.OneOf(rapid.Float64(), rapid.SampledFrom([]float64{math.NaN(), math.Inf(-1)})).Draw(t, "float"))
	case types.KindDecimal:
		vec.Append(v, decimal.FromInt(n))
	case types.KindString:
		v.AppendText(texts.Draw(t, "text"))
	case types.KindDate, types.KindYearMonth:
		vec.Append(v, rapid.Int32Range(firstDay, lastDay).Draw(t, "days"))
	case types.KindTimestamp, types.KindTimestampNTZ, types.KindDayTime:
		vec.Append(v, rapid.Int64Range(firstDay*datetime.Day, lastDay*datetime.Day).Draw(t, "micros"))
	default:
		items := int(n & 3)
		if v.Type.Kind == types.KindStruct {
			items = 1
		}
		for range items {
			for i, child := range v.Children {
				if i == 0 && v.Type.Kind == types.KindMap {
					child.AppendText(texts.Draw(t, "key"))
				} else {
					appendValue(t, child)
				}
			}
		}
		v.EndNested()
	}
}

// Same fails unless two vectors hold the same values.
func Same(t T, got, want *vec.Vector) {
	same := got.Len == want.Len
	for i := 0; same && i < got.Len; i++ {
		same = vec.Compare(got, i, want, i) == 0
	}
	if !same {
		t.Fatalf("%s: got %#v, want %#v", want.Type, got.Boxed(), want.Boxed())
	}
}

// Frame returns the records of a file, and fails if they differ when the text comes in two parts.
func Frame(t T, f format.TextFormat, text []byte, fields []types.Field, cut uint) [][]byte {
	frame := func(cut int) (records [][]byte) {
		layout, bad := f.Begin(format.Head{Text: text, Whole: true, Fields: fields, Warn: func(string) {}})
		if bad != nil {
			return nil
		}
		at := layout.Skip
		for i, end := range []int{max(at, cut), len(text)} {
			spans, used := layout.Frame(nil, text[at:end], i == 1)
			for _, span := range spans {
				records = append(records, text[at:][span.From:span.To])
			}
			at += used
		}
		if at != len(text) {
			t.Fatalf("%d of %d bytes are used", at, len(text))
		}
		return records
	}
	whole, parts := frame(0), frame(int(cut%uint(len(text)+1)))
	if !slices.EqualFunc(whole, parts, bytes.Equal) {
		t.Fatalf("whole: %q; in two parts: %q", whole, parts)
	}
	return whole
}
