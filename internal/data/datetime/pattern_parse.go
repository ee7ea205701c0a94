package datetime

import (
	"strings"
	"time"
)

// ParseTimestamp reads an instant. Text that names no zone is in the given one, and missing fields are 1970-01-01's.
func (p *Pattern) ParseTimestamp(s string, zone *time.Location) (int64, bool) {
	var found parsed
	local, ok := p.parse(s, &found)
	if found.has(fieldOffset) {
		return local - int64(found.values[fieldOffset])*Second, ok
	}
	if found.zone != nil {
		zone = found.zone
	}
	return ToInstant(local, zone), ok
}

// ParseLocal reads a local time, and drops any zone.
func (p *Pattern) ParseLocal(s string) (int64, bool) { return p.parse(s, &parsed{}) }

// ParseDate reads a date, and drops any time and zone.
func (p *Pattern) ParseDate(s string) (int32, bool) {
	local, ok := p.ParseLocal(s)
	return int32(FloorDiv(local, Day)), ok
}

type field uint8

const (
	fieldEra field = iota
	fieldYear
	fieldMonth
	fieldDay
	fieldDayOfYear
	fieldHalfDay
	fieldHourOfHalfDay
	fieldHour
	fieldMinute
	fieldSecond
	fieldMicros
	fieldOffset // in seconds
	fieldCount
)

// parsed holds the fields that the text has given so far.
type parsed struct {
	values  [fieldCount]int
	present uint16
	zone    *time.Location
}

func (f *parsed) has(which field) bool { return f.present&(1<<which) != 0 }

// set reports false if the field already has another value.
func (f *parsed) set(which field, value int) bool {
	agrees := !f.has(which) || f.values[which] == value
	f.values[which], f.present = value, f.present|1<<which
	return agrees
}

func (f *parsed) or(which field, otherwise int) int {
	if f.has(which) {
		return f.values[which]
	}
	return otherwise
}

func (p *Pattern) parse(s string, found *parsed) (int64, bool) {
	in := cursor{text: s}
	if _, ok := parseSection(p.steps, &in, found); !ok || !in.done() {
		return 0, false
	}
	days, validDate := found.date()
	ofDay, validTime := found.timeOfDay()
	local, fits := Combine(days, ofDay)
	return local, validDate && validTime && fits
}

// parseSection runs steps up to the bracket that closes them, and returns that bracket's place.
func parseSection(steps []step, in *cursor, found *parsed) (end int, ok bool) {
	ok = true
	for ; end < len(steps) && steps[end].letter != ']'; end++ {
		if steps[end].letter != '[' {
			ok = ok && steps[end].parse(in, found)
			continue
		}
		start, before := in.at, *found
		length, matched := parseSection(steps[end+1:], in, found)
		if end += length + 1; !matched {
			in.at, *found = start, before
		}
	}
	return end, ok
}

// digits returns the fewest and most digits of a step, or zeros if it is not a number.
func (s *step) digits() (fewest, most int) {
	const unbounded = 18
	switch {
	case s.letter == 0 || strings.IndexByte("yMLdDhKkHms", s.letter) < 0:
		return 0, 0
	case s.letter == 'D' && s.count > 1:
		return s.count, 3
	case s.count == 2:
		return 2, 2
	case s.letter == 'y' && s.count > 3, s.count == 1:
		return s.count, unbounded
	case s.letter == 'y':
		return 3, unbounded
	default:
		return 0, 0
	}
}

// reserveDigits lets yyyyMMdd work: the year leaves four digits.
func (p *Pattern) reserveDigits() {
	reserved := 0
	for i := len(p.steps) - 1; i >= 0; i-- {
		p.steps[i].reserved = reserved
		if fewest, most := p.steps[i].digits(); fewest > 0 && fewest == most {
			reserved += fewest
		} else {
			reserved = 0
		}
	}
}

func (s *step) parse(in *cursor, found *parsed) bool {
	switch s.letter {
	case 0:
		return len(s.text) == 1 && in.take(s.text[0]) || in.takeWord(s.text)
	case 'y':
		return s.parseYear(in, found)
	case 'S':
		value, digits := in.number(s.count)
		return digits > 0 && found.set(fieldMicros, int(int64(value)*powersOfTen[9-digits]/1000))
	case 'a':
		half := in.takeName(halfDays, 4)
		return half >= 0 && found.set(fieldHalfDay, half)
	case 'G':
		era := in.takeName(eras(s.count), 4)
		return era >= 0 && found.set(fieldEra, era)
	case 'V', 'z':
		found.zone = in.takeZone(s.letter == 'z')
		return found.zone != nil
	case 'O', 'X', 'x', 'Z':
		offset, ok := in.takeOffset(s.offsetForm())
		return ok && found.set(fieldOffset, int(offset/Second))
	case 'M', 'L':
		if s.count > 2 {
			month := in.takeName(MonthNames, s.count)
			return month >= 0 && found.set(fieldMonth, month+1)
		}
	}
	value, _, ok := s.parseNumber(in)
	return ok && found.setNumber(s.letter, value)
}

func (s *step) parseNumber(in *cursor) (value, digits int, ok bool) {
	fewest, most := s.digits()
	if fewest != most {
		most = max(fewest, min(most, in.digitsAhead()-s.reserved))
	}
	value, digits = in.number(most)
	return value, digits, digits >= fewest
}

func (s *step) parseYear(in *cursor, found *parsed) bool {
	plus := s.count > 3 && in.take('+')
	negative := !plus && s.count != 2 && in.take('-')
	year, digits, ok := s.parseNumber(in)
	switch {
	case s.count == 2:
		year += 2000
	case negative:
		year, ok = -year, ok && year != 0
	case s.count > 3:
		ok = ok && plus == (digits > s.count)
	}
	return ok && found.set(fieldYear, year)
}

func (f *parsed) setNumber(letter byte, value int) bool {
	switch letter {
	case 'd':
		return f.set(fieldDay, value)
	case 'D':
		return f.set(fieldDayOfYear, value)
	case 'H':
		return value < 24 && f.set(fieldHour, value)
	case 'k':
		return value >= 1 && value <= 24 && f.set(fieldHour, value%24)
	case 'K':
		return value < 12 && f.set(fieldHourOfHalfDay, value)
	case 'h':
		return value >= 1 && value <= 12 && f.set(fieldHourOfHalfDay, value%12)
	case 'm':
		return value < 60 && f.set(fieldMinute, value)
	case 's':
		return value < 60 && f.set(fieldSecond, value)
	default:
		return f.set(fieldMonth, value)
	}
}

func (f *parsed) date() (int64, bool) {
	year := f.or(fieldYear, 1970)
	if f.or(fieldEra, 1) == 0 {
		year = 1 - year
	}
	if !f.has(fieldDayOfYear) {
		days, ok := MakeDate(year, f.or(fieldMonth, 1), f.or(fieldDay, 1))
		return int64(days), ok
	}
	first, ok := MakeDate(year, 1, 1)
	days := int64(first) + int64(min(f.values[fieldDayOfYear], 400)) - 1
	actualYear, month, day := Civil(days)
	return days, ok && actualYear == year && f.set(fieldMonth, month) && f.set(fieldDay, day)
}

func (f *parsed) timeOfDay() (int64, bool) {
	hour := f.or(fieldHour, 12*f.values[fieldHalfDay]+f.values[fieldHourOfHalfDay])
	seconds := hour*3600 + f.values[fieldMinute]*60 + f.values[fieldSecond]
	return int64(seconds)*Second + int64(f.values[fieldMicros]),
		f.set(fieldHalfDay, hour/12) && f.set(fieldHourOfHalfDay, hour%12)
}

// takeName returns the place in names of the one that comes next, or -1.
func (c *cursor) takeName(names []string, letters int) int {
	for i, name := range names {
		if c.takeWord(shorten(name, letters)) {
			return i
		}
	}
	return -1
}

// takeZone takes the longest zone id that comes next, or else a zone's name.
func (c *cursor) takeZone(byName bool) *time.Location {
	rest := c.rest()
	length := strings.IndexFunc(rest, func(r rune) bool {
		return r > 'z' || !isLetter(byte(r)) && !strings.ContainsRune("0123456789/_+-:", r)
	})
	if length < 0 {
		length = len(rest)
	}
	for _, named := range namedZones {
		if byName && (c.takeWord(named.long) || length == len(named.short) && c.takeWord(named.short)) {
			return findZone(named.region)
		}
	}
	for length = min(length, 40); length > 0; length-- {
		if zone := findZone(rest[:length]); zone != nil {
			c.at += length
			return zone
		}
	}
	return nil
}

func (c *cursor) takeOffset(letter byte, count int) (int64, bool) {
	if letter == 'X' && c.takeWord("Z") {
		return 0, true
	}
	if letter == 'O' && !c.takeWord("GMT") {
		return 0, false
	}
	negative := c.take('-')
	if !negative && !c.take('+') {
		return 0, letter == 'O'
	}
	hours, digits := c.number(2)
	colons := letter == 'O' || count == 3 || count == 5
	minutes, hasMinutes := c.takeOffsetPart(colons)
	seconds := 0
	if hasMinutes && (count > 3 || letter == 'O') {
		seconds, _ = c.takeOffsetPart(colons)
	}
	offset, ok := makeOffset(negative, hours, minutes, seconds)
	return offset, ok && (digits == 2 || digits == 1 && letter == 'O' && count == 1) && (hasMinutes || count == 1)
}

func (c *cursor) takeOffsetPart(colon bool) (int, bool) {
	start := c.at
	if !colon || c.take(':') {
		if value, digits := c.number(2); digits == 2 {
			return value, true
		}
	}
	c.at = start
	return 0, false
}
