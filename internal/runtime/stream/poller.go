package stream

import (
	"context"
	"sync"
	"time"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/runtime/task"
	"github.com/mbatch-engine/mbatch/offsets"
)

// A round is sized to take about roundTime, so that watermarks and barriers keep coming however slow the sinks are.
const roundTime = 50 * time.Millisecond

// poller waits for one source's data in continuous mode, so that a quiet source holds up no other.
type poller struct {
	source   *task.Source
	requests chan request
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
	*poller
	asked    time.Time
	answered time.Time
	step     offsets.Step
	backlog  int64
	err      error
}

// startPollers returns the function that stops them.
func (c *continuous) startPollers() func() {
	ctx, cancel := context.WithCancel(c.planning)
	var group sync.WaitGroup
	c.offers = make(chan offer, len(c.Sources))
	for _, s := range c.Sources {
		p := &poller{source: s, requests: make(chan request, 1)}
		c.pollers = append(c.pollers, p)
		group.Go(func() { p.serve(ctx, c.offers) })
		c.ask(p, time.Time{})
	}
	return func() {
		cancel()
		group.Wait()
	}
}

func (p *poller) serve(ctx context.Context, offers chan<- offer) {
	for {
		select {
		case <-ctx.Done():
			return
		case r := <-p.requests:
			sleepUntil(ctx, r.notBefore)
			o := offer{poller: p, asked: time.Now()}
			o.step, o.backlog, o.err = p.source.Poll(ctx, r.PlanRequest)
			o.answered = time.Now()
			offers <- o
		}
	}
}

func (c *continuous) ask(p *poller, notBefore time.Time) {
	r := request{connector.PlanRequest{From: p.source.Position, Budget: c.rounds.budgetOf(p.source, c.Sources), Drain: c.Drain}, notBefore}
	// A source that may wait may also answer from what it last saw, which is not enough for AwaitIdle.
	if p.certain = c.Drain || c.waiters.countAt(time.Now()) > 0; !p.certain {
		r.Wait = idleWait
	}
	p.requests <- r
}

// askAgain follows the round that an offer went into.
func (c *continuous) askAgain(o offer) {
	p, length := o.poller, o.step.Len()
	if length == 0 {
		if p.rest = min(max(2*p.rest, time.Millisecond), pollInterval); p.certain {
			p.emptyAt = o.asked
		}
		if p.drained = (c.Drain || p.source.IsFinished()) && o.backlog == 0; !p.drained {
			c.ask(p, o.asked.Add(p.rest))
		}
		return
	}
	var notBefore time.Time
	if p.source.Table.Info.Paced {
		notBefore = c.rounds.limiter.after(o.asked, length)
	}
	p.rest = 0
	c.ask(p, notBefore)
}
