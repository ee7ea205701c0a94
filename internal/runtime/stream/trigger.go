package stream

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/runtime/task"
	"github.com/mbatch-engine/mbatch/internal/state/checkpoint"
)

// trigger decides when epochs run and what they read. Its loops are in microbatch.go and continuous.go.
type trigger struct {
	*committer
	Streaming
	sizer   *sizer // of micro-batches
	waiters *waiters
	monitor *task.Monitor

	stopping  context.Context // ends when the query is to finish its epoch and stop
	planning  context.Context // ends with stopping, or when a commit fails
	replaying bool            // the next epoch may have a logged plan
}

// run triggers epochs until the query is stopped, drained or fails. The tasks are running.
func (t *trigger) run(ctx context.Context) (err error) {
	// A commit under way is let finish even after a failure, since it may be the last that works.
	defer func() { err = cmp.Or(t.settle(), err) }()
	defer fault.Recover(&err, "running the query")
	if t.replaying = true; t.Continuous {
		// Plans that a micro-batch run logged come first, and the windows that a drain leaves open last.
		if err := t.replayBatches(ctx); err != nil {
			return err
		}
		if err := t.flowContinuously(ctx); err != nil {
			return err
		}
	}
	return t.runBatches(ctx)
}

func (t *trigger) openBatch(plan *checkpoint.Plan, start, planned time.Time) *batch {
	t.monitor.Opened(plan.Epoch)
	return t.newBatch(plan, start, planned)
}

// settle waits for the commit under way, if there is one.
func (t *trigger) settle() error {
	result := t.awaitCommit()
	t.sizer.Observe(result.sample)
	return result.err
}

// releaseWaiters releases the first n, once the commit under way is done.
func (t *trigger) releaseWaiters(n int) error {
	err := t.settle()
	if err == nil {
		t.waiters.release(n)
	}
	return err
}

// endsWhenIdle reports whether the query ends once it has no more work.
func (t *trigger) endsWhenIdle() bool {
	return t.Drain || !slices.ContainsFunc(t.Sources, func(s *task.Source) bool { return !s.IsFinished() })
}

func sleepUntil(ctx context.Context, at time.Time) {
	if wait := time.Until(at); wait > 0 {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
}
