package text

import (
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/mbatch-engine/mbatch/internal/data/decimal"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
)

func TestFloatsAreSpelledAsInJava(t *testing.T) {
	for want, f := range map[string]float64{
		"100.0": 100, "9999999.5": 9999999.5, "1.0E7": 1e7, "0.001": 1e-3, "-9.99E-4": -9.99e-4, "1.0E100": 1e100,
		"9.999999999999999E22": 1e23, "2.82879384806159008E17": 2.82879384806159e17,
		"4.9E-324": math.SmallestNonzeroFloat64, "-0.0": math.Copysign(0, -1), "-Infinity": math.Inf(-1), "NaN": math.NaN(),
	} {
		if got := string(AppendFloat(nil, f, 64)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestNumbersReadBack(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 20000 {
		f := math.Float64frombits(r.Uint64())
		if back, ok := ParseFloat(string(AppendFloat(nil, f, 64)), 64); !ok || back != f && !math.IsNaN(f) {
			t.Fatalf("%v reads back as %v", f, back)
		}
		spelled, bits := []string{"", "-", "+"}[r.IntN(3)]+strconv.FormatUint(1<<r.IntN(64)+r.Uint64N(3)-1, 10), 8<<r.IntN(4)
		want, err := strconv.ParseInt(spelled, 10, bits)
		if got, ok := ParseInt(" "+spelled+"\n", bits); ok != (err == nil) || ok && got != want {
			t.Fatalf("%s in %d bits gives %d, %v", spelled, bits, got, ok)
		}
	}
}

func TestAppendSpellsNestedValuesWithoutAllocating(t *testing.T) {
	row := types.Struct(
		types.Field{Name: "m", Type: types.Map(types.String, types.Array(types.Decimal(5, 2)))},
		types.Field{Name: "at", Type: types.Timestamp}, types.Field{Name: "d", Type: types.Double})
	entries := vec.Map{Keys: []any{"a", "b"}, Values: []any{[]any{decimal.FromInt(-5), nil}, nil}}
	v, zone := vec.Of(row, []any{entries, int64(-500000), 1e21}), time.FixedZone("", 3600)
	out := Append(nil, v, 0, zone)
	if want := "{{a -> [-0.05, null], b -> null}, 1970-01-01 00:59:59.5, 1.0E21}"; string(out) != want {
		t.Errorf("got %s, want %s", out, want)
	}
	if allocations := testing.AllocsPerRun(10, func() { Append(out[:0], v, 0, zone) }); allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}
