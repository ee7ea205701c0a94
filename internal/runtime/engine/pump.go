package engine

import (
	"context"
	"sync"
	"time"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/offsets"
)

// A round is sized to take about roundTime, so that watermarks and barriers keep coming however slow the sinks are.
const (
	roundTime    = 50 * time.Millisecond
	firstBudget  = 1 << 10
	leastBudget  = 1 << 4
	largestRound = 1 << 20
)

// pump waits for one source's data in continuous mode, so that a quiet source holds up no other.
type pump struct {
	source   *source
	requests chan request
	budget   int64
	rest     time.Duration // before the next request to a source that has nothing and does not wait
	certain  bool          // the request under way does not wait
	emptyAt  time.Time     // when the last such Plan that found nothing began
	drained  bool
}

type request struct {
	connector.PlanRequest
	notBefore time.Time
}

// offer is what a source has now.
type offer struct {
	*pump
	asked    time.Time
	answered time.Time
	step     offsets.Step
	backlog  int64
	err      error
}

// startPumps returns the function that stops them.
func (c *continuous) startPumps() func() {
	ctx, cancel := context.WithCancel(c.planning)
	var group sync.WaitGroup
	c.offers = make(chan offer, len(c.sources))
	for _, s := range c.sources {
		p := &pump{source: s, requests: make(chan request, 1), budget: firstBudget}
		c.pumps = append(c.pumps, p)
		group.Go(func() { p.serve(ctx, c.offers) })
		c.ask(p, time.Time{})
	}
	return func() {
		cancel()
		group.Wait()
	}
}

func (p *pump) serve(ctx context.Context, offers chan<- offer) {
	for {
		select {
		case <-ctx.Done():
			return
		case r := <-p.requests:
			sleepUntil(ctx, r.notBefore)
			o := offer{pump: p, asked: time.Now()}
			o.step, o.backlog, o.err = p.source.plan(ctx, r.PlanRequest)
			o.answered = time.Now()
			offers <- o
		}
	}
}

func (c *continuous) ask(p *pump, notBefore time.Time) {
	if c.Rate.MaxRate > 0 {
		p.budget = min(p.budget, max(int64(c.Rate.MaxRate*roundTime.Seconds()), 1))
	}
	r := request{connector.PlanRequest{From: p.source.position, Drain: c.Drain}, notBefore}
	if p.source.table.Info.Paced {
		r.Budget = p.budget
	}
	// A source that may wait may also answer from what it last saw, which is not enough for AwaitIdle.
	if p.certain = c.Drain || c.waitersSince(time.Now()) > 0; !p.certain {
		r.Wait = idleWait
	}
	p.requests <- r
}

// askAgain follows the round, which took the given time, that an offer went into.
func (c *continuous) askAgain(o offer, took time.Duration) {
	p, length := o.pump, o.step.Len()
	if length == 0 {
		if p.rest = min(max(2*p.rest, time.Millisecond), pollInterval); p.certain {
			p.emptyAt = o.asked
		}
		if p.drained = (c.Drain || p.source.isFinished()) && o.backlog == 0; !p.drained {
			c.ask(p, o.asked.Add(p.rest))
		}
		return
	}
	if took > 2*roundTime {
		p.budget = max(length*int64(roundTime)/int64(took), leastBudget)
	} else if took < roundTime && o.backlog > 0 {
		p.budget = min(2*p.budget, largestRound)
	}
	var notBefore time.Time
	if p.source.table.Info.Paced {
		notBefore = c.pace.after(o.asked, length)
	}
	p.rest = 0
	c.ask(p, notBefore)
}
