package vec

import (
	"bytes"
	"math"
	"reflect"
	"testing"

	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/decimal128"
	"pgregory.net/rapid"

	"github.com/mbatch-engine/mbatch/internal/data/types"
)

func drawType(t *rapid.T, depth int) *types.Type {
	leaves := []*types.Type{
		types.Boolean, types.TinyInt, types.Int, types.Timestamp, types.Double, types.Decimal(20, 2), types.String, types.Null,
	}
	switch choice := rapid.IntRange(0, len(leaves)-1+3*min(depth, 1)).Draw(t, "type"); choice - len(leaves) {
	case 0:
		return types.Array(drawType(t, depth-1))
	case 1:
		return types.Map(types.String, drawType(t, depth-1))
	case 2:
		return types.Struct(types.Field{Name: "a", Type: drawType(t, depth-1)}, types.Field{Name: "b", Type: drawType(t, depth-1)})
	default:
		return leaves[choice]
	}
}

func drawValue(t *rapid.T, of *types.Type) any {
	n := rapid.IntRange(-2, 3).Draw(t, "value")
	if n == 3 {
		return nil
	}
	several := func(of *types.Type) []any { return drawValues(t, of, max(n, 0)) }
	switch of.Kind {
	case types.KindArray:
		return several(of.Elem)
	case types.KindMap:
		return Map{[]any{"k", "l"}[:max(n, 0)], several(of.Elem)}
	case types.KindStruct:
		return []any{drawValue(t, of.Fields[0].Type), drawValue(t, of.Fields[1].Type)}
	}
	return map[types.Kind]any{
		types.KindBoolean: n > 0, types.KindTinyInt: int8(n * 60), types.KindInt: int32(n * 255), types.KindTimestamp: int64(n) << 40,
		types.KindDouble: []float64{math.Inf(-1), -1.5, 0, 1e-300, 7}[n+2], types.KindDecimal: decimal128.FromI64(int64(n)),
		types.KindString: []string{"", "\x00", "a", "a\x00", "ab"}[n+2],
	}[of.Kind]
}

func drawValues(t *rapid.T, of *types.Type, n int) []any {
	values := make([]any, n)
	for i := range values {
		values[i] = drawValue(t, of)
	}
	return values
}

func TestCopiesKeepValues(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		of := drawType(t, 2)
		values := drawValues(t, of, rapid.IntRange(1, 150).Draw(t, "rows"))
		from := rapid.IntRange(0, len(values)).Draw(t, "from")
		v, gathered, decoded, cut := Of(of, values...), New(of), New(of), Of(of, append(values[from:], values...)...)
		var rows []int32
		for i := from; i < len(values); i++ {
			rows = append(rows, int32(i))
			decoded.AppendEncoded(v.Encode(nil, i))
		}
		gathered.AppendRows(v, rows)
		cut.Truncate(len(rows))
		for name, got := range map[string]*Vector{
			"slice": v.Slice(from, v.Len), "clone": v.Slice(from, v.Len).Clone(), "gathered": gathered, "decoded": decoded, "cut": cut,
			"to Arrow": FromArray(v.Slice(from, v.Len).Array(), of), "Arrow's slice": FromArray(array.NewSlice(v.Array(), int64(from), int64(v.Len)), of),
		} {
			if !reflect.DeepEqual(got.Boxed(), values[from:]) {
				t.Fatalf("%s of %s: got %v, want %v", name, of, got.Boxed(), values[from:])
			}
		}
	})
}

func TestEncodingsAgreeWithCompare(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		of := drawType(t, 2)
		v := Of(of, drawValues(t, of, 12)...)
		for i := range v.Len {
			for j := range v.Len {
				want := Compare(v, i, v, j)
				ascending := bytes.Compare(v.EncodeOrder(nil, i, false, true), v.EncodeOrder(nil, j, false, true))
				descending := bytes.Compare(v.EncodeOrder(nil, i, true, false), v.EncodeOrder(nil, j, true, false))
				if sameKey := bytes.Equal(v.EncodeKey(nil, i), v.EncodeKey(nil, j)); ascending != want || descending != -want || sameKey != (want == 0) {
					t.Fatalf("%v against %v: %d, %d and %v, want %d", v.Get(i), v.Get(j), ascending, descending, sameKey, want)
				}
			}
		}
	})
}
