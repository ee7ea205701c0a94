package format

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/mbatch-engine/mbatch/internal/data/datetime"
	"github.com/mbatch-engine/mbatch/internal/data/decimal"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
)

const epochHint = "A bare number counts seconds since 1970, unless 'timestampFormat' is " +
	"'epochMillis' or 'epochMicros'; 'epochSeconds' is the default."

// The microseconds of the years 1 to 9999, outside which a bare number is surely in another unit.
var (
	firstInstant = datetime.Days(1, 1, 1) * datetime.Day
	lastInstant  = datetime.Days(10000, 1, 1)*datetime.Day - 1
	epochType    = types.Decimal(30, 6)
)

// AppendEpoch adds a bare whole number to a timestamp vector, if it lands in the years 1 to 9999.
func (t *Text) AppendEpoch(v *vec.Vector, n int64) bool {
	unit := t.unit()
	micros := n * unit
	ok := t.Strict || math.Abs(float64(n)*float64(unit)) < 1<<62 && firstInstant <= micros && micros <= lastInstant
	if ok {
		vec.Append(v, micros)
	}
	return ok
}

// ParseEpoch is AppendEpoch for the text of any number.
func (t *Text) ParseEpoch(v *vec.Vector, number []byte) *RecordError {
	n, err := decimal.Parse(Trim(number), epochType)
	n, _ = decimal.Mul(n, decimal.FromInt(t.unit()), epochType.Scale)
	micros, ok := decimal.Int(n)
	if err != nil || !ok || micros < firstInstant || micros > lastInstant {
		reason := fmt.Sprintf("as a timestamp, %s is not in the years 1 to 9999", Excerpt(number, 80))
		return &RecordError{Reason: reason, Hint: epochHint}
	}
	vec.Append(v, micros)
	return nil
}

func (t *Text) unit() int64 {
	if t.epochUnit == 0 {
		return datetime.Second
	}
	return t.epochUnit
}

// ReadsISO reports whether a timestamp is read as yyyy-MM-ddTHH:mm, with a T or a space, and whatever follows that.
func (t *Text) ReadsISO(text []byte) bool {
	return t.timestamp == nil && t.ntz == nil && len(text) >= 16 && startsISO(View(text)) &&
		text[4] == '-' && text[7] == '-' && (text[10] == 'T' || text[10] == ' ') && text[13] == ':'
}

func (t *Text) parseTimestamp(v *vec.Vector, input []byte, zone *time.Location) *RecordError {
	s, local := View(input), v.Type.Kind == types.KindTimestampNTZ
	var value int64
	var ok bool
	switch {
	case local && t.ntz != nil:
		if value, ok = t.ntz.ParseLocal(t.patterned(input)); !ok {
			return offPattern(input, v.Type, "timestampNTZFormat' or 'timestampFormat")
		}
	case !local && t.timestamp != nil:
		if value, ok = t.timestamp.ParseTimestamp(t.patterned(input), zone); !ok {
			return offPattern(input, v.Type, "timestampFormat")
		}
	default:
		if t.Strict && t.epochUnit == 0 || startsISO(s) {
			value, ok = castTimestamp(s, local, zone)
		}
		if ok {
			break
		}
		if s = Trim(input); IsNumber(s) && (t.epochUnit != 0 || !t.Strict && len(s) > len("20240229") && !isExcelSerial(s)) {
			return t.ParseEpoch(v, input)
		}
		iso, hint := t.respell(s, "timestampFormat")
		if value, ok = castTimestamp(iso, local, zone); !ok {
			if local && datetime.NamesZone(iso) {
				hint = "It has a time zone, so declare it as TIMESTAMP."
			}
			return notTime(input, v.Type, hint)
		}
	}
	vec.Append(v, value)
	return nil
}

func castTimestamp(s string, local bool, zone *time.Location) (int64, bool) {
	if !local {
		return datetime.ParseTimestamp(s, zone)
	}
	value, ok := datetime.ParseTimestampNTZ(s)
	return value, ok && !datetime.NamesZone(s)
}

func (t *Text) parseDate(v *vec.Vector, input []byte) *RecordError {
	var days int32
	var ok bool
	if t.date != nil {
		if days, ok = t.date.ParseDate(t.patterned(input)); !ok {
			return offPattern(input, v.Type, "dateFormat")
		}
	} else if t.Strict || startsISO(View(input)) {
		days, ok = datetime.ParseDate(View(input))
	}
	if !ok {
		iso, hint := t.respell(Trim(input), "dateFormat")
		if days, ok = datetime.ParseDate(iso); !ok {
			return notTime(input, v.Type, hint)
		}
	}
	vec.Append(v, days)
	return nil
}

// startsISO tells dates from what Spark's cast also takes, but a table should not: 45000 as a year, 12:00 as today.
func startsISO(s string) bool { return len(s) > 4 && s[4] == '-' && s[1] != ':' && s[2] != ':' }

// IsNumber reports whether s is digits, with at most a minus and a point.
func IsNumber(s string) bool {
	digits := strings.TrimPrefix(s, "-")
	return digits != "" && strings.Trim(digits, "0123456789.") == "" && strings.Count(digits, ".") <= 1
}

func (t *Text) patterned(input []byte) string {
	if t.Strict {
		return View(input)
	}
	return Trim(input)
}

func offPattern(input []byte, typ *types.Type, option string) *RecordError {
	return Mismatch(input, typ).WithHint("It does not fit the pattern in '" + option + "'.")
}

func parseInterval(v *vec.Vector, input []byte) *RecordError {
	value, ok := datetime.ParseInterval(View(input), v.Type)
	switch {
	case !ok:
		return Mismatch(input, v.Type)
	case v.Type.Kind == types.KindYearMonth:
		vec.Append(v, int32(value))
	default:
		vec.Append(v, value)
	}
	return nil
}
