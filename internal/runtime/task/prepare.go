package task

import (
	"cmp"
	"context"
	"slices"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/connectors/relay"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/format"
	"github.com/mbatch-engine/mbatch/internal/plan"
)

// Compile checks a job's plans, answers their subqueries, and makes their tasks.
func Compile(ctx context.Context, job Job, sharing plan.Sharing) (_ *Graph, err error) {
	if err := job.checkSpillDir(); err != nil {
		return nil, err
	}
	var outputs []plan.Output
	var analysed []plan.Node
	for _, w := range job.Writes {
		if err := cmp.Or(w.CheckOverwrite(), plan.Check(w.Plan, w.Mode)); err != nil {
			return nil, w.Locate(err)
		}
		outputs, analysed = append(outputs, plan.Output{Plan: w.Plan, Mode: w.Mode}), append(analysed, w.Plan)
	}
	inline := func(n plan.Node) (plan.Node, error) {
		return plan.InlineSubqueries(n, func(query plan.Node) (*vec.Batch, error) { return Collect(ctx, job, query) })
	}
	optimized := plan.OptimizeAll(outputs, sharing)
	job.Writes = slices.Clone(job.Writes)
	for i := range job.Writes {
		if job.Writes[i].Plan, err = inline(optimized[i]); err != nil {
			return nil, job.Writes[i].Locate(err)
		}
	}
	shared := plan.SharedIn(optimized...)
	for _, view := range shared {
		if view.Input, err = inline(view.Input); err != nil {
			return nil, err
		}
	}
	return newGraph(job, analysed, shared)
}

// Collect runs a static plan with the settings of job, and returns all its rows.
func Collect(ctx context.Context, job Job, query plan.Node) (*vec.Batch, error) {
	rows := vec.NewBatch(types.Of(plan.Fields(query.Columns())))
	keep := relay.Func(func(b *vec.Batch) error {
		rows.AppendRange(b, 0, b.Len)
		return nil
	})
	sink := relay.Sink{Description: "result", Begin: func(relay.Epoch) format.FileEncoder { return keep }}
	job.Writes = []Write{{Plan: query, Target: plan.Target{Sink: sink}, Mode: connector.Append}}
	return rows, RunStatic(ctx, job)
}
