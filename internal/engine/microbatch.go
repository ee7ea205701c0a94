package engine

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/checkpoint"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/state"
	"github.com/mbatch-engine/mbatch/offsets"
)

const (
	// idleWait is how long a lone source may wait for data in one Plan.
	idleWait = 250 * time.Millisecond
	// sharedIdleWait is that for one of several: data in one is only seen when all have answered.
	sharedIdleWait = 25 * time.Millisecond
)

// batch is an epoch of the micro-batch loop.
type batch struct {
	*epoch
	replay  bool
	start   time.Time
	planned time.Time
	commit  *checkpoint.Commit
	report  Report
}

// loop runs batches until the query is stopped, drained or fails.
func (q *Query) loop(ctx context.Context) error {
	err := q.runBatches(ctx)
	// A commit under way is let finish even after a failure, since it may be the last that works.
	return cmp.Or(q.settle(), err)
}

func (q *Query) runBatches(ctx context.Context) (err error) {
	defer fault.Recover(&err, "running the query")
	for idle := false; q.stopping.Err() == nil; {
		tick := time.Now()
		q.mutex.Lock()
		waiters := len(q.waiters)
		q.mutex.Unlock()
		b, err := q.nextBatch(ctx, idle && waiters == 0 && q.Interval == 0)
		if q.stopping.Err() != nil {
			break
		}
		if err != nil {
			return err
		}
		hurry := false
		if idle = b == nil; !idle {
			hurry, err = q.runBatch(ctx, b)
		} else if q.Drain {
			return nil
		} else if waiters > 0 {
			err = q.releaseWaiters(waiters)
		}
		if err != nil {
			return err
		}
		if idle {
			q.sleepUntil(tick.Add(max(q.Interval, time.Millisecond)))
		} else if !hurry {
			q.sleepUntil(tick.Add(q.Interval))
		}
	}
	return context.Cause(ctx)
}

func (q *Query) sleepUntil(at time.Time) {
	if wait := time.Until(at); wait > 0 {
		select {
		case <-time.After(wait):
		case <-q.stopping.Done():
		}
	}
}

func (q *Query) releaseWaiters(n int) error {
	if err := q.settle(); err != nil {
		return err
	}
	q.mutex.Lock()
	defer q.mutex.Unlock()
	for _, waiter := range q.waiters[:n] {
		close(waiter)
	}
	q.waiters = q.waiters[n:]
	return nil
}

// nextBatch returns the next epoch to run, or nil if there is no work now.
func (q *Query) nextBatch(ctx context.Context, wait bool) (*batch, error) {
	start := time.Now()
	if q.replaying {
		logged, err := q.log.Plan(ctx, q.nextEpoch)
		if err != nil {
			return nil, err
		}
		// A plan that follows another than the last is left over from one that was dropped.
		if logged != nil && logged.Follows == q.lastSeed {
			return &batch{epoch: newEpoch(logged), replay: true, start: start, planned: start}, nil
		}
		q.replaying = false
		if err := q.log.DropPlans(ctx, q.nextEpoch); err != nil {
			return nil, err
		}
	}
	steps, err := q.planSteps(wait)
	if err != nil {
		return nil, err
	}
	planned := time.Now()
	plan := &checkpoint.Plan{Epoch: q.nextEpoch, Time: max(planned.UnixMicro(), q.lastTime), Seed: rand.Uint64(), Steps: steps, Watermarks: map[string]int64{}}
	hasData := slices.ContainsFunc(q.sources, func(s *source) bool { return s.isMovedBy(steps[s.key]) })
	for _, w := range q.writes {
		if w.passIdle(planned, steps); q.Drain && q.Flush && !hasData && !w.wantsEpoch() {
			w.flush()
		}
		plan.Watermarks[w.name] = w.watermark.Next
	}
	if !hasData && !slices.ContainsFunc(q.writes, (*write).wantsEpoch) && q.firstTimer() > plan.Time {
		return nil, nil
	}
	if wait {
		start = planned
	}
	return &batch{epoch: newEpoch(plan), start: start, planned: planned}, nil
}

// firstTimer returns when the clock alone gives some operator work.
func (q *Query) firstTimer() int64 {
	first := int64(state.Never)
	for _, t := range q.tables {
		for _, shard := range t.shards {
			if t.layout().Clock == state.ProcessingTime {
				first = min(first, shard.FirstExpiry())
			}
		}
	}
	return first
}

func (q *Query) planSteps(wait bool) (map[string]offsets.Step, error) {
	var group errgroup.Group
	planned, budgets := make([]offsets.Step, len(q.sources)), q.budgets()
	for i, s := range q.sources {
		request := connector.PlanRequest{From: s.position, Budget: budgets[i], Drain: q.Drain}
		if wait && len(q.sources) > 1 {
			request.Wait = sharedIdleWait
		} else if wait {
			request.Wait = idleWait
		}
		group.Go(func() (err error) {
			defer fault.Recover(&err, "planning "+s.name)
			planned[i], err = s.reader.Plan(q.stopping, request)
			return err
		})
	}
	err := group.Wait()
	steps := map[string]offsets.Step{}
	for i, s := range q.sources {
		steps[s.key], s.weight = planned[i], planned[i].Len()+planned[i].Lag()
		if s.weight > 0 {
			s.lastActive = time.Now()
		}
	}
	return steps, err
}

// budgets shares the controller's budget among the paced sources: a quarter evenly, and the rest by what they last had.
func (q *Query) budgets() []int64 {
	var paced, weights float64
	for _, s := range q.sources {
		if s.table.Info.Paced {
			paced, weights = paced+1, weights+float64(s.weight+1)
		}
	}
	budgets := make([]int64, len(q.sources))
	for i, s := range q.sources {
		if s.table.Info.Paced {
			share := 0.25/paced + 0.75*float64(s.weight+1)/weights
			budgets[i] = max(1, int64(share*float64(q.rate.Budget())))
		}
	}
	return budgets
}

// runBatch runs a batch and starts its commit. It reports whether the next one should not wait for the trigger.
func (q *Query) runBatch(ctx context.Context, b *batch) (hurry bool, err error) {
	if err := q.loadStatics(ctx); err != nil {
		return false, err
	}
	if !b.replay {
		b.plan.Follows = q.lastSeed
		if err := q.log.SavePlan(ctx, b.plan); err != nil {
			return false, err
		}
	}
	logged := time.Now()
	if err := q.stage(ctx, b); err != nil {
		b.abort()
		return false, q.dropPlanOfBadData(ctx, b, err)
	}
	q.completeReport(b, logged)
	lagging := slices.ContainsFunc(b.report.Sources, func(s SourceReport) bool { return s.Backlog > 0 })
	probe := b.report.RateLimit > 0 && q.rate.Probing() && lagging
	if err := q.settle(); err != nil {
		b.abort()
		return false, err
	}
	q.startCommit(ctx, b)
	// Back-to-back batches overlap the commit with the next run, once there is a rate to size that by.
	if q.Interval > 0 || probe {
		err = q.settle()
	}
	return b.replay || probe || q.Drain && !lagging, err
}

func (q *Query) completeReport(b *batch, logged time.Time) {
	r := q.report(b.epoch)
	r.QueryID, r.RunID, r.Start = q.ID(), q.runID, b.start
	r.Planning, r.Logging, r.Running = b.planned.Sub(b.start), logged.Sub(b.planned), time.Since(logged)
	if !q.lastStart.IsZero() {
		r.SinceLast = b.start.Sub(q.lastStart)
	}
	if slices.ContainsFunc(q.sources, func(s *source) bool { return s.table.Info.Paced }) {
		r.RateLimit = q.rate.Rate()
	}
	b.report, q.lastStart = r, b.start
}

// dropPlanOfBadData lets a user mend or remove what stopped a batch, by having the batch planned anew.
// The plan stays if a sink without transactions may have seen rows of it, since that sink relies on the same replay.
func (q *Query) dropPlanOfBadData(ctx context.Context, b *batch, cause error) error {
	for s, transaction := range b.transactions {
		if !s.info.Transactional && (b.replay || transaction.rows.Load() > 0) {
			return cause
		}
	}
	if fault.KindOf(cause) == fault.KindData {
		// If this fails the plan is replayed, which is safe, so the user is only told of the cause.
		_ = q.log.DropPlans(ctx, b.plan.Epoch)
	}
	return cause
}
