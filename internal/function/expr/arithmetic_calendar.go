package expr

import (
	"math"

	"github.com/mbatch-engine/mbatch/internal/data/datetime"
	"github.com/mbatch-engine/mbatch/internal/data/decimal"
	"github.com/mbatch-engine/mbatch/internal/data/types"
)

var errPartOfDay = &Problem{"INVALID_INTERVAL_WITH_MICROSECONDS_ADDITION", "a date moves only by whole days; cast it to a timestamp"}

// bindCalendar binds an operation of which an operand is a calendar interval.
func (op arithmetic) bindCalendar(c *Call) *Expr {
	isCalendar := func(i int) bool { return c.Args[i].Type.Kind == types.KindCalendar }
	if op == Addition && !isCalendar(1) || op == opMultiply && !isCalendar(0) {
		c.Args[0], c.Args[1] = c.Args[1], c.Args[0]
	}
	switch moved := c.Args[0].Type; {
	case (op == opMultiply || op == opDivide) && isCalendar(0):
		return c.Want(nil, types.Double).Strict(types.Calendar, Try2(op.scaleCalendar))
	case op > Subtraction:
		return c.Mismatch("BINARY_OP_DIFF_TYPES", "cannot take an INTERVAL there")
	case isCalendar(0) || moved.Kind == types.KindNull:
		return c.Want(types.Calendar).Strict(types.Calendar, Try2(op.addCalendars))
	case moved.Kind == types.KindDate:
		return c.Strict(moved, Try2(func(date int32, slot decimal.Num) (int32, error) {
			by := datetime.CalendarOf(slot)
			if by.Micros != 0 {
				return 0, errPartOfDay
			}
			days := op.movedDay(int64(date), by)
			return int32(days), Unless(days == int64(int32(days)), ErrOverflow)
		}))
	default:
		t := c.WantAt(0, types.Timestamp, types.TimestampNTZ)
		zone := ZoneOf(t, c.Env.Location())
		e := c.Strict(t, Try2(func(at int64, slot decimal.Num) (int64, error) {
			by, local := datetime.CalendarOf(slot), datetime.ToLocal(at, zone)
			local, daysFit := datetime.Combine(op.movedDay(datetime.FloorDiv(local, datetime.Day), by), datetime.FloorMod(local, datetime.Day))
			at, restFits := AddExact(datetime.ToInstantNear(local, at, zone), op.sign()*by.Micros)
			return at, Unless(daysFit && restFits, ErrDatetimeOverflow)
		}))
		if moved.Kind == types.KindString {
			return c.Cast(Fold(e), moved)
		}
		return e
	}
}

func (op arithmetic) movedDay(days int64, by datetime.Calendar) int64 {
	return datetime.AddMonths(days, op.sign()*int64(by.Months)) + op.sign()*int64(by.Days)
}

func (op arithmetic) addCalendars(first, second decimal.Num) (decimal.Num, error) {
	a, b := datetime.CalendarOf(first), datetime.CalendarOf(second)
	narrow, wide := AddExact[int32], AddExact[int64]
	if op == Subtraction {
		narrow, wide = SubtractExact[int32], SubtractExact[int64]
	}
	months, monthsFit := narrow(a.Months, b.Months)
	days, daysFit := narrow(a.Days, b.Days)
	micros, microsFit := wide(a.Micros, b.Micros)
	return datetime.Calendar{Months: months, Days: days, Micros: micros}.Slot(), Unless(monthsFit && daysFit && microsFit, ErrOverflow)
}

// scaleCalendar drops a part of a month, and turns a part of a day into microseconds.
func (op arithmetic) scaleCalendar(slot decimal.Num, by float64) (decimal.Num, error) {
	scale := func(n float64) float64 { return n * by }
	if op == opDivide && by == 0 {
		return slot, errIntervalByZero
	} else if op == opDivide {
		scale = func(n float64) float64 { return n / by }
	}
	c := datetime.CalendarOf(slot)
	months, days := scale(float64(c.Months)), scale(float64(c.Days))
	micros := scale(float64(c.Micros)) + float64(float64(datetime.Day)*(days-math.Trunc(days)))
	c = datetime.Calendar{Months: int32(Saturate(months)), Days: int32(Saturate(days)), Micros: Saturate(math.Floor(micros + 0.5))}
	return c.Slot(), Unless(int64(c.Months) == Saturate(months) && int64(c.Days) == Saturate(days), ErrOverflow)
}
