package expr

import (
	"cmp"
	"math"
	"strings"
	"time"

	"github.com/mbatch-engine/mbatch/internal/datetime"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/types"
	"github.com/mbatch-engine/mbatch/internal/vec"
)

func init() {
	register("datetime", []function{
		{"date_add dateadd", "[unit, ]date, days", "The date so many days later. With a unit it is timestampadd.",
			withUnit("timestampadd", opAdd.bindMovedDate)},
		{"date_sub", "date, days", "The date so many days earlier.", opSubtract.bindMovedDate},
		{"datediff date_diff", "[unit, ]end, start", "The days from start to end. With a unit it is timestampdiff.",
			withUnit("timestampdiff", typed(types.Int, map2(daysBetween), types.Date))},
		{"add_months", "date, months", "The date so many months later, or the last day of a month that is too short.",
			typed(types.Date, try2(func(date, months int32) (int32, error) { return addMonthsToDate(date, int64(months)) }),
				types.Date, types.Int)},
		{"months_between", "end, start[, round]", "The months from start to end, a part of one counted in 31sts.",
			bindMonthsBetween},
		{"last_day", "date", "The last day of the date's month.", typed(types.Date, map1(lastDay), types.Date)},
		{"next_day", "date, weekday", "The first later date that is such a day, as in 'MO', 'Tue' or 'friday'.",
			typed(types.Date, try2(nextDay), types.Date, types.String)},
		{"trunc", "date, unit", "The first day of the date's 'YEAR', 'QUARTER', 'MONTH' or 'WEEK'; NULL for other units.",
			bindTrunc},
		{"date_trunc", "unit, timestamp",
			"The start of the timestamp's unit, from 'YEAR' to 'MICROSECOND'; NULL for others.",
			bindDateTrunc},
		{"timestampadd", "unit, n, timestamp", "The timestamp n units later. The unit is a word from YEAR to MICROSECOND.",
			bindTimestampAdd},
		{"timestampdiff timediff", "unit, start, end", "The whole units from start to end, on the wall clock.",
			bindTimestampDiff},
	})
}

func withUnit(other string, bind binder) binder {
	return func(c *call) *Expr {
		if len(c.args) == 3 {
			return c.call(other, c.args...)
		}
		return bind(c)
	}
}

func daysBetween(end, start int32) int32 { return end - start }

func lastDay(date int32) int32 {
	year, month, day := datetime.Civil(int64(date))
	return date + int32(datetime.DaysInMonth(year, month)-day)
}

var errDayOfWeek = &problem{"ILLEGAL_DAY_OF_WEEK", "that is not a day of the week"}

func nextDay(date int32, weekday string) (int32, error) {
	for wanted, name := range datetime.DayNames {
		if n := len(weekday); (n == 2 || n == 3 || n == len(name)) && strings.EqualFold(weekday, name[:n]) {
			return date + 1 + int32((wanted-datetime.Weekday(int64(date)+1)+7)%7), nil
		}
	}
	return 0, errDayOfWeek
}

func bindMonthsBetween(c *call) *Expr {
	zone := c.env.zone()
	c.optional(3, Literal(types.Boolean, true)).want(types.Timestamp, types.Timestamp, types.Boolean)
	return c.strict(types.Double, try3(func(end, start int64, round bool) (float64, error) {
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

func bindTrunc(c *call) *Expr {
	return c.want(types.Date, types.String).strict(types.Date, func(f *frame) error {
		dates, units := read[int32](f.args[0]), remembering(f.args[1], func(name string) (period, error) {
			p, _ := truncationPeriod(name)
			return p, unless(p.months > 0 || p.micros > datetime.Day, errNull)
		})
		return fill(f, func(i int) (int32, error) {
			p, err := units(i)
			return int32(p.firstDay(int64(dates.at(i)))), err
		})
	})
}

func bindDateTrunc(c *call) *Expr {
	zone := c.env.zone()
	unit, _ := literal[string](c.want(types.String, types.Timestamp).args[0])
	if p, _ := truncationPeriod(unit); zone == time.UTC && p.micros > 0 && p.micros <= datetime.Day {
		return cheap(c.strict(types.Timestamp, func(f *frame) error {
			out, start := vec.Extend[int64](f.out, f.n), int64(0)
			for i, at := range vec.Values[int64](f.args[1]) {
				if uint64(at-start) >= uint64(p.micros) { // neighbours mostly share their period
					start = at - datetime.FloorMod(at, p.micros)
				}
				out[i] = start
			}
			return nil
		}))
	}
	return c.strict(types.Timestamp, func(f *frame) error {
		times, units := read[int64](f.args[1]), remembering(f.args[0], func(name string) (period, error) {
			p, ok := truncationPeriod(name)
			return p, unless(ok, errNull)
		})
		return fill(f, func(i int) (int64, error) {
			p, err := units(i)
			if err != nil {
				return 0, err
			}
			return p.start(times.at(i), zone), nil
		})
	})
}

// wantPeriod reads the unit that is the first argument.
func (c *call) wantPeriod() period {
	name, _ := literal[string](c.args[0])
	if name = strings.ToUpper(name); name == "DAYOFYEAR" && c.name == "timestampadd" {
		name = "DAY"
	}
	p, ok := periods[name]
	if !ok {
		c.fail(fault.Script("INVALID_PARAMETER_VALUE.DATETIME_UNIT", "%s has no such unit", c).
			WithHint("Use YEAR, QUARTER, MONTH, WEEK, DAY, HOUR, MINUTE, SECOND, MILLISECOND or MICROSECOND."))
	}
	return p
}

func bindTimestampAdd(c *call) *Expr {
	p, t := c.wantPeriod(), c.wantAt(2, types.Timestamp, types.TimestampNTZ)
	zone := zoneOf(t, c.env.zone())
	return c.want(nil, types.BigInt, t).strict(t, try3(func(_ string, n, at int64) (int64, error) {
		amount, ok := multiplyExact(n, p.months+p.micros)
		switch {
		case !ok || p.months > 0 && amount != int64(int32(amount)):
			return 0, errDatetimeOverflow
		case p.months > 0:
			return addMonths(at, amount, zone)
		case p.micros >= datetime.Day:
			return addDayTime(at, amount, zone)
		default:
			return addDayTime(at, amount, time.UTC)
		}
	}))
}

func bindTimestampDiff(c *call) *Expr {
	p, zone := c.wantPeriod(), c.env.zone()
	return c.want(nil, types.Timestamp).strict(types.BigInt, try3(func(_ string, start, end int64) (int64, error) {
		start, end = datetime.ToLocal(start, zone), datetime.ToLocal(end, zone)
		if p.months > 0 {
			return wholeMonths(start, end) / p.months, nil
		}
		micros, ok := subtractExact(end, start)
		return micros / p.micros, unless(ok, errOverflow)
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
