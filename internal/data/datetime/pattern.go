package datetime

import (
	"strings"
	"time"

	"github.com/mbatch-engine/mbatch/internal/fault"
)

// Pattern is a compiled datetime pattern of Spark, such as yyyy-MM-dd'T'HH:mm:ss[.SSS]XXX. Workers may share one.
type Pattern struct {
	steps               []step
	hasEra, hasFraction bool
}

// HasFraction reports whether the pattern shows anything finer than a second.
func (p *Pattern) HasFraction() bool { return p.hasFraction }

// step is a run of one pattern letter, literal text (letter 0), or the bracket of an optional section.
type step struct {
	letter   byte
	count    int
	text     string
	reserved int // digits that a number leaves for the fixed-width numbers right behind it
}

// mostLetters is how often each letter may repeat.
var mostLetters = map[byte]int{
	'G': 4, 'y': 6, 'M': 4, 'L': 4, 'd': 2, 'D': 3, 'Q': 4, 'q': 4, 'E': 4, 'F': 1, 'a': 1, 'h': 2, 'K': 2, 'k': 2,
	'H': 2, 'm': 2, 's': 2, 'S': 9, 'V': 2, 'z': 4, 'O': 4, 'X': 5, 'x': 5, 'Z': 5,
}

// CompileFormat compiles a pattern for Append.
func CompileFormat(pattern string) (*Pattern, error) { return compile(pattern, "") }

// CompileParse compiles a pattern for the Parse methods, which cannot use the letters E, F, Q and q.
func CompileParse(pattern string) (*Pattern, error) { return compile(pattern, "EFQq") }

func compile(pattern, refused string) (*Pattern, error) {
	p, depth := &Pattern{}, 0
	for rest := pattern; rest != ""; {
		next := step{letter: rest[0], count: 1}
		switch c := rest[0]; {
		case isLetter(c):
			next.count = len(rest) - len(strings.TrimLeft(rest, rest[:1]))
			if next.count > mostLetters[c] || strings.IndexByte(refused, c) >= 0 ||
				c == 'V' && next.count != 2 || c == 'O' && next.count%3 != 1 {
				return nil, badPattern(pattern, rest[:next.count])
			}
			p.hasEra, p.hasFraction = p.hasEra || c == 'G', p.hasFraction || c == 'S'
		case c == '\'':
			if next = quoted(rest); next.count == 0 {
				return nil, badPattern(pattern, "'")
			}
		case c == '[':
			depth++
		case c == ']' && depth > 0:
			depth--
		case strings.IndexByte("]{}#", c) >= 0:
			return nil, badPattern(pattern, rest[:1])
		default:
			next.letter, next.text = 0, strings.Clone(rest[:1])
		}
		if depth > deepestSection {
			return nil, badPattern(pattern, "[")
		}
		p.add(next)
		rest = rest[next.count:]
	}
	p.reserveDigits()
	return p, nil
}

const deepestSection = 32

func isLetter(c byte) bool { return (c|0x20)-'a' < 26 }

func (p *Pattern) add(next step) {
	if last := len(p.steps) - 1; next.letter == 0 && last >= 0 && p.steps[last].letter == 0 {
		p.steps[last].text += next.text
		return
	}
	p.steps = append(p.steps, next)
}

// quoted reads 'text', in which two quotes are one. Its count is its length, or 0 if it has no end.
func quoted(s string) step {
	for i := 1; i < len(s); i++ {
		switch {
		case s[i] != '\'':
		case i+1 < len(s) && s[i+1] == '\'':
			i++
		case i == 1:
			return step{count: 2, text: "'"}
		default:
			return step{count: i + 1, text: strings.Clone(strings.ReplaceAll(s[1:i], "''", "'"))}
		}
	}
	return step{}
}

// badPattern has Spark's two classes: one for what only its old parser took, and one for what none did.
func badPattern(pattern, part string) error {
	class, inQuotes := "INCONSISTENT_BEHAVIOR_CROSS_VERSION.DATETIME_PATTERN_RECOGNITION", false
	for i, c := range []byte(pattern) {
		inQuotes = inQuotes != (c == '\'')
		if inQuotes && i == len(pattern)-1 ||
			!inQuotes && isLetter(c) && strings.IndexByte("GyMdkHmsSEDFwWahKzZYuXL", c) < 0 {
			class = "INVALID_DATETIME_PATTERN"
		}
	}
	if strings.Contains("YWwuec", part[:1]) {
		class = "INCONSISTENT_BEHAVIOR_CROSS_VERSION.DATETIME_WEEK_BASED_PATTERN"
	}
	return fault.Script(class, "the datetime pattern %.100q cannot have %.20q", pattern, part).
		WithHint("Use letters as in yyyy-MM-dd HH:mm:ss.SSS XXX, and put other letters in single quotes.")
}

// Append writes an instant as it is in zone. For a local time or a date's midnight, give time.UTC.
func (p *Pattern) Append(dst []byte, instant int64, zone *time.Location) []byte {
	offset := Offset(instant, zone)
	return p.append(dst, instant, zone, offset, FloorDiv(instant+offset, Day), FloorMod(instant+offset, Day))
}

// AppendDate writes the start of a day, which may lie outside the range of timestamps.
func (p *Pattern) AppendDate(dst []byte, days int32) []byte {
	return p.append(dst, 0, time.UTC, 0, int64(days), 0)
}

func (p *Pattern) append(dst []byte, instant int64, zone *time.Location, offset, days, ofDay int64) []byte {
	year, month, day := Civil(days)
	hour := ofDay / Hour
	for i := range p.steps {
		s := &p.steps[i]
		switch s.letter {
		case 0:
			if len(s.text) == 1 {
				dst = append(dst, s.text[0])
			} else {
				dst = append(dst, s.text...)
			}
		case 'y':
			dst = p.appendYear(dst, year, s.count)
		case 'M', 'L':
			if s.count < 3 {
				dst = appendPadded(dst, int64(month), s.count)
			} else {
				dst = append(dst, shorten(MonthNames[month-1], s.count)...)
			}
		case 'd':
			dst = appendPadded(dst, int64(day), s.count)
		case 'H':
			dst = appendPadded(dst, hour, s.count)
		case 'm':
			dst = appendPadded(dst, ofDay/Minute%60, s.count)
		case 's':
			dst = appendPadded(dst, ofDay/Second%60, s.count)
		case 'S':
			dst = appendPadded(dst, ofDay%Second*1000/powersOfTen[9-s.count], s.count)
		case 'h':
			dst = appendPadded(dst, (hour+11)%12+1, s.count)
		case 'K':
			dst = appendPadded(dst, hour%12, s.count)
		case 'k':
			dst = appendPadded(dst, (hour+23)%24+1, s.count)
		case 'a':
			dst = append(dst, halfDays[hour/12]...)
		case 'D':
			dst = appendPadded(dst, int64(DayOfYear(days)), s.count)
		case 'E':
			dst = append(dst, shorten(DayNames[Weekday(days)], s.count)...)
		case 'F':
			dst = appendPadded(dst, int64((day-1)%7+1), 1)
		case 'Q', 'q':
			dst = appendQuarter(dst, (month-1)/3, s.count)
		case 'G':
			dst = append(dst, eras(s.count)[min(max(year, 0), 1)]...)
		case '[', ']':
		default:
			dst = s.appendZone(dst, instant, offset, zone)
		}
	}
	return dst
}

var (
	halfDays            = []string{"AM", "PM"}
	shortEras, longEras = []string{"BC", "AD"}, []string{"Before Christ", "Anno Domini"}
)

func eras(letters int) []string {
	if letters == 4 {
		return longEras
	}
	return shortEras
}

func shorten(name string, letters int) string {
	if letters < 4 {
		return name[:3]
	}
	return name
}

func (p *Pattern) appendYear(dst []byte, year, letters int) []byte {
	if p.hasEra && year < 1 {
		year = 1 - year
	}
	if letters == 2 {
		return appendPair(dst, max(year, -year)%100)
	}
	return appendYear(dst, year, letters)
}

func appendQuarter(dst []byte, quarter, letters int) []byte {
	switch letters {
	case 3:
		return append(dst, 'Q', byte('1'+quarter))
	case 4:
		return append(append(dst, [...]string{"1st", "2nd", "3rd", "4th"}[quarter]...), " quarter"...)
	default:
		return appendPadded(dst, int64(quarter+1), letters)
	}
}

// offsetForm restates the letter Z as the one of x, X and O that it stands for.
func (s *step) offsetForm() (letter byte, count int) {
	switch {
	case s.letter != 'Z':
		return s.letter, s.count
	case s.count < 4:
		return 'x', 2
	case s.count == 4:
		return 'O', 4
	default:
		return 'X', 5
	}
}

func (s *step) appendZone(dst []byte, instant, offset int64, zone *time.Location) []byte {
	switch letter, count := s.offsetForm(); {
	case letter == 'V':
		return append(dst, zone.String()...)
	case letter == 'z':
		return append(dst, zoneName(instant, zone, count == 4)...)
	case letter == 'O':
		return appendGMTOffset(dst, offset, count == 4)
	case letter == 'X' && offset == 0:
		return append(dst, 'Z')
	default:
		return appendOffset(dst, offset, count)
	}
}

func appendGMTOffset(dst []byte, offset int64, full bool) []byte {
	if dst = append(dst, "GMT"...); offset == 0 {
		return dst
	}
	hours := len(dst) + 1
	dst = appendOffset(dst, offset, 5)
	if !full && offset%Hour == 0 {
		dst = dst[:hours+2]
	}
	if !full && dst[hours] == '0' {
		dst = append(dst[:hours], dst[hours+1:]...)
	}
	return dst
}

// namedZones are the zone names in common use. Zone data has only abbreviations, which the offset tells apart.
var namedZones = []struct {
	short, long, region string
	minutes             int
}{
	{"UTC", "Coordinated Universal Time", "UTC", 0}, {"GMT", "Greenwich Mean Time", "GMT", 0},
	{"PST", "Pacific Standard Time", "America/Los_Angeles", -480},
	{"PDT", "Pacific Daylight Time", "America/Los_Angeles", -420},
	{"MST", "Mountain Standard Time", "America/Denver", -420}, {"MDT", "Mountain Daylight Time", "America/Denver", -360},
	{"CST", "Central Standard Time", "America/Chicago", -360}, {"CDT", "Central Daylight Time", "America/Chicago", -300},
	{"EST", "Eastern Standard Time", "America/New_York", -300},
	{"EDT", "Eastern Daylight Time", "America/New_York", -240},
	{"BST", "British Summer Time", "Europe/London", 60}, {"CET", "Central European Standard Time", "Europe/Paris", 60},
	{"CEST", "Central European Summer Time", "Europe/Paris", 120},
	{"EET", "Eastern European Standard Time", "Europe/Bucharest", 120},
	{"EEST", "Eastern European Summer Time", "Europe/Bucharest", 180},
	{"IST", "India Standard Time", "Asia/Kolkata", 330}, {"CST", "China Standard Time", "Asia/Shanghai", 480},
	{"JST", "Japan Standard Time", "Asia/Tokyo", 540}, {"KST", "Korean Standard Time", "Asia/Seoul", 540},
	{"AEST", "Australian Eastern Standard Time", "Australia/Sydney", 600},
	{"AEDT", "Australian Eastern Daylight Time", "Australia/Sydney", 660},
}

func zoneName(instant int64, zone *time.Location, long bool) string {
	short, seconds := time.UnixMicro(instant).In(zone).Zone()
	if short == "LMT" { // Java calls local mean time by the zone's standard name
		for _, month := range []time.Month{time.January, time.July} {
			if at := time.Date(2000, month, 1, 0, 0, 0, 0, zone); !at.IsDST() {
				short, seconds = at.Zone()
			}
		}
	}
	for _, named := range namedZones {
		if long && named.short == short && named.minutes*60 == seconds {
			return named.long
		}
	}
	return short
}
