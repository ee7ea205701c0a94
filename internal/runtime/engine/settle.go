package engine

import (
	"cmp"
	"context"

	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/plan"
	"github.com/mbatch-engine/mbatch/internal/state/checkpoint"
)

// Settle leaves no epoch of a checkpoint in doubt, so that another engine can go on from the sinks' markers. It reads no data.
func Settle(ctx context.Context, job Job, path string) (err error) {
	ctx, abandon := context.WithCancelCause(ctx)
	q := &Query{incarnation: &incarnation{}, Streaming: Streaming{Checkpoint: path}, given: job, abandon: abandon, done: make(chan struct{})}
	defer func() {
		q.end(err)
		err = q.err
	}()
	defer fault.Recover(&err, "settling the checkpoint")
	if q.graph, err = compile(ctx, job, plan.Sharing{}); err != nil {
		return err
	}
	if err := q.findCheckpoint(ctx); err != nil {
		return err
	}
	q.Name = q.log.Query.Name
	if q.lock, err = checkpoint.Lock(ctx, q.store); err != nil {
		return err
	}
	if err := cmp.Or(q.readCheckpoint(ctx), q.openSinks(ctx)); err != nil {
		return err
	}
	_, _, err = q.resolveDoubt(ctx)
	return err
}
