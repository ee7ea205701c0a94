package task

import "time"

// Backpressure is sampled as Flink does it: this often, and over this many samples.
const (
	sampleInterval = 50 * time.Millisecond
	sampleCount    = 100
)

// ratio is the share of the last sampleCount samples that were true. The zero ratio has had none.
type ratio struct {
	samples     [sampleCount]bool
	taken, hits int
}

func (r *ratio) add(sample bool) {
	slot := &r.samples[r.taken%sampleCount]
	if *slot {
		r.hits--
	}
	if *slot = sample; sample {
		r.hits++
	}
	r.taken++
}

func (r *ratio) value() float64 { return float64(r.hits) / float64(max(min(r.taken, sampleCount), 1)) }
