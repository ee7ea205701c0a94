package datetime

import "time"

// ParseDate reads text as CAST(s AS DATE) does: [+-]yyyy[-m[-d]], and after a whole date anything behind a space or T.
func ParseDate(s string) (int32, bool) {
	in := cursor{text: Trim(s)}
	days, whole, ok := in.date(7)
	return days, ok && (in.done() || whole && (in.take(' ') || in.take('T')))
}

// ParseTimestamp reads text as CAST(s AS TIMESTAMP) does. Text that names no zone is in the given one.
func ParseTimestamp(s string, zone *time.Location) (int64, bool) {
	local, zoneID, ok := parseISO(s)
	hasDate := true
	if !ok {
		if local, zoneID, hasDate, ok = parseLenient(s); !ok {
			return 0, false
		}
	}
	if zoneID == "Z" {
		zone = time.UTC
	} else if zoneID != "" {
		if offset, ok := parseOffset(zoneID); ok && hasDate {
			return local - offset, true
		}
		if zone = findZone(zoneID); zone == nil {
			return 0, false
		}
	}
	if !hasDate {
		local += FloorDiv(ToLocal(time.Now().UnixMicro(), zone), Day) * Day
	}
	return ToInstant(local, zone), true
}

// ParseTimestampNTZ reads text as CAST(s AS TIMESTAMP_NTZ) does, which drops a zone.
func ParseTimestampNTZ(s string) (int64, bool) {
	local, zoneID, ok := parseISO(s)
	hasDate := true
	if !ok {
		local, zoneID, hasDate, ok = parseLenient(s)
	}
	return local, ok && hasDate && (zoneID == "" || zoneID == "Z" || findZone(zoneID) != nil)
}

// NamesZone reports whether the text of a timestamp ends in a zone.
func NamesZone(s string) bool {
	_, zoneID, _, _ := parseLenient(s)
	return zoneID != ""
}

// parseISO is the fast path, for yyyy-MM-ddTHH:mm:ss[.fraction][zone] with a T or a space.
func parseISO(s string) (local int64, zoneID string, ok bool) {
	if len(s) < 19 || s[4] != '-' || s[7] != '-' || s[10] != 'T' && s[10] != ' ' || s[13] != ':' || s[16] != ':' {
		return 0, "", false
	}
	century, year, month, day := pair(s[0], s[1]), pair(s[2], s[3]), pair(s[5], s[6]), pair(s[8], s[9])
	hour, minute, second := pair(s[11], s[12]), pair(s[14], s[15]), pair(s[17], s[18])
	if century > 99 || year > 99 || month-1 > 11 || hour > 23 || minute > 59 || second > 59 {
		return 0, "", false
	}
	year += century * 100
	if day-1 > 27 && day-1 >= uint(DaysInMonth(int(year), int(month))) {
		return 0, "", false
	}
	local = Days(int(year), int(month), int(day))*Day + int64(hour*3600+minute*60+second)*Second
	at := 19
	if at < len(s) && s[at] == '.' {
		micros := int64(0)
		for at++; at < min(len(s), 26) && s[at]-'0' <= 9; at++ {
			micros = micros*10 + int64(s[at]-'0')
		}
		local += micros * powersOfTen[26-at]
		for at < len(s) && s[at]-'0' <= 9 {
			at++
		}
	}
	if zoneID = s[at:]; len(zoneID) > 1 || zoneID != "" && zoneID[0] != 'Z' {
		zoneID = Trim(zoneID)
	}
	return local, zoneID, true
}

// pair returns the number that two digits spell, or more than 99 if they are not digits.
func pair(tens, ones byte) uint {
	if tens-'0' > 9 || ones-'0' > 9 {
		return 100
	}
	return uint(tens-'0')*10 + uint(ones-'0')
}

// parseLenient reads a date, a time or both. Each may stop after any field, and a zone may follow the seconds.
func parseLenient(s string) (local int64, zoneID string, hasDate, ok bool) {
	in := cursor{text: Trim(s)}
	var days int32
	digits := in.digitsAhead()
	if hasDate = !in.take('T') && (digits == len(in.text) || in.text[digits] != ':'); hasDate {
		var whole bool
		if days, whole, ok = in.date(6); !ok || !in.done() && (!whole || !in.take(' ') && !in.take('T')) {
			return 0, "", false, false
		}
		if last := in.text[in.at-1]; last != ' ' && last != 'T' {
			local, ok = Combine(int64(days), 0)
			return local, "", true, ok
		}
	}
	ofDay, ok := in.timeOfDay()
	local, fits := Combine(int64(days), ofDay)
	return local, Trim(in.rest()), hasDate, ok && fits
}

func (c *cursor) date(yearDigits int) (days int32, whole, ok bool) {
	negative := c.takeSign()
	year, digits := c.number(yearDigits)
	if digits < 4 {
		return 0, false, false
	}
	if negative {
		year = -year
	}
	month, day := 1, 1
	if c.take('-') {
		month, _ = c.number(2)
		if whole = c.take('-'); whole {
			day, _ = c.number(2)
		}
	}
	days, ok = MakeDate(year, month, day)
	return days, whole, ok
}

func (c *cursor) timeOfDay() (micros int64, ok bool) {
	for _, field := range [...]struct{ unit, limit int64 }{{Hour, 24}, {Minute, 60}, {Second, 60}} {
		value, digits := c.number(3)
		if digits == 0 || digits == 3 || int64(value) >= field.limit {
			return 0, false
		}
		micros += int64(value) * field.unit
		if field.unit != Second && !c.take(':') {
			return micros, c.done()
		}
	}
	if c.take('.') {
		fraction, _ := c.fraction()
		micros += fraction
	}
	return micros, true
}
