package expr

import (
	"math"

	"github.com/mbatch-engine/mbatch/internal/decimal"
	"github.com/mbatch-engine/mbatch/internal/types"
)

func init() {
	register("math", []function{
		{"round", "x[, scale]", "x rounded to scale decimal places, 0 by default, with ties away from zero.",
			rounder(decimal.HalfUp)},
		{"bround", "x[, scale]", "round, with ties to even.", rounder(decimal.HalfEven)},
		{"ceil ceiling", "x[, scale]", "x rounded up: a BIGINT, or a decimal if x is one or a scale is given.",
			directed(decimal.Ceiling, math.Ceil)},
		{"floor", "x[, scale]", "x rounded down, typed as by ceil.", directed(decimal.Floor, math.Floor)},
	})
}

// mostPlaces is a scale beyond which rounding any number changes nothing more.
const mostPlaces = 400

func rounder(mode decimal.Rounding) binder {
	return func(c *call) *Expr {
		t := c.optional(2, intLiteral(0)).wantNumber(0)
		c.wantAt(1, types.Int)
		given, _ := constant[int32](c, 1)
		scale := int(min(max(given, -mostPlaces), mostPlaces))
		switch t.Kind {
		case types.KindDecimal:
			return roundDecimals(c, scale, mode)
		case types.KindFloat:
			return c.strict(t, map1(func(x float32) float32 { return float32(roundFloat(float64(x), scale, mode, 32)) }))
		case types.KindDouble:
			return c.strict(t, map1(func(x float64) float64 { return roundFloat(x, scale, mode, 64) }))
		default:
			return c.strict(t, byWidth(t, roundIntegers[int8], roundIntegers[int16], roundIntegers[int32],
				roundIntegers[int64])(t, min(scale, 0), mode))
		}
	}
}

// decimalFor returns the decimal type as which Spark reads a number.
func decimalFor(t *types.Type) *types.Type {
	switch {
	case t.Kind == types.KindFloat:
		return types.Decimal(14, 7)
	case t.Kind == types.KindDouble:
		return types.Decimal(30, 15)
	case t.IsNumeric():
		return asDecimal(t)
	default:
		return types.Decimal(types.MaxPrecision, 18)
	}
}

func directed(mode decimal.Rounding, round func(float64) float64) binder {
	return func(c *call) *Expr {
		switch t := c.args[0].Type; {
		case len(c.args) == 2:
			scale, ok := literal[int32](c.args[1])
			if !ok || c.args[1].Type.Kind != types.KindInt {
				return c.notConstant("NON_FOLDABLE_ARGUMENT", "an INT scale")
			}
			c.wantAt(0, decimalFor(t))
			return roundDecimals(c, int(max(scale, -mostPlaces)), mode)
		case t.Kind == types.KindDecimal && t.Scale > 0:
			return roundDecimals(c, 0, mode)
		case t.Kind == types.KindDecimal:
			return c.args[0]
		case t.IsIntegral():
			return c.cast(c.args[0], types.BigInt)
		default:
			return cheap(c.want(types.Double).strict(types.BigInt, map1(func(x float64) int64 { return saturate(round(x)) })))
		}
	}
}

func roundDecimals(c *call, scale int, mode decimal.Rounding) *Expr {
	from := c.args[0].Type
	scale = min(scale, from.Scale)
	whole := max(from.Precision-from.Scale, -scale) + 1 // rounding 9.9 adds a digit
	to := types.Decimal(min(whole+max(scale, 0), types.MaxPrecision), max(scale, 0))
	return c.strict(to, try1(func(x decimal.Num) (decimal.Num, error) {
		return inRange(roundDecimal(x, from.Scale, scale, mode))
	}))
}

// roundDecimal returns x at the scale to, or at 0 if that is negative.
func roundDecimal(x decimal.Num, from, to int, mode decimal.Rounding) (decimal.Num, bool) {
	x, _ = decimal.Rescale(x, from, to, mode) // dropping digits cannot overflow
	return decimal.Rescale(x, to, max(to, 0), mode)
}

func roundIntegers[T integer](t *types.Type, scale int, mode decimal.Rounding) loop {
	return intoInteger(t, errOverflow, func(x T) (int64, error) {
		rounded, ok := wholeOf(roundDecimal(decimal.FromInt(int64(x)), 0, scale, mode))
		return rounded, unless(ok, errOverflow)
	})
}

// roundFloat rounds the shortest decimal that reads back as x, so 1.005 becomes 1.01 although its double is below it.
func roundFloat(x float64, scale int, mode decimal.Rounding, bits int) float64 {
	if !isFinite(x) {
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
