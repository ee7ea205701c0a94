package engine

import (
	"time"

	"github.com/mbatch-engine/mbatch/internal/operator"
	"github.com/mbatch-engine/mbatch/internal/state"
	"github.com/mbatch-engine/mbatch/offsets"
)

// Report is what a committed epoch did.
type Report struct {
	QueryID, RunID, Name string
	Epoch                int64
	Start                time.Time
	SinceLast            time.Duration // from the start of the epoch before, or 0

	Planning, Logging, Running, Committing, Total time.Duration

	RateLimit float64 // offsets a second, or 0 if no source is paced

	HasWatermark bool
	Watermark    int64
	EventTimes   operator.TimeStats
	HeldBy       []string // lagging partitions that have had no event time yet

	Sources   []SourceReport
	Operators []OperatorReport
	Sinks     []SinkReport
}

// SourceReport is what an epoch read from one source.
type SourceReport struct {
	Name, Description string
	Rows, BadRecords  int64
	Step              offsets.Step
	End               offsets.Position // all partitions of a Seekable source, and nil for any other
	Backlog           int64            // offsets left unread
}

// OperatorReport is the state of one operator after an epoch.
type OperatorReport struct {
	Name     string
	State    state.Stats
	LateRows int64
	Shards   int
}

// SinkReport is what an epoch wrote to one sink.
type SinkReport struct {
	Name, Description string
	Rows              int64
}

// report describes the epoch that has just run.
func (g *graph) report(e *epoch) Report {
	r := Report{Name: g.Name, Epoch: e.plan.Epoch}
	for _, s := range g.sources {
		step := e.plan.Steps[s.key]
		r.Sources = append(r.Sources, SourceReport{
			Name: s.name, Description: s.table.Info.Description, Rows: s.rows.Swap(0), BadRecords: s.badRecords.Swap(0),
			Step: step, End: s.seekablePosition(), Backlog: s.backlog(step),
		})
	}
	for _, s := range g.stages {
		if !s.keepsState() {
			continue
		}
		total := OperatorReport{Name: s.operatorName, Shards: len(s.shards)}
		for _, shard := range s.shards {
			for _, stats := range shard.stats {
				total.State.Add(stats)
			}
			total.LateRows += shard.lateRows
		}
		r.Operators = append(r.Operators, total)
	}
	for _, s := range g.sinks {
		r.Sinks = append(r.Sinks, SinkReport{s.name, s.info.Description, e.transactions[s].rows.Load()})
	}
	for _, w := range g.writes {
		if len(w.trackers) > 0 && (!r.HasWatermark || w.watermark.Current < r.Watermark) {
			r.HasWatermark, r.Watermark = true, w.watermark.Current
		}
		for _, t := range w.trackers {
			r.EventTimes.Add(t.epoch)
			r.HeldBy = append(r.HeldBy, t.heldBy...)
		}
	}
	return r
}
