package expr

import (
	"math"

	"github.com/mbatch-engine/mbatch/internal/data/datetime"
	"github.com/mbatch-engine/mbatch/internal/data/decimal"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
)

type (
	// Integer is the Go type of an integral value.
	Integer  interface{ int8 | int16 | int32 | int64 }
	floating interface{ float32 | float64 }
	number   interface{ Integer | floating }
)

// ByWidth picks the one of four things that suits an integer of t's size.
func ByWidth[T any](t *types.Type, for8, for16, for32, for64 T) T {
	return [...]T{1: for8, 2: for16, 4: for32, 8: for64}[t.Width()]
}

// IntoInteger stores what fn computes as the integer that holds type to, or has the given problem if it does not fit.
func IntoInteger[A Scalar](to *types.Type, tooLarge error, fn func(A) (int64, error)) Loop {
	return ByWidth(to, narrowing[A, int8](tooLarge, fn), narrowing[A, int16](tooLarge, fn),
		narrowing[A, int32](tooLarge, fn), Try1(fn))
}

func narrowing[A Scalar, R Integer](tooLarge error, fn func(A) (int64, error)) Loop {
	return Try1(func(a A) (R, error) {
		n, err := fn(a)
		if err == nil && int64(R(n)) != n {
			err = tooLarge
		}
		return R(n), err
	})
}

func castFromNumber(from, to *types.Type) Loop {
	switch from.Kind {
	case types.KindBoolean:
		if !to.IsNumeric() {
			return nil
		}
		return castFromInteger[int8](from, to)
	case types.KindTinyInt, types.KindSmallInt, types.KindInt, types.KindBigInt:
		return ByWidth(from, castFromInteger[int8], castFromInteger[int16], castFromInteger[int32],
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

// ConvertAll is the loop of a Go conversion.
func ConvertAll[A, R number](f *Frame) error {
	out := vec.Extend[R](f.Out, f.Len)
	for i, a := range vec.Values[A](f.Args[0]) {
		out[i] = R(a)
	}
	return nil
}

func castFromInteger[A Integer](from, to *types.Type) Loop {
	switch {
	case to.IsIntegral() && to.Width() >= from.Width():
		return ByWidth[Loop](to, ConvertAll[A, int8], ConvertAll[A, int16], ConvertAll[A, int32], ConvertAll[A, int64])
	case to.IsIntegral():
		return IntoInteger(to, errCastOverflow, func(a A) (int64, error) { return int64(a), nil })
	case to.Kind == types.KindDecimal && to.Scale == 0 && isWidening(from, to):
		return func(f *Frame) error {
			out := vec.Extend[decimal.Num](f.Out, f.Len)
			for i, a := range vec.Values[A](f.Args[0]) {
				out[i] = decimal.FromInt(int64(a))
			}
			return nil
		}
	case to.Kind == types.KindDecimal:
		return Try1(func(a A) (decimal.Num, error) { return toDecimal(decimal.FromInt(int64(a)), 0, to) })
	case to.Kind == types.KindTimestamp:
		return Map1(func(a A) int64 { return SaturatingProduct(int64(a), datetime.Second) })
	case to.IsInterval():
		return IntoInteger(to, errCastOverflow, func(a A) (int64, error) {
			n, ok := MultiplyExact(int64(a), datetime.UnitSize(to.To))
			return n, Unless(ok, errCastOverflow)
		})
	default:
		return castPlainly[A](to)
	}
}

// SaturatingProduct multiplies by a positive factor, and stops at the ends of the range.
func SaturatingProduct(n, factor int64) int64 {
	if product, ok := MultiplyExact(n, factor); ok {
		return product
	}
	return math.MaxInt64 ^ n>>63
}

// castPlainly has the casts that are the same from every number, and that cannot fail.
func castPlainly[A number](to *types.Type) Loop {
	switch to.Kind {
	case types.KindBoolean:
		return Map1(func(a A) bool { return a != 0 })
	case types.KindFloat:
		return ConvertAll[A, float32]
	case types.KindDouble:
		return ConvertAll[A, float64]
	default:
		return nil
	}
}

func castFromFloat[A floating](to *types.Type) Loop {
	switch {
	case to.IsIntegral():
		return IntoInteger(to, errCastOverflow, func(a A) (int64, error) { return truncateExact(float64(a)) })
	case to.Kind == types.KindDecimal:
		return Try1(func(a A) (decimal.Num, error) { return floatToDecimal(float64(a), to) })
	case to.Kind == types.KindTimestamp:
		return Try1(func(a A) (int64, error) {
			if !IsFinite(float64(a)) {
				return 0, errMalformed
			}
			return truncateExact(float64(a) * 1e6)
		})
	default:
		return castPlainly[A](to)
	}
}

// IsFinite reports whether f is neither NaN nor an infinity.
func IsFinite(f float64) bool { return math.Abs(f) <= math.MaxFloat64 }

func truncateExact(f float64) (int64, error) {
	return Saturate(f), Unless(math.Abs(f) <= 1<<63, errCastOverflow)
}

// Saturate converts as Java does: toward zero, to the nearest end of the range, and NaN to 0.
func Saturate(f float64) int64 {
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
	if !IsFinite(f) {
		return n, ErrNull
	}
	return n, Unless(ok, errDecimalRange)
}

func toDecimal(n decimal.Num, scale int, to *types.Type) (decimal.Num, error) {
	n, ok := decimal.Convert(n, scale, to)
	return n, Unless(ok, errDecimalRange)
}

func castFromDecimal(scale int, to *types.Type) Loop {
	truncated := func(digits int) Loop {
		return IntoInteger(to, errCastOverflow, func(n decimal.Num) (int64, error) {
			whole, ok := TruncateDecimal(n, scale, digits)
			return whole, Unless(ok, errCastOverflow)
		})
	}
	switch to.Kind {
	case types.KindBoolean:
		return Map1(func(n decimal.Num) bool { return n.Sign() != 0 })
	case types.KindTinyInt, types.KindSmallInt, types.KindInt, types.KindBigInt:
		return truncated(0)
	case types.KindFloat:
		return Map1(func(n decimal.Num) float32 { return decimal.Float32(n, scale) })
	case types.KindDouble:
		return Map1(func(n decimal.Num) float64 { return decimal.Float(n, scale) })
	case types.KindDecimal:
		return Try1(func(n decimal.Num) (decimal.Num, error) { return toDecimal(n, scale, to) })
	case types.KindTimestamp:
		return truncated(MicrosScale)
	case types.KindYearMonth, types.KindDayTime:
		return IntoInteger(to, errCastOverflow, func(n decimal.Num) (int64, error) {
			whole, ok := WholeOf(decimal.Mul(n, decimal.FromInt(datetime.UnitSize(to.To)), scale))
			return whole, Unless(ok, errCastOverflow)
		})
	default:
		return nil
	}
}

// MicrosScale is the scale at which seconds are microseconds.
const MicrosScale = 6

// TruncateDecimal returns the unscaled value of n at another scale, cut toward zero.
func TruncateDecimal(n decimal.Num, from, to int) (int64, bool) {
	return WholeOf(decimal.Rescale(n, from, to, decimal.Down))
}

// WholeOf returns the unscaled result of a decimal operation, and whether that succeeded and fits.
func WholeOf(n decimal.Num, ok bool) (int64, bool) {
	whole, small := decimal.Int(n)
	return whole, ok && small
}

func (k caster) fromDatetime(from, to *types.Type) Loop {
	switch {
	case from.Kind == types.KindDate && to.IsTimestamp():
		zone := ZoneOf(to, k.zone)
		return Try1(func(days int32) (int64, error) {
			local, ok := datetime.Combine(int64(days), 0)
			return datetime.ToInstant(local, zone), Unless(ok, errCastOverflow)
		})
	case to.Kind == types.KindDate:
		zone := ZoneOf(from, k.zone)
		return Map1(func(t int64) int32 { return int32(datetime.FloorDiv(datetime.ToLocal(t, zone), datetime.Day)) })
	case to.Kind == types.KindTimestamp:
		return Map1(func(local int64) int64 { return datetime.ToInstant(local, k.zone) })
	case to.Kind == types.KindTimestampNTZ:
		return Map1(func(t int64) int64 { return datetime.ToLocal(t, k.zone) })
	case from.Kind != types.KindTimestamp:
		return nil
	case to.IsIntegral():
		return IntoInteger(to, errCastOverflow, func(t int64) (int64, error) {
			return datetime.FloorDiv(t, datetime.Second), nil
		})
	case to.Kind == types.KindFloat:
		return Map1(func(t int64) float32 { return float32(float64(t) / 1e6) })
	case to.Kind == types.KindDouble:
		return Map1(func(t int64) float64 { return float64(t) / 1e6 })
	case to.Kind == types.KindDecimal:
		return Try1(func(t int64) (decimal.Num, error) { return floatToDecimal(float64(t)/1e6, to) })
	default:
		return nil
	}
}

func castFromInterval(from, to *types.Type) Loop {
	if from.Kind == types.KindYearMonth {
		return castFromIntervalOf[int32](from, to)
	}
	return castFromIntervalOf[int64](from, to)
}

// castFromIntervalOf counts an interval in its last unit.
func castFromIntervalOf[A int32 | int64](from, to *types.Type) Loop {
	unit := datetime.UnitSize(from.To)
	switch {
	case to.Kind == from.Kind:
		kept := A(datetime.UnitSize(to.To))
		if to.To == types.Second {
			kept = 1
		}
		return Map1(func(a A) A { return a - a%kept })
	case to.IsIntegral():
		return IntoInteger(to, errCastOverflow, func(a A) (int64, error) { return int64(a) / unit, nil })
	case to.Kind == types.KindDecimal && from.To == types.Second:
		return Try1(func(a A) (decimal.Num, error) { return toDecimal(decimal.FromInt(int64(a)), MicrosScale, to) })
	case to.Kind == types.KindDecimal:
		return Try1(func(a A) (decimal.Num, error) { return toDecimal(decimal.FromInt(int64(a)/unit), 0, to) })
	default:
		return nil
	}
}
