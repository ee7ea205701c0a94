package datetime

import (
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // zones work on machines that have no zone files

	"github.com/mbatch-engine/mbatch/internal/fault"
)

// Offset returns how far a zone's clocks are ahead of UTC at an instant, in microseconds.
func Offset(instant int64, zone *time.Location) int64 {
	if zone == time.UTC {
		return 0
	}
	return lookUpOffset(instant, zone)
}

func lookUpOffset(instant int64, zone *time.Location) int64 {
	_, seconds := time.Unix(FloorDiv(instant, Second), 0).In(zone).Zone()
	return int64(seconds) * Second
}

// ToLocal returns what a zone's clocks show at an instant.
func ToLocal(instant int64, zone *time.Location) int64 { return instant + Offset(instant, zone) }

// ToInstant returns when a zone's clocks show local. As in Java, a time that comes twice is the earlier one,
// and a time in a gap moves on by the gap's length.
func ToInstant(local int64, zone *time.Location) int64 {
	if zone == time.UTC {
		return local
	}
	return resolveLocal(local, zone)
}

func resolveLocal(local int64, zone *time.Location) int64 {
	before := lookUpOffset(local-Day, zone)
	after := lookUpOffset(local-before, zone)
	if after != before && lookUpOffset(local-after, zone) == after {
		return local - after
	}
	return local - before
}

// ToInstantNear is ToInstant, but of a time that comes twice it takes the one with the same offset as near.
func ToInstantNear(local, near int64, zone *time.Location) int64 {
	if offset := Offset(near, zone); Offset(local-offset, zone) == offset {
		return local - offset
	}
	return ToInstant(local, zone)
}

// shortZones are the three-letter ids that Java keeps for old programs.
var shortZones = map[string]string{
	"ACT": "Australia/Darwin", "AET": "Australia/Sydney", "AGT": "America/Argentina/Buenos_Aires",
	"ART": "Africa/Cairo", "AST": "America/Anchorage", "BET": "America/Sao_Paulo", "BST": "Asia/Dhaka",
	"CAT": "Africa/Harare", "CNT": "America/St_Johns", "CST": "America/Chicago", "CTT": "Asia/Shanghai",
	"ECT": "Europe/Paris", //nolint:misspell // European Central Time
	"EAT": "Africa/Addis_Ababa", "IET": "America/Indiana/Indianapolis", "IST": "Asia/Kolkata",
	"JST": "Asia/Tokyo", "MIT": "Pacific/Apia", "NET": "Asia/Yerevan", "NST": "Pacific/Auckland", "PLT": "Asia/Karachi",
	"PNT": "America/Phoenix", "PRT": "America/Puerto_Rico", "PST": "America/Los_Angeles", "SST": "Pacific/Guadalcanal",
	"VST": "Asia/Ho_Chi_Minh", "EST": "-05:00", "MST": "-07:00", "HST": "-10:00",
}

var loaded = struct {
	sync.RWMutex
	zones map[string]*time.Location
}{zones: map[string]*time.Location{"UTC": time.UTC, "Z": time.UTC, "Etc/UTC": time.UTC}}

// mostZonesKept bounds the cache, which data can fill with offsets.
const mostZonesKept = 4096

// LoadZone returns the zone of a region id such as Europe/Paris, or of an offset such as +05:30 or UTC-8.
func LoadZone(id string) (*time.Location, error) {
	if zone := findZone(id); zone != nil {
		return zone, nil
	}
	return nil, fault.Data("INVALID_TIMEZONE", "%.80q is not a time zone", id).
		WithHint("Give a region such as 'America/Los_Angeles', or an offset from -18:00 to +18:00.")
}

func findZone(id string) *time.Location {
	loaded.RLock()
	zone := loaded.zones[id]
	loaded.RUnlock()
	if zone != nil {
		return zone
	}
	id = strings.Clone(id)
	if zone = readZone(id); zone != nil {
		loaded.Lock()
		if len(loaded.zones) < mostZonesKept {
			loaded.zones[id] = zone
		}
		loaded.Unlock()
	}
	return zone
}

func readZone(id string) *time.Location {
	if full, ok := shortZones[id]; ok {
		id = full
	}
	for _, prefix := range []string{"", "UTC", "GMT", "UT"} {
		rest, ok := strings.CutPrefix(id, prefix)
		if !ok || id == "" {
			continue
		}
		if offset, ok := parseOffset(rest); ok || rest == "" {
			name := prefix
			if offset != 0 {
				name = string(appendOffset([]byte(prefix), offset, 5))
			}
			if name == "" || name == "UTC" {
				return time.UTC
			}
			return time.FixedZone(name, int(offset/Second))
		}
	}
	if id == "" || id == "Local" || id[0] < 'A' || id[0] > 'Z' || len(id) > 64 || strings.Contains(id, "//") {
		return nil
	}
	zone, _ := time.LoadLocation(id)
	return zone
}

// parseOffset reads a sign and then h, hh, hhmm, hhmmss, h[h]:m[m] or h[h]:mm:ss.
func parseOffset(s string) (int64, bool) {
	in := cursor{text: s}
	negative := in.take('-')
	if !negative && !in.take('+') {
		return 0, false
	}
	hours, digits := in.number(6)
	minutes, seconds, ok := 0, 0, true
	switch digits {
	case 1, 2:
		if in.take(':') {
			minutes, digits = in.number(2)
			ok = digits > 0
			if digits == 2 && in.take(':') {
				seconds, digits = in.number(2)
				ok = digits == 2
			}
		}
	case 4:
		hours, minutes = hours/100, hours%100
	case 6:
		hours, minutes, seconds = hours/10000, hours/100%100, hours%100
	default:
		return 0, false
	}
	offset, valid := makeOffset(negative, hours, minutes, seconds)
	return offset, ok && valid && in.done()
}

func makeOffset(negative bool, hours, minutes, seconds int) (int64, bool) {
	offset := int64(hours)*Hour + int64(minutes)*Minute + int64(seconds)*Second
	ok := minutes < 60 && seconds < 60 && offset <= 18*Hour
	if negative {
		offset = -offset
	}
	return offset, ok
}

// appendOffset writes the forms of the pattern letter x: +01[30], +0130, +01:30, +0130[15] and +01:30[:15].
func appendOffset(dst []byte, offset int64, letters int) []byte {
	sign := byte('+')
	if offset < 0 {
		sign, offset = '-', -offset
	}
	dst = appendPadded(append(dst, sign), offset/Hour, 2)
	minutes, seconds := offset/Minute%60, offset/Second%60
	if letters == 1 && minutes == 0 {
		return dst
	}
	separator := ""
	if letters == 3 || letters == 5 {
		separator = ":"
	}
	dst = appendPadded(append(dst, separator...), minutes, 2)
	if letters > 3 && seconds != 0 {
		dst = appendPadded(append(dst, separator...), seconds, 2)
	}
	return dst
}
