package expr

import (
	"math"
	"time"

	"github.com/mbatch-engine/mbatch/internal/datetime"
	"github.com/mbatch-engine/mbatch/internal/decimal"
	"github.com/mbatch-engine/mbatch/internal/types"
)

var errIntervalByZero = &problem{"INTERVAL_DIVIDED_BY_ZERO", errDivideByZero.what}

// zoneOf returns the zone in which values of type t are on the wall clock.
func zoneOf(t *types.Type, session *time.Location) *time.Location {
	if t.Kind == types.KindTimestamp {
		return session
	}
	return time.UTC
}

// bindTemporal binds an operation on dates, times or intervals, and returns nil for any other.
func (op arithmetic) bindTemporal(c *call) *Expr {
	a, b := c.args[0].Type, c.args[1].Type
	if op == opAdd && (a.IsInterval() && !b.IsInterval() || b.Kind == types.KindDate && !isDatetime(a)) ||
		op == opMultiply && b.IsInterval() {
		c.args[0], c.args[1], a, b = c.args[1], c.args[0], b, a
	}
	switch {
	case !a.IsInterval() && !b.IsInterval() && !isDatetime(a) && !isDatetime(b):
		return nil
	case (op == opMultiply || op == opDivide) && a.IsInterval():
		return op.bindScaledInterval(c)
	case op == opQuotient && a.IsInterval() && a.Kind == b.Kind:
		return c.strict(types.BigInt, byWidth[loop](a, nil, nil, intervalQuotient[int32](), intervalQuotient[int64]()))
	case op > opSubtract:
		return nil
	case op == opAdd && min(a.Kind, b.Kind) == types.KindNull && !a.IsInterval():
		t, _ := CommonType(a, b)
		if t.Kind == types.KindDate {
			t = types.Timestamp
		}
		return null(t)
	case a.IsInterval() || b.IsInterval() && a.Kind == types.KindNull:
		t := c.unify()
		if !t.IsInterval() {
			return null(t)
		}
		return c.strict(t, integerLoop(t, op, errIntervalOverflow))
	case b.IsInterval():
		return op.bindMovedTime(c)
	case op == opSubtract && (a.IsTimestamp() || b.IsTimestamp()):
		return bindTimestampDifference(c)
	case op == opSubtract && (b.Kind == types.KindDate || b.Kind == types.KindString || b.Kind == types.KindNull):
		return c.want(types.Date).strict(types.Interval(types.Day, types.Day), try2(func(end, start int32) (int64, error) {
			micros, ok := multiplyExact(int64(end)-int64(start), datetime.Day)
			return micros, unless(ok, errOverflow)
		}))
	case a.Kind == types.KindDate && b.Kind != types.KindString:
		return op.bindMovedDate(c)
	default:
		return nil
	}
}

// sign is -1 for a subtraction and 1 for an addition.
func (op arithmetic) sign() int64 { return 1 - 2*int64(op-opAdd) }

// bindMovedDate adds or subtracts a number of days.
func (op arithmetic) bindMovedDate(c *call) *Expr {
	if t := c.args[1].Type; t.Kind > types.KindInt && t.Kind != types.KindString {
		return c.wrongType(1, "INT, SMALLINT or TINYINT")
	}
	sign := int32(op.sign())
	return cheap(c.want(types.Date, types.Int).strict(types.Date, map2(func(date, days int32) int32 {
		return date + sign*days
	})))
}

// bindMovedTime adds or subtracts an interval.
func (op arithmetic) bindMovedTime(c *call) *Expr {
	moved, interval, sign := c.args[0].Type, c.args[1].Type, op.sign()
	switch {
	case moved.Kind == types.KindDate && interval.Kind == types.KindYearMonth:
		return c.strict(moved, try2(func(date, months int32) (int32, error) {
			return addMonthsToDate(date, sign*int64(months))
		}))
	case moved.Kind == types.KindDate && interval.To == types.Day:
		return c.strict(moved, map2(func(date int32, micros int64) int32 {
			return date + int32(sign*(micros/datetime.Day))
		}))
	case !moved.IsTimestamp() && interval.Kind == types.KindYearMonth:
		return c.mismatch("BINARY_OP_DIFF_TYPES", "cannot move a %s by months", moved.SQL())
	}
	t := c.wantAt(0, types.Timestamp, types.TimestampNTZ)
	zone := zoneOf(t, c.env.zone())
	if interval.Kind == types.KindYearMonth {
		return c.strict(t, try2(func(at int64, months int32) (int64, error) {
			return addMonths(at, sign*int64(months), zone)
		}))
	}
	l := integerLoop(t, op, errDatetimeOverflow)
	if zone != time.UTC {
		l = try2(func(at, micros int64) (int64, error) { return addDayTime(at, sign*micros, zone) })
	}
	if moved.Kind == types.KindString {
		return c.cast(fold(c.strict(t, l)), moved)
	}
	return c.strict(t, l)
}

func addMonthsToDate(date int32, months int64) (int32, error) {
	days := datetime.AddMonths(int64(date), months)
	return int32(days), unless(days == int64(int32(days)), errOverflow)
}

// addMonths keeps the time on the wall clock.
func addMonths(at, months int64, zone *time.Location) (int64, error) {
	local := datetime.ToLocal(at, zone)
	days := datetime.AddMonths(datetime.FloorDiv(local, datetime.Day), months)
	local, ok := datetime.Combine(days, datetime.FloorMod(local, datetime.Day))
	return datetime.ToInstantNear(local, at, zone), unless(ok, errDatetimeOverflow)
}

// addDayTime adds whole days on the wall clock, and then the rest as elapsed time.
func addDayTime(at, micros int64, zone *time.Location) (int64, error) {
	rest, daysFit := micros%datetime.Day, true
	if micros != rest {
		var local int64
		local, daysFit = addExact(datetime.ToLocal(at, zone), micros-rest)
		at = datetime.ToInstantNear(local, at, zone)
	}
	at, restFits := addExact(at, rest)
	return at, unless(daysFit && restFits, errDatetimeOverflow)
}

// bindTimestampDifference subtracts on the wall clock.
func bindTimestampDifference(c *call) *Expr {
	t := types.Timestamp
	if c.args[0].Type.Kind == types.KindTimestampNTZ || c.args[1].Type.Kind == types.KindTimestampNTZ {
		t = types.TimestampNTZ
	}
	zone := zoneOf(t, c.env.zone())
	if c.want(t); zone == time.UTC {
		return c.strict(types.DayTime, integerLoop(t, opSubtract, errOverflow))
	}
	return c.strict(types.DayTime, try2(func(end, start int64) (int64, error) {
		micros, ok := subtractExact(datetime.ToLocal(end, zone), datetime.ToLocal(start, zone))
		return micros, unless(ok, errOverflow)
	}))
}

func intervalQuotient[T int32 | int64]() loop {
	return try2(func(a, b T) (int64, error) {
		if b == 0 {
			return 0, errDivideByZero
		}
		return int64(a) / int64(b), unless(int64(a) != math.MinInt64 || b != -1, errOverflow)
	})
}

// bindScaledInterval multiplies or divides an interval by a number, and rounds half up.
func (op arithmetic) bindScaledInterval(c *call) *Expr {
	factor := c.wantNumber(1)
	if factor.IsFloating() {
		factor = c.wantAt(1, types.Double)
	} else {
		factor = c.wantAt(1, asDecimal(factor))
	}
	if c.args[0].Type.Kind == types.KindYearMonth {
		return c.strict(types.YearMonth, scaledInterval[int32](op, factor))
	}
	return c.strict(types.DayTime, scaledInterval[int64](op, factor))
}

func scaledInterval[T int32 | int64](op arithmetic, factor *types.Type) loop {
	narrow := func(n int64, ok bool) (T, error) { return T(n), unless(ok && int64(T(n)) == n, errOverflow) }
	switch {
	case factor.IsFloating():
		return try2(func(interval T, by float64) (T, error) {
			scaled := float64(interval) * by
			if op == opDivide {
				if scaled = float64(interval) / by; by == 0 {
					return 0, errIntervalByZero
				}
			}
			return narrow(saturate(math.Round(scaled)), math.Abs(scaled) < 1<<63)
		})
	case op == opMultiply:
		return try2(func(interval T, by decimal.Num) (T, error) {
			return narrow(wholeOf(decimal.Mul(decimal.FromInt(int64(interval)), by, factor.Scale)))
		})
	default:
		return try2(func(interval T, by decimal.Num) (T, error) {
			if by.Sign() == 0 {
				return 0, errIntervalByZero
			}
			return narrow(wholeOf(decimal.Div(decimal.FromInt(int64(interval)), by, factor.Scale, decimal.HalfUp)))
		})
	}
}
