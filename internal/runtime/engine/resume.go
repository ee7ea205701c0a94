package engine

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/fault/crashpoint"
	"github.com/mbatch-engine/mbatch/internal/state/checkpoint"
	"github.com/mbatch-engine/mbatch/internal/state/deploy"
	"github.com/mbatch-engine/mbatch/offsets"
)

// newEvidence returns the evidence without the markers. It gives the sinks in the log the ids that they have now.
func (q *Query) newEvidence() evidence {
	e := evidence{last: q.log.Last, prepared: q.log.Prepared, markers: map[string]*connector.Marker{}}
	if !q.isNew {
		e.query = q.log.Query.ID
	}
	for _, s := range q.transactionalSinks() {
		e.sinks = append(e.sinks, s.info.ID)
		for _, commit := range append(slices.Clip(e.prepared), cmp.Or(e.last, &checkpoint.Commit{})) {
			for i, staged := range commit.Staged {
				if s.isSink(e.query, staged.Sink) {
					commit.Staged[i].Sink = s.info.ID
				}
			}
		}
	}
	return e
}

// resolveDoubt fences the sinks, and finishes the epoch in doubt if it has committed. It names a sink that is ahead, if one is.
func (q *Query) resolveDoubt(ctx context.Context) (e evidence, ahead string, err error) {
	e, sinks := q.newEvidence(), q.transactionalSinks()
	markers := make([]*connector.Marker, len(sinks))
	err = eachSink(sinks, func(place int, s *sink) (err error) {
		defer crashpoint.Reach("fenced")
		markers[place], err = s.transactional().Fence(ctx)
		return err
	})
	if err != nil {
		return e, "", err
	}
	for place, s := range sinks {
		e.markers[s.info.ID] = markers[place]
	}
	v, err := decide(e)
	if v.committed != nil {
		q.Log.Info("finishing a commit that was cut short", "batch", v.committed.Epoch)
		if err = q.restage(ctx, v.committed, v.unfinished); err == nil {
			crashpoint.Reach("restaged")
			err = q.finish(ctx, v.committed, v.unfinished)
		}
	}
	return e, v.ahead, err
}

// recover brings the sinks and the checkpoint to one epoch, and removes what no commit owns.
func (q *Query) recover(ctx context.Context) error {
	e, ahead, err := q.resolveDoubt(ctx)
	if ahead != "" {
		err = q.resumeFromMarker(ctx, e, ahead)
	}
	if err != nil {
		return err
	}
	q.deployment = q.decide(q.graph, q.log.Last)
	if err := q.checkDeployment(ctx); err != nil {
		return err
	}
	if err := eachSink(q.transactionalSinks(), func(_ int, s *sink) error { return s.transactional().Discard(ctx) }); err != nil {
		return err
	}
	crashpoint.Reach("discarded")
	return q.log.Sweep(ctx, cmp.Or(q.RetainEpochs, checkpoint.DefaultRetention))
}

// resumeFromMarker makes a new or older checkpoint go on from where the sinks are, if their markers say all there is to know.
func (q *Query) resumeFromMarker(ctx context.Context, e evidence, sink string) error {
	keys, err := q.keysInMarker(ctx, e, sink)
	if err != nil {
		return err
	}
	marker := e.markers[sink]
	positions := q.log.MarkedPositions(marker)
	q.Log.Warn("the checkpoint is new or older than the output; going on from the sink's marker", "sink", sink, "batch", marker.Epoch)
	query := &checkpoint.Query{ID: marker.Query, Name: q.Name, Sources: map[string]deploy.Source{}}
	commit := &checkpoint.Commit{
		Epoch: marker.Epoch, Attempt: marker.Attempt, Time: time.Now().UnixMicro(), Positions: positions,
		Pipeline: &deploy.Pipeline{Sources: keys, Partial: true},
	}
	for i, s := range q.sources {
		query.Sources[keys[i]] = q.sourceRecord(s, query.ID, positions[keys[i]])
	}
	for _, id := range e.sinks {
		commit.Staged = append(commit.Staged, checkpoint.Staged{Sink: id})
	}
	if err := q.log.SaveQuery(ctx, query); err != nil {
		return err
	}
	q.isNew = false
	return q.log.Adopt(ctx, commit)
}

// keysInMarker returns the key of each source in the marker of a sink that is ahead, or why that is not enough to go on from.
func (q *Query) keysInMarker(ctx context.Context, e evidence, sink string) ([]string, error) {
	marker := e.markers[sink]
	positions := q.log.MarkedPositions(marker)
	refuse := func(obstacle string) ([]string, error) {
		return nil, fault.Script("", "%s holds batch %d of the pipeline '%s', which the checkpoint %s does not know of, so %w: %s",
			sink, marker.Epoch, q.Name, q.log.Path(), deploy.ErrRefused, obstacle).
			WithHint("Going on would repeat or skip rows. If this is that pipeline, use the checkpoint that wrote that output, which " +
				"`mbatch checkpoint rewind` can take back; or, to start over, delete the output too or write to an empty place. " +
				"If it is another, choose another pipeline name (--name), with a new checkpoint, to add its rows to what is there.")
	}
	if e.last != nil && (e.query != marker.Query || e.last.Epoch >= marker.Epoch) {
		return refuse("the checkpoint has written other output")
	}
	if slices.ContainsFunc(q.stages, (*stage).keepsState) {
		return refuse("the query's state cannot be had from the output. To rebuild it, replay from a time, with 'startingTimestamp'")
	}
	for _, id := range e.sinks {
		if other := e.markers[id]; other == nil || other.Attempt != marker.Attempt {
			return refuse("the sinks are not all at that batch")
		}
	}
	var keys []string
	for _, s := range q.sources {
		if !s.table.Info.Seekable {
			return refuse("the output does not say what was read of " + s.name)
		}
		start, err := s.reader.Start(ctx)
		if err != nil {
			return nil, err
		}
		choices := append([]string{s.name}, slices.Sorted(maps.Keys(positions))...)
		place := slices.IndexFunc(choices, func(key string) bool {
			_, known := positions[key]
			return known && !slices.Contains(keys, key) && slices.Equal(topicsOf(start), topicsOf(positions[key]))
		})
		if place < 0 || marker.Definition == "" && len(positions) != len(q.sources) {
			return refuse("it was written from other tables or topics")
		}
		if keys = append(keys, choices[place]); s.table.Info.Finite && !startsAt(start, positions[choices[place]]) {
			return refuse("it ends elsewhere than the stretch of " + s.name + " starts")
		}
	}
	if marker.Definition != "" && marker.Definition != q.definition(marker.Query) {
		return refuse("it was written by another query, or by this one before an edit")
	}
	return keys, nil
}

func topicsOf(position offsets.Position) []string {
	return slices.Sorted(maps.Keys(position.ByTopic()))
}
