package format

import (
	"strings"
	"time"

	"github.com/mbatch-engine/mbatch/internal/data/datetime"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/options"
)

// Times is how the text formats write dates and timestamps.
type Times struct {
	zone                 *time.Location // nil for the session's
	timestamp, ntz, date *datetime.Pattern
	epochUnit            int64
}

// The default ways to write times.
var (
	// Millis is Spark's default, which drops microseconds.
	Millis = isoTimes("SSS")
	Micros = isoTimes("SSSSSS")
)

func isoTimes(fraction string) Times {
	compile := func(pattern string) *datetime.Pattern {
		compiled, err := datetime.CompileFormat(pattern)
		if err != nil {
			panic(err)
		}
		return compiled
	}
	local := "yyyy-MM-dd'T'HH:mm:ss." + fraction
	return Times{timestamp: compile(local + "XXX"), ntz: compile(local), date: compile("yyyy-MM-dd")}
}

// ReadTimes reads the options that change how times are written.
func ReadTimes(set *options.Set, defaults Times) Times {
	t := Times{
		zone:      options.Parse(set, "timeZone", datetime.LoadZone),
		ntz:       options.ParseOr(set, "timestampNTZFormat", defaults.ntz, datetime.CompileFormat),
		date:      options.ParseOr(set, "dateFormat", defaults.date, datetime.CompileFormat),
		epochUnit: epochUnits[strings.ToLower(set.String("timestampFormat"))],
	}
	if t.epochUnit == 0 {
		t.timestamp = options.ParseOr(set, "timestampFormat", defaults.timestamp, datetime.CompileFormat)
	}
	return t
}

// Epoch returns row i of v as a number, if it is a timestamp and those are written so.
func (t *Times) Epoch(v *vec.Vector, i int) (int64, bool) {
	if t.epochUnit == 0 || v.Type.Kind != types.KindTimestamp {
		return 0, false
	}
	return datetime.FloorDiv(vec.Values[int64](v)[i], t.epochUnit), true
}

// Append writes row i of a date or timestamp vector that Epoch does not take.
func (t *Times) Append(dst []byte, v *vec.Vector, i int, zone *time.Location) []byte {
	switch {
	case v.Type.Kind == types.KindDate:
		return t.date.AppendDate(dst, vec.Values[int32](v)[i])
	case v.Type.Kind == types.KindTimestampNTZ:
		return t.ntz.Append(dst, vec.Values[int64](v)[i], time.UTC)
	case t.zone != nil:
		zone = t.zone
	}
	return t.timestamp.Append(dst, vec.Values[int64](v)[i], zone)
}
