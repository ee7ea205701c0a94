package source

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/mbatch-engine/mbatch/internal/data/datetime"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/format"
	"github.com/mbatch-engine/mbatch/internal/format/json"
)

// PostgreSQL counts the years before 1 backwards, as BC, where ISO 8601 has the year 0 and then negative ones.

var infinities = map[string]int64{"infinity": datetime.Infinity, "-infinity": datetime.MinusInfinity}

// farTimes is the json.Converter of dates and timestamps outside the years 1 to 9999.
type farTimes struct{ zone *time.Location }

func (f farTimes) Part(int) json.Converter { return f }

func (f farTimes) Convert(v *vec.Vector, value json.Value) (bool, *format.RecordError) {
	if !value.Quoted || v.Type.Kind != types.KindDate && !v.Type.IsTimestamp() {
		return false, nil
	}
	text, isBC := strings.CutSuffix(format.View(value.Text), " BC")
	micros, ok := infinities[text]
	if !ok {
		digits, rest, _ := strings.Cut(text, "-")
		if !isBC && len(digits) <= 4 {
			return false, nil
		}
		year, err := strconv.Atoi(digits)
		if err != nil {
			return false, nil
		} else if isBC {
			year = 1 - year
		}
		switch text = fmt.Sprintf("%+05d-%s", year, rest); v.Type.Kind {
		case types.KindDate:
			days, ok := datetime.ParseDate(text)
			if ok {
				vec.Append(v, days)
			}
			return ok, nil
		case types.KindTimestampNTZ:
			micros, ok = datetime.ParseTimestampNTZ(text)
		default:
			micros, ok = datetime.ParseTimestamp(text, f.zone)
		}
	}
	if ok && v.Type.Kind == types.KindDate {
		vec.Append(v, int32(datetime.FloorDiv(micros, datetime.Day)))
	} else if ok {
		vec.Append(v, micros)
	}
	return ok, nil
}

// withEra respells a date or timestamp of ISO 8601 for the server.
func withEra(text string) string {
	rest, negative := strings.CutPrefix(strings.TrimPrefix(text, "+"), "-")
	digits, rest, _ := strings.Cut(rest, "-")
	if year, _ := strconv.Atoi(digits); negative || year == 0 {
		return fmt.Sprintf("%04d-%s BC", year+1, rest)
	}
	return digits + "-" + rest
}

// infinityAt returns the infinite value that is read as the given one, or "".
func infinityAt(v *vec.Vector, row int) string {
	for text, micros := range infinities {
		if v.Type.Kind == types.KindDate && int64(vec.Values[int32](v)[row]) == datetime.FloorDiv(micros, datetime.Day) ||
			v.Type.IsTimestamp() && vec.Values[int64](v)[row] == micros {
			return text
		}
	}
	return ""
}
