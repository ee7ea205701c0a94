package time

import (
	"slices"
	"time"

	"github.com/mbatch-engine/mbatch/internal/data/datetime"
	"github.com/mbatch-engine/mbatch/internal/data/decimal"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

func init() {
	const fields, lengths = "year[, month, day, hour, minute, second", "[years[, months[, weeks[, days[, hours[, minutes[, seconds]]]]]]]"
	expr.Register("datetime",
		expr.Func("current_timestamp now proctime", "", "The time of the batch, which a replay repeats.", bindNow, expr.FollowsClock, expr.OfInstants),
		expr.Func("current_date curdate", "", "The date of current_timestamp.", nowAs(types.Date)),
		expr.Func("localtimestamp", "", "current_timestamp as a TIMESTAMP_NTZ.", nowAs(types.TimestampNTZ)),
		expr.Func("current_timezone", "", "The session's time zone.", func(c *expr.Call) *expr.Expr { return zoneLiteral(c) }),
		expr.Func("unix_seconds", "timestamp", "The whole seconds since 1970.", sinceEpoch(datetime.Second), expr.OfInstants),
		expr.Func("unix_millis", "timestamp", "The whole milliseconds since 1970.", sinceEpoch(datetime.Milli), expr.OfInstants),
		expr.Func("unix_micros", "timestamp", "The microseconds since 1970.", sinceEpoch(1), expr.OfInstants),
		expr.Func("unix_date", "date", "The days since 1970.", func(c *expr.Call) *expr.Expr {
			return c.WantExactly(0, types.Date).Strict(types.Int, expr.ConvertAll[int32, int32])
		}),
		expr.Func("date_from_unix_date", "days", "The date so many days after 1970-01-01.",
			expr.Typed(types.Date, expr.ConvertAll[int32, int32], types.Int)),
		expr.Func("timestamp_seconds", "seconds", "The timestamp so many seconds after 1970, with any fraction.",
			bindTimestampSeconds, expr.OfInstants, expr.MayBeNull),
		expr.Func("timestamp_millis", "milliseconds", "The timestamp so many milliseconds after 1970.", fromEpoch(datetime.Milli), expr.OfInstants),
		expr.Func("timestamp_micros", "microseconds", "The timestamp so many microseconds after 1970.", fromEpoch(1), expr.OfInstants),
		expr.Func("from_utc_timestamp", "timestamp, zone", "The timestamp moved on by the zone's offset.", shifter(datetime.ToLocal), expr.OfInstants),
		expr.Func("to_utc_timestamp", "timestamp, zone", "The timestamp moved back by the zone's offset.",
			shifter(datetime.ToInstant), expr.OfInstants),
		expr.Func("convert_timezone", "[from, ]to, timestamp_ntz",
			"A time in one zone, by default the session's, as it is in another.",
			bindConvertTimezone),
		expr.Func("make_date", "year, month, day", "The date with those fields.", expr.Typed(types.Date, expr.Try3(makeDate), types.Int)),
		expr.Func("make_timestamp make_timestamp_ltz", fields+"[, zone]]", "The timestamp with those fields, or at the start of a date.",
			maker(types.Timestamp)),
		expr.Func("try_make_timestamp try_make_timestamp_ltz", fields+"[, zone]]", "make_timestamp, or NULL for a field out of range.",
			expr.Trying(maker(types.Timestamp)), expr.MayBeNull),
		expr.Func("make_timestamp_ntz", fields+"]", "The TIMESTAMP_NTZ with those fields.", maker(types.TimestampNTZ)),
		expr.Func("try_make_timestamp_ntz", fields+"]", "make_timestamp_ntz, or NULL for a field out of range.", expr.Trying(maker(types.TimestampNTZ)), expr.MayBeNull),
		expr.Func("make_interval", lengths, "The calendar INTERVAL, which keeps months, days and time apart.", bindMakeCalendar),
		expr.Func("try_make_interval", lengths, "make_interval, or NULL on overflow.", expr.Trying(bindMakeCalendar), expr.MayBeNull),
		expr.Func("make_dt_interval", "[days[, hours[, minutes[, seconds]]]]", "The day-time interval of that length.",
			bindMakeDayTime),
		expr.Func("make_ym_interval", "[years[, months]]", "The year-month interval of that length.", bindMakeYearMonth),
	)
}

func bindNow(c *expr.Call) *expr.Expr {
	return c.Strict(types.Timestamp, func(f *expr.Frame) error {
		out := vec.Extend[int64](f.Out, f.Len)
		for i := range out {
			out[i] = f.Clock.Now
		}
		return nil
	})
}

func nowAs(t *types.Type) expr.Binder {
	return func(c *expr.Call) *expr.Expr { return c.Cast(c.Call("now"), t) }
}

func zoneLiteral(c *expr.Call) *expr.Expr { return expr.TextLiteral(c.Env.Location().String()) }

func sinceEpoch(unit int64) expr.Binder {
	return func(c *expr.Call) *expr.Expr {
		return c.WantExactly(0, types.Timestamp).
			Strict(types.BigInt, expr.Map1(func(at int64) int64 { return datetime.FloorDiv(at, unit) }))
	}
}

func fromEpoch(unit int64) expr.Binder {
	return func(c *expr.Call) *expr.Expr {
		if t := c.Args[0].Type; !t.IsIntegral() && t.Kind != types.KindNull {
			return c.WrongType(0, "an integer")
		}
		return c.Want(types.BigInt).Strict(types.Timestamp, expr.Try1(func(n int64) (int64, error) {
			at, ok := expr.MultiplyExact(n, unit)
			return at, expr.Unless(ok, expr.ErrDatetimeOverflow)
		}))
	}
}

var errFinerThanMicros = expr.NewProblem("ARITHMETIC_OVERFLOW", "a timestamp holds only whole microseconds")

func bindTimestampSeconds(c *expr.Call) *expr.Expr {
	switch t := c.Args[0].Type; {
	case !t.IsNumeric() && t.Kind != types.KindNull:
		return c.WrongType(0, "a number")
	case t.IsIntegral() || t.Kind == types.KindNull:
		return fromEpoch(datetime.Second)(c)
	case t.IsFloating():
		return c.Want(types.Double).Strict(types.Timestamp, expr.Try1(func(seconds float64) (int64, error) {
			return expr.Saturate(seconds * 1e6), expr.Unless(expr.IsFinite(seconds), expr.ErrNull)
		}))
	default:
		return c.Strict(types.Timestamp, expr.Try1(func(seconds decimal.Num) (int64, error) {
			at, ok := expr.TruncateDecimal(seconds, t.Scale, expr.MicrosScale)
			if back, _ := decimal.Rescale(decimal.FromInt(at), expr.MicrosScale, t.Scale, decimal.Down); ok && back != seconds {
				return 0, errFinerThanMicros
			}
			return at, expr.Unless(ok, expr.ErrDatetimeOverflow)
		}))
	}
}

// inZones shifts the times of the first argument by the zones that the second names.
func inZones(shift func(int64, *time.Location) int64) expr.Loop {
	return func(f *expr.Frame) error {
		times, zones := expr.Read[int64](f.Args[0]), expr.Remembering(f.Args[1], datetime.LoadZone)
		return expr.Fill(f, func(i int) (int64, error) {
			zone, err := zones(i)
			if err != nil {
				return 0, err
			}
			return shift(times.At(i), zone), nil
		})
	}
}

func shifter(shift func(int64, *time.Location) int64) expr.Binder {
	return expr.Typed(types.Timestamp, inZones(shift), types.Timestamp, types.String)
}

// atZone is the instant at which a zone's clocks show a local time.
func atZone(c *expr.Call, local, zone *expr.Expr) *expr.Expr {
	step := &expr.Call{Env: c.Env, Name: "to_utc_timestamp", Args: []*expr.Expr{local, zone}}
	return expr.Fold(step.Strict(types.Timestamp, inZones(datetime.ToInstant)))
}

func bindConvertTimezone(c *expr.Call) *expr.Expr {
	if len(c.Args) == 2 {
		c.Args = append([]*expr.Expr{zoneLiteral(c)}, c.Args...)
	}
	c.Want(types.String, types.String, types.TimestampNTZ)
	c.Name, c.Args = "from_utc_timestamp", []*expr.Expr{atZone(c, c.Args[2], c.Args[0]), c.Args[1]}
	return c.Strict(types.TimestampNTZ, inZones(datetime.ToLocal))
}

var (
	errFieldRange     = expr.NewProblem("DATETIME_FIELD_OUT_OF_BOUNDS", "a field is out of its range")
	errSecondFraction = expr.NewProblem("INVALID_FRACTION_OF_SECOND", "the second 60 can have no fraction")
)

func makeDate(year, month, day int32) (int32, error) {
	days, ok := datetime.MakeDate(int(year), int(month), int(day))
	return days, expr.Unless(ok, errFieldRange)
}

func maker(t *types.Type) expr.Binder {
	return func(c *expr.Call) *expr.Expr {
		switch n := len(c.Args); {
		case n == 1 && t.Kind == types.KindTimestamp:
			return c.Cast(c.Want(types.Date).Args[0], t)
		case n == 2 && c.Args[1].Type.Kind == types.KindNull, n == 3 && c.Args[1].Type.Kind == types.KindNull: // a date, a TIME and a zone
			c.WantAt(0, types.Date)
			return expr.Null(t)
		case n < 6:
			return c.WrongCount("six fields as")
		}
		c.Want(types.Int, types.Int, types.Int, types.Int, types.Int, types.Decimal(16, expr.MicrosScale), types.String)
		zone := c.Args[6:]
		c.Args = c.Args[:6]
		local := expr.Fold(c.Strict(types.TimestampNTZ, makeLocalTimes))
		if len(zone) == 1 {
			return atZone(c, local, zone[0])
		}
		return c.Cast(local, t)
	}
}

func makeLocalTimes(f *expr.Frame) error {
	field := func(k, i int) int32 { return vec.Values[int32](f.Args[k])[i] }
	seconds := expr.Read[decimal.Num](f.Args[5])
	return expr.Fill(f, func(i int) (int64, error) {
		micros, _ := decimal.Int(seconds.At(i))
		if micros > datetime.Minute && micros < datetime.Minute+datetime.Second {
			return 0, errSecondFraction
		}
		days, err := makeDate(field(0, i), field(1, i), field(2, i))
		hour, minute := int64(field(3, i)), int64(field(4, i))
		if err != nil || uint64(hour) > 23 || uint64(minute) > 59 || micros < 0 || micros > datetime.Minute {
			return 0, errFieldRange
		}
		local, ok := datetime.Combine(int64(days), hour*datetime.Hour+minute*datetime.Minute+micros)
		return local, expr.Unless(ok, expr.ErrDatetimeOverflow)
	})
}

func bindMakeDayTime(c *expr.Call) *expr.Expr {
	zero := expr.IntLiteral(0)
	c.Optional(4, zero, zero, zero, zero).Want(types.Int, types.Int, types.Int, types.Decimal(18, expr.MicrosScale))
	return c.Strict(types.DayTime, func(f *expr.Frame) error {
		field := func(k, i int) int64 { return int64(vec.Values[int32](f.Args[k])[i]) }
		return expr.Fill(f, func(i int) (int64, error) {
			micros, _ := decimal.Int(vec.Values[decimal.Num](f.Args[3])[i])
			whole, productFits := expr.MultiplyExact((field(0, i)*24+field(1, i))*60+field(2, i), datetime.Minute)
			micros, sumFits := expr.AddExact(whole, micros)
			return micros, expr.Unless(productFits && sumFits, expr.ErrIntervalOverflow)
		})
	})
}

func bindMakeYearMonth(c *expr.Call) *expr.Expr {
	c.Optional(2, expr.IntLiteral(0), expr.IntLiteral(0)).Want(types.Int)
	return c.Strict(types.YearMonth, expr.Try2(func(years, months int32) (int32, error) {
		total := int64(years)*12 + int64(months)
		return int32(total), expr.Unless(total == int64(int32(total)), expr.ErrIntervalOverflow)
	}))
}

func bindMakeCalendar(c *expr.Call) *expr.Expr {
	c.Optional(7, slices.Repeat([]*expr.Expr{expr.IntLiteral(0)}, 7)...)
	c.Want(types.Int, types.Int, types.Int, types.Int, types.Int, types.Int, types.Decimal(18, expr.MicrosScale))
	return c.Strict(types.Calendar, func(f *expr.Frame) error {
		field := func(k, i int) int64 { return int64(vec.Values[int32](f.Args[k])[i]) }
		return expr.Fill(f, func(i int) (decimal.Num, error) {
			months, days := field(0, i)*12+field(1, i), field(2, i)*7+field(3, i)
			seconds, _ := decimal.Int(vec.Values[decimal.Num](f.Args[6])[i])
			micros, ok := expr.AddExact((field(4, i)*60+field(5, i))*datetime.Minute, seconds)
			return datetime.Calendar{Months: int32(months), Days: int32(days), Micros: micros}.Slot(),
				expr.Unless(ok && months == int64(int32(months)) && days == int64(int32(days)), expr.ErrOverflow)
		})
	})
}
