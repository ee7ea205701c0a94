package operator

import (
	"math"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
	"github.com/mbatch-engine/mbatch/internal/state"
)

// NoEventTime is the place of the event-time column in an input that has none.
const NoEventTime = -1

// TimeStats sums up event times, in microseconds. Min and Max mean nothing while Count is 0.
type TimeStats struct {
	Count    int64
	Min, Max int64
	Sum      float64
	Ahead    int64 // times that were too far in the future to count
	MaxAhead int64 // the largest of those, or 0
}

// Add adds other to s.
func (s *TimeStats) Add(other TimeStats) {
	if s.Count == 0 {
		s.Min, s.Max = other.Min, other.Max
	} else if other.Count > 0 {
		s.Min, s.Max = min(s.Min, other.Min), max(s.Max, other.Max)
	}
	s.Count, s.Sum, s.Ahead = s.Count+other.Count, s.Sum+other.Sum, s.Ahead+other.Ahead
	s.MaxAhead = max(s.MaxAhead, other.MaxAhead)
}

// ObserveSpec says where an input has its event time.
type ObserveSpec struct {
	Column int
	// RecordTime is the place of the time at which each record was written, or -1.
	// An event time more than MaxAhead past that or past the clock is taken for a mistake, and only counted. 0 ends the guard.
	RecordTime int
	MaxAhead   int64
	Observe    func(TimeStats)
}

type observeTime struct {
	ObserveSpec
	out   Output
	clock *expr.Clock
}

// NewObserveTime returns an operator that passes its input on, and reports its event times.
func NewObserveTime(env Env, spec ObserveSpec) Output { return &observeTime{spec, env.Out, env.Clock} }

func (o *observeTime) Push(b *vec.Batch) error {
	times, stats := EventTimes(b.Columns[o.Column]), TimeStats{Min: math.MaxInt64, Max: math.MinInt64}
	var written []int64
	if o.RecordTime >= 0 {
		written = vec.Values[int64](b.Columns[o.RecordTime])
	}
	latest := int64(math.MaxInt64)
	if o.MaxAhead > 0 {
		latest = o.clock.Now + o.MaxAhead
	}
	hasNulls := times.HasNulls()
	for row, at := range vec.Values[int64](times) {
		switch {
		case hasNulls && times.IsNull(row):
		case at > latest, written != nil && at > written[row]+o.MaxAhead && written[row] > 0 && !b.Columns[o.RecordTime].IsNull(row):
			stats.Ahead, stats.MaxAhead = stats.Ahead+1, max(stats.MaxAhead, at)
		default:
			stats.Count, stats.Min, stats.Max, stats.Sum = stats.Count+1, min(stats.Min, at), max(stats.Max, at), stats.Sum+float64(at)
		}
	}
	o.Observe(stats)
	return o.out.Push(b)
}

// EventTimes returns the timestamps of an event-time column: for windows, their ends.
func EventTimes(column *vec.Vector) *vec.Vector {
	if column.Type.Kind == types.KindStruct {
		return column.Field(1)
	}
	return column
}

// Timed is the base of a Keyed operator that drops late rows.
type Timed struct {
	Base
	TimeColumn int // the place of that column in the input, or NoEventTime
	Watermark  int64

	timely    vec.Batch
	SpareKeys state.Keys
	pool      vec.Pool
}

// NewTimed returns the base of an operator whose input has its event time at a place, or NoEventTime.
func NewTimed(env Env, eventTime int) Timed { return Timed{Base: NewBase(env), TimeColumn: eventTime} }

// SetTime sets the time by which rows are late and windows close: the watermark or, for processing time, the clock.
func (o *Timed) SetTime(watermark int64, clock state.Clock) {
	if o.Watermark = watermark; clock == state.ProcessingTime {
		o.Watermark = o.Clock.Now
	}
}

// DropLate returns the rows whose event time is after the watermark or NULL, and their keys.
func (o *Timed) DropLate(b *vec.Batch, keys *state.Keys) (*vec.Batch, *state.Keys, error) {
	if o.TimeColumn == NoEventTime {
		return b, keys, nil
	}
	times, earliest := EventTimes(b.Columns[o.TimeColumn]), int64(math.MaxInt64)
	for _, at := range vec.Values[int64](times) {
		earliest = min(earliest, at)
	}
	if earliest > o.Watermark {
		return b, keys, nil
	}
	o.pool.Reset()
	timely, late := o.pool.Rows(b.Len), o.pool.Rows(b.Len)
	for row, at := range vec.Values[int64](times) {
		if at > o.Watermark || times.IsNull(row) {
			timely = append(timely, int32(row))
		} else {
			late = append(late, int32(row))
		}
	}
	if len(late) == 0 {
		return b, keys, nil
	}
	o.timely = vec.Batch{Columns: Gather(&o.pool, b.Columns, timely), Len: len(timely), Deletes: b.Deletes}
	o.SpareKeys.Gather(keys, timely)
	return &o.timely, &o.SpareKeys, o.Late(b, late)
}

// ExpireAfter makes the entries ids[row] of the given rows expire a delay after their event times, unless those are NULL.
func ExpireAfter(table *state.Table, ids []uint32, rows []int32, column *vec.Vector, delay int64) {
	times := EventTimes(column)
	values := vec.Values[int64](times)
	for _, row := range rows {
		if at := values[row]; !times.IsNull(int(row)) && at < state.Never-delay {
			table.SetExpiry(ids[row], at+delay)
		}
	}
}

// SaturatedSum adds times without overflow.
func SaturatedSum(a, b int64) int64 {
	switch sum := a + b; {
	case b > 0 && sum < a:
		return math.MaxInt64
	case b < 0 && sum > a:
		return math.MinInt64
	default:
		return sum
	}
}
