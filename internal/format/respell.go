package format

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/mbatch-engine/mbatch/internal/data/datetime"
	"github.com/mbatch-engine/mbatch/internal/data/types"
)

const (
	weekday  = `(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?`
	ordinal  = `(\d\d?)(?:st|nd|rd|th|\.)?`
	timeTail = `(?:(?:T|,? +(?:at )?|:)(\d.*))?$`
)

// The spellings of dates. The last group of each is the time of day.
var (
	yearFirst      = regexp.MustCompile(`^([-+]\d{4,7}|\d{4})[-/.](\d\d?)[-/.](\d\d?)` + timeTail)
	compactDate    = regexp.MustCompile(`^([12]\d{3})(\d\d)(\d\d)(?:T(\d\d)(\d\d)(\d\d.*))?$`)
	yearLast       = regexp.MustCompile(`^(\d\d?)([-/.])(\d\d?)[-/.](\d{4})` + timeTail)
	dayThenName    = regexp.MustCompile(weekday + ordinal + `[-/ ]([a-z]{3,9})\.?,?[-/ ](\d{4})` + timeTail)
	nameThenDay    = regexp.MustCompile(weekday + `([a-z]{3,9})\.? +` + ordinal + `,? (\d{4})` + timeTail)
	twelveHourTime = regexp.MustCompile(`(?i)^(0?[1-9]|1[0-2])(:[\d:.]+)?[ \x{202f}]?([ap])\.?m\.?(.*)$`)
	fractionComma  = regexp.MustCompile(`^(\d\d?:\d\d:\d\d),(\d)`)
	zoneAtMinute   = regexp.MustCompile(`^(\d\d?:\d\d)( ?[-+A-Z].*)$`)
)

// isExcelSerial tells a day from 1927 to 2173, with any time, as a spreadsheet saves it from a cell not formatted as a date.
func isExcelSerial(s string) bool {
	return (len(s) == 5 || len(s) > 6 && (s[5] == '.' || s[5] == ',') && IsNumber(s[6:])) &&
		s[0] != '0' && strings.Trim(s[:5], "0123456789") == ""
}

const excelHint = "It seems to be an Excel serial date, which counts days. Format the column as dates and save it again, " +
	"or declare it as DOUBLE and use timestamp_seconds(round((n - 25569) * 86400)). " +
	"If it counts seconds since 1970, set 'timestampFormat' = 'epochSeconds'."

const dayOrMonth = "It is ambiguous: either the day or the month may come first."

// notTime reports text that is no date or timestamp, with the hint that respell gave.
func notTime(input []byte, t *types.Type, hint string) *RecordError {
	bad := Mismatch(input, t).WithHint(hint)
	bad.ambiguous = strings.HasPrefix(hint, dayOrMonth)
	return bad
}

// longestDate spares the patterns text that cannot be a date.
const longestDate = 100

// respell rewrites a date, with any time after it, as Spark's cast reads it. The result is "" unless the text
// can mean only one thing. The hint, for use if the result is no date, names option.
func (t *Text) respell(s, option string) (iso, hint string) {
	hint = fmt.Sprintf("Set '%s' to its pattern, such as 'dd/MM/yyyy'.", option)
	if t.Strict || len(s) > longestDate {
		return "", hint
	}
	if m := yearFirst.FindStringSubmatch(s); m != nil {
		return isoText(m[1], m[2], m[3], m[4]), hint
	}
	if m := compactDate.FindStringSubmatch(s); m != nil {
		return isoText(m[1], m[2], m[3], strings.Trim(strings.Join(m[4:], ":"), ":")), hint
	}
	if m := dayThenName.FindStringSubmatch(s); m != nil {
		return isoText(m[3], monthNumber(m[2]), m[1], m[4]), hint
	}
	if m := nameThenDay.FindStringSubmatch(s); m != nil {
		return isoText(m[3], monthNumber(m[1]), m[2], m[4]), hint
	}
	if m := yearLast.FindStringSubmatch(s); m != nil {
		first, _ := strconv.Atoi(m[1])
		second, _ := strconv.Atoi(m[3])
		switch mark := m[2]; {
		case first > 12 || first == second || mark == ".": // where dots are used, the day comes first
			return isoText(m[4], m[3], m[1], m[5]), hint
		case second > 12:
			return isoText(m[4], m[1], m[3], m[5]), hint
		default:
			clock := [...]string{"", " H:mm", " H:mm:ss"}[min(2, strings.Count(m[5], ":"))]
			return "", fmt.Sprintf("%s Set '%s' to 'd%[3]sM%[3]syyyy%[4]s' or to 'M%[3]sd%[3]syyyy%[4]s'.",
				dayOrMonth, option, mark, clock)
		}
	}
	if IsNumber(s) && len(s) == len("2024") {
		return s, hint
	}
	if isExcelSerial(s) {
		hint = excelHint
	} else if IsNumber(s) && option == "timestampFormat" {
		hint = "If it counts from 1970, set 'timestampFormat' to 'epochSeconds', 'epochMillis' or 'epochMicros'."
	}
	return "", hint
}

// monthNumber returns "0" for a word that starts no month's name.
func monthNumber(word string) string {
	return strconv.Itoa(1 + slices.IndexFunc(datetime.MonthNames, func(name string) bool {
		return len(word) <= len(name) && strings.EqualFold(name[:len(word)], word)
	}))
}

func isoText(year, month, day, clock string) string {
	date := year + "-" + month + "-" + day
	if clock == "" {
		return date
	}
	if m := twelveHourTime.FindStringSubmatch(clock); m != nil {
		hour, _ := strconv.Atoi(m[1])
		if hour %= 12; strings.EqualFold(m[3], "p") {
			hour += 12
		}
		clock = strconv.Itoa(hour) + m[2] + m[4]
	}
	clock = fractionComma.ReplaceAllString(clock, "$1.$2")
	return date + " " + zoneAtMinute.ReplaceAllString(clock, "$1:00$2")
}
