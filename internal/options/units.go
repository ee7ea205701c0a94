package options

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"
)

var sizeUnits = map[string]float64{
	"": 1, "b": 1,
	"k": 1 << 10, "kb": 1 << 10, "kib": 1 << 10,
	"m": 1 << 20, "mb": 1 << 20, "mib": 1 << 20,
	"g": 1 << 30, "gb": 1 << 30, "gib": 1 << 30,
	"t": 1 << 40, "tb": 1 << 40, "tib": 1 << 40,
}

// ParseSize reads a positive number of bytes, such as 512MiB. As in Spark, MB and m also mean 2^20.
func ParseSize(text string) (int64, error) {
	number, unit := splitUnit(text)
	size := number * sizeUnits[unit]
	if !(size >= 1 && size < math.MaxInt64) {
		return 0, fmt.Errorf("'%s' is not a size such as 512MiB or 2GiB", text)
	}
	return int64(size), nil
}

var durationUnits = map[string]time.Duration{
	"microsecond": time.Microsecond, "millisecond": time.Millisecond, "ms": time.Millisecond,
	"second": time.Second, "sec": time.Second, "s": time.Second, "minute": time.Minute, "min": time.Minute,
	"hour": time.Hour, "h": time.Hour, "day": 24 * time.Hour, "d": 24 * time.Hour, "week": 7 * 24 * time.Hour,
}

// ParseDuration reads a duration that is not negative, as Go writes it (1m30s) or in words (10 seconds).
func ParseDuration(text string) (time.Duration, error) {
	if d, err := time.ParseDuration(text); err == nil && d >= 0 {
		return d, nil
	}
	number, unit := splitUnit(text)
	scale := max(durationUnits[unit], durationUnits[strings.TrimSuffix(unit, "s")])
	if d := number * float64(scale); scale > 0 && d >= 0 && d < math.MaxInt64 {
		return time.Duration(d), nil
	}
	return 0, fmt.Errorf("'%s' is not a duration such as 200ms, 5s or 10 minutes", text)
}

// splitUnit returns the leading number of text, or NaN, and the word after it in lower case.
func splitUnit(text string) (float64, string) {
	digits := strings.TrimRightFunc(text, unicode.IsLetter)
	number, err := strconv.ParseFloat(strings.TrimSpace(digits), 64)
	if err != nil {
		number = math.NaN()
	}
	return number, strings.ToLower(text[len(digits):])
}

// Size returns an option that is a number of bytes.
func (s *Set) Size(name string) int64 { return Parse(s, name, ParseSize) }

// Duration returns an option that is a length of time.
func (s *Set) Duration(name string) time.Duration { return Parse(s, name, ParseDuration) }

// SplitList returns the items of a list with commas, without blanks around them.
func SplitList(text string) []string {
	var items []string
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}
