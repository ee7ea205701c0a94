package stream

import (
	"cmp"
	"context"

	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/plan/optimizer"
	"github.com/mbatch-engine/mbatch/internal/runtime/task"
	"github.com/mbatch-engine/mbatch/internal/state/checkpoint"
)

// Settle leaves no epoch of a checkpoint in doubt, so that another engine can go on from the sinks' markers. It reads no data.
func Settle(ctx context.Context, job task.Job, path string) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	r := &recovery{deployer: &deployer{Streaming: Streaming{Checkpoint: path}, given: job}}
	defer func() { err = r.release(err) }()
	defer fault.Recover(&err, "settling the checkpoint")
	if r.Graph, err = task.Compile(ctx, job, optimizer.Sharing{}); err != nil {
		return err
	}
	if err := r.findCheckpoint(ctx); err != nil {
		return err
	}
	r.Name = r.log.Query.Name
	if r.lock, err = checkpoint.Lock(ctx, r.store); err != nil {
		return err
	}
	if err := cmp.Or(r.readCheckpoint(ctx), r.OpenSinks(ctx)); err != nil {
		return err
	}
	_, _, err = r.resolveDoubt(ctx)
	return err
}
