package latency

import (
	"math"
	"slices"
	"time"
)

// Result is what one measurement found.
type Result struct {
	// Uncommitted is when output was first visible, and Committed when a read_committed consumer had it.
	Uncommitted, Committed *Observed
	// LoadDelay is how late records were handed to the producer. It is a part of their latency.
	LoadDelay Histogram
	// AchievedRate is the input records a second that the output kept up with, at most the load's rate.
	AchievedRate float64
	// Drained is false if the engine was still behind long after the load had ended. The slowest rows are then missing.
	Drained bool
	// Cores is the engine's processor time for each second of load.
	Cores float64
}

// Held reports whether the engine kept up with a rate.
func (r Result) Held(rate int) bool { return r.Drained && r.AchievedRate >= 0.97*float64(rate) }

// slots is into how many parts the window is cut, to follow latency over time.
const slots = 200

// Observed is what one consumer saw of the records that were scheduled in the window.
type Observed struct {
	Rows int64
	Histogram
	Slots [slots]Slot
}

// Slot has the extremes among the records scheduled in one part of the window. Both are 0 if none was seen.
type Slot struct{ Min, Max time.Duration }

func (o *Observed) add(w window, scheduled, seen time.Duration) {
	if scheduled < 0 || scheduled >= w.length {
		return
	}
	latency := max(seen-scheduled, time.Microsecond)
	o.Histogram.add(latency)
	slot := &o.Slots[scheduled*slots/w.length]
	if slot.Min == 0 || latency < slot.Min {
		slot.Min = latency
	}
	slot.Max = max(slot.Max, latency)
}

// achievedRate compares the least latency in the first third of what was seen with that in the last. An engine that
// keeps up comes back to the same least latency after each commit; one that does not is later by its backlog.
func (o *Observed) achievedRate(w window, period time.Duration) float64 {
	seen := slices.DeleteFunc(slices.Clone(o.Slots[:]), func(s Slot) bool { return s.Min == 0 })
	if len(seen) == 0 {
		return 0
	}
	least := func(part []Slot) time.Duration {
		return slices.MinFunc(part, func(a, b Slot) int { return int(a.Min - b.Min) }).Min
	}
	third := (len(seen) + 2) / 3
	growth := least(seen[len(seen)-third:]) - least(seen[:third])
	// A third that is shorter than the period may lack the moment before a commit.
	growth = max(growth-max(period-w.length/3, 0), 0)
	apart := w.length * 2 / 3
	return float64(w.rate) * float64(apart) / float64(apart+growth)
}

// bucketsPerE makes each bucket of a histogram 1% wider than the one before.
const bucketsPerE = 100

// Histogram counts latencies, to within 1%.
type Histogram struct {
	Count   int64
	Max     time.Duration
	buckets []int64
}

func (h *Histogram) add(latency time.Duration) {
	bucket := int(math.Ceil(bucketsPerE * math.Log(max(float64(latency)/float64(time.Microsecond), 1))))
	if missing := bucket + 1 - len(h.buckets); missing > 0 {
		h.buckets = append(h.buckets, make([]int64, missing)...)
	}
	h.buckets[bucket]++
	h.Count, h.Max = h.Count+1, max(h.Max, latency)
}

// Quantile returns a latency that the given share of all did not exceed, or 0 if there are none.
func (h *Histogram) Quantile(share float64) time.Duration {
	wanted := max(int64(math.Ceil(share*float64(h.Count))), 1)
	for bucket, count := range h.buckets {
		if wanted -= count; wanted <= 0 {
			return min(time.Duration(math.Exp(float64(bucket)/bucketsPerE)*float64(time.Microsecond)), h.Max)
		}
	}
	return 0
}
