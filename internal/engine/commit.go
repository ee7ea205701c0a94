package engine

import (
	"context"
	"maps"
	"time"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/checkpoint"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/state"
	"github.com/mbatch-engine/mbatch/offsets"
	"github.com/mbatch-engine/mbatch/ratecontrol"
)

// stateSlack is how much garbage the state files may hold, beyond their live size, before they are rewritten.
const stateSlack = 256 << 10

// stage runs a batch, moves the query past it in memory, and describes the result in b.commit.
func (q *Query) stage(ctx context.Context, b *batch) error {
	b.state = q.log.NewStateWriter(b.plan.Epoch, b.attempt)
	b.fullState = q.rewriteState || q.chainBytes > 2*q.liveBytes+stateSlack
	for _, w := range q.writes {
		w.beginEpoch(b.plan)
	}
	if err := q.run(ctx, b.epoch); err != nil {
		return err
	}
	c := &checkpoint.Commit{
		Epoch: b.plan.Epoch, Attempt: b.attempt, Time: b.plan.Time, Seed: b.plan.Seed,
		Watermarks: map[string]checkpoint.Watermark{}, EventTimes: map[string]checkpoint.EventTimes{},
	}
	b.commit = c
	q.advanceSources(b.plan.Steps, c)
	for _, w := range q.writes {
		if w.endEpoch(b.plan); len(w.trackers) > 0 {
			c.Watermarks[w.name] = w.watermark
		}
		for _, t := range w.trackers {
			if t.times != nil {
				c.EventTimes[t.key()] = t.saved()
			}
		}
	}
	if err := q.describeTables(ctx, b); err != nil {
		return err
	}
	if b.fullState {
		q.chainBytes, q.rewriteState = 0, false
	}
	q.chainBytes += b.state.Size()
	q.nextEpoch, q.lastSeed, q.lastTime = b.plan.Epoch+1, b.plan.Seed, b.plan.Time
	return nil
}

// advanceSources applies the steps, and puts the new positions in c or in their tables.
func (q *Query) advanceSources(steps map[string]offsets.Step, c *checkpoint.Commit) {
	c.Positions, c.Partitions = map[string]offsets.Position{}, map[string]int{}
	maps.Copy(c.Positions, q.seekable)
	for _, s := range q.sources {
		s.position.Apply(steps[s.key])
		table := q.positionTableOf(s)
		if table == nil {
			c.Positions[s.key] = s.seekablePosition()
			continue
		}
		table.apply(steps[s.key])
		c.Partitions[s.key] = table.partitions()
	}
	q.seekable = c.Positions
}

func (q *Query) describeTables(ctx context.Context, b *batch) (err error) {
	q.liveBytes = 0
	for place, t := range q.tables {
		described := checkpoint.Table{Owner: t.owner, Layout: t.layout()}
		var stats state.Stats
		if t.stage != nil {
			described.Origin, described.Watermark = t.stage.origin, t.stage.shards[0].watermark
			if t.place < len(t.stage.views) {
				described.View = t.stage.views[t.place]
			}
			for _, shard := range t.stage.shards {
				stats.Add(shard.stats[t.place])
			}
		} else if stats, err = b.saveState(ctx, place, t.position.Table); err != nil {
			return err
		}
		described.Entries, described.Bytes = stats.Entries, stats.StoredBytes
		b.commit.Tables = append(b.commit.Tables, described)
		q.liveBytes += stats.StoredBytes
	}
	return nil
}

type commitResult struct {
	sample ratecontrol.Sample
	err    error
}

// startCommit commits a staged batch in the background. The epoch before it is done.
func (q *Query) startCommit(ctx context.Context, b *batch) {
	result := make(chan commitResult, 1)
	q.committing = result
	go func() {
		sample, err := q.commit(ctx, b)
		if err != nil {
			q.abandon(err) // the next epoch builds on this one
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
	start := time.Now()
	if err := q.prepareCommit(ctx, b); err != nil {
		b.abort()
		return sample, err
	}
	// From here on an error leaves the outcome unknown, so nothing is cleaned up: the next start decides.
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
	if q.Report != nil {
		q.Report(*r)
	}
	return sample, nil
}

// prepareCommit makes durable all that is needed to finish the batch after a crash.
func (q *Query) prepareCommit(ctx context.Context, b *batch) (err error) {
	if b.commit.Staged, err = q.prepareSinks(ctx, b.epoch); err != nil {
		return err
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
	return q.log.Prepare(ctx, b.commit)
}

// finish commits the given sinks in order, and marks the epoch done. The first sink of an epoch is its commit point.
func (q *Query) finish(ctx context.Context, commit *checkpoint.Commit, sinks []checkpoint.Staged) error {
	marker := connector.Marker{Pipeline: q.Name, Query: q.ID(), Epoch: commit.Epoch, Attempt: commit.Attempt, Offsets: commit.Positions}
	if err := q.commitSinks(ctx, marker, sinks); err != nil {
		return err
	}
	return q.log.Finish(ctx, commit)
}

func (g *graph) commitSinks(ctx context.Context, marker connector.Marker, sinks []checkpoint.Staged) error {
	for _, staged := range sinks {
		for _, s := range g.transactionalSinks() {
			if s.info.ID != staged.Sink {
				continue
			}
			if err := s.transactional().Commit(ctx, marker, staged.Data); err != nil {
				return err
			}
		}
	}
	return nil
}
