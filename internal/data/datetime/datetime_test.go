package datetime

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/mbatch-engine/mbatch/internal/data/types"
)

func mustZone(t *testing.T, id string) *time.Location {
	t.Helper()
	zone, err := LoadZone(id)
	if err != nil {
		t.Fatal(err)
	}
	return zone
}

func TestCalendarMatchesTheStandardLibrary(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 50000 {
		days := int64(int32(r.Uint32()) >> r.IntN(20))
		want := time.Unix(days*86400, 0).UTC()
		year, month, day := Civil(days)
		weekYear, week := ISOWeek(days)
		wantWeekYear, wantWeek := want.ISOWeek()
		if year != want.Year() || month != int(want.Month()) || day != want.Day() || Days(year, month, day) != days ||
			(Weekday(days)+1)%7 != int(want.Weekday()) || DayOfYear(days) != want.YearDay() ||
			weekYear != wantWeekYear || week != wantWeek ||
			DaysInMonth(year, month) != time.Date(year, want.Month()+1, 0, 0, 0, 0, 0, time.UTC).Day() {
			t.Fatalf("day %d is not %v", days, want)
		}
		if back, ok := ParseDate(string(AppendDate(nil, int32(days)))); !ok || int64(back) != days {
			t.Fatalf("%s reads back as %d", AppendDate(nil, int32(days)), back)
		}
	}
}

func TestTimestampsReadBack(t *testing.T) {
	pattern, _ := CompileParse("dd MMMM yyyy hh:mm:ss.SSSSSS a XXXXX")
	zone, r := mustZone(t, "Australia/Lord_Howe"), rand.New(rand.NewPCG(3, 4))
	samples := []int64{math.MinInt64, math.MaxInt64, 0, -1}
	for range 20000 {
		samples = append(samples, int64(r.Uint64())>>r.IntN(20))
	}
	for _, at := range samples {
		if back, ok := ParseTimestampNTZ(string(AppendLocal(nil, at))); !ok || back != at {
			t.Fatalf("%s reads back as %d, not %d", AppendLocal(nil, at), back, at)
		}
		at /= 2
		spelled := string(pattern.Append(nil, at, zone))
		if back, ok := pattern.ParseTimestamp(spelled, time.UTC); !ok || back != at {
			t.Fatalf("%s reads back as %d, not %d", spelled, back, at)
		}
	}
}

func TestGapsAndOverlaps(t *testing.T) {
	for _, c := range []struct{ zone, local, want string }{
		{"America/Los_Angeles", "2024-03-10 02:30:00", "2024-03-10 10:30:00"},
		{"America/Los_Angeles", "2024-03-10 03:00:00", "2024-03-10 10:00:00"},
		{"America/Los_Angeles", "2024-11-03 01:30:00", "2024-11-03 08:30:00"},
		{"America/Los_Angeles", "2024-11-03 02:00:00", "2024-11-03 10:00:00"},
		{"Europe/Berlin", "2024-10-27 02:30:00", "2024-10-27 00:30:00"},
		{"Pacific/Apia", "2011-12-30 12:00:00", "2011-12-30 22:00:00"},
		{"UTC-8", "2024-07-01", "2024-07-01 08:00:00"},
	} {
		at, _ := ParseTimestamp(c.local, mustZone(t, c.zone))
		if got := string(AppendLocal(nil, at)); got != c.want {
			t.Errorf("%s in %s is %s UTC, want %s", c.local, c.zone, got, c.want)
		}
	}
	for _, id := range []string{"", "Local", "../etc/passwd", "+19", "UTC+", "Mars/Olympus", "America"} {
		if _, err := LoadZone(id); err == nil {
			t.Errorf("%q is taken as a zone", id)
		}
	}
}

func TestParseDuration(t *testing.T) {
	for text, want := range map[string]int64{
		"10 seconds": 10 * Second, "1 DAY": Day, "500 microseconds": 500, "-3 seconds": -3 * Second,
		"interval 1 week - 1.5 second": 7*Day - 1500*Milli, " 0 hours ": 0,
	} {
		if got, err := ParseDuration(text); err != nil || got != want {
			t.Errorf("%q: got %d, %v; want %d", text, got, err, want)
		}
	}
	for _, text := range []string{"", "10", "seconds", "10s", "1 month", "1.5 hours", "999999999999 days", "interval"} {
		if got, err := ParseDuration(text); err == nil {
			t.Errorf("%q is read as %d", text, got)
		}
	}
}

func TestIntervalsReadBack(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	for range 5000 {
		from, value := types.Day+types.Unit(r.IntN(4)), int64(r.Uint64())>>r.IntN(50)
		interval := types.Interval(from, types.Second)
		spelled := string(AppendInterval(nil, value, interval))
		if back, ok := ParseInterval(spelled, interval); !ok || back != value {
			t.Fatalf("%s reads back as %d, not %d", spelled, back, value)
		}
	}
}

// FuzzParse checks that the fast path agrees with the lenient reader, and that no text or pattern panics.
func FuzzParse(f *testing.F) {
	f.Add("2024-03-01T00:00:05.123Z", "yyyy-MM-dd'T'HH:mm:ss[.SSS]XXX")
	f.Add("2024-02-29 23:59:59.1234567 +01:00 ", "yyMMdd G z VV O")
	f.Add("INTERVAL '1 02:03:04' DAY TO SECOND", "h a")
	f.Fuzz(func(t *testing.T, text, pattern string) {
		want, wantZone, _, valid := parseLenient(text)
		if got, zone, ok := parseISO(text); ok && valid && (got != want || zone != wantZone) {
			t.Fatalf("%q is %d %q on the fast path, but %d %q", text, got, zone, want, wantZone)
		}
		ParseTimestamp(text, time.UTC)
		ParseDate(text)
		ParseSpan(text)
		ParseInterval(text, types.DayTime)
		if p, err := CompileParse(pattern); err == nil {
			p.ParseTimestamp(text, time.UTC)
			p.Append(nil, want, time.UTC)
		}
	})
}

func BenchmarkParseTimestamp(b *testing.B) {
	for b.Loop() {
		ParseTimestamp("2024-03-01T00:00:05.123Z", time.UTC)
	}
}
