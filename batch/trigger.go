package batch

import (
	"strings"
	"time"

	"github.com/mbatch-engine/mbatch/internal/engine"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/options"
)

// Trigger says when batches start. The zero Trigger is Every(time.Minute) for a query that writes files,
// which would otherwise be many and small, and Every(0) for any other.
type Trigger struct {
	chosen   bool
	interval time.Duration
	drain    bool
}

// Every starts a batch every interval or, with 0, as soon as there is data. It is Spark's Trigger.ProcessingTime.
func Every(interval time.Duration) Trigger { return Trigger{chosen: true, interval: max(interval, 0)} }

// AvailableNow reads all that is there, in bounded batches, and then ends the query. It is Spark's Trigger.AvailableNow.
func AvailableNow() Trigger { return Trigger{chosen: true, drain: true} }

// ParseTrigger reads a trigger as the command line writes it: available-now, 0, or a duration such as 5s.
func ParseTrigger(text string) (Trigger, error) {
	// Spark has replaced its trigger "once" with this one.
	if strings.EqualFold(strings.ReplaceAll(text, "-", ""), "availablenow") || strings.EqualFold(text, "once") {
		return AvailableNow(), nil
	}
	interval, err := options.ParseDuration(text)
	if err != nil {
		return Trigger{}, fault.Script("", "'%s' is not a trigger", text).WithHint("Use available-now, 0, or a duration such as 5s.")
	}
	return Every(interval), nil
}

func (t Trigger) engineInterval() time.Duration {
	if !t.chosen {
		return engine.SinksInterval
	}
	return t.interval
}
