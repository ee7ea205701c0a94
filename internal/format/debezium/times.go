package debezium

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/mbatch-engine/mbatch/internal/data/datetime"
	"github.com/mbatch-engine/mbatch/internal/data/decimal"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/format"
)

// PostgreSQL's infinities as Debezium counts them. Those of dates have overflowed, so both are negative.
var (
	infiniteDays   = map[int64]int64{-2147472692: datetime.Infinity, -2147472691: datetime.MinusInfinity}
	infiniteCounts = map[int64]int64{
		9223372036825200000: datetime.Infinity, -9223372036832400000: datetime.MinusInfinity,
		9223372036825200: datetime.Infinity, -9223372036832400: datetime.MinusInfinity,
	}
	infiniteTexts = map[string]int64{"infinity": datetime.Infinity, "-infinity": datetime.MinusInfinity}
)

const unitHint = "Keep the events' schema envelope; or set 'timestampFormat' to 'epochMillis' or 'epochMicros'; " +
	"or declare the column as BIGINT, and compute one from it, as with timestamp_micros."

// appendCount reads a number of days, or of some fraction of a second.
func (f *field) appendCount(v *vec.Vector, text []byte) *format.RecordError {
	count, err := strconv.ParseInt(format.View(text), 10, 64)
	if err != nil {
		return format.Mismatch(text, f.typ)
	}
	means, unit := f.meaning, cmp.Or(f.unit, f.defaultUnit)
	if means < aDate {
		switch means = anInstant; {
		case f.typ.Kind == types.KindDate:
			means = aDate
		case f.typ.IsInterval():
			means = aDuration
		}
	}
	micros, ok := infiniteCounts[count]
	switch {
	case means == aDate:
		if micros, ok = infiniteDays[count]; !ok {
			micros, ok = microsOf(count, 24*time.Hour)
		}
	case ok && means == anInstant && unit != time.Nanosecond:
	default:
		if unit == 0 && means == anInstant {
			unit = likelyUnit(count)
		}
		if unit == 0 {
			return ambiguous(text, "milliseconds or microseconds", unitHint)
		}
		micros, ok = microsOf(count, unit)
	}
	if !ok || !appendTime(v, micros, means) {
		return format.Mismatch(text, f.typ)
	}
	return nil
}

func microsOf(count int64, unit time.Duration) (int64, bool) {
	if unit < time.Microsecond {
		return datetime.FloorDiv(count, 1000), true
	}
	limit := math.MaxInt64 / unit.Microseconds()
	return count * unit.Microseconds(), -limit <= count && count <= limit
}

// likelyUnit tells the unit of a time since 1970 from its size. It returns 0 for one that is a far year in
// milliseconds and a year near 1970 in microseconds.
func likelyUnit(count int64) time.Duration {
	for _, unit := range []time.Duration{time.Millisecond, time.Microsecond} {
		micros, ok := microsOf(count, unit)
		year, month, day := datetime.Civil(datetime.FloorDiv(micros, datetime.Day))
		standsForNever := month == 1 && day == 1 && micros%datetime.Day == 0 || year == 9999 && month == 12 && day == 31
		switch possible := -4713 <= year && year <= 9999; {
		case !ok:
		case standsForNever || 1900 <= year && year < 2200 || possible && unit == time.Microsecond:
			return unit
		case possible:
			return 0
		}
	}
	return time.Nanosecond
}

// appendTime appends microseconds with the given meaning, if the vector's type can hold that.
func appendTime(v *vec.Vector, micros int64, means meaning) bool {
	kind, days := v.Type.Kind, int32(datetime.FloorDiv(micros, datetime.Day))
	switch onCalendar := means == aDate || means == anInstant; {
	case onCalendar && kind == types.KindDate:
		vec.Append(v, days)
	case onCalendar && v.Type.IsTimestamp(), !onCalendar && kind == types.KindDayTime:
		vec.Append(v, micros)
	case kind != types.KindString:
		return false
	case means == aDate:
		v.AppendBytes(datetime.AppendDate(nil, days))
	case means == anInstant:
		v.AppendBytes(datetime.AppendLocal(nil, micros))
	default:
		v.AppendText(clockText(micros))
	}
	return true
}

// clockText spells a time of day or a duration as both databases do, with as many hours as it has.
func clockText(micros int64) string {
	sign, size := "", uint64(micros)
	if micros < 0 {
		sign, size = "-", -size
	}
	seconds := size / 1e6
	return fmt.Sprintf("%s%02d:%02d:%02d", sign, seconds/3600, seconds/60%60, seconds%60) + strings.TrimRight(fmt.Sprintf(".%06d", size%1e6), ".0")
}

// appendSpeltTime reads a date, timestamp or interval in ISO 8601.
func (f *field) appendSpeltTime(v *vec.Vector, text string) (bool, *format.RecordError) {
	micros, ok := infiniteTexts[text]
	switch kind := f.typ.Kind; {
	case f.typ.IsInterval():
		return appendPeriod(v, text)
	case kind != types.KindDate && !f.typ.IsTimestamp():
		return false, nil
	case ok:
	case len(text) < len("1970-01-01") || !strings.Contains(text[1:], "-"): // a cast would take a year, or a time of day
		return false, nil
	case kind == types.KindDate:
		days, ok := datetime.ParseDate(strings.TrimSuffix(text, "Z"))
		if ok {
			vec.Append(v, days)
		}
		return ok, nil
	case kind == types.KindTimestampNTZ:
		micros, ok = datetime.ParseTimestampNTZ(text)
	default:
		micros, ok = datetime.ParseTimestamp(text, f.zone)
	}
	return ok && appendTime(v, micros, anInstant), nil
}

var (
	period      = regexp.MustCompile(`^P(-?\d{1,9})Y(-?\d{1,2})M(-?\d{1,7})DT(-?\d{1,9})H(-?\d{1,2})M(-?\d{1,2}(?:\.\d+)?)S$`)
	secondsType = types.Decimal(8, 6)
)

// appendPeriod reads an interval as interval.handling.mode = string writes it.
func appendPeriod(v *vec.Vector, text string) (bool, *format.RecordError) {
	parts := period.FindStringSubmatch(text)
	if parts == nil {
		return false, nil
	}
	part := func(place int) int64 {
		n, _ := strconv.ParseInt(parts[place], 10, 64)
		return n
	}
	seconds, err := decimal.Parse(parts[6], secondsType)
	micros, _ := decimal.Int(seconds)
	months, micros := 12*part(1)+part(2), micros+((24*part(3)+part(4))*60+part(5))*60*datetime.Second
	switch {
	case err == nil && v.Type.Kind == types.KindDayTime && months == 0:
		vec.Append(v, micros)
	case err == nil && v.Type.Kind == types.KindYearMonth && micros == 0 && months == int64(int32(months)):
		vec.Append(v, int32(months))
	default:
		return false, format.Mismatch([]byte(text), v.Type).WithHint("An interval holds months or days, and not both. Declare the column as STRING.")
	}
	return true, nil
}
