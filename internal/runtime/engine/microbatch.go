package engine

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/fault/crashpoint"
	"github.com/mbatch-engine/mbatch/internal/state"
	"github.com/mbatch-engine/mbatch/internal/state/checkpoint"
	"github.com/mbatch-engine/mbatch/offsets"
)

const (
	// idleWait is how long a lone source may wait for data in one Plan.
	idleWait = 250 * time.Millisecond
	// sharedIdleWait is that for one of several: data in one is only seen when all have answered.
	sharedIdleWait = 25 * time.Millisecond
	// busyWait is that between back-to-back batches. It holds up no other work, and lets a source fetch ahead.
	busyWait = time.Microsecond
)

func (q *Query) replayBatches(ctx context.Context) error {
	for q.stopping.Err() == nil {
		b, err := q.loggedBatch(ctx)
		if b == nil {
			return cmp.Or(err, q.settle())
		}
		if _, err := q.runBatch(ctx, b); err != nil {
			return err
		}
	}
	return nil
}

func (q *Query) runBatches(ctx context.Context) error {
	pace := pace{rate: q.Rate.MaxRate}
	for idle := false; q.planning.Err() == nil; {
		tick := time.Now()
		waiters := q.waitersSince(tick)
		b, err := q.nextBatch(ctx, q.planWait(idle, waiters))
		if q.planning.Err() != nil {
			break
		}
		if err != nil {
			return err
		}
		hurry := false
		if idle = b == nil; !idle {
			hurry, err = q.runBatch(ctx, b)
		} else if q.endsWhenIdle() {
			return nil
		} else if waiters > 0 {
			err = q.releaseWaiters(waiters)
		}
		if err != nil {
			return err
		}
		if idle {
			sleepUntil(q.planning, tick.Add(max(q.Interval, time.Millisecond)))
			continue
		}
		if !hurry {
			sleepUntil(q.planning, tick.Add(q.Interval))
		}
		if read, lag := q.pacedOffsets(b); lag > 0 || !q.endsWhenIdle() {
			sleepUntil(q.planning, pace.after(tick, read))
		}
	}
	return context.Cause(ctx)
}

// pacedOffsets returns what a batch reads of the paced sources, and what it leaves.
func (q *Query) pacedOffsets(b *batch) (read, lag int64) {
	for _, s := range q.sources {
		if step := b.plan.Steps[s.key]; s.table.Info.Paced {
			read, lag = read+step.Len(), lag+step.Lag()
		}
	}
	return read, lag
}

// planWait returns how long the sources may wait for data.
func (q *Query) planWait(idle bool, waiters int) time.Duration {
	switch {
	case waiters > 0 || q.Interval > 0 || q.Drain:
		return 0
	case !idle:
		return busyWait
	case len(q.sources) > 1:
		return sharedIdleWait
	default:
		return idleWait
	}
}

// loggedBatch returns the next epoch if an earlier run planned it, or nil.
func (q *Query) loggedBatch(ctx context.Context) (*batch, error) {
	if !q.replaying {
		return nil, nil
	}
	start := time.Now()
	logged, err := q.log.Plan(ctx, q.nextEpoch)
	if err != nil {
		return nil, err
	}
	// A plan that follows another than the last is left over from one that was dropped.
	if logged == nil || logged.Follows != q.lastSeed {
		q.replaying = false
		return nil, q.log.DropPlans(ctx, q.nextEpoch)
	}
	for _, s := range q.sources {
		s.unread = logged.Steps[s.key].Lag()
	}
	b := q.newBatch(logged, start, start)
	b.replay = true
	return b, nil
}

// nextBatch returns the next epoch to run, or nil if there is no work now.
func (q *Query) nextBatch(ctx context.Context, wait time.Duration) (*batch, error) {
	start := time.Now()
	if b, err := q.loggedBatch(ctx); b != nil || err != nil {
		return b, err
	}
	steps, err := q.planSteps(wait)
	if err != nil {
		return nil, err
	}
	planned := time.Now()
	plan := &checkpoint.Plan{Epoch: q.nextEpoch, Time: max(planned.UnixMicro(), q.lastTime), Seed: rand.Uint64(), Steps: steps, Watermarks: map[string]int64{}}
	hasData := slices.ContainsFunc(q.sources, func(s *source) bool { return s.isMovedBy(steps[s.key]) })
	for _, w := range q.writes {
		if w.passIdle(steps); q.Flush && q.endsWhenIdle() && !hasData && !w.wantsEpoch() {
			w.flush()
		}
		plan.Watermarks[w.key] = w.watermark.Next
	}
	if !hasData && !slices.ContainsFunc(q.writes, (*write).wantsEpoch) && q.firstTimer() > plan.Time {
		return nil, nil
	}
	if wait > busyWait {
		start = planned
	}
	return q.newBatch(plan, start, planned), nil
}

// firstTimer returns when the clock alone gives some operator work.
func (q *Query) firstTimer() int64 {
	first := int64(state.Never)
	for _, s := range q.stages {
		for _, shard := range s.shards {
			first = min(first, shard.outlook.Load().firstTimer)
		}
	}
	return first
}

func (q *Query) planSteps(wait time.Duration) (map[string]offsets.Step, error) {
	var group errgroup.Group
	planned, budgets := make([]offsets.Step, len(q.sources)), q.budgets()
	for i, s := range q.sources {
		request := connector.PlanRequest{From: s.position, Budget: budgets[i], Drain: q.Drain, Wait: wait}
		group.Go(func() (err error) {
			planned[i], s.unread, err = s.plan(q.planning, request)
			return err
		})
	}
	err := group.Wait()
	steps := map[string]offsets.Step{}
	for i, s := range q.sources {
		steps[s.key], s.weight = planned[i], planned[i].Len()+planned[i].Lag()
		s.noteActivity(time.Now(), s.weight > 0)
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
	var logging errgroup.Group
	if !b.replay {
		b.plan.Follows = q.lastSeed
		logging.Go(func() error {
			defer crashpoint.Reach("planned")
			return q.log.SavePlan(ctx, b.plan)
		})
	}
	// Only a sink without transactions shows rows that a replay has to repeat, so only it waits for the plan's sync.
	if !q.allTransactional() {
		if err := logging.Wait(); err != nil {
			return false, err
		}
	}
	if err := cmp.Or(q.stage(ctx, b), logging.Wait()); err != nil {
		q.abort(b.epoch)
		return false, q.dropPlanOfBadData(ctx, b, err)
	}
	if slices.ContainsFunc(q.sources, func(s *source) bool { return s.table.Info.Paced }) {
		b.report.RateLimit = q.rate.Rate()
	}
	lagging := b.report.isLagging()
	probe := b.report.RateLimit > 0 && q.rate.Probing() && lagging
	if err := q.holdingSources(q.settle); err != nil {
		q.abort(b.epoch)
		return false, err
	}
	q.startCommit(ctx, b)
	// Back-to-back batches overlap the commit with the next run, once there is a rate to size that by.
	if q.Interval > 0 || probe {
		err = q.holdingSources(q.settle)
	}
	return b.replay || probe || q.endsWhenIdle() && !lagging, err
}

// stage runs a batch, moves the query past it in memory, and describes the result in b.commit.
func (q *Query) stage(ctx context.Context, b *batch) error {
	b.logged, b.fullState = time.Now(), q.wantsFullState()
	for _, w := range q.writes {
		w.beginEpoch(b.plan)
	}
	if err := q.run(ctx, b.epoch); err != nil {
		return err
	}
	for _, s := range q.sources {
		q.advanceSource(s, b.plan.Steps[s.key])
	}
	for _, w := range q.writes {
		w.endEpoch(b.plan.Steps)
	}
	if err := q.recordSources(ctx, b); err != nil {
		return err
	}
	q.recordTasks(b)
	return nil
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
