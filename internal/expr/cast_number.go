package expr

import (
	"math"

	"github.com/mbatch-engine/mbatch/internal/datetime"
	"github.com/mbatch-engine/mbatch/internal/decimal"
	"github.com/mbatch-engine/mbatch/internal/types"
	"github.com/mbatch-engine/mbatch/internal/vec"
)

type (
	integer  interface{ int8 | int16 | int32 | int64 }
	floating interface{ float32 | float64 }
	number   interface{ integer | floating }
)

// byWidth picks the one of four things that suits an integer of t's size.
func byWidth[T any](t *types.Type, for8, for16, for32, for64 T) T {
	return [...]T{1: for8, 2: for16, 4: for32, 8: for64}[t.Width()]
}

// intoInteger stores what fn computes as the integer that holds type to, or has the given problem if it does not fit.
func intoInteger[A scalar](to *types.Type, tooLarge error, fn func(A) (int64, error)) loop {
	return byWidth(to, narrowing[A, int8](tooLarge, fn), narrowing[A, int16](tooLarge, fn),
		narrowing[A, int32](tooLarge, fn), try1(fn))
}

func narrowing[A scalar, R integer](tooLarge error, fn func(A) (int64, error)) loop {
	return try1(func(a A) (R, error) {
		n, err := fn(a)
		if err == nil && int64(R(n)) != n {
			err = tooLarge
		}
		return R(n), err
	})
}

func castFromNumber(from, to *types.Type) loop {
	switch from.Kind {
	case types.KindBoolean:
		if !to.IsNumeric() {
			return nil
		}
		return castFromInteger[int8](from, to)
	case types.KindTinyInt, types.KindSmallInt, types.KindInt, types.KindBigInt:
		return byWidth(from, castFromInteger[int8], castFromInteger[int16], castFromInteger[int32],
			castFromInteger[int64])(from, to)
	case types.KindFloat:
		return castFromFloat[float32](to)
	case types.KindDouble:
		return castFromFloat[float64](to)
	case types.KindDecimal:
		return castFromDecimal(from.Scale, to)
	default:
		return nil
	}
}

func convertAll[A, R number](f *frame) error {
	out := vec.Extend[R](f.out, f.n)
	for i, a := range vec.Values[A](f.args[0]) {
		out[i] = R(a)
	}
	return nil
}

func castFromInteger[A integer](from, to *types.Type) loop {
	switch {
	case to.IsIntegral() && to.Width() >= from.Width():
		return byWidth[loop](to, convertAll[A, int8], convertAll[A, int16], convertAll[A, int32], convertAll[A, int64])
	case to.IsIntegral():
		return intoInteger(to, errCastOverflow, func(a A) (int64, error) { return int64(a), nil })
	case to.Kind == types.KindDecimal && to.Scale == 0 && isWidening(from, to):
		return func(f *frame) error {
			out := vec.Extend[decimal.Num](f.out, f.n)
			for i, a := range vec.Values[A](f.args[0]) {
				out[i] = decimal.FromInt(int64(a))
			}
			return nil
		}
	case to.Kind == types.KindDecimal:
		return try1(func(a A) (decimal.Num, error) { return toDecimal(decimal.FromInt(int64(a)), 0, to) })
	case to.Kind == types.KindTimestamp:
		return map1(func(a A) int64 { return saturatingProduct(int64(a), datetime.Second) })
	case to.IsInterval():
		return intoInteger(to, errCastOverflow, func(a A) (int64, error) {
			n, ok := multiplyExact(int64(a), datetime.UnitSize(to.To))
			return n, unless(ok, errCastOverflow)
		})
	default:
		return castPlainly[A](to)
	}
}

// saturatingProduct multiplies by a positive factor, and stops at the ends of the range.
func saturatingProduct(n, factor int64) int64 {
	if product, ok := multiplyExact(n, factor); ok {
		return product
	}
	return math.MaxInt64 ^ n>>63
}

// castPlainly has the casts that are the same from every number, and that cannot fail.
func castPlainly[A number](to *types.Type) loop {
	switch to.Kind {
	case types.KindBoolean:
		return map1(func(a A) bool { return a != 0 })
	case types.KindFloat:
		return convertAll[A, float32]
	case types.KindDouble:
		return convertAll[A, float64]
	default:
		return nil
	}
}

func castFromFloat[A floating](to *types.Type) loop {
	switch {
	case to.IsIntegral():
		return intoInteger(to, errCastOverflow, func(a A) (int64, error) { return truncateExact(float64(a)) })
	case to.Kind == types.KindDecimal:
		return try1(func(a A) (decimal.Num, error) { return floatToDecimal(float64(a), to) })
	case to.Kind == types.KindTimestamp:
		return try1(func(a A) (int64, error) {
			if !isFinite(float64(a)) {
				return 0, errMalformed
			}
			return truncateExact(float64(a) * 1e6)
		})
	default:
		return castPlainly[A](to)
	}
}

func isFinite(f float64) bool { return math.Abs(f) <= math.MaxFloat64 }

func truncateExact(f float64) (int64, error) {
	return saturate(f), unless(math.Abs(f) <= 1<<63, errCastOverflow)
}

// saturate converts as Java does: toward zero, to the nearest end of the range, and NaN to 0.
func saturate(f float64) int64 {
	switch {
	case f >= 1<<63:
		return math.MaxInt64
	case f <= -1<<63:
		return math.MinInt64
	case math.IsNaN(f):
		return 0
	default:
		return int64(f)
	}
}

func floatToDecimal(f float64, to *types.Type) (decimal.Num, error) {
	n, ok := decimal.FromFloat(f, to)
	if !isFinite(f) {
		return n, errNull
	}
	return n, unless(ok, errDecimalRange)
}

func toDecimal(n decimal.Num, scale int, to *types.Type) (decimal.Num, error) {
	n, ok := decimal.Convert(n, scale, to)
	return n, unless(ok, errDecimalRange)
}

func castFromDecimal(scale int, to *types.Type) loop {
	truncated := func(digits int) loop {
		return intoInteger(to, errCastOverflow, func(n decimal.Num) (int64, error) {
			whole, ok := truncateDecimal(n, scale, digits)
			return whole, unless(ok, errCastOverflow)
		})
	}
	switch to.Kind {
	case types.KindBoolean:
		return map1(func(n decimal.Num) bool { return n.Sign() != 0 })
	case types.KindTinyInt, types.KindSmallInt, types.KindInt, types.KindBigInt:
		return truncated(0)
	case types.KindFloat:
		return map1(func(n decimal.Num) float32 { return decimal.Float32(n, scale) })
	case types.KindDouble:
		return map1(func(n decimal.Num) float64 { return decimal.Float(n, scale) })
	case types.KindDecimal:
		return try1(func(n decimal.Num) (decimal.Num, error) { return toDecimal(n, scale, to) })
	case types.KindTimestamp:
		return truncated(microsScale)
	case types.KindYearMonth, types.KindDayTime:
		return intoInteger(to, errCastOverflow, func(n decimal.Num) (int64, error) {
			whole, ok := wholeOf(decimal.Mul(n, decimal.FromInt(datetime.UnitSize(to.To)), scale))
			return whole, unless(ok, errCastOverflow)
		})
	default:
		return nil
	}
}

// microsScale is the scale at which seconds are microseconds.
const microsScale = 6

// truncateDecimal returns the unscaled value of n at another scale, cut toward zero.
func truncateDecimal(n decimal.Num, from, to int) (int64, bool) {
	return wholeOf(decimal.Rescale(n, from, to, decimal.Down))
}

func wholeOf(n decimal.Num, ok bool) (int64, bool) {
	whole, small := decimal.Int(n)
	return whole, ok && small
}

func (k caster) fromDatetime(from, to *types.Type) loop {
	switch {
	case from.Kind == types.KindDate && to.IsTimestamp():
		zone := zoneOf(to, k.zone)
		return try1(func(days int32) (int64, error) {
			local, ok := datetime.Combine(int64(days), 0)
			return datetime.ToInstant(local, zone), unless(ok, errCastOverflow)
		})
	case to.Kind == types.KindDate:
		zone := zoneOf(from, k.zone)
		return map1(func(t int64) int32 { return int32(datetime.FloorDiv(datetime.ToLocal(t, zone), datetime.Day)) })
	case to.Kind == types.KindTimestamp:
		return map1(func(local int64) int64 { return datetime.ToInstant(local, k.zone) })
	case to.Kind == types.KindTimestampNTZ:
		return map1(func(t int64) int64 { return datetime.ToLocal(t, k.zone) })
	case from.Kind != types.KindTimestamp:
		return nil
	case to.IsIntegral():
		return intoInteger(to, errCastOverflow, func(t int64) (int64, error) {
			return datetime.FloorDiv(t, datetime.Second), nil
		})
	case to.Kind == types.KindFloat:
		return map1(func(t int64) float32 { return float32(float64(t) / 1e6) })
	case to.Kind == types.KindDouble:
		return map1(func(t int64) float64 { return float64(t) / 1e6 })
	case to.Kind == types.KindDecimal:
		return try1(func(t int64) (decimal.Num, error) { return floatToDecimal(float64(t)/1e6, to) })
	default:
		return nil
	}
}

func castFromInterval(from, to *types.Type) loop {
	if from.Kind == types.KindYearMonth {
		return castFromIntervalOf[int32](from, to)
	}
	return castFromIntervalOf[int64](from, to)
}

// castFromIntervalOf counts an interval in its last unit.
func castFromIntervalOf[A int32 | int64](from, to *types.Type) loop {
	unit := datetime.UnitSize(from.To)
	switch {
	case to.Kind == from.Kind:
		kept := A(datetime.UnitSize(to.To))
		if to.To == types.Second {
			kept = 1
		}
		return map1(func(a A) A { return a - a%kept })
	case to.IsIntegral():
		return intoInteger(to, errCastOverflow, func(a A) (int64, error) { return int64(a) / unit, nil })
	case to.Kind == types.KindDecimal && from.To == types.Second:
		return try1(func(a A) (decimal.Num, error) { return toDecimal(decimal.FromInt(int64(a)), microsScale, to) })
	case to.Kind == types.KindDecimal:
		return try1(func(a A) (decimal.Num, error) { return toDecimal(decimal.FromInt(int64(a)/unit), 0, to) })
	default:
		return nil
	}
}
