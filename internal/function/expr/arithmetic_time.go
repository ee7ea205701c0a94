package expr

import (
	"math"
	"time"

	"github.com/mbatch-engine/mbatch/internal/data/datetime"
	"github.com/mbatch-engine/mbatch/internal/data/decimal"
	"github.com/mbatch-engine/mbatch/internal/data/types"
)

var errIntervalByZero = &Problem{"INTERVAL_DIVIDED_BY_ZERO", errDivideByZero.What}

// ZoneOf returns the zone in which values of type t are on the wall clock.
func ZoneOf(t *types.Type, session *time.Location) *time.Location {
	if t.Kind == types.KindTimestamp {
		return session
	}
	return time.UTC
}

// bindTemporal binds an operation on dates, times or intervals, and returns nil for any other.
func (op arithmetic) bindTemporal(c *Call) *Expr {
	a, b := c.Args[0].Type, c.Args[1].Type
	if a.Kind == types.KindCalendar || b.Kind == types.KindCalendar {
		return op.bindCalendar(c)
	}
	if op == Addition && (a.IsInterval() && !b.IsInterval() || b.Kind == types.KindDate && !IsDatetime(a)) ||
		op == opMultiply && b.IsInterval() {
		c.Args[0], c.Args[1], a, b = c.Args[1], c.Args[0], b, a
	}
	switch {
	case !a.IsInterval() && !b.IsInterval() && !IsDatetime(a) && !IsDatetime(b):
		return nil
	case (op == opMultiply || op == opDivide) && a.IsInterval():
		return op.bindScaledInterval(c)
	case op == opQuotient && a.IsInterval() && a.Kind == b.Kind:
		return c.Strict(types.BigInt, ByWidth[Loop](a, nil, nil, intervalQuotient[int32](), intervalQuotient[int64]()))
	case op > Subtraction:
		return nil
	case op == Addition && min(a.Kind, b.Kind) == types.KindNull && !a.IsInterval():
		t, _ := CommonType(a, b)
		if t.Kind == types.KindDate {
			t = types.Timestamp
		}
		return Null(t)
	case a.IsInterval() || b.IsInterval() && a.Kind == types.KindNull:
		t := c.Unify()
		if !t.IsInterval() {
			return Null(t)
		}
		return c.Strict(t, integerLoop(t, op, ErrIntervalOverflow))
	case b.IsInterval():
		return op.bindMovedTime(c)
	case op == Subtraction && (a.IsTimestamp() || b.IsTimestamp()):
		return bindTimestampDifference(c)
	case op == Subtraction && (b.Kind == types.KindDate || b.Kind == types.KindString || b.Kind == types.KindNull):
		return c.Want(types.Date).Strict(types.Interval(types.Day, types.Day), Try2(func(end, start int32) (int64, error) {
			micros, ok := MultiplyExact(int64(end)-int64(start), datetime.Day)
			return micros, Unless(ok, ErrOverflow)
		}))
	case a.Kind == types.KindDate && b.Kind != types.KindString:
		return op.BindMovedDate(c)
	default:
		return nil
	}
}

// sign is -1 for a subtraction and 1 for an addition.
func (op arithmetic) sign() int64 { return 1 - 2*int64(op-Addition) }

// BindMovedDate adds or subtracts a number of days.
func (op arithmetic) BindMovedDate(c *Call) *Expr {
	if t := c.Args[1].Type; t.Kind > types.KindInt && t.Kind != types.KindString {
		return c.WrongType(1, "INT, SMALLINT or TINYINT")
	}
	sign := int32(op.sign())
	return Cheap(c.Want(types.Date, types.Int).Strict(types.Date, Map2(func(date, days int32) int32 {
		return date + sign*days
	})))
}

// bindMovedTime adds or subtracts an interval.
func (op arithmetic) bindMovedTime(c *Call) *Expr {
	moved, interval, sign := c.Args[0].Type, c.Args[1].Type, op.sign()
	switch {
	case moved.Kind == types.KindDate && interval.Kind == types.KindYearMonth:
		return c.Strict(moved, Try2(func(date, months int32) (int32, error) {
			return AddMonthsToDate(date, sign*int64(months))
		}))
	case moved.Kind == types.KindDate && interval.To == types.Day:
		return c.Strict(moved, Map2(func(date int32, micros int64) int32 {
			return date + int32(sign*(micros/datetime.Day))
		}))
	case !moved.IsTimestamp() && interval.Kind == types.KindYearMonth:
		return c.Mismatch("BINARY_OP_DIFF_TYPES", "cannot move a %s by months", moved.SQL())
	}
	t := c.WantAt(0, types.Timestamp, types.TimestampNTZ)
	zone := ZoneOf(t, c.Env.Location())
	if interval.Kind == types.KindYearMonth {
		return c.Strict(t, Try2(func(at int64, months int32) (int64, error) {
			return AddMonths(at, sign*int64(months), zone)
		}))
	}
	l := integerLoop(t, op, ErrDatetimeOverflow)
	if zone != time.UTC {
		l = Try2(func(at, micros int64) (int64, error) { return AddDayTime(at, sign*micros, zone) })
	}
	if moved.Kind == types.KindString {
		return c.Cast(Fold(c.Strict(t, l)), moved)
	}
	return c.Strict(t, l)
}

// AddMonthsToDate stops at the last day of a month that is too short.
func AddMonthsToDate(date int32, months int64) (int32, error) {
	days := datetime.AddMonths(int64(date), months)
	return int32(days), Unless(days == int64(int32(days)), ErrOverflow)
}

// AddMonths keeps the time on the wall clock.
func AddMonths(at, months int64, zone *time.Location) (int64, error) {
	local := datetime.ToLocal(at, zone)
	days := datetime.AddMonths(datetime.FloorDiv(local, datetime.Day), months)
	local, ok := datetime.Combine(days, datetime.FloorMod(local, datetime.Day))
	return datetime.ToInstantNear(local, at, zone), Unless(ok, ErrDatetimeOverflow)
}

// AddDayTime adds whole days on the wall clock, and then the rest as elapsed time.
func AddDayTime(at, micros int64, zone *time.Location) (int64, error) {
	rest, daysFit := micros%datetime.Day, true
	if micros != rest {
		var local int64
		local, daysFit = AddExact(datetime.ToLocal(at, zone), micros-rest)
		at = datetime.ToInstantNear(local, at, zone)
	}
	at, restFits := AddExact(at, rest)
	return at, Unless(daysFit && restFits, ErrDatetimeOverflow)
}

// bindTimestampDifference subtracts on the wall clock.
func bindTimestampDifference(c *Call) *Expr {
	t := types.Timestamp
	if c.Args[0].Type.Kind == types.KindTimestampNTZ || c.Args[1].Type.Kind == types.KindTimestampNTZ {
		t = types.TimestampNTZ
	}
	zone := ZoneOf(t, c.Env.Location())
	if c.Want(t); zone == time.UTC {
		return c.Strict(types.DayTime, integerLoop(t, Subtraction, ErrOverflow))
	}
	return c.Strict(types.DayTime, Try2(func(end, start int64) (int64, error) {
		micros, ok := SubtractExact(datetime.ToLocal(end, zone), datetime.ToLocal(start, zone))
		return micros, Unless(ok, ErrOverflow)
	}))
}

func intervalQuotient[T int32 | int64]() Loop {
	return Try2(func(a, b T) (int64, error) {
		if b == 0 {
			return 0, errDivideByZero
		}
		return int64(a) / int64(b), Unless(int64(a) != math.MinInt64 || b != -1, ErrOverflow)
	})
}

// bindScaledInterval multiplies or divides an interval by a number, and rounds half up.
func (op arithmetic) bindScaledInterval(c *Call) *Expr {
	factor := c.WantNumber(1)
	if factor.IsFloating() {
		factor = c.WantAt(1, types.Double)
	} else {
		factor = c.WantAt(1, AsDecimal(factor))
	}
	if c.Args[0].Type.Kind == types.KindYearMonth {
		return c.Strict(types.YearMonth, scaledInterval[int32](op, factor))
	}
	return c.Strict(types.DayTime, scaledInterval[int64](op, factor))
}

func scaledInterval[T int32 | int64](op arithmetic, factor *types.Type) Loop {
	narrow := func(n int64, ok bool) (T, error) { return T(n), Unless(ok && int64(T(n)) == n, ErrOverflow) }
	switch {
	case factor.IsFloating():
		return Try2(func(interval T, by float64) (T, error) {
			scaled := float64(interval) * by
			if op == opDivide {
				if scaled = float64(interval) / by; by == 0 {
					return 0, errIntervalByZero
				}
			}
			return narrow(Saturate(math.Round(scaled)), math.Abs(scaled) < 1<<63)
		})
	case op == opMultiply:
		return Try2(func(interval T, by decimal.Num) (T, error) {
			return narrow(WholeOf(decimal.Mul(decimal.FromInt(int64(interval)), by, factor.Scale)))
		})
	default:
		return Try2(func(interval T, by decimal.Num) (T, error) {
			if by.Sign() == 0 {
				return 0, errIntervalByZero
			}
			return narrow(WholeOf(decimal.Div(decimal.FromInt(int64(interval)), by, factor.Scale, decimal.HalfUp)))
		})
	}
}
