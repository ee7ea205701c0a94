package spark

import (
	"context"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/plan/logical"
	"github.com/mbatch-engine/mbatch/internal/runtime/stream"
	"github.com/mbatch-engine/mbatch/internal/state/checkpoint"
	"github.com/mbatch-engine/mbatch/internal/storage"
)

// obstacleToMoving returns why one engine cannot go on where the other stopped, or "".
func (j *Job) obstacleToMoving() string {
	for _, in := range j.inserts {
		if in.stateful {
			return "the state of INSERT INTO " + in.Target.Name + " cannot move"
		}
		for _, table := range logical.Tables(in.Plan) {
			if !table.Info.Static && table.Info.Kind != "kafka" {
				return "only Kafka's offsets can move, and " + table.Name + " is not read from Kafka"
			}
		}
	}
	if !slices.ContainsFunc(j.inserts, func(in *insert) bool { return in.sink != nil && in.sink.info.Transactional }) {
		return "no sink keeps a marker"
	}
	return ""
}

// takeOver readies mbatch's checkpoint, if there is one, for the job to go on from the markers. The job's own is in its
// folder "spark". The lock that is returned keeps mbatch from running meanwhile.
func (j *Job) takeOver(ctx context.Context, r Runner) (io.Closer, error) {
	store, err := storage.Open(ctx, j.Checkpoint)
	if err != nil {
		return nil, err
	}
	if r.RequireCheckpoint {
		if err := stream.RequireCheckpoint(ctx, store); err != nil {
			return nil, err
		}
	}
	log, err := checkpoint.Read(ctx, store)
	if err != nil {
		return nil, err
	}
	if log.Query != nil && log.Query.Name != j.Name {
		r.Log.Warn("the pipeline keeps the name that its checkpoint and markers have", "name", log.Query.Name, "ignored", j.Name)
		j.Name = log.Query.Name
	}
	if log.Last != nil || len(log.Prepared) > 0 {
		if obstacle := j.obstacleToMoving(); obstacle != "" {
			return nil, cannotMove(log, obstacle)
		}
		j.native.Name = j.Name
		if err := stream.Settle(ctx, j.native, j.Checkpoint); err != nil {
			return nil, err
		}
	}
	return checkpoint.Lock(ctx, store)
}

func cannotMove(log *checkpoint.Log, obstacle string) error {
	replay := "To replay Kafka from a time, also set 'startingTimestamp'"
	if log.Last != nil && len(log.Last.Watermarks) > 0 {
		lowest := slices.Min(mapped(slices.Collect(maps.Values(log.Last.Watermarks)), func(w checkpoint.Watermark) int64 { return w.Current }))
		replay += " to before the oldest window that is open at the watermark, " + time.UnixMicro(lowest).UTC().Format(time.RFC3339)
	}
	return fault.Script("UNSUPPORTED_FEATURE", "Spark cannot go on from mbatch's checkpoint %s, as %s", log.Path(), obstacle).
		WithHint("Start anew with another --name and --checkpoint, and write to a new place so that no row is there twice. %s.", replay)
}
