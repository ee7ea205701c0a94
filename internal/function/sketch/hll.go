package sketch

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/apache/datasketches-go/hll"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/function/agg"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

func init() {
	agg.Register("hll_sketch_agg", "x[, lgK]", "The HyperLogLog sketch of integers, texts or binaries, with 2^lgK buckets (12).", false,
		func(_ expr.Env, c *agg.Call) (*types.Type, func() agg.Summary, error) {
			lgK, err := c.Setting(1, 12, 4, 21, "HLL_INVALID_LG_K")
			return types.Binary, func() agg.Summary { return &hllValues{must(hll.NewHllSketch(int(lgK), hll.TgtHllTypeHll8))} },
				cmp.Or(wantKinds(c, "INT, BIGINT, STRING or BINARY", types.KindInt, types.KindBigInt, types.KindString, types.KindBinary), err)
		})
	agg.Register("hll_union_agg", "sketch[, mixed]", "The union of HyperLogLog sketches, which may differ in lgK if mixed is true.", false,
		func(_ expr.Env, c *agg.Call) (*types.Type, func() agg.Summary, error) {
			mixed, ok := expr.LiteralValue[bool](c.Args[len(c.Args)-1])
			if len(c.Args) == 2 && !ok {
				return nil, nil, c.WrongType(1, "a constant BOOLEAN")
			}
			return types.Binary, func() agg.Summary { return &hllUnion{mixed: mixed} }, wantKinds(c, "BINARY", types.KindBinary)
		})
	expr.Register("sketch",
		expr.Func("hll_sketch_estimate", "sketch", "The number of distinct values in a HyperLogLog sketch.",
			expr.Typed(types.BigInt, expr.Try1(func(stored string) (int64, error) {
				return reading(badHLL, "HyperLogLog", func() (int64, error) {
					estimate, err := must(readHLL([]byte(stored))).GetEstimate()
					return int64(math.Round(estimate)), err
				})
			}), types.Binary)),
		expr.Func("hll_union", "a, b[, mixed]", "hll_union_agg of two sketches.", func(c *expr.Call) *expr.Expr {
			c.Optional(3, expr.Literal(types.Boolean, false)).Want(types.Binary, types.Binary, types.Boolean)
			return c.Strict(types.Binary, combining(func(f *expr.Frame, i int) (agg.Summary, error) {
				return &hllUnion{mixed: expr.IsTrue(f.Args[2], i)}, nil
			}))
		}),
	)
}

const badHLL = "HLL_INVALID_INPUT_SKETCH_BUFFER"

func readHLL(stored []byte) (hll.HllSketch, error) {
	return reading(badHLL, "HyperLogLog", func() (hll.HllSketch, error) {
		const lgKAt, lgSizeAt, mostLg = 3, 4, 21 // the library allocates by these before it checks them
		if stored[lgKAt] > mostLg || stored[lgSizeAt] > mostLg {
			return nil, errors.ErrUnsupported
		}
		return hll.NewHllSketchFromSlice(slices.Clone(stored), true)
	})
}

type hllValues struct{ hll.HllSketch }

func (s *hllValues) Add(args []*vec.Vector, row int) error {
	if args[0].Type.IsBytes() {
		return s.UpdateSlice(args[0].Bytes(row))
	}
	return s.UpdateInt64(integerAt(args[0], row))
}

func (s *hllValues) Absorb(encoded []byte) error {
	union := hllUnion{sketch: s.HllSketch}
	err := union.Absorb(encoded)
	s.HllSketch = union.sketch
	return err
}

func (s *hllValues) Encode(dst []byte) []byte { return append(dst, must(s.ToCompactSlice())...) }
func (s *hllValues) Size() int                { return 100 + s.GetUpdatableSerializationBytes() }

func (s *hllValues) Result(out *vec.Vector) error {
	return (&hllUnion{sketch: s.HllSketch}).Result(out)
}

type hllUnion struct {
	sketch hll.HllSketch // nil before the first
	mixed  bool
}

func (s *hllUnion) Add(args []*vec.Vector, row int) error { return s.Absorb(args[0].Bytes(row)) }

func (s *hllUnion) Absorb(encoded []byte) error {
	other, err := readHLL(encoded)
	if err != nil {
		return err
	}
	own := s.sketch
	if own == nil {
		own = must(hll.NewHllSketch(other.GetLgConfigK(), hll.TgtHllTypeHll8))
	} else if !s.mixed && own.GetLgConfigK() != other.GetLgConfigK() {
		return fault.Data("HLL_UNION_DIFFERENT_LG_K", "sketches with an lgK of %d and of %d meet", own.GetLgConfigK(), other.GetLgConfigK()).
			WithHint("Pass true as the last argument to take the smaller.")
	}
	united, err := reading(badHLL, "HyperLogLog", func() (hll.HllSketch, error) {
		union := must(hll.NewUnion(min(own.GetLgConfigK(), other.GetLgConfigK())))
		if err := errors.Join(union.UpdateSketch(own), union.UpdateSketch(other)); err != nil {
			return nil, err
		}
		return union.GetResult(hll.TgtHllTypeHll8)
	})
	if err == nil {
		s.sketch = united
	}
	return err
}

func (s *hllUnion) Encode(dst []byte) []byte {
	if s.sketch == nil {
		return dst
	}
	return append(dst, must(s.sketch.ToCompactSlice())...)
}

func (s *hllUnion) Size() int {
	if s.sketch == nil {
		return 0
	}
	return 100 + s.sketch.GetUpdatableSerializationBytes()
}

func (s *hllUnion) Result(out *vec.Vector) error {
	sketch := s.sketch
	if sketch == nil {
		sketch = must(hll.NewHllSketch(12, hll.TgtHllTypeHll8))
	}
	out.AppendBytes(must(sketch.ToUpdatableSlice()))
	return nil
}
