package engine

import (
	"cmp"
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/fault/secret"
	"github.com/mbatch-engine/mbatch/internal/plan"
	"github.com/mbatch-engine/mbatch/internal/state/checkpoint"
	"github.com/mbatch-engine/mbatch/offsets"
)

// staticSuffix keeps a static job from fencing the stream of the same name, or replacing its marker.
const staticSuffix = ".static"

// RunStatic runs a job that reads no stream, as one epoch with no checkpoint. A transactional sink gets all or nothing.
func RunStatic(ctx context.Context, job Job) error {
	job.Name += staticSuffix
	return runStatic(ctx, job, connector.Marker{Query: uuid.NewString()}, nil)
}

// runStatic commits with the given marker. If unless is set, it is shown the sink's marker, and may call the run off.
func runStatic(ctx context.Context, job Job, marker connector.Marker, unless func(*connector.Marker) bool) (err error) {
	defer func() { err = secret.MaskError(err) }()
	defer fault.Recover(&err, "running the query")
	for _, w := range job.Writes {
		if plan.IsStreaming(w.Plan) {
			return fault.Script("", "the query reads a stream, and so has no final answer").
				WithHint("Start it with batch.Start, or make its source static.")
		}
	}
	g, err := compile(ctx, job, plan.Sharing{})
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, g.close()) }()
	// An overwrite takes its sinks over before any table is read, so that what others write to them from then on is noticed.
	early := g.overwrites() || unless != nil
	if early {
		if last, err := g.takeOverSinks(ctx); err != nil || unless != nil && unless(last) {
			return err
		}
	}
	if err := g.loadStatics(ctx); err != nil {
		return err
	}
	all := &checkpoint.Plan{Time: time.Now().UnixMicro(), Seed: rand.Uint64(), Steps: map[string]offsets.Step{}}
	if err := g.openSources(ctx); err != nil {
		return err
	}
	for _, s := range g.sources {
		if all.Steps[s.key], err = planAll(ctx, s.reader); err != nil {
			return err
		}
	}
	if !early {
		if _, err := g.takeOverSinks(ctx); err != nil {
			return err
		}
	}
	g.startTasks(ctx)
	e := newEpoch(all)
	var staged []checkpoint.Staged
	if err = g.run(ctx, e); err == nil {
		staged, err = g.prepareSinks(ctx, e)
	}
	if err != nil {
		g.abort(e)
		return err
	}
	defer e.release()
	marker.Pipeline, marker.Attempt = job.Name, e.attempt
	return g.commitSinks(ctx, marker, staged)
}

// takeOverSinks opens the sinks, whatever their markers say, and returns that of the commit sink.
func (g *graph) takeOverSinks(ctx context.Context) (last *connector.Marker, err error) {
	if err := g.openSinks(ctx); err != nil {
		return nil, err
	}
	for _, s := range slices.Backward(g.transactionalSinks()) {
		if last, err = s.transactional().Fence(ctx); err != nil {
			return nil, err
		}
		if err := s.transactional().Discard(ctx); err != nil {
			return nil, err
		}
	}
	return last, nil
}

// planAll returns one step over all that a source has now.
func planAll(ctx context.Context, reader connector.Reader) (offsets.Step, error) {
	start, err := reader.Start(ctx)
	position, all := offsets.Position{}, stretch{}
	maps.Copy(position, start)
	for err == nil {
		var step offsets.Step
		if step, err = reader.Plan(ctx, connector.PlanRequest{From: position, Drain: true}); step.Len() == 0 {
			break
		}
		position.Apply(step)
		all.extend(step)
	}
	return all.Step, err
}
