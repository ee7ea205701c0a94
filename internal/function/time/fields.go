package time

import (
	"strings"
	"time"

	"github.com/mbatch-engine/mbatch/internal/data/datetime"
	"github.com/mbatch-engine/mbatch/internal/data/decimal"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

func init() {
	expr.Register("datetime",
		expr.Func("year", "date", "The year.", dateField(yearOf)),
		expr.Func("quarter", "date", "The quarter of the year, from 1 to 4.", dateField(quarterOf)),
		expr.Func("month", "date", "The month, from 1 to 12.", dateField(monthOf)),
		expr.Func("day dayofmonth", "date", "The day of the month.", dateField(dayOf)),
		expr.Func("dayofweek", "date", "The day of the week, from 1 for Sunday.", dateField(dayOfWeek)),
		expr.Func("weekday", "date", "The day of the week, from 0 for Monday.", dateField(datetime.Weekday)),
		expr.Func("dayofyear", "date", "The day of the year, from 1.", dateField(datetime.DayOfYear)),
		expr.Func("weekofyear", "date", "The ISO 8601 week.", dateField(weekOf)),
		expr.Func("dayname", "date", "Mon, Tue and so on.", dateName(datetime.DayNames, datetime.Weekday)),
		expr.Func("monthname", "date", "Jan, Feb and so on.",
			dateName(datetime.MonthNames, func(days int64) int { return monthOf(days) - 1 })),
		expr.Func("hour", "timestamp", "The hour, from 0 to 23.", timeField(func(local int64) int32 {
			return int32(datetime.FloorMod(local, datetime.Day) / datetime.Hour)
		})),
		expr.Func("minute", "timestamp", "The minute.", timeField(func(local int64) int32 {
			return int32(datetime.FloorMod(local, datetime.Hour) / datetime.Minute)
		})),
		expr.Func("second", "timestamp", "The whole second.", timeField(func(local int64) int32 {
			return int32(datetime.FloorMod(local, datetime.Minute) / datetime.Second)
		})),
		expr.Func("extract date_part datepart", "field, source",
			"A field of a date, timestamp or interval, such as 'YEAR' or 'DOW'. Also extract(YEAR FROM source).",
			bindExtractField),
	)
}

func yearOf(days int64) int {
	year, _, _ := datetime.Civil(days)
	return year
}

func monthOf(days int64) int {
	_, month, _ := datetime.Civil(days)
	return month
}

func dayOf(days int64) int {
	_, _, day := datetime.Civil(days)
	return day
}

func weekOf(days int64) int {
	_, week := datetime.ISOWeek(days)
	return week
}

func yearOfWeek(days int64) int {
	year, _ := datetime.ISOWeek(days)
	return year
}

func quarterOf(days int64) int    { return (monthOf(days) + 2) / 3 }
func dayOfWeek(days int64) int    { return datetime.Weekday(days+1) + 1 }
func isoDayOfWeek(days int64) int { return datetime.Weekday(days) + 1 }

func dateField(field func(days int64) int) expr.Binder {
	return expr.Typed(types.Int, expr.Map1(func(days int32) int32 { return int32(field(int64(days))) }), types.Date)
}

func dateName(names []string, index func(days int64) int) expr.Binder {
	return expr.Typed(types.String, expr.Text1(func(dst []byte, days int32) ([]byte, error) {
		return append(dst, names[index(int64(days))][:3]...), nil
	}), types.Date)
}

// wantLocal makes argument i the time on the wall clock.
func wantLocal(c *expr.Call, i int) *expr.Call {
	if c.WantAt(i, types.Timestamp, types.TimestampNTZ).Kind == types.KindTimestamp && c.Env.Location() != time.UTC {
		c.Args[i] = c.Cast(c.Args[i], types.TimestampNTZ)
	}
	return c
}

func timeField(field func(local int64) int32) expr.Binder {
	return func(c *expr.Call) *expr.Expr { return expr.Cheap(wantLocal(c, 0).Strict(types.Int, expr.Map1(field))) }
}

// unitsByName has the spellings that extract takes for the fields that intervals have too.
var unitsByName = bySpelling(map[string]types.Unit{
	"YEAR Y YEARS YR YRS": types.Year, "MONTH MON MONS MONTHS": types.Month, "DAY D DAYS": types.Day,
	"HOUR H HOURS HR HRS": types.Hour, "MINUTE M MIN MINS MINUTES": types.Minute,
	"SECOND S SEC SECONDS SECS": types.Second,
})

var calendarFields = bySpelling(map[string]func(int64) int{
	"YEAROFWEEK": yearOfWeek, "QUARTER QTR": quarterOf, "WEEK W WEEKS": weekOf, "DAYOFWEEK DOW": dayOfWeek,
	"DAYOFWEEK_ISO DOW_ISO": isoDayOfWeek, "DOY": datetime.DayOfYear,
})

// bySpelling gives each of the words in a key its own entry.
func bySpelling[T any](table map[string]T) map[string]T {
	spread := map[string]T{}
	for words, value := range table {
		for word := range strings.FieldsSeq(words) {
			spread[word] = value
		}
	}
	return spread
}

var secondsType = types.Decimal(8, expr.MicrosScale)

func bindExtractField(c *expr.Call) *expr.Expr {
	if c.Want(types.String, nil).Args[0].Op != expr.OpLiteral {
		return c.NotConstant("NON_FOLDABLE_ARGUMENT", "a field")
	}
	name, ok := expr.LiteralValue[string](c.Args[0])
	if !ok {
		return expr.Null(types.Double)
	}
	unit, isUnit := unitsByName[strings.ToUpper(name)]
	field, source := calendarFields[strings.ToUpper(name)], c.Args[1]
	c.Name, c.Args = "extract_"+strings.ToLower(name), c.Args[1:]
	switch t := source.Type; {
	case t.Kind == types.KindCalendar && isUnit: // each field comes from its own part
		part, whole := expr.Map1(func(slot decimal.Num) int64 { return datetime.CalendarOf(slot).Micros }), types.DayTime
		if unit == types.Day {
			return c.Strict(types.Int, expr.Map1(func(slot decimal.Num) int32 {
				interval := datetime.CalendarOf(slot)
				return interval.Days + int32(interval.Micros/datetime.Day)
			}))
		} else if unit < types.Day {
			part, whole = expr.Map1(func(slot decimal.Num) int32 { return datetime.CalendarOf(slot).Months }), types.YearMonth
		}
		c.Args = []*expr.Expr{expr.Fold(c.Strict(whole, part))}
		return intervalField(c, unit)
	case t.IsInterval() && isUnit && t.From <= unit && unit <= t.To:
		return intervalField(c, unit)
	case t.IsInterval() || !isUnit && field == nil:
		return c.Fail(fault.Script("INVALID_EXTRACT_FIELD", "%s has no field %s", t.SQL(), expr.Shorten(expr.QuoteText(name))).
			WithHint("Dates and timestamps have YEAR, YEAROFWEEK, QUARTER, MONTH, WEEK, DAY, DOW, DOW_ISO, DOY, HOUR, " +
				"MINUTE and SECOND. An interval has the fields that its type names."))
	case !isUnit:
		return dateField(field)(c)
	case unit != types.Second:
		return c.Call(unit.String(), source)
	default:
		return wantLocal(c, 0).Strict(secondsType, expr.Map1(func(local int64) decimal.Num {
			return decimal.FromInt(datetime.FloorMod(local, datetime.Minute))
		}))
	}
}

func intervalField(c *expr.Call, unit types.Unit) *expr.Expr {
	switch unit {
	case types.Year:
		return c.Strict(types.Int, expr.Map1(func(months int32) int32 { return months / 12 }))
	case types.Month:
		return c.Strict(types.TinyInt, expr.Map1(func(months int32) int8 { return int8(months % 12) }))
	case types.Day:
		return c.Strict(types.Int, expr.Map1(func(micros int64) int32 { return int32(micros / datetime.Day) }))
	case types.Second:
		return c.Strict(secondsType, expr.Map1(func(micros int64) decimal.Num {
			return decimal.FromInt(micros % datetime.Minute)
		}))
	default:
		size, larger := datetime.UnitSize(unit), datetime.UnitSize(unit-1)
		return c.Strict(types.TinyInt, expr.Map1(func(micros int64) int8 { return int8(micros % larger / size) }))
	}
}
