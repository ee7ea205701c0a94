package function

import (
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/function/agg"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

// TestSketchesOutliveCheckpointsAndMerges feeds two groups in turns, stores and reads both after each, and merges them.
func TestSketchesOutliveCheckpointsAndMerges(t *testing.T) {
	const turns, rows = 10, 5000
	half := expr.Literal(types.Double, 0.5)
	for name, ask := range map[string]func(table *testTable, sketch *expr.Expr) *expr.Expr{
		"hll_sketch_agg":   func(t *testTable, s *expr.Expr) *expr.Expr { return t.call("hll_sketch_estimate", s) },
		"theta_sketch_agg": func(t *testTable, s *expr.Expr) *expr.Expr { return t.call("theta_sketch_estimate", s) },
		"kll_sketch_agg_bigint": func(t *testTable, s *expr.Expr) *expr.Expr {
			return t.call("*", t.call("kll_sketch_get_quantile_bigint", s, half), expr.IntLiteral(2))
		},
	} {
		call, err := agg.Bind(expr.Env{}, name, []*expr.Expr{expr.Column(1, "x", types.BigInt)})
		if err != nil {
			t.Fatal(err)
		}
		a := call.New()
		a.Grow(2)
		for turn := range turns {
			values, restored := vec.New(types.BigInt), call.New()
			for row := range rows {
				vec.Append(values, int64(turn*rows+row))
			}
			err = errors.Join(err, a.Update(slices.Repeat([]uint32{uint32(turn % 2)}, rows), []*vec.Vector{values}))
			restored.Grow(2)
			for group := range uint32(2) {
				restored.Decode(a.Encode(nil, group), group)
			}
			a = restored
		}
		out := vec.New(types.Binary)
		if err = errors.Join(err, a.Merge(0, 1), a.Result(out, []uint32{0})); err != nil {
			t.Fatal(err)
		}
		got := ask(newTestTable(t, 1), expr.Literal(types.Binary, out.Get(0))).Value.(int64)
		if math.Abs(float64(got)/(turns*rows)-1) > 0.06 || a.Size() > 1<<20 {
			t.Errorf("%s gives %d for %d, from %d bytes", name, got, turns*rows, a.Size())
		}
		a.Clear(0)
		if a.Clear(1); a.Size() != 2*16 {
			t.Errorf("%s holds %d bytes", name, a.Size())
		}
	}
}
