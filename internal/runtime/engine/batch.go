package engine

import (
	"context"
	"maps"
	"time"

	"github.com/mbatch-engine/mbatch/internal/state"
	"github.com/mbatch-engine/mbatch/internal/state/checkpoint"
	"github.com/mbatch-engine/mbatch/offsets"
)

// stateSlack is how much garbage the state files may hold, beyond their live size, before they are rewritten.
const stateSlack = 256 << 10

// batch is an epoch of a stream, on its way to a commit.
type batch struct {
	*epoch
	replay   bool
	start    time.Time
	planned  time.Time
	logged   time.Time
	commit   *checkpoint.Commit
	report   Report
	recorded bool // see recordTasks
}

func (q *Query) newBatch(plan *checkpoint.Plan, start, planned time.Time) *batch {
	b := &batch{epoch: newEpoch(plan), start: start, planned: planned, logged: planned}
	b.state, b.spool = q.log.NewStateWriter(plan.Epoch, b.attempt), q.log.NewSpoolWriter(plan.Epoch, b.attempt)
	q.monitor.opened(plan.Epoch)
	return b
}

// wantsFullState reports whether the next state file should stand alone.
func (q *Query) wantsFullState() bool {
	return q.rewriteState || q.chainBytes > 2*q.liveBytes+stateSlack
}

// advanceSource moves a source past a step that has been read.
func (q *Query) advanceSource(s *source, step offsets.Step) {
	s.position.Apply(step)
	if table := q.positionTableOf(s); table != nil {
		table.apply(step)
	}
}

// recordSources starts b.commit with the positions and watermarks at the barrier, and moves the query to the next epoch.
func (q *Query) recordSources(ctx context.Context, b *batch) error {
	c := &checkpoint.Commit{
		Epoch: b.plan.Epoch, Attempt: b.attempt, Time: b.plan.Time, Seed: b.plan.Seed,
		Watermarks: map[string]checkpoint.Watermark{}, EventTimes: map[string]checkpoint.EventTimes{},
		Positions: map[string]offsets.Position{}, Partitions: map[string]int{}, Tables: make([]checkpoint.Table, len(q.tables)),
	}
	maps.Copy(c.Positions, q.seekable)
	for _, s := range q.sources {
		if b.plan.Steps[s.key].Len() > 0 {
			q.pipeline = q.pipeline.Reading(s.key)
		}
		if table := q.positionTableOf(s); table != nil {
			c.Partitions[s.key] = table.partitions()
		} else {
			c.Positions[s.key] = s.seekablePosition()
		}
	}
	c.Pipeline = q.pipeline
	for _, w := range q.writes[:len(q.Writes)] {
		for _, t := range w.trackers {
			c.Watermarks[w.key] = w.watermark
			if times, ok := t.saved(); ok {
				c.EventTimes[t.key(q.id)] = times
			}
		}
	}
	for place, t := range q.tables {
		if t.position == nil {
			continue
		}
		stats, err := b.saveState(ctx, place, t.position.Table)
		if err != nil {
			return err
		}
		c.Tables[place] = checkpoint.Table{Owner: t.owner, Layout: t.layout(), Entries: stats.Entries, Bytes: stats.StoredBytes}
	}
	b.commit, b.report = c, Report{QueryID: q.ID(), RunID: q.runID, Name: q.Name, Epoch: c.Epoch, Start: b.start}
	if q.reportSources(b.epoch, &b.report); !q.lastStart.IsZero() {
		b.report.SinceLast = b.start.Sub(q.lastStart)
	}
	q.seekable, q.nextEpoch, q.lastSeed, q.lastTime, q.lastStart = c.Positions, c.Epoch+1, c.Seed, c.Time, b.start
	return nil
}

// recordTasks completes b.commit with the state, once the barrier has passed every task and before the next does.
func (q *Query) recordTasks(b *batch) {
	q.liveBytes = 0
	for place, t := range q.tables {
		if s := t.stage; s != nil {
			var stats state.Stats
			for _, shard := range s.shards {
				stats.Add(shard.ended.stats[t.place])
			}
			b.commit.Tables[place] = checkpoint.Table{
				Owner: t.owner, Layout: t.layout(), Watermark: s.shards[0].ended.watermark, Entries: stats.Entries, Bytes: stats.StoredBytes,
			}
		}
		q.liveBytes += b.commit.Tables[place].Bytes
	}
	if b.fullState {
		q.chainBytes, q.rewriteState = 0, false
	}
	q.chainBytes += b.state.Size()
	r := &b.report
	r.Planning, r.Logging, r.Running = b.planned.Sub(b.start), b.logged.Sub(b.planned), time.Since(b.logged)
	q.reportTasks(b.epoch, r)
	b.recorded = true
}
