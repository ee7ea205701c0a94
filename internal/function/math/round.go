package math

import (
	"math"

	"github.com/mbatch-engine/mbatch/internal/data/decimal"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

func init() {
	expr.Register("math",
		expr.Func("round", "x[, scale]", "x rounded to scale decimal places, 0 by default, with ties away from zero.",
			rounder(decimal.HalfUp), expr.MayBeNull),
		expr.Func("bround", "x[, scale]", "round, with ties to even.", rounder(decimal.HalfEven), expr.MayBeNull),
		expr.Func("ceil ceiling", "x[, scale]", "x rounded up: a BIGINT, or a decimal if x is one or a scale is given.",
			directed(decimal.Ceiling, math.Ceil), expr.MayBeNull),
		expr.Func("floor", "x[, scale]", "x rounded down, typed as by ceil.", directed(decimal.Floor, math.Floor), expr.MayBeNull),
	)
}

// mostPlaces is a scale beyond which rounding any number changes nothing more.
const mostPlaces = 400

func rounder(mode decimal.Rounding) expr.Binder {
	return func(c *expr.Call) *expr.Expr {
		t := c.Optional(2, expr.IntLiteral(0)).WantNumber(0)
		c.WantAt(1, types.Int)
		given, _ := expr.ConstantArg[int32](c, 1)
		scale := int(min(max(given, -mostPlaces), mostPlaces))
		switch t.Kind {
		case types.KindDecimal:
			return roundDecimals(c, scale, mode)
		case types.KindFloat:
			return c.Strict(t, expr.Map1(func(x float32) float32 { return float32(roundFloat(float64(x), scale, mode, 32)) }))
		case types.KindDouble:
			return c.Strict(t, expr.Map1(func(x float64) float64 { return roundFloat(x, scale, mode, 64) }))
		default:
			return c.Strict(t, expr.ByWidth(t, roundIntegers[int8], roundIntegers[int16], roundIntegers[int32],
				roundIntegers[int64])(t, min(scale, 0), mode))
		}
	}
}

func directed(mode decimal.Rounding, round func(float64) float64) expr.Binder {
	return func(c *expr.Call) *expr.Expr {
		switch t := c.Args[0].Type; {
		case len(c.Args) == 2:
			scale, ok := expr.LiteralValue[int32](c.Args[1])
			if !ok || c.Args[1].Type.Kind != types.KindInt {
				return c.NotConstant("NON_FOLDABLE_ARGUMENT", "an INT scale")
			}
			c.WantAt(0, expr.DecimalFor(t))
			return roundDecimals(c, int(max(scale, -mostPlaces)), mode)
		case t.Kind == types.KindDecimal && t.Scale > 0:
			return roundDecimals(c, 0, mode)
		case t.Kind == types.KindDecimal:
			return c.Args[0]
		case t.IsIntegral():
			return c.Cast(c.Args[0], types.BigInt)
		default:
			return expr.Cheap(c.Want(types.Double).Strict(types.BigInt, expr.Map1(func(x float64) int64 { return expr.Saturate(round(x)) })))
		}
	}
}

func roundDecimals(c *expr.Call, scale int, mode decimal.Rounding) *expr.Expr {
	from := c.Args[0].Type
	scale = min(scale, from.Scale)
	whole := max(from.Precision-from.Scale, -scale) + 1 // rounding 9.9 adds a digit
	to := types.Decimal(min(whole+max(scale, 0), types.MaxPrecision), max(scale, 0))
	return c.Strict(to, expr.Try1(func(x decimal.Num) (decimal.Num, error) {
		return expr.InRange(roundDecimal(x, from.Scale, scale, mode))
	}))
}

// roundDecimal returns x at the scale to, or at 0 if that is negative.
func roundDecimal(x decimal.Num, from, to int, mode decimal.Rounding) (decimal.Num, bool) {
	x, _ = decimal.Rescale(x, from, to, mode) // dropping digits cannot overflow
	return decimal.Rescale(x, to, max(to, 0), mode)
}

func roundIntegers[T expr.Integer](t *types.Type, scale int, mode decimal.Rounding) expr.Loop {
	return expr.IntoInteger(t, expr.ErrOverflow, func(x T) (int64, error) {
		rounded, ok := expr.WholeOf(roundDecimal(decimal.FromInt(int64(x)), 0, scale, mode))
		return rounded, expr.Unless(ok, expr.ErrOverflow)
	})
}

// roundFloat rounds the shortest decimal that reads back as x, so 1.005 becomes 1.01 although its double is below it.
func roundFloat(x float64, scale int, mode decimal.Rounding, bits int) float64 {
	if !expr.IsFinite(x) {
		return x
	}
	if scale >= 0 && scale <= 15 && bits == 64 {
		// Far from a tie, the error of scaling cannot change the answer, and the division rounds only once.
		factor := math.Pow10(scale)
		if scaled := x * factor; math.Abs(scaled) < 1e12 {
			if nearest := math.RoundToEven(scaled); math.Abs(scaled-nearest) < 0.499 {
				return nearest/factor + 0
			}
		}
	}
	digits, ownScale := decimal.Digits(x, 64)
	if ownScale <= scale {
		return x + 0
	}
	digits, _ = decimal.Rescale(digits, ownScale, scale, mode)
	if bits == 32 {
		return float64(decimal.Float32(digits, scale))
	}
	return decimal.Float(digits, scale)
}
