package session

import (
	"fmt"
	"strconv"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/plan/logical"
)

func isShare(share float64) bool { return share > 0 && share <= 1 }

func parseShare(text string) (float64, error) {
	share, err := strconv.ParseFloat(text, 64)
	if err != nil || !isShare(share) {
		return 0, fmt.Errorf("'%s' is not a number above 0 and at most 1", text)
	}
	return share, nil
}

// deadLetterOf returns where a table's bad rows go, or nil. The table may be nil.
func (c *scope) deadLetterOf(d *declaration) (*logical.DeadLetter, error) {
	if d == nil || d.deadLetter == "" {
		return nil, nil
	}
	target, err := c.sideTarget(d.deadLetter, d.Options["deadletter"])
	return &logical.DeadLetter{Target: *target, MaxShare: d.maxBadShare}, err
}

// WithDeadLetter returns w with a sink for its bad rows.
func (w Write) WithDeadLetter(sink connector.Sink, maxShare float64) Write {
	if w.err == nil && !isShare(maxShare) {
		w.err = fault.Script("INVALID_PARAMETER_VALUE", "the share of bad rows has to be above 0 and at most 1, not %g", maxShare)
	}
	w.write.Target.DeadLetter = &logical.DeadLetter{Target: logical.Target{Sink: sink}, MaxShare: maxShare}
	return w
}
