package task

import (
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/mbatch-engine/mbatch/internal/fault/secret"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator"
	"github.com/mbatch-engine/mbatch/internal/state/checkpoint"
	"github.com/mbatch-engine/mbatch/offsets"
)

// milli is the step of a watermark, as in Spark.
const milli = 1000

// tracker follows the largest event time of one watermarked column.
type tracker struct {
	column   string
	isSecret bool // the column's expression
	delay    int64
	reach    int64 // see physical.Reach
	sources  []*Source

	mutex sync.Mutex
	times *checkpoint.EventTimes // nil before the first row
	epoch operator.TimeStats

	limit    int64 // the highest watermark that the column allows, if hasLimit
	hasLimit bool
	// heldBy has the partitions that keep the limit from moving at all.
	heldBy []string
}

// key names the tracker in the checkpoint.
func (t *tracker) key(salt string) string {
	if t.isSecret {
		return t.sources[0].Key + "." + secret.Digest(salt, t.column)
	}
	return t.sources[0].Key + "." + t.column
}

// observe takes event times from a partition of a source, or from no source if they have passed a keyed operator.
func (t *tracker) observe(from *Source, partition string, stats operator.TimeStats) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.epoch.Add(stats); stats.Count+stats.Ahead == 0 {
		return
	}
	if t.times == nil {
		t.times = &checkpoint.EventTimes{} // no watermark is before 1970
	}
	if t.times.Ahead = max(t.times.Ahead, stats.MaxAhead); stats.Count == 0 {
		return
	}
	t.times.Max = max(t.times.Max, stats.Max)
	if from == nil || !from.Table.Info.Paced {
		return
	}
	if t.times.Partitions == nil {
		t.times.Partitions = map[string]map[string]int64{}
	}
	if t.times.Partitions[from.Key] == nil {
		t.times.Partitions[from.Key] = map[string]int64{}
	}
	partitions := t.times.Partitions[from.Key]
	if before, ok := partitions[partition]; !ok || stats.Max > before {
		partitions[partition] = stats.Max
	}
}

// setLimit works out the limit after an epoch with the given steps.
// A partition that lags may still hold rows as old as its own largest time, so it counts in place of the source's.
func (t *tracker) setLimit(steps map[string]offsets.Step) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.limit, t.hasLimit, t.heldBy = math.MinInt64, true, nil
	if t.times == nil {
		return
	}
	largest := t.times.Max
	for _, s := range t.sources {
		partitions := t.times.Partitions[s.Key]
		for _, name := range steps[s.Key].Forget {
			delete(partitions, name)
		}
		for _, r := range steps[s.Key].Ranges {
			if own, ok := partitions[r.Partition]; r.Lag > 0 && ok {
				largest = min(largest, own)
			} else if r.Lag > 0 {
				t.heldBy = append(t.heldBy, secret.Mask(r.Partition))
			}
		}
	}
	if len(t.heldBy) == 0 {
		t.limit = (largest/milli - t.delay/milli) * milli
	}
}

// takeStats returns the times seen since the last call.
func (t *tracker) takeStats() (stats operator.TimeStats) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	stats, t.epoch = t.epoch, stats
	return stats
}

// saved returns a copy of the largest times, if there are any.
func (t *tracker) saved() (checkpoint.EventTimes, bool) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.times == nil {
		return checkpoint.EventTimes{}, false
	}
	times := checkpoint.EventTimes{Max: t.times.Max, Ahead: t.times.Ahead, Partitions: maps.Clone(t.times.Partitions)}
	for source, partitions := range times.Partitions {
		times.Partitions[source] = maps.Clone(partitions)
	}
	return times, true
}

// beginEpoch gives the write the watermark that the epoch's plan has for it.
func (w *write) beginEpoch(plan *checkpoint.Plan) {
	planned, ok := plan.Watermarks[w.Key]
	if !ok {
		planned = w.watermark.Next
	}
	w.watermark.Current = max(w.watermark.Current, planned)
}

// endEpoch works out the next watermark after a micro-batch.
func (w *write) endEpoch(steps map[string]offsets.Step) {
	for _, t := range w.trackers {
		t.setLimit(steps)
	}
	w.setNext()
}

// endRound does so in continuous mode, where files that are listed and not yet read hold it too.
func (w *write) endRound(steps map[string]offsets.Step) {
	for _, t := range w.trackers {
		t.setLimit(steps)
		for _, s := range t.sources {
			if _, planned := steps[s.Key]; !planned || s.Unread > 0 && !s.Table.Info.Paced {
				t.limit = math.MinInt64
			}
		}
	}
	w.setNext()
}

// setNext takes the lowest watermark that any of the write's columns allows, and never a lower one than it has.
func (w *write) setNext() {
	next := int64(math.MaxInt64)
	for _, t := range w.trackers {
		next = min(next, t.limit)
	}
	if len(w.trackers) > 0 {
		w.watermark.Next = max(w.watermark.Current, w.watermark.Next, next)
	}
}

// horizon returns how far a flush or the clock may take the watermark. If the state may hold rows from the future,
// that is only as far as the other rows need.
func (w *write) horizon() int64 {
	needed, anyAhead := int64(0), false
	for _, t := range w.trackers {
		if times, ok := t.saved(); ok {
			if anyAhead = anyAhead || times.Ahead > times.Max; times.Max > 0 {
				needed = max(needed, min(times.Max, math.MaxInt64/2)+t.reach+milli)
			}
		}
	}
	if !anyAhead {
		return math.MaxInt64
	}
	return needed / milli * milli
}

// wantsEpoch reports whether an epoch with no data could emit or evict something.
func (w *write) wantsEpoch() bool { return w.Evicts && w.watermark.Next > w.watermark.Current }

// watermarkOf returns a sink's connector.Epoch.Watermark.
func (g *Graph) watermarkOf(s *Sink, e *Epoch) func() time.Time {
	if e.state == nil {
		return time.Now
	}
	writes := slices.DeleteFunc(slices.Clone(g.writes[:len(g.Writes)]), func(w *write) bool { return w.Sink != s })
	if len(writes) == 0 || slices.ContainsFunc(writes, func(w *write) bool { return len(w.trackers) == 0 }) {
		return nil
	}
	return func() time.Time {
		lowest := int64(math.MaxInt64)
		for _, w := range writes {
			if watermark := e.watermarks[w.Key]; w.Evicts { // what the next one releases comes in another epoch
				lowest = min(lowest, watermark.Current)
			} else {
				lowest = min(lowest, watermark.Next)
			}
		}
		return time.UnixMicro(lowest)
	}
}
