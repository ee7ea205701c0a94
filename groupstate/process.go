package groupstate

import (
	"time"

	"github.com/mbatch-engine/mbatch/internal/data/gotype"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/plan/unresolved"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator/group"
)

// Process is Spark's transformWithState and Flink's KeyedProcessFunction. Each key has any number of timers, and of
// the variables that NewValueState and its like declare. In each batch onRows is called for every key that has rows,
// and then onTimer for every timer that is due, each key's in order of time. With no timers, onTimer may be nil.
func Process[K, In, Out any](
	onRows func(key K, rows []In, g *Group) ([]Out, error),
	onTimer func(key K, at time.Time, g *Group) ([]Out, error),
	options Options,
) Function[K, In, Out] {
	start := func(inside *group.Group) func(K, []In) ([]Out, error) {
		g := &Group{inside: inside, hasTimers: options.Time != NoTime && onTimer != nil}
		return func(key K, rows []In) ([]Out, error) {
			switch {
			case !inside.Fired:
				return onRows(key, rows, g)
			case onTimer != nil:
				return onTimer(key, timeOf(inside.FiredAt), g)
			default: // an earlier version of the program set it
				return nil, nil
			}
		}
	}
	return Function[K, In, Out]{
		name: gotype.NameOf(onRows), kind: group.Primitives, options: options,
		bind: func(*unresolved.GroupColumns) (starter[K, In, Out], []int, error) { return start, nil, nil },
	}
}

// Group is the key at hand in a function of Process. It has the key's timers, and variables take it to find its state.
type Group struct {
	inside     *group.Group
	hasTimers  bool
	key, value []byte // scratch
}

// Watermark returns the batch's watermark. That is the start of 1970 until the input has one.
func (g *Group) Watermark() time.Time { return timeOf(g.inside.Watermark) }

// ProcessingTime returns the time at which the batch started. It is the same when the batch is run again.
func (g *Group) ProcessingTime() time.Time { return timeOf(g.inside.Now) }

// SetTimer asks for a call of onTimer once the watermark or the clock, as Options.Time says, has reached at.
// A key has one timer for each microsecond. One that is already due fires in this batch, unless onTimer sets it
// for its own time or an earlier one: that waits for the next batch.
func (g *Group) SetTimer(at time.Time) {
	if !g.hasTimers {
		panic(fault.Script("INVALID_PARAMETER_VALUE", "SetTimer needs an onTimer, and Options.Time to be EventTime or ProcessingTime"))
	}
	g.inside.SetTimer(microsOf(at))
}

// DeleteTimer cancels a timer, if the key has one at that time.
func (g *Group) DeleteTimer(at time.Time) { g.inside.DeleteTimer(microsOf(at)) }

// Timers returns the key's timers, the earliest first.
func (g *Group) Timers() []time.Time {
	var times []time.Time
	for _, at := range g.inside.Timers() {
		times = append(times, timeOf(at))
	}
	return times
}
