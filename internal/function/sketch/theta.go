package sketch

import (
	"bytes"
	"cmp"
	"errors"
	"math"

	"github.com/apache/datasketches-go/theta"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/function/agg"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

const (
	badTheta     = "THETA_INVALID_INPUT_SKETCH_BUFFER"
	badThetaSize = "THETA_INVALID_LG_NOM_ENTRIES"
	usualLgK     = 12
	leastLgK     = 4
	mostLgK      = 26
)

func init() {
	agg.Register("theta_sketch_agg", "x[, lgK]", "The theta sketch of the values, with up to 2^lgK hashes (12).", false, bindTheta(false))
	agg.Register("theta_union_agg", "sketch[, lgK]", "The union of theta sketches.", false, bindTheta(true))
	agg.Register("theta_intersection_agg", "sketch", "The intersection of theta sketches.", false,
		func(_ expr.Env, c *agg.Call) (*types.Type, func() agg.Summary, error) {
			return types.Binary, func() agg.Summary { return &thetaIntersection{} }, wantKinds(c, "BINARY", types.KindBinary)
		})
	expr.Register("sketch",
		expr.Func("theta_sketch_estimate", "sketch", "The number of distinct values in a theta sketch.",
			expr.Typed(types.BigInt, expr.Try1(func(stored string) (int64, error) {
				sketch, err := readTheta([]byte(stored))
				if err != nil {
					return 0, err
				}
				return int64(math.Round(sketch.Estimate())), nil
			}), types.Binary)),
		expr.Func("theta_union", "a, b[, lgK]", "The theta sketch of the values in either.", func(c *expr.Call) *expr.Expr {
			c.Optional(3, expr.IntLiteral(usualLgK)).Want(types.Binary, types.Binary, types.Int)
			return c.Strict(types.Binary, combining(func(f *expr.Frame, i int) (agg.Summary, error) {
				lgK := vec.Values[int32](f.Args[2])[i]
				return &thetaUnion{lgK: uint8(lgK)}, expr.Unless(leastLgK <= lgK && lgK <= mostLgK, errThetaSize)
			}))
		}),
		expr.Func("theta_intersection", "a, b", "The theta sketch of the values in both.", expr.Typed(types.Binary,
			combining(func(*expr.Frame, int) (agg.Summary, error) { return &thetaIntersection{}, nil }), types.Binary)),
		expr.Func("theta_difference", "a, b", "The theta sketch of the values that are in a and not in b.",
			expr.Typed(types.Binary, expr.Text2(func(dst []byte, a, b string) ([]byte, error) {
				return reading(badTheta, "theta", func() ([]byte, error) {
					return appendTheta(dst, must(theta.ANotB(must(readTheta([]byte(a))), must(readTheta([]byte(b))), theta.DefaultSeed, true))), nil
				})
			}), types.Binary)),
	)
}

var errThetaSize = expr.NewProblem(badThetaSize, "lgK is not from 4 to 26")

func readTheta(stored []byte) (*theta.CompactSketch, error) {
	return reading(badTheta, "theta", func() (*theta.CompactSketch, error) {
		wrapped, err := theta.WrapCompactSketch(stored, theta.DefaultSeed)
		if err != nil || int(wrapped.NumRetained()) > 8*len(stored) {
			return nil, errors.ErrUnsupported
		}
		return theta.Decode(stored, theta.DefaultSeed)
	})
}

// appendTheta writes the compressed form, as Spark does.
func appendTheta(dst []byte, sketch *theta.CompactSketch) []byte {
	out := bytes.NewBuffer(dst)
	encoder := theta.NewEncoder(out, true)
	_ = encoder.Encode(sketch) // a buffer takes all
	if sketch.NumRetained() == 1 && !sketch.IsEstimationMode() {
		const flagsAt, singleItem = 5, 0x20 // Java sets it
		out.Bytes()[len(dst)+flagsAt] |= singleItem
	}
	return out.Bytes()
}

func bindTheta(ofSketches bool) agg.Summarizer {
	return func(_ expr.Env, c *agg.Call) (*types.Type, func() agg.Summary, error) {
		lgK, err := c.Setting(1, usualLgK, leastLgK, mostLgK, badThetaSize)
		if t := c.Args[0].Type; ofSketches {
			err = cmp.Or(wantKinds(c, "BINARY", types.KindBinary), err)
		} else if t.Kind != types.KindArray || t.Elem.Kind != types.KindInt && t.Elem.Kind != types.KindBigInt {
			err = cmp.Or(wantKinds(c, "INT, BIGINT, an array of those, FLOAT, DOUBLE, STRING or BINARY",
				types.KindInt, types.KindBigInt, types.KindFloat, types.KindDouble, types.KindString, types.KindBinary), err)
		}
		return types.Binary, func() agg.Summary { return &thetaUnion{lgK: uint8(lgK), ofValues: !ofSketches} }, err
	}
}

// thetaUnion keeps values apart from sketches, because the library cannot add a value to a sketch that it has read.
type thetaUnion struct {
	lgK      uint8
	ofValues bool
	values   *theta.QuickSelectUpdateSketch
	sketches *theta.Union
	absorbed int // hashes, up to as many as it has room for
}

// nominal is the lgK that the library works with, whose least is 5.
func (s *thetaUnion) nominal() uint8 { return max(s.lgK, theta.MinLgK) }

func (s *thetaUnion) Add(args []*vec.Vector, row int) error {
	v := args[0]
	if !s.ofValues {
		return s.Absorb(v.Bytes(row))
	} else if s.values == nil {
		s.values = must(theta.NewQuickSelectUpdateSketch(theta.WithUpdateSketchLgK(s.nominal()), theta.WithUpdateSketchResizeFactor(theta.ResizeX2)))
	}
	// The library reports a value that it has seen, or has no room for, as an error.
	switch t := v.Type; {
	case t.IsIntegral():
		_ = s.values.UpdateInt64(integerAt(v, row))
	case t.IsFloating():
		_ = s.values.UpdateFloat64(expr.FloatAt(v, row))
	case v.Offsets[row] == v.Offsets[row+1]:
	case t.IsBytes():
		_ = s.values.UpdateBytes(v.Bytes(row))
	default:
		var elements []byte
		for k, end := v.Bounds(row); k < end; k++ {
			elements = append(elements, v.Children[0].Encode(nil, k)[1:]...)
		}
		_ = s.values.UpdateBytes(elements)
	}
	return nil
}

func (s *thetaUnion) newUnion() *theta.Union {
	return must(theta.NewUnion(theta.WithUnionLgK(s.nominal()), theta.WithUnionResizeFactor(theta.ResizeX2)))
}

func (s *thetaUnion) Absorb(encoded []byte) error {
	other, err := readTheta(encoded)
	if err != nil {
		return err
	} else if s.sketches == nil {
		s.sketches = s.newUnion()
	}
	s.absorbed = min(s.absorbed+int(other.NumRetained()), 2<<s.lgK)
	return s.sketches.Update(other)
}

func (s *thetaUnion) Encode(dst []byte) []byte {
	all := s.newUnion()
	if s.sketches != nil {
		_ = all.Update(must(s.sketches.Result(false))) // all have one seed
	}
	if s.values != nil {
		_ = all.Update(s.values)
	}
	return appendTheta(dst, must(all.OrderedResult()))
}

func (s *thetaUnion) Size() int {
	if s.values == nil {
		return 400 + 16*s.absorbed
	}
	return 800 + 16*(s.absorbed+int(s.values.NumRetained()))
}

func (s *thetaUnion) Result(out *vec.Vector) error {
	out.AppendBytes(s.Encode(nil))
	return nil
}

type thetaIntersection struct{ common *theta.CompactSketch }

func (s *thetaIntersection) Add(args []*vec.Vector, row int) error {
	return s.Absorb(args[0].Bytes(row))
}

func (s *thetaIntersection) Absorb(encoded []byte) error {
	common, err := reading(badTheta, "theta", func() (*theta.CompactSketch, error) {
		both, other := theta.NewIntersection(), must(readTheta(encoded))
		if err := errors.Join(both.Update(other), both.Update(cmp.Or(s.common, other))); err != nil {
			return nil, err
		}
		return both.OrderedResult()
	})
	s.common = cmp.Or(common, s.common)
	return err
}

func (s *thetaIntersection) Encode(dst []byte) []byte {
	if s.common == nil {
		return dst
	}
	return appendTheta(dst, s.common)
}

func (s *thetaIntersection) Size() int {
	if s.common == nil {
		return 0
	}
	return 80 + 8*int(s.common.NumRetained())
}

func (s *thetaIntersection) Result(out *vec.Vector) error {
	if s.common == nil {
		return (&thetaUnion{}).Result(out)
	}
	out.AppendBytes(s.Encode(nil))
	return nil
}
