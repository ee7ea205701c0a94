package engine

import (
	"context"
	"maps"
	"slices"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/fault/secret"
	"github.com/mbatch-engine/mbatch/offsets"
)

// isFinished reports whether the source's last plan left nothing, now or later.
func (s *source) isFinished() bool {
	reader, ok := s.reader.(connector.Finisher)
	return ok && reader.Finished()
}

// endsWhenIdle reports whether the query ends once it has no more work.
func (q *Query) endsWhenIdle() bool {
	return q.Drain || !slices.ContainsFunc(q.sources, func(s *source) bool { return !s.isFinished() })
}

// checkStretches lets a finite source whose start options have changed go on only if they name the place where it is.
// Its options describe one stretch of data, so a warning would not do: the run would read another than it says.
func (q *Query) checkStretches(ctx context.Context) error {
	positions := q.log.Positions(q.log.Last)
	for _, s := range q.sources {
		stored, known := q.log.Query.Sources[s.key]
		if !known || !s.table.Info.Finite || stored.StartOptions == secret.Mask(s.table.Info.Start) {
			continue
		}
		start, err := s.reader.Start(ctx)
		if err != nil {
			return err
		}
		if !startsAt(start, positions[s.key]) {
			return fault.Script("", "%s is to start at %s (%s), but the checkpoint %s has read it up to %s (from %s)",
				s.name, start, s.table.Info.Start, q.log.Path(), positions[s.key], stored.StartOptions).
				WithHint("A checkpoint can only go on where it is. Finish the earlier stretch first; or run this one under another --name; " +
					"or declare the table with 'static' = 'true', which keeps no position.")
		}
	}
	return nil
}

// startsAt reports whether reading from start is reading on from position, where an unknown partition is at 0.
func startsAt(start, position offsets.Position) bool {
	return !slices.ContainsFunc(slices.Collect(maps.Keys(start)), func(name string) bool {
		return !offsets.IsNote(name) && start[name] != position[name]
	})
}
