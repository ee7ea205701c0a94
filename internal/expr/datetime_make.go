package expr

import (
	"time"

	"github.com/mbatch-engine/mbatch/internal/datetime"
	"github.com/mbatch-engine/mbatch/internal/decimal"
	"github.com/mbatch-engine/mbatch/internal/types"
	"github.com/mbatch-engine/mbatch/internal/vec"
)

func init() {
	const fields = "year, month, day, hour, minute, second"
	register("datetime", []function{
		{"current_timestamp now proctime", "", "The time of the batch, which a replay repeats.", bindNow},
		{"current_date curdate", "", "The date of current_timestamp.", nowAs(types.Date)},
		{"localtimestamp", "", "current_timestamp as a TIMESTAMP_NTZ.", nowAs(types.TimestampNTZ)},
		{"current_timezone", "", "The session's time zone.", func(c *call) *Expr { return c.zoneLiteral() }},
		{"unix_seconds", "timestamp", "The whole seconds since 1970.", sinceEpoch(datetime.Second)},
		{"unix_millis", "timestamp", "The whole milliseconds since 1970.", sinceEpoch(datetime.Milli)},
		{"unix_micros", "timestamp", "The microseconds since 1970.", sinceEpoch(1)},
		{"unix_date", "date", "The days since 1970.", func(c *call) *Expr {
			return c.wantExactly(0, types.Date).strict(types.Int, convertAll[int32, int32])
		}},
		{"date_from_unix_date", "days", "The date so many days after 1970-01-01.",
			typed(types.Date, convertAll[int32, int32], types.Int)},
		{"timestamp_seconds", "seconds", "The timestamp so many seconds after 1970, with any fraction.",
			bindTimestampSeconds},
		{"timestamp_millis", "milliseconds", "The timestamp so many milliseconds after 1970.", fromEpoch(datetime.Milli)},
		{"timestamp_micros", "microseconds", "The timestamp so many microseconds after 1970.", fromEpoch(1)},
		{"from_utc_timestamp", "timestamp, zone", "The timestamp moved on by the zone's offset.", shifter(datetime.ToLocal)},
		{"to_utc_timestamp", "timestamp, zone", "The timestamp moved back by the zone's offset.",
			shifter(datetime.ToInstant)},
		{"convert_timezone", "[from, ]to, timestamp_ntz",
			"A time in one zone, by default the session's, as it is in another.",
			bindConvertTimezone},
		{"make_date", "year, month, day", "The date with those fields.", typed(types.Date, try3(makeDate), types.Int)},
		{"make_timestamp make_timestamp_ltz", fields + "[, zone]", "The timestamp with those fields.",
			maker(types.Timestamp)},
		{"try_make_timestamp", fields + "[, zone]", "make_timestamp, or NULL for a field out of range.",
			trying(maker(types.Timestamp))},
		{"make_timestamp_ntz", fields, "The TIMESTAMP_NTZ with those fields.", maker(types.TimestampNTZ)},
		{"make_dt_interval", "[days[, hours[, minutes[, seconds]]]]", "The day-time interval of that length.",
			bindMakeDayTime},
		{"make_ym_interval", "[years[, months]]", "The year-month interval of that length.", bindMakeYearMonth},
	})
}

func bindNow(c *call) *Expr {
	return volatile(c.strict(types.Timestamp, func(f *frame) error {
		out := vec.Extend[int64](f.out, f.n)
		for i := range out {
			out[i] = f.Clock.Now
		}
		return nil
	}))
}

func nowAs(t *types.Type) binder { return func(c *call) *Expr { return c.cast(c.call("now"), t) } }

func (c *call) zoneLiteral() *Expr { return textLiteral(c.env.zone().String()) }

func sinceEpoch(unit int64) binder {
	return func(c *call) *Expr {
		return c.wantExactly(0, types.Timestamp).
			strict(types.BigInt, map1(func(at int64) int64 { return datetime.FloorDiv(at, unit) }))
	}
}

func fromEpoch(unit int64) binder {
	return func(c *call) *Expr {
		if t := c.args[0].Type; !t.IsIntegral() && t.Kind != types.KindNull {
			return c.wrongType(0, "an integer")
		}
		return c.want(types.BigInt).strict(types.Timestamp, try1(func(n int64) (int64, error) {
			at, ok := multiplyExact(n, unit)
			return at, unless(ok, errDatetimeOverflow)
		}))
	}
}

var errFinerThanMicros = &problem{"ARITHMETIC_OVERFLOW", "a timestamp holds only whole microseconds"}

func bindTimestampSeconds(c *call) *Expr {
	switch t := c.args[0].Type; {
	case !t.IsNumeric() && t.Kind != types.KindNull:
		return c.wrongType(0, "a number")
	case t.IsIntegral() || t.Kind == types.KindNull:
		return fromEpoch(datetime.Second)(c)
	case t.IsFloating():
		return c.want(types.Double).strict(types.Timestamp, try1(func(seconds float64) (int64, error) {
			return saturate(seconds * 1e6), unless(isFinite(seconds), errNull)
		}))
	default:
		return c.strict(types.Timestamp, try1(func(seconds decimal.Num) (int64, error) {
			at, ok := truncateDecimal(seconds, t.Scale, microsScale)
			if back, _ := decimal.Rescale(decimal.FromInt(at), microsScale, t.Scale, decimal.Down); ok && back != seconds {
				return 0, errFinerThanMicros
			}
			return at, unless(ok, errDatetimeOverflow)
		}))
	}
}

// inZones shifts the times of the first argument by the zones that the second names.
func inZones(shift func(int64, *time.Location) int64) loop {
	return func(f *frame) error {
		times, zones := read[int64](f.args[0]), remembering(f.args[1], datetime.LoadZone)
		return fill(f, func(i int) (int64, error) {
			zone, err := zones(i)
			if err != nil {
				return 0, err
			}
			return shift(times.at(i), zone), nil
		})
	}
}

func shifter(shift func(int64, *time.Location) int64) binder {
	return typed(types.Timestamp, inZones(shift), types.Timestamp, types.String)
}

// atZone is the instant at which a zone's clocks show a local time.
func (c *call) atZone(local, zone *Expr) *Expr {
	step := &call{env: c.env, name: "to_utc_timestamp", args: []*Expr{local, zone}}
	return fold(step.strict(types.Timestamp, inZones(datetime.ToInstant)))
}

func bindConvertTimezone(c *call) *Expr {
	if len(c.args) == 2 {
		c.args = append([]*Expr{c.zoneLiteral()}, c.args...)
	}
	c.want(types.String, types.String, types.TimestampNTZ)
	c.name, c.args = "from_utc_timestamp", []*Expr{c.atZone(c.args[2], c.args[0]), c.args[1]}
	return c.strict(types.TimestampNTZ, inZones(datetime.ToLocal))
}

var (
	errFieldRange     = &problem{"DATETIME_FIELD_OUT_OF_BOUNDS", "a field is out of its range"}
	errSecondFraction = &problem{"INVALID_FRACTION_OF_SECOND", "the second 60 can have no fraction"}
)

func makeDate(year, month, day int32) (int32, error) {
	days, ok := datetime.MakeDate(int(year), int(month), int(day))
	return days, unless(ok, errFieldRange)
}

func maker(t *types.Type) binder {
	return func(c *call) *Expr {
		c.want(types.Int, types.Int, types.Int, types.Int, types.Int, types.Decimal(16, microsScale), types.String)
		zone := c.args[6:]
		c.args = c.args[:6]
		local := fold(c.strict(types.TimestampNTZ, makeLocalTimes))
		if len(zone) == 1 {
			return c.atZone(local, zone[0])
		}
		return c.cast(local, t)
	}
}

func makeLocalTimes(f *frame) error {
	field := func(k, i int) int32 { return vec.Values[int32](f.args[k])[i] }
	seconds := read[decimal.Num](f.args[5])
	return fill(f, func(i int) (int64, error) {
		micros, _ := decimal.Int(seconds.at(i))
		if micros > datetime.Minute && micros < datetime.Minute+datetime.Second {
			return 0, errSecondFraction
		}
		days, err := makeDate(field(0, i), field(1, i), field(2, i))
		hour, minute := int64(field(3, i)), int64(field(4, i))
		if err != nil || uint64(hour) > 23 || uint64(minute) > 59 || micros < 0 || micros > datetime.Minute {
			return 0, errFieldRange
		}
		local, ok := datetime.Combine(int64(days), hour*datetime.Hour+minute*datetime.Minute+micros)
		return local, unless(ok, errDatetimeOverflow)
	})
}

func bindMakeDayTime(c *call) *Expr {
	zero := intLiteral(0)
	c.optional(4, zero, zero, zero, zero).want(types.Int, types.Int, types.Int, types.Decimal(18, microsScale))
	return c.strict(types.DayTime, func(f *frame) error {
		field := func(k, i int) int64 { return int64(vec.Values[int32](f.args[k])[i]) }
		return fill(f, func(i int) (int64, error) {
			micros, _ := decimal.Int(vec.Values[decimal.Num](f.args[3])[i])
			whole, productFits := multiplyExact((field(0, i)*24+field(1, i))*60+field(2, i), datetime.Minute)
			micros, sumFits := addExact(whole, micros)
			return micros, unless(productFits && sumFits, errIntervalOverflow)
		})
	})
}

func bindMakeYearMonth(c *call) *Expr {
	c.optional(2, intLiteral(0), intLiteral(0)).want(types.Int)
	return c.strict(types.YearMonth, try2(func(years, months int32) (int32, error) {
		total := int64(years)*12 + int64(months)
		return int32(total), unless(total == int64(int32(total)), errIntervalOverflow)
	}))
}
