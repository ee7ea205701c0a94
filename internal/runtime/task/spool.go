package task

import (
	"context"
	"errors"
	"slices"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/state/checkpoint"
	"github.com/mbatch-engine/mbatch/offsets"
)

// The spool keeps an epoch's rows for the sinks that commit after the commit point and would lose them in a crash.
// It has the form of a state file. A block's table is the sink's place in Commit.Staged, and the block is
// one byte, which is 1 for deletes, and then encoded rows.

func (g *Graph) chooseSpooledSinks() {
	for place, s := range g.TransactionalSinks() {
		if s.Info.Volatile {
			s.spoolPlace = place
		}
	}
}

// spooledAs describes the sink's rows in the spool, or is "" if it has none there.
func (s *Sink) spooledAs() string {
	if s.spoolPlace == 0 {
		return ""
	}
	return s.describeRows()
}

func (s *Sink) describeRows() string { return s.rowType.SQL() + " in " + string(s.mode) + " mode" }

func (w *sinkWriter) spool(b *vec.Batch) error {
	spool := w.task.epoch.spool
	if w.sink.spoolPlace == 0 || spool == nil {
		return nil
	}
	if w.block = append(w.block[:0], 0); b.Deletes {
		w.block[0] = 1
	}
	for row := range b.Len {
		w.block = b.Encode(w.block, row)
	}
	return spool.Write(w.task.ctx, w.sink.spoolPlace, w.block)
}

// Restage gives the sinks that lost what they staged for a committed epoch their rows again.
func (g *Graph) Restage(ctx context.Context, log *checkpoint.Log, commit *checkpoint.Commit, unfinished []checkpoint.Staged) (err error) {
	for i, staged := range unfinished {
		if staged.Spooled == "" {
			continue
		}
		s := g.sinkWithID(staged.Sink)
		if now := s.describeRows(); now != staged.Spooled {
			return fault.Script("COMMIT_IN_DOUBT", "the last run stopped while it committed batch %d to %s as %s, and the query now writes %s",
				commit.Epoch, s.Info.Description, staged.Spooled, now).
				WithHint("Run once more as before, stop cleanly, and then change the query.")
		}
		if unfinished[i].Data, err = g.replaySpool(ctx, log, commit, s); err != nil {
			return err
		}
	}
	return nil
}

func (g *Graph) replaySpool(ctx context.Context, log *checkpoint.Log, commit *checkpoint.Commit, s *Sink) (staged []byte, err error) {
	if err := s.Transactional().Discard(ctx); err != nil {
		return nil, err
	}
	transaction, err := s.Output.Begin(ctx, connector.Epoch{
		ID: commit.Epoch, Attempt: commit.Attempt, Planned: true,
		Ranges: func() map[string][]offsets.Range { return commit.SpoolRanges },
	})
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			transaction.Abort()
		}
	}()
	writer, err := transaction.NewWriter()
	if err != nil {
		return nil, err
	}
	place := slices.IndexFunc(commit.Staged, func(staged checkpoint.Staged) bool { return staged.Sink == s.Info.ID })
	rows, excused := vec.NewBatch(types.Of(s.rowType.Fields)), commit.Staged[place].Refused
	err = log.ReadState(ctx, commit.Spool, func(sink int, block []byte) error {
		if sink != place {
			return nil
		}
		rows.Reset()
		for rest := block[1:]; len(rest) > 0; {
			rest = rows.AppendEncoded(rest)
		}
		err := writer.Write(rows.Record(s.schema), block[0] == 1)
		refused, ok := errors.AsType[connector.Refused](err)
		if !ok {
			return err
		}
		// The epoch has committed as dead letters those that the sink refused then. Any more would be lost.
		if excused -= int64(len(refused)); excused >= 0 {
			return nil
		}
		return fault.Data("TASK_WRITE_FAILED", "%s now refuses a row of batch %d, which it had taken before the last run stopped: %w", s.Info.Description, commit.Epoch, err).
			WithHint("Undo the change to the sink or its options, run once more, stop cleanly, and then make the change.")
	})
	if err != nil {
		return nil, err
	}
	if err := writer.Close(); err != nil {
		return nil, err
	}
	return transaction.Prepare(ctx)
}
