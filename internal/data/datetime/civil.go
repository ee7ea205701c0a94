// Package datetime is Spark's calendar: dates as days and timestamps as microseconds since 1970, in the proleptic
// Gregorian calendar, with zones, intervals and their text. A "local" value is microseconds on a wall clock.
package datetime

import "math"

// Microseconds in each unit of time.
const (
	Milli  int64 = 1000
	Second       = 1000 * Milli
	Minute       = 60 * Second
	Hour         = 60 * Minute
	Day          = 24 * Hour
)

// FloorDiv divides by a positive number and rounds down.
func FloorDiv(a, b int64) int64 { return a/b + (a%b)>>63 }

// FloorMod is the remainder of FloorDiv, which is never negative.
func FloorMod(a, b int64) int64 {
	r := a % b
	return r + b&(r>>63)
}

// The calendar repeats every 400 years. Years are counted from March, so that a leap day is a year's last.
const (
	daysPerEra     = 146097
	marchZeroToDay = 719468 // days from 0000-03-01 to 1970-01-01
)

// Days returns the days since 1970 of a valid date.
func Days(year, month, day int) int64 {
	y, m := int64(year), int64(month-3)
	if m < 0 {
		y, m = y-1, m+12
	}
	return 365*y + y>>2 - FloorDiv(y, 100) + FloorDiv(y, 400) + (153*m+2)/5 + int64(day-1) - marchZeroToDay
}

// Civil is the inverse of Days.
func Civil(days int64) (year, month, day int) {
	era := FloorDiv(days+marchZeroToDay, daysPerEra)
	ofEra := uint32(days + marchZeroToDay - era*daysPerEra)
	y := (ofEra - ofEra/1460 + ofEra/36524 - ofEra/146096) / 365
	ofYear := ofEra - (365*y + y/4 - y/100)
	m := (5*ofYear + 2) / 153
	year, month, day = int(era*400)+int(y), int(m)+3, int(ofYear-(153*m+2)/5)+1
	if month > 12 {
		year, month = year+1, month-12
	}
	return year, month, day
}

// DaysInMonth returns the length of a month.
func DaysInMonth(year, month int) int {
	if month != 2 {
		return 30 + (month+month>>3)&1
	}
	if year%4 == 0 && (year%100 != 0 || year%400 == 0) {
		return 29
	}
	return 28
}

// MakeDate returns the days of a date, unless there is no such date or a DATE cannot hold it.
func MakeDate(year, month, day int) (int32, bool) {
	if month < 1 || month > 12 || day < 1 || day > DaysInMonth(year, month) || year != int(int32(year)) {
		return 0, false
	}
	days := Days(year, month, day)
	return int32(days), days == int64(int32(days))
}

// Combine returns the local time that is ofDay microseconds into a day, unless a TIMESTAMP cannot hold it.
func Combine(days, ofDay int64) (int64, bool) {
	const limit = math.MaxInt64 / Day
	if days < 0 { // the earliest day starts before the range does
		days, ofDay = days+1, ofDay-Day
	}
	start := days * Day
	local := start + ofDay
	return local, -limit <= days && days <= limit && (local > start) == (ofDay > 0)
}

// AddMonths moves a date by whole months, to the month's last day if it is too short.
func AddMonths(days, months int64) int64 {
	year, month, day := Civil(days)
	total := int64(year)*12 + int64(month-1) + months
	year, month = int(FloorDiv(total, 12)), int(FloorMod(total, 12))+1
	return Days(year, month, min(day, DaysInMonth(year, month)))
}

// Weekday counts from Monday, which is 0.
func Weekday(days int64) int { return int(FloorMod(days+3, 7)) }

// DayOfYear counts from 1.
func DayOfYear(days int64) int {
	year, _, _ := Civil(days)
	return int(days-Days(year, 1, 1)) + 1
}

// ISOWeek returns the week of a date, and the year that holds that week's Thursday.
func ISOWeek(days int64) (year, week int) {
	thursday := days + int64(3-Weekday(days))
	year, _, _ = Civil(thursday)
	return year, int(thursday-Days(year, 1, 1))/7 + 1
}

// The English names, from January and from Monday. Their short forms are the first three letters.
var (
	MonthNames = []string{"January", "February", "March", "April", "May", "June", "July", "August", "September",
		"October", "November", "December"}
	DayNames = []string{"Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"}
)
