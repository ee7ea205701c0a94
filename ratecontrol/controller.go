package ratecontrol

import (
	"cmp"
	"math"
	"time"
)

const (
	// defaultInterval is what a batch should take when the trigger has no interval.
	defaultInterval = time.Second
	// fixedCostShare keeps the fixed cost of a batch to a quarter of its time. Were that cost to pass the
	// interval, no batch could end in time, and the estimator would shrink them to nothing.
	fixedCostShare = 4
	// probeOffsets is the size of a first batch, when nothing is known of the capacity.
	probeOffsets = 1000
)

// Sample is what one batch measured. Replays and batches that waited for a sink to come back are not samples.
type Sample struct {
	End      time.Time
	Offsets  int64         // how many it read
	Duration time.Duration // from planning until committed
	Overhead time.Duration // the part of Duration spent on planning and committing
	Lagging  bool          // it left offsets unread
}

// Controller is Spark's PID rate estimator, with guards that keep it from collapsing or sticking low.
// It is not safe for concurrent use.
type Controller struct {
	estimator estimator
	trigger   time.Duration
	fixedCost fixedCost
	overrun   time.Duration // of the last batch
}

// New returns a controller for batches that start every trigger, or back to back if that is 0.
func New(config Config, trigger time.Duration) (*Controller, error) {
	return &Controller{estimator: estimator{config: config}, trigger: trigger}, config.validate()
}

func (c *Controller) interval() time.Duration {
	return max(cmp.Or(c.trigger, defaultInterval), fixedCostShare*c.fixedCost.estimate)
}

// Probing reports whether the controller has had no sample yet.
func (c *Controller) Probing() bool { return c.estimator.latestRate == 0 }

// Rate returns the limit, in offsets a second.
func (c *Controller) Rate() float64 {
	if config := c.estimator.config; c.Probing() {
		return config.bound(cmp.Or(config.InitialRate, probeOffsets/c.interval().Seconds()))
	}
	return c.estimator.latestRate
}

// Budget returns how many offsets the next batch may read: at least one.
func (c *Controller) Budget() int64 {
	budget := c.Rate() * c.interval().Seconds()
	if config := c.estimator.config; c.Probing() && config.InitialRate == 0 {
		budget = min(budget, probeOffsets)
	}
	return int64(min(max(math.Round(budget), 1), 1<<53))
}

// Observe takes the measurements of a batch.
func (c *Controller) Observe(sample Sample) {
	if sample.Offsets <= 0 || sample.Duration <= 0 {
		return
	}
	planned := c.interval()
	c.fixedCost.observe(sample.Offsets, sample.Overhead)
	before := c.estimator
	c.estimator.update(sample.End, sample.Offsets, sample.Duration, c.overrun, c.interval())
	// A batch that was short of input measures the input, not the capacity.
	if !sample.Lagging && sample.Duration <= planned && c.estimator.latestRate < before.latestRate {
		c.estimator.latestRate, c.estimator.latestError = before.latestRate, 0
	}
	if c.trigger > 0 {
		c.overrun = min(max(sample.Duration-planned, 0), planned)
	}
}

// fixedCost estimates the part of a batch's overhead that does not grow with its size. To take all overhead
// as fixed would lengthen the interval, and so the batches and their overhead, without end.
type fixedCost struct {
	estimate time.Duration
	// The last batch from which the estimate was made.
	offsets  int64
	overhead time.Duration
}

// distinctSizes is the ratio from which two batches' sizes differ enough to draw a line through their overheads.
const distinctSizes = 1.2

func (f *fixedCost) observe(offsets int64, overhead time.Duration) {
	ratio := float64(offsets) / float64(max(f.offsets, 1))
	switch {
	case f.offsets == 0:
		f.estimate = overhead
	case ratio >= distinctSizes || ratio <= 1/distinctSizes:
		intercept := (float64(overhead) - float64(f.overhead)*ratio) / (1 - ratio)
		f.estimate = min(time.Duration(max(intercept, 0)), overhead, f.overhead)
	default:
		f.estimate = min(f.estimate, overhead)
		if overhead > 2*f.overhead { // the old batch says nothing of the new cost, even at the floor of the rate
			f.overhead = overhead
		}
		return
	}
	f.offsets, f.overhead = offsets, overhead
}
