package datetime

import "strconv"

// AppendDate writes yyyy-MM-dd.
func AppendDate(dst []byte, days int32) []byte {
	year, month, day := Civil(int64(days))
	return appendPair(append(appendPair(append(appendYear(dst, year, 4), '-'), month), '-'), day)
}

// AppendLocal writes a local time as CAST(x AS STRING) does: yyyy-MM-dd HH:mm:ss and any fraction that is not zero.
func AppendLocal(dst []byte, local int64) []byte {
	dst = append(AppendDate(dst, int32(FloorDiv(local, Day))), ' ')
	ofDay := FloorMod(local, Day)
	seconds := int(ofDay / Second)
	dst = appendPair(append(appendPair(append(appendPair(dst, seconds/3600), ':'), seconds/60%60), ':'), seconds%60)
	return appendFraction(dst, ofDay%Second)
}

// appendYear writes a plus sign before a year that outgrows four or more digits, as ISO 8601 asks.
func appendYear(dst []byte, year, width int) []byte {
	if year < 0 {
		dst, year = append(dst, '-'), -year
	} else if width >= 4 && int64(year) >= powersOfTen[width] {
		dst = append(dst, '+')
	}
	if width == 4 && year < 10000 {
		return appendPair(appendPair(dst, year/100), year%100)
	}
	return appendPadded(dst, int64(year), width)
}

func appendPair(dst []byte, value int) []byte {
	return append(dst, byte('0'+value/10), byte('0'+value%10))
}

func appendPadded(dst []byte, value int64, width int) []byte {
	if width == 2 && value < 100 {
		return appendPair(dst, int(value))
	}
	for ; width > 1 && value < powersOfTen[width-1]; width-- {
		dst = append(dst, '0')
	}
	return strconv.AppendInt(dst, value, 10)
}

func appendFraction(dst []byte, micros int64) []byte {
	if micros == 0 {
		return dst
	}
	dst = appendPadded(append(dst, '.'), micros, 6)
	for dst[len(dst)-1] == '0' {
		dst = dst[:len(dst)-1]
	}
	return dst
}
