package stream

import (
	"context"
	"sync"
	"time"

	"github.com/mbatch-engine/mbatch/internal/data/gauge"
	"github.com/mbatch-engine/mbatch/internal/runtime/task"
	"github.com/mbatch-engine/mbatch/offsets"
)

// retentionInterval is how often sources are asked what they still hold, and how long they may take to answer.
const retentionInterval = 5 * time.Second

// retention follows how far the committed offsets are from the first that their sources still hold.
// It is kept apart from epochs, since it matters most while none commits. It is safe for concurrent use.
type retention struct {
	mutex               sync.Mutex
	committed, earliest map[string]offsets.Position // by source; a Position is replaced, and never changed
}

func (r *retention) set(positions *map[string]offsets.Position, source string, position offsets.Position) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if *positions == nil {
		*positions = map[string]offsets.Position{}
	}
	(*positions)[source] = position
}

func (r *retention) commit(source string, end offsets.Position) { r.set(&r.committed, source, end) }

// measure keeps the last answer of a source that gives none: its own reading reports the outage.
func (r *retention) measure(ctx context.Context, sources []*task.Source) {
	limited, cancel := context.WithTimeout(ctx, retentionInterval)
	defer cancel()
	for _, s := range sources {
		if reader, ok := s.Reader.(gauge.Expirer); ok {
			if earliest, err := reader.Earliest(limited); err == nil {
				r.set(&r.earliest, s.Name, earliest)
			}
		}
	}
}

// watch measures until the function that it returns is called. The sources are at their committed positions.
func (r *retention) watch(ctx context.Context, sources []*task.Source) (stop func()) {
	for _, s := range sources {
		r.commit(s.Name, s.SeekablePosition())
	}
	ctx, cancel := context.WithCancel(ctx)
	var watching sync.WaitGroup
	watching.Go(func() {
		for ; ctx.Err() == nil; sleepUntil(ctx, time.Now().Add(retentionInterval)) {
			r.measure(ctx, sources)
		}
	})
	return func() {
		cancel()
		watching.Wait()
	}
}

// margins returns, by source, how many offsets each partition can still lose before one that is not committed goes.
func (r *retention) margins() map[string]offsets.Position {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	margins := map[string]offsets.Position{}
	for source, earliest := range r.earliest {
		margins[source] = offsets.Position{}
		for partition, first := range earliest {
			if next, known := r.committed[source][partition]; known {
				margins[source][partition] = next - first
			}
		}
	}
	return margins
}
