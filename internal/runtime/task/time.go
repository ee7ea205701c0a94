package task

import (
	"context"
	"slices"

	"github.com/mbatch-engine/mbatch/internal/state"
	"github.com/mbatch-engine/mbatch/offsets"
)

// PlanWatermarks returns each write's watermark for a micro-batch of the given steps. With flush, they close the open windows.
func (g *Graph) PlanWatermarks(steps map[string]offsets.Step, flush bool) map[string]int64 {
	watermarks := map[string]int64{}
	for _, w := range g.writes {
		if w.passIdle(steps); flush && !w.wantsEpoch() {
			w.flush()
		}
		for _, reader := range w.feeds { // whose windows close by the watermark that the view hands on
			if flush && reader.flushes > 0 {
				w.watermark.Next = max(w.watermark.Next, reader.watermark.Next)
			}
		}
		watermarks[w.Key] = w.watermark.Next
	}
	return watermarks
}

// RunBatch takes a micro-batch through the tasks under its planned watermarks, and works out the next ones.
func (g *Graph) RunBatch(ctx context.Context, e *Epoch) error {
	for _, w := range g.writes {
		w.beginEpoch(e.Plan)
	}
	if err := g.run(ctx, e); err != nil {
		return err
	}
	for _, w := range g.writes {
		w.endEpoch(e.Plan.Steps)
	}
	return nil
}

// KeepsTime reports whether the passing of time means anything to the graph.
func (g *Graph) KeepsTime() bool {
	return slices.ContainsFunc(g.writes, func(w *write) bool { return len(w.stages) > 0 || len(w.trackers) > 0 })
}

// EndRound works out the next watermarks in continuous mode, from each source's last step.
func (g *Graph) EndRound(latest map[string]offsets.Step) {
	for _, w := range g.writes {
		w.endRound(latest)
		w.passIdle(nil)
	}
}

// Tick sends those watermarks and the clock through the tasks.
func (g *Graph) Tick(e *Epoch, now int64) error {
	for _, w := range g.writes {
		w.watermark.Current = max(w.watermark.Current, w.watermark.Next)
	}
	return g.signal(e, now, false)
}

// Barrier ends an epoch of continuous mode. It passes the tasks in the background.
func (g *Graph) Barrier(e *Epoch) error { return g.signal(e, e.Plan.Time, true) }

// IsDue reports whether an epoch with no data has work: a watermark has moved, or a timer is due.
func (g *Graph) IsDue(now int64) bool {
	return slices.ContainsFunc(g.writes, (*write).wantsEpoch) || g.firstTimer() <= now
}

// firstTimer returns when the clock alone gives some operator work.
func (g *Graph) firstTimer() int64 {
	first := int64(state.Never)
	for _, s := range g.stages {
		for _, shard := range s.shards {
			first = min(first, shard.outlook.Load().firstTimer)
		}
	}
	return first
}
