package sketch

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/apache/datasketches-go/common"
	"github.com/apache/datasketches-go/kll"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/function/agg"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

func init() {
	quantiles[int64]{types.BigInt, "Longs", common.ItemSketchLongSerDe{}}.register()
	quantiles[float32]{types.Float, "Floats", common.ItemSketchFloatSerDe{}}.register()
	quantiles[float64]{types.Double, "Doubles", common.ItemSketchDoubleSerDe{}}.register()
}

type item interface{ int64 | float32 | float64 }

// quantiles is the family of KLL functions for one type.
type quantiles[T item] struct {
	t     *types.Type
	title string // as DataSketches names its class
	serde common.ItemSketchSerde[T]
}

const (
	badKLL         = "KLL_INVALID_INPUT_SKETCH_BUFFER"
	usualK, leastK = 200, 8
	// mostK is the largest that the library handles: it doubles k in 16 bits.
	mostK = math.MaxInt16
)

func (q quantiles[T]) register() {
	of, t := "_"+q.t.String(), q.t.SQL()
	agg.Register("kll_sketch_agg"+of, "x[, k]", "The KLL sketch of the quantiles of "+t+" values. A larger k (200) is more exact.", false, q.bindAggregate(false))
	agg.Register("kll_merge_agg"+of, "sketch[, k]", "The merged KLL sketches of "+t+" values.", false, q.bindAggregate(true))
	expr.Register("sketch",
		expr.Func("kll_sketch_merge"+of, "a, b", "Two KLL sketches of "+t+" values, merged.", expr.Typed(types.Binary,
			combining(func(*expr.Frame, int) (agg.Summary, error) { return &kllSummary[T]{quantiles: q}, nil }), types.Binary)),
		expr.Func("kll_sketch_get_n"+of, "sketch", "How many values went into it.",
			expr.Typed(types.BigInt, q.asking(func(f *expr.Frame, _ int, s *kll.ItemsSketch[T]) error {
				vec.Append(f.Out, int64(s.GetN()))
				return nil
			}), types.Binary)),
		expr.Func("kll_sketch_to_string"+of, "sketch", "Its summary, for people.", expr.Typed(types.String, q.asking(q.describe), types.Binary)),
		expr.Func("kll_sketch_get_quantile"+of, "sketch, rank", "The value at a rank from 0 to 1, or at each of an array.",
			bindLookup(q, types.Double, q.t, func(s *kll.ItemsSketch[T], rank float64) (T, error) {
				if !(0 <= rank && rank <= 1) {
					return 0, errRank
				}
				return s.GetQuantile(rank, true)
			})),
		expr.Func("kll_sketch_get_rank"+of, "sketch, x", "The share of the values that are at most x, or each of an array.",
			bindLookup(q, q.t, types.Double, func(s *kll.ItemsSketch[T], x T) (float64, error) { return s.GetRank(x, true) })),
	)
}

var (
	errRank  = expr.NewProblem("KLL_SKETCH_INVALID_QUANTILE_RANGE", "a rank is not from 0 to 1")
	errEmpty = expr.NewProblem(badKLL, "the sketch has no values")
)

func (q quantiles[T]) read(stored []byte) (*kll.ItemsSketch[T], error) {
	return reading(badKLL, "KLL", func() (*kll.ItemsSketch[T], error) {
		if !plausibleKLL(stored) {
			return nil, errors.ErrUnsupported
		}
		return kll.NewKllItemsSketchFromSlice(stored, cmp.Less[T], boundedSerde[T]{q.serde})
	})
}

// plausibleKLL checks the numbers by which the library allocates: k, and where each level starts.
func plausibleKLL(stored []byte) bool {
	const shortPreamble, kAt, levelCountAt, levelsAt = 2, 4, 18, 20
	if binary.LittleEndian.Uint16(stored[kAt:]) > mostK {
		return false
	} else if stored[0] == shortPreamble {
		return true
	}
	starts := make([]uint32, stored[levelCountAt])
	_, err := binary.Decode(stored[levelsAt:], binary.LittleEndian, starts)
	return err == nil && slices.IsSorted(starts) && int(starts[len(starts)-1]-starts[0]) < len(stored)
}

// boundedSerde refuses to read more items than there are bytes.
type boundedSerde[T item] struct{ common.ItemSketchSerde[T] }

func (s boundedSerde[T]) DeserializeManyFromSlice(stored []byte, offset, n int) ([]T, error) {
	if n > len(stored) {
		return nil, errors.ErrUnsupported
	}
	return s.ItemSketchSerde.DeserializeManyFromSlice(stored, offset, n)
}

// asking is the loop of a question to each row's sketch.
func (q quantiles[T]) asking(ask func(f *expr.Frame, i int, s *kll.ItemsSketch[T]) error) expr.Loop {
	return expr.EachRow(func(f *expr.Frame, i int) error {
		s, err := q.read(f.Args[0].Bytes(i))
		if err != nil {
			return err
		}
		return ask(f, i, s)
	})
}

func (q quantiles[T]) describe(f *expr.Frame, _ int, s *kll.ItemsSketch[T]) error {
	least, _ := s.GetMinItem()
	most, _ := s.GetMaxItem()
	f.Out.AppendText(fmt.Sprintf("\n### KllKll%sSketch Summary:\n   K : %d\n   N : %d\n   Retained Items : %d\n   Min Item : %v\n   Max Item : %v\n### End sketch summary\n",
		q.title, s.GetK(), s.GetN(), s.GetNumRetained(), least, most))
	return nil
}

func bindLookup[T, A, R item](q quantiles[T], from, to *types.Type, find func(*kll.ItemsSketch[T], A) (R, error)) expr.Binder {
	return func(c *expr.Call) *expr.Expr {
		result := to
		if c.WantAt(0, types.Binary); c.WantAt(1, from, types.Array(from)).IsNested() {
			result = types.Array(to)
		}
		expr.ConstantArg[any](c, 1)
		return c.Strict(result, q.asking(func(f *expr.Frame, i int, s *kll.ItemsSketch[T]) error {
			if s.IsEmpty() {
				return errEmpty
			}
			asked, out := f.Args[1].Slice(i, i+1), f.Out
			if result.IsNested() {
				asked, out = f.Args[1].Children[0].Slice(f.Args[1].Bounds(i)), f.Out.Children[0]
				defer f.Out.EndNested()
			}
			for _, a := range vec.Values[A](asked) {
				found, err := find(s, a)
				if err != nil {
					return err
				}
				vec.Append(out, found)
			}
			return nil
		}))
	}
}

func (q quantiles[T]) bindAggregate(ofSketches bool) agg.Summarizer {
	return func(env expr.Env, c *agg.Call) (*types.Type, func() agg.Summary, error) {
		k, err := c.Setting(1, 0, leastK, math.MaxUint16, "KLL_SKETCH_K_OUT_OF_RANGE")
		switch t := c.Args[0].Type; {
		case err != nil:
		case ofSketches:
			err = wantKinds(c, "BINARY", types.KindBinary)
		case t.Kind == types.KindNull || t.IsIntegral() && q.t.IsIntegral() || t.IsFloating() && t.Kind <= q.t.Kind:
			k = cmp.Or(k, usualK)
			c.Args[0], err = env.Cast(c.Args[0], q.t)
		default:
			err = c.WrongType(0, q.t.SQL())
		}
		return types.Binary, func() agg.Summary { return &kllSummary[T]{quantiles: q, k: uint16(min(k, mostK))} }, err
	}
}

type kllSummary[T item] struct {
	quantiles[T]
	k      uint16 // 0 for that of the first sketch
	sketch *kll.ItemsSketch[T]
}

func (s *kllSummary[T]) started() *kll.ItemsSketch[T] {
	if s.sketch == nil {
		s.sketch = must(kll.NewKllItemsSketch(cmp.Or(s.k, usualK), leastK, cmp.Less[T], s.serde))
	}
	return s.sketch
}

func (s *kllSummary[T]) Add(args []*vec.Vector, row int) error {
	if args[0].Type.IsBytes() {
		return s.Absorb(args[0].Bytes(row))
	}
	if x := vec.Values[T](args[0])[row]; !math.IsNaN(float64(x)) {
		s.started().Update(x)
	}
	return nil
}

func (s *kllSummary[T]) Absorb(encoded []byte) error {
	other, err := s.read(encoded)
	if err == nil && s.sketch == nil && cmp.Or(s.k, other.GetK()) == other.GetK() {
		s.sketch = other
	} else if err == nil {
		_, err = reading(badKLL, "KLL", func() (any, error) {
			s.started().Merge(other)
			return nil, nil
		})
	}
	return err
}

func (s *kllSummary[T]) Encode(dst []byte) []byte {
	if s.sketch == nil {
		return dst
	}
	return append(dst, must(s.sketch.ToSlice())...)
}

func (s *kllSummary[T]) Size() int {
	if s.sketch == nil {
		return 0
	}
	return 200 + s.t.Width()*max(int(s.sketch.GetK()), int(s.sketch.GetNumRetained()))
}

func (s *kllSummary[T]) Result(out *vec.Vector) error {
	view := *s
	out.AppendBytes(must(view.started().ToSlice()))
	return nil
}
