package engine

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/mbatch-engine/mbatch/internal/state/checkpoint"
	"github.com/mbatch-engine/mbatch/offsets"
)

// pollInterval is how often a continuous query with no rows looks at its timers, idle tables and waiters.
const pollInterval = 25 * time.Millisecond

// continuous drives the tasks in continuous mode. Whatever a source has goes through them at once, as a round,
// and time moves after each. An epoch opens with the first work after a barrier, so an idle query writes nothing.
type continuous struct {
	*Query
	pumps  []*pump
	offers chan offer
	pace   pace
	latest map[string]offsets.Step // each source's last round, which says what lags

	open        *batch               // or nil
	read        map[*source]*stretch // by the open epoch
	lastBarrier time.Time
	barrier     *time.Timer
	barrierDue  bool
}

// flowContinuously runs until the query is stopped or drained, and commits what has flowed.
func (q *Query) flowContinuously(ctx context.Context) (err error) {
	c := &continuous{
		Query: q, pace: pace{rate: q.Rate.MaxRate}, latest: map[string]offsets.Step{},
		lastBarrier: time.Now(), barrier: time.NewTimer(q.Interval),
	}
	defer c.startPumps()()
	if err = c.serve(ctx); err == nil {
		err = c.commitNow(ctx)
	}
	if err != nil && c.open != nil {
		q.flow.fail(err)
		q.abort(c.open.epoch)
	}
	return err
}

func (c *continuous) serve(ctx context.Context) (err error) {
	poll := time.NewTicker(pollInterval)
	defer poll.Stop()
	for err == nil && c.stopping.Err() == nil && slices.ContainsFunc(c.pumps, func(p *pump) bool { return !p.drained }) {
		select {
		case first := <-c.offers:
			err = c.runRound(ctx, c.gather(first))
		case <-poll.C:
			if err = c.moveTime(ctx, false); err == nil {
				err = c.serveWaiters(ctx)
			}
		case <-c.barrier.C:
			c.barrierDue = true
		case result := <-c.committing:
			c.committing, err = nil, result.err
		case <-c.flow.ctx.Done():
			err = context.Cause(c.flow.ctx)
		case <-c.stopping.Done():
		}
		// Rows flow on while an epoch commits, however long that takes, but the next barrier waits for it.
		if err == nil && c.barrierDue && c.committing == nil {
			err = c.closeEpoch(ctx)
		}
	}
	if err == nil {
		err = context.Cause(c.flow.ctx)
	}
	return err
}

// gather returns an offer and all the others that are ready.
func (c *continuous) gather(first offer) []offer {
	offers := []offer{first}
	for len(c.offers) > 0 {
		offers = append(offers, <-c.offers)
	}
	return offers
}

func (c *continuous) runRound(ctx context.Context, offers []offer) error {
	steps := map[string]offsets.Step{}
	for _, o := range offers {
		if c.stopping.Err() != nil {
			return nil
		}
		if o.err != nil {
			return o.err
		}
		if o.source.isMovedBy(o.step) {
			steps[o.source.key] = o.step
		}
	}
	start := time.Now()
	if len(steps) > 0 {
		if err := c.refreshStatics(ctx); err != nil {
			return err
		}
		if err := c.openEpoch(ctx); err != nil {
			return err
		}
		if err := c.feed(c.open.epoch, round{steps, c.readClock(), rand.Uint64()}); err != nil {
			return err
		}
	}
	for _, o := range offers {
		s := o.source
		if step, moved := steps[s.key]; moved {
			c.advanceSource(s, step)
			if c.read[s] == nil {
				c.read[s] = &stretch{}
			}
			c.read[s].extend(step)
			c.open.plan.Steps[s.key] = c.read[s].Step
		}
		c.latest[s.key], s.unread = o.step, o.backlog
		s.noteActivity(o.answered, o.step.Len()+o.backlog > 0)
		c.askAgain(o, time.Since(start))
	}
	return c.moveTime(ctx, len(steps) > 0)
}

// refreshStatics reads static tables again, with no rows in flight that could see both versions.
func (c *continuous) refreshStatics(ctx context.Context) error {
	if !slices.ContainsFunc(c.statics, (*staticSide).isDue) {
		return nil
	}
	if err := c.commitNow(ctx); err != nil {
		return err
	}
	return c.loadStatics(ctx)
}

func (c *continuous) readClock() int64 {
	c.lastTime = max(c.lastTime, time.Now().UnixMicro())
	return c.lastTime
}

// moveTime sends a tick after rows, and when a watermark has moved or a timer is due.
func (c *continuous) moveTime(ctx context.Context, afterRows bool) error {
	if !slices.ContainsFunc(c.writes, func(w *write) bool { return len(w.stages) > 0 || len(w.trackers) > 0 }) {
		return nil
	}
	for _, w := range c.writes {
		w.endRound(c.latest)
		w.passIdle(nil)
	}
	if !afterRows {
		if !slices.ContainsFunc(c.writes, (*write).wantsEpoch) && c.firstTimer() > c.readClock() {
			return nil
		}
		if err := c.refreshStatics(ctx); err != nil { // what time releases may be joined to them
			return err
		}
	}
	if err := c.openEpoch(ctx); err != nil {
		return err
	}
	for _, w := range c.writes {
		w.watermark.Current = max(w.watermark.Current, w.watermark.Next)
	}
	return c.signal(c.open.epoch, c.readClock(), false)
}

func (c *continuous) openEpoch(ctx context.Context) error {
	if c.open != nil {
		return nil
	}
	plan := &checkpoint.Plan{Epoch: c.nextEpoch, Time: c.readClock(), Seed: rand.Uint64(), Steps: map[string]offsets.Step{}}
	now := time.Now()
	c.open, c.read = c.newBatch(plan, now, now), map[*source]*stretch{}
	c.barrierDue = false
	c.barrier.Reset(time.Until(c.lastBarrier.Add(c.Interval)))
	return c.begin(ctx, c.open.epoch)
}

// closeEpoch sends the barrier, once the epoch before is done, and commits in the background when it has passed.
func (c *continuous) closeEpoch(ctx context.Context) error {
	b := c.open
	if c.barrierDue = false; b == nil {
		return nil
	}
	if err := c.settle(); err != nil {
		return err
	}
	b.plan.Time, b.fullState, c.lastBarrier = c.readClock(), c.wantsFullState(), time.Now()
	if err := c.signal(b.epoch, b.plan.Time, true); err != nil {
		return err
	}
	if err := c.recordSources(ctx, b); err != nil {
		return err
	}
	c.open = nil
	c.startCommit(ctx, b)
	return nil
}

func (c *continuous) commitNow(ctx context.Context) error {
	if err := c.closeEpoch(ctx); err != nil {
		return err
	}
	return c.settle()
}

// serveWaiters releases the callers of AwaitIdle since whose call every source has been found empty.
func (c *continuous) serveWaiters(ctx context.Context) error {
	emptyAt := time.Now()
	for _, p := range c.pumps {
		if !p.drained && p.emptyAt.Before(emptyAt) {
			emptyAt = p.emptyAt
		}
	}
	served := c.waitersSince(emptyAt)
	if served == 0 {
		return nil
	}
	if err := c.commitNow(ctx); err != nil {
		return err
	}
	return c.releaseWaiters(served)
}
