package datetime

import (
	"math"
	"math/bits"
	"strconv"
	"strings"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/fault"
)

// UnitSize returns a unit's length, in months for years and months and in microseconds for the others.
func UnitSize(unit types.Unit) int64 { return [...]int64{12, 1, Day, Hour, Minute, Second}[unit] }

// Span is a length of time written in words, such as "1 day 2 hours".
type Span struct {
	Months   int32
	Micros   int64
	OfDays   int64      // the part of Micros that was written as weeks or days
	From, To types.Unit // the largest and the smallest unit named
}

var spanUnits = map[string]struct {
	unit types.Unit
	size int64
}{
	"year": {types.Year, 12}, "month": {types.Month, 1}, "week": {types.Day, 7 * Day}, "day": {types.Day, Day},
	"hour": {types.Hour, Hour}, "minute": {types.Minute, Minute}, "second": {types.Second, Second},
	"millisecond": {types.Second, Milli}, "microsecond": {types.Second, 1},
}

// ParseSpan reads an optional "interval" and then pairs of a signed number and a unit. Seconds may have a fraction.
func ParseSpan(s string) (Span, bool) {
	in := cursor{text: Trim(s)}
	if in.takeWord("interval") && !in.skipSpace() || in.done() {
		return Span{}, false
	}
	span := Span{From: types.Second}
	var months int64
	for ; !in.done(); in.skipSpace() {
		negative := in.takeSign()
		in.skipSpace()
		whole, digits := in.number(18)
		fraction, fractionDigits, hasPoint := int64(0), 0, in.take('.')
		if hasPoint {
			fraction, fractionDigits = in.fraction()
		}
		spaced := in.skipSpace()
		unit, size, ok := in.takeSpanUnit()
		if !ok || !spaced || digits+fractionDigits == 0 || fractionDigits > 9 || hasPoint && size != Second {
			return Span{}, false
		}
		total := &span.Micros
		if unit <= types.Month {
			total = &months
		}
		if !accumulate(total, negative, int64(whole), size) || !accumulate(total, negative, fraction, 1) {
			return Span{}, false
		}
		if unit == types.Day && !accumulate(&span.OfDays, negative, int64(whole), size) {
			return Span{}, false
		}
		span.From, span.To = min(span.From, unit), max(span.To, unit)
	}
	span.Months = int32(months)
	return span, months == int64(span.Months)
}

func (c *cursor) takeSpanUnit() (unit types.Unit, size int64, ok bool) {
	start := c.at
	for !c.done() && c.text[c.at] > ' ' {
		c.at++
	}
	found, ok := spanUnits[strings.TrimSuffix(strings.ToLower(c.text[start:c.at]), "s")]
	return found.unit, found.size, ok
}

// accumulate adds or takes away count times size, and reports false on overflow.
func accumulate(total *int64, negative bool, count, size int64) bool {
	high, low := bits.Mul64(uint64(count), uint64(size))
	amount := int64(low)
	if negative {
		amount = -amount
	}
	before := *total
	*total += amount
	return high == 0 && low <= math.MaxInt64 && (*total > before) == (amount > 0)
}

// ParseDuration reads the length of a window, gap or delay, such as "10 seconds", as microseconds.
func ParseDuration(s string) (int64, error) {
	span, ok := ParseSpan(s)
	if !ok {
		return 0, fault.Script("CANNOT_PARSE_INTERVAL", "%.80q is not a length of time", s).
			WithHint("Write it as in '10 seconds' or '1 hour 30 minutes'.")
	}
	if span.Months != 0 {
		return 0, fault.Script("CANNOT_PARSE_INTERVAL", "%.80q has no fixed length", s).
			WithHint("Use weeks, days or smaller units in place of months and years.")
	}
	return span.Micros, nil
}

// separators come before each unit that is not an interval's first, and limits bound its value there.
var (
	separators = [...]byte{types.Month: '-', types.Hour: ' ', types.Minute: ':', types.Second: ':'}
	limits     = [...]int64{types.Month: 12, types.Hour: 24, types.Minute: 60, types.Second: 60}
)

// ParseInterval reads the months or microseconds of an interval of type t, from text such as "1 02:03:04.5" or "-1-6",
// or from what AppendInterval writes.
func ParseInterval(s string, t *types.Type) (int64, bool) {
	in := cursor{text: Trim(s)}
	if !in.takeWord("interval") {
		return in.intervalFields(t, false)
	}
	spaced := in.skipSpace()
	negative := in.takeSign()
	opened := in.take('\'')
	body, units, _ := strings.Cut(in.rest(), "'")
	from, to := t.From.String(), t.To.String()
	in = cursor{text: units}
	named := in.skipSpace() && in.takeWord(from) &&
		(from == to || in.skipSpace() && in.takeWord("to") && in.skipSpace() && in.takeWord(to)) && in.done()
	in = cursor{text: body}
	value, ok := in.intervalFields(t, negative)
	return value, ok && spaced && opened && named
}

func (c *cursor) intervalFields(t *types.Type, negative bool) (total int64, ok bool) {
	negative = negative != c.takeSign()
	for unit := t.From; unit <= t.To; unit++ {
		if unit > t.From && !c.take(separators[unit]) {
			return 0, false
		}
		value, digits := c.number(18)
		if digits == 0 || unit > t.From && (int64(value) >= limits[unit] || digits > 2 && unit != types.Month) ||
			!accumulate(&total, negative, int64(value), UnitSize(unit)) {
			return 0, false
		}
	}
	if t.To == types.Second && c.take('.') {
		if fraction, digits := c.fraction(); digits == 0 || digits > 9 || !accumulate(&total, negative, fraction, 1) {
			return 0, false
		}
	}
	return total, c.done() && (t.Kind == types.KindDayTime || total == int64(int32(total)))
}

// AppendInterval writes the months or microseconds of an interval of type t as INTERVAL '1 02:03:04' DAY TO SECOND.
func AppendInterval(dst []byte, value int64, t *types.Type) []byte {
	dst = append(dst, "INTERVAL '"...)
	rest := uint64(value)
	if value < 0 {
		dst, rest = append(dst, '-'), -rest
	}
	for unit := t.From; unit <= t.To; unit++ {
		size := uint64(UnitSize(unit))
		if unit > t.From {
			dst = append(dst, separators[unit])
		}
		if unit >= types.Hour && rest/size < 10 {
			dst = append(dst, '0')
		}
		dst, rest = strconv.AppendUint(dst, rest/size, 10), rest%size
	}
	if t.To == types.Second {
		dst = appendFraction(dst, int64(rest))
	}
	dst = append(append(dst, "' "...), unitKeywords[t.From]...)
	if t.From != t.To {
		dst = append(append(dst, " TO "...), unitKeywords[t.To]...)
	}
	return dst
}

var unitKeywords = [...]string{"YEAR", "MONTH", "DAY", "HOUR", "MINUTE", "SECOND"}
