package physical

import (
	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/plan/logical"
	"github.com/mbatch-engine/mbatch/internal/plan/modes"
	"github.com/mbatch-engine/mbatch/internal/plan/optimizer"
)

// Check reports why a plan cannot run in an output mode, if it cannot. A static plan runs in any.
func Check(n logical.Node, mode connector.OutputMode) error {
	if !logical.IsStreaming(n) {
		return nil
	}
	if mode == connector.Complete && !logical.AggregatesStream(n) {
		return modes.WrongMode(mode, "a query with no aggregation, which would have to keep every row").
			WithHint("Use the output mode 'append'.")
	}
	return modes.Check(optimizer.Optimize(n), mode) // which finds the limits of ranks
}

// SuitableMode returns the output mode in which to show a plan's rows: the first in which it can run.
func SuitableMode(n logical.Node) connector.OutputMode {
	for _, mode := range []connector.OutputMode{connector.Append, connector.Update, connector.Complete, connector.Changelog} {
		if Check(n, mode) == nil {
			return mode
		}
	}
	if logical.AggregatesStream(n) {
		return connector.Complete
	}
	return connector.Append
}
