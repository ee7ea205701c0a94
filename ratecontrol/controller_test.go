package ratecontrol

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestSparksWorkedExample(t *testing.T) {
	e, start := estimator{config: Defaults()}, time.Unix(0, 0)
	e.update(start, 1000, 500*time.Millisecond, 0, time.Second)
	e.update(start.Add(time.Second), 1000, 500*time.Millisecond, 500*time.Millisecond, time.Second)
	if e.latestRate != 1800 {
		t.Errorf("rate %v, want 1800", e.latestRate)
	}
}

// world is a pipeline on a simulated clock.
type world struct {
	*Controller
	now        time.Time
	capacity   float64       // offsets a second
	commit     time.Duration // fixed
	commitRate float64       // offsets a second that a commit handles, or 0 if its cost is all fixed
	arrivals   int64         // per batch, or 0 for an endless backlog
	jitter     float64
	random     *rand.Rand
}

const trigger = 200 * time.Millisecond

func newWorld(t *testing.T) *world {
	controller, err := New(Defaults(), trigger)
	if err != nil {
		t.Fatal(err)
	}
	return &world{Controller: controller, capacity: 1e6, commit: 10 * time.Millisecond, random: rand.New(rand.NewPCG(1, 2))}
}

func (w *world) seconds(s float64) time.Duration {
	return time.Duration(s * (1 + w.jitter*(2*w.random.Float64()-1)) * float64(time.Second))
}

// run simulates n batches and returns the last.
func (w *world) run(n int) (last Sample) {
	for range n {
		last = Sample{Offsets: w.Budget(), Lagging: true, Overhead: w.seconds(w.commit.Seconds())}
		if w.arrivals > 0 && w.arrivals <= last.Offsets {
			last.Offsets, last.Lagging = w.arrivals, false
		}
		if w.commitRate > 0 {
			last.Overhead += w.seconds(float64(last.Offsets) / w.commitRate)
		}
		last.Duration = last.Overhead + w.seconds(float64(last.Offsets)/w.capacity)
		last.End = w.now.Add(last.Duration)
		w.now = w.now.Add(max(last.Duration, trigger))
		w.Observe(last)
	}
	return last
}

// staysAt checks that the tenth batch from now, and fifty more, take want within the given share.
func (w *world) staysAt(t *testing.T, want time.Duration, within float64) {
	t.Helper()
	w.run(9)
	for i := range 50 {
		if got := w.run(1).Duration; math.Abs(float64(got-want)) > within*float64(want) {
			t.Fatalf("batch %d took %v, want %v", 10+i, got, want)
		}
	}
}

func TestSettlesWhenCapacityChanges(t *testing.T) {
	w := newWorld(t)
	for _, factor := range []float64{1, 0.5, 2, 2, 0.5, 0.01, 100} {
		w.capacity *= factor
		w.staysAt(t, trigger, 0.02)
	}
}

func TestDoesNotAmplifyNoise(t *testing.T) {
	w := newWorld(t)
	w.jitter = 0.1
	w.staysAt(t, trigger, 0.25)
}

func TestRecoversFromAPause(t *testing.T) {
	for name, pause := range map[string]func(*world){
		"in the work":   func(w *world) { w.capacity /= 1e4 },
		"in the commit": func(w *world) { w.commit = 10 * time.Minute },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.run(20)
			capacity, commit := w.capacity, w.commit
			pause(w)
			w.run(1)
			w.capacity, w.commit = capacity, commit
			w.staysAt(t, trigger, 0.02)
		})
	}
}

func TestQuietInputDoesNotLowerTheRate(t *testing.T) {
	w := newWorld(t)
	before := w.run(20).Offsets
	w.arrivals = 3
	w.run(100)
	if after := w.Budget(); after < before {
		t.Errorf("budget fell from %d to %d", before, after)
	}
}

func TestCommitLongerThanTheInterval(t *testing.T) {
	for name, batchesBefore := range map[string]int{"from the start": 0, "later": 20} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.run(batchesBefore)
			w.commit = 500 * time.Millisecond
			w.staysAt(t, 4*w.commit, 0.02)
		})
	}
}

func TestCommitThatGrowsWithTheBatch(t *testing.T) {
	w := newWorld(t)
	w.commitRate = w.capacity / 3
	w.staysAt(t, trigger, 0.02)
}

func TestLimits(t *testing.T) {
	config := Defaults()
	config.MaxRate, config.InitialRate = 5000, 50_000
	w := newWorld(t)
	w.Controller, _ = New(config, trigger)
	for range 5 {
		if got := w.run(1).Offsets; got != 1000 {
			t.Fatalf("a batch of %d, want 1000", got)
		}
	}
	for _, bad := range []Config{{}, {MinRate: 1, Integral: -1}, {MinRate: 1, MaxRate: math.NaN()}} {
		if _, err := New(bad, 0); err == nil {
			t.Errorf("%+v was accepted", bad)
		}
	}
}

func TestSplit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		lags := rapid.SliceOf(rapid.Int64Range(0, 1<<50)).Draw(t, "lags")
		budget := rapid.Int64Range(1, 1<<53).Draw(t, "budget")
		shares := Split(budget, lags)
		var total, waiting, active int64
		for i, share := range shares {
			if share > lags[i] || share < min(lags[i], 1) {
				t.Fatalf("share %d of lag %d", share, lags[i])
			}
			for j := range shares {
				if lags[j] > lags[i] && shares[j] < share {
					t.Fatalf("lag %d gets %d but lag %d gets %d", lags[j], shares[j], lags[i], share)
				}
			}
			total, waiting, active = total+share, waiting+lags[i], active+min(lags[i], 1)
		}
		if want := max(min(budget, waiting), active); total != want {
			t.Fatalf("total %d, want %d", total, want)
		}
	})
}
