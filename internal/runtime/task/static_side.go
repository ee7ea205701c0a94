package task

import (
	"context"
	"time"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/connectors/relay"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/format"
	"github.com/mbatch-engine/mbatch/internal/plan/logical"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator/join"
)

// staticSide is a side of a join that is read whole before an epoch, and that all tasks probe in place.
type staticSide struct {
	query       logical.Node // the side's columns, then its keys, and then perhaps whether a row is eligible
	width, keys int
	refresh     time.Duration

	table  *join.Table
	loaded time.Time
}

func (s *staticSide) isDue() bool {
	return s.table == nil || s.refresh > 0 && time.Since(s.loaded) >= s.refresh
}

func (s *staticSide) close() {
	if s.table != nil {
		s.table.Close()
		s.table = nil
	}
}

// LoadStatics reads the static sides that have not been read, or are due to be read again. No epoch may be running.
func (g *Graph) LoadStatics(ctx context.Context) error {
	for _, s := range g.statics {
		if s.isDue() {
			if err := s.load(ctx, g.Job); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *staticSide) load(ctx context.Context, job Job) (err error) {
	s.close()
	builder := join.NewTableBuilder(job.Memory, "the static side of a join", job.SpillDir, types.Of(logical.Fields(s.query.Columns())), s.width, s.keys)
	defer builder.Close()
	if err = eachBatch(ctx, job, s.query, builder.Add); err == nil {
		s.table, err = builder.Finish()
	}
	s.loaded = time.Now()
	return err
}

// eachBatch runs a static plan with the settings of job, and shows its rows in order.
func eachBatch(ctx context.Context, job Job, query logical.Node, visit func(*vec.Batch) error) error {
	sink := relay.Sink{Description: "result", Begin: func(relay.Epoch) format.FileEncoder { return relay.Func(visit) }}
	job.Writes = []Write{{Plan: query, Target: logical.Target{Sink: sink}, Mode: connector.Append}}
	return RunStatic(ctx, job)
}

// scan returns the side's rows, once it is loaded, as a table with the given columns.
func (s *staticSide) scan(columns []logical.Column) *logical.Scan {
	return scanOfAll(values{columns, func(visit func(*vec.Batch) error) error { return s.table.Each(visit) }}, columns)
}
