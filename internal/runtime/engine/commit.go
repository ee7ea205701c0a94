package engine

import (
	"context"
	"slices"
	"time"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/fault/crashpoint"
	"github.com/mbatch-engine/mbatch/internal/state/checkpoint"
	"github.com/mbatch-engine/mbatch/internal/storage"
	"github.com/mbatch-engine/mbatch/ratecontrol"
)

type commitResult struct {
	sample ratecontrol.Sample
	err    error
}

// startCommit commits a batch in the background, once its barrier has passed. The epoch before it is done.
func (q *Query) startCommit(ctx context.Context, b *batch) {
	result := make(chan commitResult, 1)
	q.committing = result
	go func() {
		sample, err := q.commit(ctx, b)
		if err != nil {
			q.flow.fail(err) // the next epoch builds on this one
			q.interrupt(err)
		}
		result <- commitResult{sample, err}
	}()
}

// settle waits for the commit under way, if there is one.
func (q *Query) settle() error {
	if q.committing == nil {
		return nil
	}
	result := <-q.committing
	q.committing = nil
	q.rate.Observe(result.sample)
	return result.err
}

func (q *Query) commit(ctx context.Context, b *batch) (sample ratecontrol.Sample, err error) {
	defer fault.Recover(&err, "committing a batch")
	if !b.recorded {
		if err := q.flow.await(b.staged); err != nil {
			q.abort(b.epoch)
			return sample, err
		}
		q.recordTasks(b)
	}
	start := time.Now()
	if err := q.prepareCommit(ctx, b); err != nil {
		q.abort(b.epoch)
		if q.allTransactional() { // any other may have finished the batch, even with no rows
			err = q.dropPlanOfBadData(ctx, b, err)
		}
		return sample, err
	}
	defer b.release()
	crashpoint.Reach("prepared")
	// From here on an error leaves the outcome unknown, so nothing is cleaned up: recovery decides.
	if err := q.finish(ctx, b.commit, b.commit.Staged); err != nil {
		return sample, err
	}
	r := &b.report
	r.Committing, r.Total = time.Since(start), time.Since(b.start)
	sample = ratecontrol.Sample{End: time.Now(), Overhead: r.Planning + r.Logging + r.Committing}
	sample.Duration = sample.Overhead + r.Running
	for _, s := range q.sources {
		step := b.plan.Steps[s.key]
		s.reader.Committed(ctx, step.Ranges)
		if s.table.Info.Paced && !b.replay {
			sample.Offsets += step.Len()
			sample.Lagging = sample.Lagging || step.Lag() > 0
		}
	}
	for _, s := range r.Sources {
		q.retention.commit(s.Name, s.End)
	}
	if q.monitor.committed(r.Epoch, r.isLagging()); q.Report != nil {
		r.Status = q.Status()
		q.Report(*r)
	}
	return sample, nil
}

// prepareCommit makes durable all that is needed to finish the batch after a crash.
func (q *Query) prepareCommit(ctx context.Context, b *batch) (err error) {
	if !storage.IsS3(q.Checkpoint) { // where the lease would be lost with it
		if err := q.log.CheckPresent(ctx); err != nil {
			return err
		}
	}
	b.watermarks = b.commit.Watermarks
	if b.commit.Staged, err = q.prepareSinks(ctx, b.epoch); err != nil {
		return err
	}
	if b.commit.Spool, err = b.spool.Finish(nil); err != nil {
		return err
	}
	if slices.ContainsFunc(q.sinks, func(s *sink) bool { return s.spoolPlace > 0 }) {
		b.commit.SpoolRanges = b.ranges
	}
	var chain []checkpoint.StateFile
	if q.log.Last != nil && !b.fullState {
		chain = q.log.Last.StateFiles
	}
	if b.commit.StateFiles, err = b.state.Finish(chain); err != nil {
		return err
	}
	if err := q.log.Shorten(ctx, b.commit); err != nil {
		return err
	}
	crashpoint.Reach("staged")
	return q.log.Prepare(ctx, b.commit)
}

// finish commits the given sinks in order, and marks the epoch done. The first sink of an epoch is its commit point.
func (q *Query) finish(ctx context.Context, commit *checkpoint.Commit, sinks []checkpoint.Staged) error {
	marker := connector.Marker{
		Pipeline: q.Name, Query: q.log.Query.ID, Epoch: commit.Epoch, Attempt: commit.Attempt, Offsets: q.log.MarkerOffsets(commit),
		Definition: commit.Pipeline.Definition,
	}
	if err := q.commitSinks(ctx, marker, sinks); err != nil {
		return err
	}
	return q.log.Finish(ctx, commit)
}

func (g *graph) commitSinks(ctx context.Context, marker connector.Marker, sinks []checkpoint.Staged) error {
	for _, staged := range sinks {
		s := g.sinkWithID(staged.Sink)
		if err := s.atWork(func() error { return s.transactional().Commit(ctx, marker, staged.Data) }); err != nil {
			return err
		}
		if err := crashpoint.Fail("committed"); err != nil {
			return err
		}
	}
	return nil
}
