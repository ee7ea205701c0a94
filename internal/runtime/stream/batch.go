package stream

import (
	"context"
	"time"

	"github.com/mbatch-engine/mbatch/internal/runtime/task"
	"github.com/mbatch-engine/mbatch/internal/state/checkpoint"
	"github.com/mbatch-engine/mbatch/ratecontrol"
)

// batch is an epoch of a stream, on its way to a commit.
type batch struct {
	*task.Epoch
	replay   bool
	start    time.Time
	planned  time.Time
	logged   time.Time
	commit   *checkpoint.Commit
	report   task.Report
	recorded bool               // see recordTasks
	sample   ratecontrol.Sample // once it is committed
}

func (c *committer) newBatch(plan *checkpoint.Plan, start, planned time.Time) *batch {
	return &batch{Epoch: task.NewEpoch(plan, c.log), start: start, planned: planned, logged: planned}
}

// recordSources starts b.commit with the positions and watermarks at the barrier, and moves on to the next epoch.
func (c *committer) recordSources(ctx context.Context, b *batch) error {
	for _, s := range c.Sources {
		if b.Plan.Steps[s.Key].Len() > 0 {
			c.pipeline = c.pipeline.Reading(s.Key)
		}
	}
	b.commit = &checkpoint.Commit{Epoch: b.Plan.Epoch, Attempt: b.Attempt, Time: b.Plan.Time, Seed: b.Plan.Seed, Pipeline: c.pipeline}
	if err := c.state.RecordSources(ctx, b.Epoch, b.commit); err != nil {
		return err
	}
	b.report = task.Report{Name: c.Name, Epoch: b.Plan.Epoch, Start: b.start}
	if c.ReportSources(b.Epoch, &b.report); !c.lastStart.IsZero() {
		b.report.SinceLast = b.start.Sub(c.lastStart)
	}
	c.nextEpoch, c.lastSeed, c.lastTime, c.lastStart = b.Plan.Epoch+1, b.Plan.Seed, b.Plan.Time, b.start
	return nil
}

// recordTasks completes b.commit with the state, once the barrier has passed every task and before the next does.
func (c *committer) recordTasks(b *batch) {
	c.state.RecordTasks(b.Epoch, b.commit)
	r := &b.report
	r.Planning, r.Logging, r.Running = b.planned.Sub(b.start), b.logged.Sub(b.planned), time.Since(b.logged)
	c.ReportTasks(b.Epoch, r)
	b.recorded = true
}
