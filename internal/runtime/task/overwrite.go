package task

import (
	"cmp"
	"slices"

	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/plan/logical"
	"github.com/mbatch-engine/mbatch/internal/plan/physical"
)

// CheckOverwrite refuses an overwrite from a stream.
func (w Write) CheckOverwrite() error {
	if w.Target.Overwrite == nil {
		return nil
	}
	for _, table := range logical.Tables(w.Plan) {
		if !table.Info.Static {
			return fault.Script("UNSUPPORTED_FEATURE.OVERWRITE_FROM_STREAM", "an overwrite needs all its rows, and %s is a stream", table.Info.Description).
				WithHint("Declare it with 'static' = 'true', to read what is there now. In a script, a Kafka table's ending option is enough. Or use INSERT INTO.")
		}
	}
	return nil
}

func (g *Graph) overwrites() bool {
	return slices.ContainsFunc(g.Sinks, func(s *Sink) bool { return s.overwrite != nil })
}

// Check refuses a write that cannot run, whatever its tables hold.
func (w Write) Check() error {
	return w.Locate(cmp.Or(w.CheckOverwrite(), physical.Check(w.Plan, w.Mode)))
}
