package engine

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"

	"github.com/google/uuid"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/fault/secret"
	"github.com/mbatch-engine/mbatch/internal/plan"
	"github.com/mbatch-engine/mbatch/internal/state/checkpoint"
	"github.com/mbatch-engine/mbatch/internal/state/deploy"
	"github.com/mbatch-engine/mbatch/internal/storage"
)

// PlanDeploy returns what Start would do with each source, sink and state, and the error with which it would refuse.
// It changes nothing, and works beside the running query. The name is the one that the pipeline would run under.
func PlanDeploy(ctx context.Context, job Job, streaming Streaming) (name string, lines []deploy.Line, err error) {
	ctx, abandon := context.WithCancelCause(ctx)
	job.continuous, job.inspects = streaming.Continuous, true
	q := &Query{incarnation: &incarnation{}, Streaming: streaming, given: job, abandon: abandon, done: make(chan struct{})}
	defer func() {
		if name = job.Name; q.deployment.Plan != nil {
			name, lines = q.log.Query.Name, q.deployment.lines()
		}
		q.end(err)
		err = q.err
	}()
	defer fault.Recover(&err, "planning the deploy")
	if err = q.preflight(ctx); err == nil && q.log.Last != nil {
		if err = q.log.ReadState(ctx, q.log.Last.StateFiles, func(int, []byte) error { return nil }); err != nil && q.isLive(ctx) {
			err = nil
		}
	}
	return name, lines, err
}

// preflight makes the graph and opens its tables, and finds what can be known of a start before it takes the lock
// and fences the sinks. Up to there, a running query notices nothing.
func (q *Query) preflight(ctx context.Context) (err error) {
	if err := q.checkSettings(); err != nil {
		return err
	}
	if q.graph, err = compile(ctx, q.given, plan.Sharing{}); err != nil {
		return err
	}
	q.locations = locations{map[*plan.Table]connector.Location{}, map[string]connector.Location{}}
	for _, step := range []func(context.Context) error{
		q.openInputs, q.findCheckpoint, q.chooseGraph, q.checkOwner, q.checkDeployment, q.loadStatics, q.openOutputs, q.checkStretches, q.checkMarkers,
	} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (q *Query) checkSettings() error {
	if err := CheckName(q.given.Name); err != nil {
		return err
	}
	if slices.ContainsFunc(q.given.Writes, func(w Write) bool { return !plan.IsStreaming(w.Plan) }) {
		return fault.Script("WRITE_STREAM_NOT_ALLOWED", "a write that reads no stream cannot be started").WithHint("Call its Run.")
	}
	if q.RetainEpochs < 0 || q.RetainEpochs > checkpoint.LongestRetention {
		return fault.Script("", "a checkpoint retains from 1 to %d epochs, not %d", checkpoint.LongestRetention, q.RetainEpochs).
			WithHint("To go further back, keep copies: see `mbatch checkpoint copy`.")
	}
	return nil
}

// ErrNeedsCheckpoint is why a query with a transactional sink cannot start without a checkpoint.
var ErrNeedsCheckpoint = errors.New("takes a checkpoint")

// findCheckpoint reads the checkpoint without its lock.
func (q *Query) findCheckpoint(ctx context.Context) (err error) {
	if q.Checkpoint == "" {
		if sinks := q.transactionalSinks(); len(sinks) > 0 {
			return fault.Script("", "writing each row once to %s %w", sinks[0].info.Description, ErrNeedsCheckpoint).
				WithHint("Set Options.Checkpoint to a folder of the query's own.")
		}
		if q.Checkpoint, err = os.MkdirTemp("", "mbatch-checkpoint-"); err != nil {
			return err
		}
		q.temporary, q.RetainEpochs = true, 1
	}
	if err := q.keepCheckpointApart(q.Checkpoint); err != nil {
		return err
	}
	if q.store, err = storage.Open(ctx, q.Checkpoint); err != nil {
		return err
	}
	if q.log, err = checkpoint.Peek(ctx, q.store); err != nil {
		return err
	}
	if err := q.log.CheckWhole(); err != nil && !q.isLive(ctx) {
		return err
	}
	if q.log.Query == nil && q.Script.DefaultCheckpoint {
		if err := q.findUnderFormerName(ctx); err != nil {
			return err
		}
	}
	return q.admitNew()
}

// admitNew follows each reading of the checkpoint. It gives a new checkpoint the record that it will have.
func (q *Query) admitNew() error {
	q.log.Reveal(q.locations.topics())
	if q.isNew = q.log.Query == nil; !q.isNew {
		return nil
	}
	if q.RequireCheckpoint || q.id != "" {
		return noCheckpoint(q.store)
	}
	q.log.Query = &checkpoint.Query{ID: uuid.NewString(), Name: q.given.Name, Sources: map[string]deploy.Source{}}
	return nil
}

func (q *Query) checkDeployment(context.Context) error { return q.deployment.Err(q.log.Path()) }

func (q *Query) loadStatics(ctx context.Context) error { return q.graph.loadStatics(ctx) }

func (q *Query) openInputs(ctx context.Context) error {
	if err := q.openSources(ctx); err != nil {
		return err
	}
	return q.locate(ctx, q.locations)
}

func (q *Query) openOutputs(ctx context.Context) error {
	if err := q.openSinks(ctx); err != nil {
		return err
	}
	return cmp.Or(q.locate(ctx, q.locations), q.refuseLoops(q.locations))
}

// isLive reports whether some process has committed to the checkpoint since it was read.
func (q *Query) isLive(ctx context.Context) bool {
	later, err := checkpoint.Peek(ctx, q.store)
	return err == nil && (later.NextEpoch() != q.log.NextEpoch() || len(later.Prepared) != len(q.log.Prepared))
}

// checkMarkers foresees what recovery would refuse, going by the sinks whose markers can be read without a fence.
func (q *Query) checkMarkers(ctx context.Context) error {
	e := q.newEvidence()
	for _, s := range q.transactionalSinks() {
		reader, ok := s.output.(connector.MarkerReader)
		if !ok {
			return nil
		}
		markers, err := reader.Markers(ctx)
		if err != nil {
			return err
		}
		if own := slices.IndexFunc(markers, func(m connector.Marker) bool { return m.Pipeline == q.Name }); own >= 0 {
			e.markers[s.info.ID] = &markers[own]
			continue
		}
		readsStretch := slices.ContainsFunc(q.sources, func(s *source) bool { return s.table.Info.Finite })
		for _, marker := range markers {
			if q.isNew && q.Script.DefaultName && !readsStretch && marker.Definition != "" && marker.Definition == q.definition(marker.Query) {
				return fault.Script("", "%s already has the rows of this query, from the pipeline '%s', so %w",
					s.info.Description, marker.Pipeline, deploy.ErrRefused).
					WithHint("If the script was renamed, give it that pipeline's --checkpoint. To write the rows again, give it --name %s.", q.Name)
			}
		}
	}
	v, err := decide(e)
	switch {
	case v.ahead != "":
		_, err = q.keysInMarker(ctx, e, v.ahead)
	case v.committed != nil:
		q.deployment = q.decide(q.graph, v.committed)
		err = q.checkDeployment(ctx)
	case errors.Is(err, errSinkBehind) && slices.ContainsFunc(q.sinks, func(s *sink) bool { return s.info.Volatile && q.locations.sinks[s.info.ID].Cluster != "" }):
		return nil // an open transaction may hide the last marker
	}
	if err != nil && !q.isLive(ctx) {
		return secret.MaskError(err)
	}
	return nil
}
