package stream

import (
	"time"

	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/runtime/task"
	"github.com/mbatch-engine/mbatch/offsets"
	"github.com/mbatch-engine/mbatch/ratecontrol"
)

// sizer says how much each source may read, and how soon, in a micro-batch or in a round of continuous mode.
// Its controller aims at the time that one of those should take.
type sizer struct {
	*ratecontrol.Controller
	limiter rateLimiter
	waiting map[string]int64 // by source, the offsets that its last plan read or left
}

func newSizer(config ratecontrol.Config, target time.Duration) (*sizer, error) {
	controller, err := ratecontrol.New(config, target)
	if err != nil {
		return nil, fault.Script("INVALID_CONF_VALUE.REQUIREMENT", "rate control: %w", err)
	}
	return &sizer{controller, rateLimiter{rate: config.MaxRate}, map[string]int64{}}, nil
}

// note takes what a source's plan found.
func (z *sizer) note(s *task.Source, step offsets.Step) { z.waiting[s.Key] = step.Len() + step.Lag() }

// budgetOf returns a source's part of the controller's budget, or 0 if it is not paced.
// The paced sources share a quarter evenly, and the rest by what they last had.
func (z *sizer) budgetOf(own *task.Source, sources []*task.Source) int64 {
	if !own.Table.Info.Paced {
		return 0
	}
	var paced, weights float64
	for _, s := range sources {
		if s.Table.Info.Paced {
			paced, weights = paced+1, weights+float64(z.waiting[s.Key]+1)
		}
	}
	share := 0.25/paced + 0.75*float64(z.waiting[own.Key]+1)/weights
	return max(1, int64(share*float64(z.Budget())))
}

// pacedOffsets returns what steps read of the paced sources, and what they leave.
func pacedOffsets(sources []*task.Source, steps map[string]offsets.Step) (read, lag int64) {
	for _, s := range sources {
		if step := steps[s.Key]; s.Table.Info.Paced {
			read, lag = read+step.Len(), lag+step.Lag()
		}
	}
	return read, lag
}
