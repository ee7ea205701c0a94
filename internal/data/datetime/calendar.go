package datetime

import (
	"strconv"

	"github.com/apache/arrow/go/v17/arrow/decimal128"
)

// Calendar is a value of Spark's plain INTERVAL type, whose three parts do not convert into one another.
type Calendar struct {
	Months, Days int32
	Micros       int64
}

// CalendarOf reads the sixteen bytes in which a vector holds a Calendar.
func CalendarOf(slot decimal128.Num) Calendar {
	return Calendar{int32(slot.LowBits()), int32(slot.LowBits() >> 32), slot.HighBits()}
}

// Slot is the inverse of CalendarOf.
func (c Calendar) Slot() decimal128.Num {
	return decimal128.New(c.Micros, uint64(uint32(c.Months))|uint64(c.Days)<<32)
}

// ParseCalendar reads what ParseSpan does, but keeps weeks and days apart from smaller units.
func ParseCalendar(s string) (Calendar, bool) {
	span, ok := ParseSpan(s)
	return Calendar{span.Months, int32(span.OfDays / Day), span.Micros - span.OfDays}, ok
}

// Append writes c as in "1 years 2 months 3 days 4 hours 5 minutes 6.5 seconds".
func (c Calendar) Append(dst []byte) []byte {
	start := len(dst)
	for i, n := range [...]int64{int64(c.Months / 12), int64(c.Months % 12), int64(c.Days), c.Micros / Hour, c.Micros % Hour / Minute} {
		if n != 0 {
			dst = append(strconv.AppendInt(dst, n, 10), [...]string{" years ", " months ", " days ", " hours ", " minutes "}[i]...)
		}
	}
	rest := c.Micros % Minute
	if rest == 0 && len(dst) > start {
		return dst[:len(dst)-1]
	} else if rest < 0 {
		dst, rest = append(dst, '-'), -rest
	}
	return append(appendFraction(strconv.AppendInt(dst, rest/Second, 10), rest%Second), " seconds"...)
}
