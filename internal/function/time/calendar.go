// Package time has the functions of dates, times and intervals.
package time

import (
	"cmp"
	"math"
	"strings"
	"time"

	"github.com/mbatch-engine/mbatch/internal/data/datetime"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

func init() {
	expr.Register("datetime",
		expr.Func("date_add dateadd", "[unit, ]date, days", "The date so many days later. With a unit it is timestampadd.",
			withUnit("timestampadd", expr.Addition.BindMovedDate)),
		expr.Func("date_sub", "date, days", "The date so many days earlier.", expr.Subtraction.BindMovedDate),
		expr.Func("datediff date_diff", "[unit, ]end, start", "The days from start to end. With a unit it is timestampdiff.",
			withUnit("timestampdiff", expr.Typed(types.Int, expr.Map2(daysBetween), types.Date))),
		expr.Func("add_months", "date, months", "The date so many months later, or the last day of a month that is too short.",
			expr.Typed(types.Date, expr.Try2(func(date, months int32) (int32, error) { return expr.AddMonthsToDate(date, int64(months)) }),
				types.Date, types.Int)),
		expr.Func("months_between", "end, start[, round]", "The months from start to end, a part of one counted in 31sts.",
			bindMonthsBetween),
		expr.Func("last_day", "date", "The last day of the date's month.", expr.Typed(types.Date, expr.Map1(lastDay), types.Date)),
		expr.Func("next_day", "date, weekday", "The first later date that is such a day, as in 'MO', 'Tue' or 'friday'.",
			expr.Typed(types.Date, expr.Try2(nextDay), types.Date, types.String)),
		expr.Func("trunc", "date, unit", "The first day of the date's 'YEAR', 'QUARTER', 'MONTH' or 'WEEK'; NULL for other units.",
			bindTrunc, expr.MayBeNull),
		expr.Func("date_trunc", "unit, timestamp",
			"The start of the timestamp's unit, from 'YEAR' to 'MICROSECOND'; NULL for others.",
			bindDateTrunc, expr.MayBeNull),
		expr.Func("timestampadd", "unit, n, timestamp", "The timestamp n units later. The unit is a word from YEAR to MICROSECOND.",
			bindTimestampAdd),
		expr.Func("timestampdiff timediff", "unit, start, end", "The whole units from start to end, on the wall clock.",
			bindTimestampDiff),
	)
}

func withUnit(other string, bind expr.Binder) expr.Binder {
	return func(c *expr.Call) *expr.Expr {
		if len(c.Args) == 3 {
			return c.Call(other, c.Args...)
		}
		return bind(c)
	}
}

func daysBetween(end, start int32) int32 { return end - start }

func lastDay(date int32) int32 {
	year, month, day := datetime.Civil(int64(date))
	return date + int32(datetime.DaysInMonth(year, month)-day)
}

var errDayOfWeek = expr.NewProblem("ILLEGAL_DAY_OF_WEEK", "that is not a day of the week")

func nextDay(date int32, weekday string) (int32, error) {
	for wanted, name := range datetime.DayNames {
		if n := len(weekday); (n == 2 || n == 3 || n == len(name)) && strings.EqualFold(weekday, name[:n]) {
			return date + 1 + int32((wanted-datetime.Weekday(int64(date)+1)+7)%7), nil
		}
	}
	return 0, errDayOfWeek
}

func bindMonthsBetween(c *expr.Call) *expr.Expr {
	zone := c.Env.Location()
	c.Optional(3, expr.Literal(types.Boolean, true)).Want(types.Timestamp, types.Timestamp, types.Boolean)
	return c.Strict(types.Double, expr.Try3(func(end, start int64, round bool) (float64, error) {
		endMonth, endDay, endSeconds, endIsLast := placeInMonth(end, zone)
		startMonth, startDay, startSeconds, startIsLast := placeInMonth(start, zone)
		months := float64(endMonth - startMonth)
		if endDay == startDay || endIsLast && startIsLast {
			return months, nil
		}
		months += float64(int64(endDay-startDay)*86400+endSeconds-startSeconds) / (31 * 86400)
		if round {
			months = math.Floor(float64(months*1e8)+0.5) / 1e8
		}
		return months, nil
	}))
}

// placeInMonth returns the months since year 0, the day, and the seconds that have passed in that day.
func placeInMonth(at int64, zone *time.Location) (months, day int, seconds int64, isLast bool) {
	days := datetime.FloorDiv(datetime.ToLocal(at, zone), datetime.Day)
	year, month, day := datetime.Civil(days)
	seconds = (at - datetime.ToInstant(days*datetime.Day, zone)) / datetime.Second
	return year*12 + month, day, seconds, day == datetime.DaysInMonth(year, month)
}

// period is a unit of time: some months, or else some microseconds.
type period struct{ months, micros int64 }

var periods = map[string]period{
	"YEAR": {months: 12}, "QUARTER": {months: 3}, "MONTH": {months: 1}, "WEEK": {micros: 7 * datetime.Day},
	"DAY": {micros: datetime.Day}, "HOUR": {micros: datetime.Hour}, "MINUTE": {micros: datetime.Minute},
	"SECOND": {micros: datetime.Second}, "MILLISECOND": {micros: datetime.Milli}, "MICROSECOND": {micros: 1},
}

var truncationSynonyms = bySpelling(map[string]string{"YYYY YY": "YEAR", "MON MM": "MONTH", "DD": "DAY"})

func truncationPeriod(name string) (period, bool) {
	name = strings.ToUpper(name)
	p, ok := periods[cmp.Or(truncationSynonyms[name], name)]
	return p, ok
}

// firstDay returns the day on which a period of at least a day starts.
func (p period) firstDay(days int64) int64 {
	switch {
	case p.months > 0:
		year, month, _ := datetime.Civil(days)
		return datetime.Days(year, month-(month-1)%int(p.months), 1)
	case p.micros > datetime.Day:
		return days - int64(datetime.Weekday(days))
	default:
		return days
	}
}

func (p period) start(at int64, zone *time.Location) int64 {
	local := datetime.ToLocal(at, zone)
	if p.months > 0 || p.micros > datetime.Day {
		return datetime.ToInstant(p.firstDay(datetime.FloorDiv(local, datetime.Day))*datetime.Day, zone)
	}
	return datetime.ToInstantNear(local-datetime.FloorMod(local, p.micros), at, zone)
}

func bindTrunc(c *expr.Call) *expr.Expr {
	return c.Want(types.Date, types.String).Strict(types.Date, func(f *expr.Frame) error {
		dates, units := expr.Read[int32](f.Args[0]), expr.Remembering(f.Args[1], func(name string) (period, error) {
			p, _ := truncationPeriod(name)
			return p, expr.Unless(p.months > 0 || p.micros > datetime.Day, expr.ErrNull)
		})
		return expr.Fill(f, func(i int) (int32, error) {
			p, err := units(i)
			return int32(p.firstDay(int64(dates.At(i)))), err
		})
	})
}

func bindDateTrunc(c *expr.Call) *expr.Expr {
	zone := c.Env.Location()
	unit, _ := expr.LiteralValue[string](c.Want(types.String, types.Timestamp).Args[0])
	if p, _ := truncationPeriod(unit); zone == time.UTC && p.micros > 0 && p.micros <= datetime.Day {
		return expr.Cheap(c.Strict(types.Timestamp, func(f *expr.Frame) error {
			out, start := vec.Extend[int64](f.Out, f.Len), int64(0)
			for i, at := range vec.Values[int64](f.Args[1]) {
				if uint64(at-start) >= uint64(p.micros) { // neighbours mostly share their period
					start = at - datetime.FloorMod(at, p.micros)
				}
				out[i] = start
			}
			return nil
		}))
	}
	return c.Strict(types.Timestamp, func(f *expr.Frame) error {
		times, units := expr.Read[int64](f.Args[1]), expr.Remembering(f.Args[0], func(name string) (period, error) {
			p, ok := truncationPeriod(name)
			return p, expr.Unless(ok, expr.ErrNull)
		})
		return expr.Fill(f, func(i int) (int64, error) {
			p, err := units(i)
			if err != nil {
				return 0, err
			}
			return p.start(times.At(i), zone), nil
		})
	})
}

// wantPeriod reads the unit that is the first argument.
func wantPeriod(c *expr.Call) period {
	name, _ := expr.LiteralValue[string](c.Args[0])
	if name = strings.ToUpper(name); name == "DAYOFYEAR" && c.Name == "timestampadd" {
		name = "DAY"
	}
	p, ok := periods[name]
	if !ok {
		c.Fail(fault.Script("INVALID_PARAMETER_VALUE.DATETIME_UNIT", "%s has no such unit", c).
			WithHint("Use YEAR, QUARTER, MONTH, WEEK, DAY, HOUR, MINUTE, SECOND, MILLISECOND or MICROSECOND."))
	}
	return p
}

func bindTimestampAdd(c *expr.Call) *expr.Expr {
	p, t := wantPeriod(c), c.WantAt(2, types.Timestamp, types.TimestampNTZ)
	zone := expr.ZoneOf(t, c.Env.Location())
	return c.Want(nil, types.BigInt, t).Strict(t, expr.Try3(func(_ string, n, at int64) (int64, error) {
		amount, ok := expr.MultiplyExact(n, p.months+p.micros)
		switch {
		case !ok || p.months > 0 && amount != int64(int32(amount)):
			return 0, expr.ErrDatetimeOverflow
		case p.months > 0:
			return expr.AddMonths(at, amount, zone)
		case p.micros >= datetime.Day:
			return expr.AddDayTime(at, amount, zone)
		default:
			return expr.AddDayTime(at, amount, time.UTC)
		}
	}))
}

func bindTimestampDiff(c *expr.Call) *expr.Expr {
	p, zone := wantPeriod(c), c.Env.Location()
	return c.Want(nil, types.Timestamp).Strict(types.BigInt, expr.Try3(func(_ string, start, end int64) (int64, error) {
		start, end = datetime.ToLocal(start, zone), datetime.ToLocal(end, zone)
		if p.months > 0 {
			return wholeMonths(start, end) / p.months, nil
		}
		micros, ok := expr.SubtractExact(end, start)
		return micros / p.micros, expr.Unless(ok, expr.ErrOverflow)
	}))
}

// wholeMonths counts as Java does: a last day that is not complete is dropped, and then the days of the month decide.
func wholeMonths(start, end int64) int64 {
	first, last := datetime.FloorDiv(start, datetime.Day), datetime.FloorDiv(end, datetime.Day)
	switch later := datetime.FloorMod(end, datetime.Day) - datetime.FloorMod(start, datetime.Day); {
	case last > first && later < 0:
		last--
	case last < first && later > 0:
		last++
	}
	place := func(days int64) int64 {
		year, month, day := datetime.Civil(days)
		return (int64(year)*12+int64(month))*32 + int64(day)
	}
	return (place(last) - place(first)) / 32
}
