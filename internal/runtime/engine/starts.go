package engine

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/mbatch-engine/mbatch/internal/fault/secret"
	"github.com/mbatch-engine/mbatch/internal/state/checkpoint"
	"github.com/mbatch-engine/mbatch/internal/state/deploy"
	"github.com/mbatch-engine/mbatch/offsets"
)

func (q *Query) sourceRecord(s *source, salt string, start offsets.Position) deploy.Source {
	record := q.describeSource(s)
	record.Place.Seal(salt)
	record.Start, record.StartOptions = start, secret.Mask(record.StartOptions)
	return record
}

// logStarts records where each new source begins, before anything is read, and sets the position of every source.
func (q *Query) logStarts(ctx context.Context) (err error) {
	query := *q.log.Query
	query.Sources, query.Script = maps.Clone(query.Sources), q.scriptRecord()
	for _, move := range q.deployment.sources.Moves {
		if _, known := query.Sources[move.To]; !known && !slices.Contains(q.deployment.sources.Keys, move.To) {
			from := query.Sources[move.From]
			query.Sources[move.To] = deploy.Source{Name: from.Name, Kind: from.Kind, Description: from.Kind + "[" + secret.Mask(move.Topic) + "]", Place: from.Place}
		}
	}
	for _, s := range q.sources {
		stored, known := query.Sources[s.key]
		if !known {
			if stored.Start, err = s.reader.Start(ctx); err != nil {
				return err
			}
		}
		record := q.sourceRecord(s, query.ID, stored.Start)
		if known && stored.StartOptions != record.StartOptions && !s.table.Info.Finite {
			q.Log.Warn("the start options have changed, but the checkpoint decides where reading goes on",
				"table", s.name, "were", stored.StartOptions, "are", record.StartOptions)
			record.StartOptions = stored.StartOptions
		}
		if err := q.setPosition(s, stored.Start); err != nil {
			return err
		}
		query.Sources[s.key] = record
	}
	if len(q.deployment.sources.Moves) > 0 { // they name the topics' former sources
		if err := q.log.DropPlans(ctx, q.log.NextEpoch()); err != nil {
			return err
		}
	}
	before, _ := json.Marshal(q.log.Query)
	if after, _ := json.Marshal(query); !q.isNew && bytes.Equal(before, after) {
		return nil
	}
	q.isNew = false
	return q.log.SaveQuery(ctx, &query)
}

// recordConsent makes an epoch of a start that empties or drops state, so that this holds even if no data follows.
func (q *Query) recordConsent(ctx context.Context) error {
	if !q.deployment.Consented || q.log.Last == nil {
		return nil
	}
	// A logged plan is replayed at once, and a sink without transactions relies on its number.
	if logged, err := q.log.Plan(ctx, q.log.NextEpoch()); err != nil || logged != nil && logged.Follows == q.log.Last.Seed {
		return err
	}
	next := q.log.Successor(q.log.Last, "deployed")
	if len(q.ResetState) > 0 {
		next.Edit.Note += " with --reset-state " + strings.Join(q.pipeline.Resets, ", ")
	}
	next.Pipeline, next.Positions, next.Tables = q.pipeline, q.seekable, nil
	file := q.log.NewStateWriter(next.Epoch, next.Attempt)
	defer file.Abort()
	for place, t := range q.tables {
		saved := checkpoint.Table{Owner: t.owner, Layout: t.layout()}
		for _, shard := range t.shards {
			stats, err := shard.Checkpoint(true, func(block []byte) error { return file.Write(ctx, place, block) })
			if err != nil {
				return err
			}
			saved.Entries, saved.Bytes = saved.Entries+stats.Entries, saved.Bytes+stats.StoredBytes
		}
		if t.stage != nil {
			saved.Watermark = t.stage.shards[0].watermark
		}
		next.Tables = append(next.Tables, saved)
	}
	for _, s := range q.sources { // a new one that took a topic over also has the start of its others
		if _, wasRead := q.log.Last.Positions[s.key]; !wasRead && q.seekable[s.key] != nil {
			q.seekable[s.key] = s.seekablePosition()
		}
	}
	var err error
	if next.StateFiles, err = file.Finish(nil); err != nil {
		return err
	}
	q.chainBytes, q.rewriteState = file.Size(), false
	return q.log.Apply(ctx, next)
}
