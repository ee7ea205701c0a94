package operator

import (
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/state"
)

// DeduplicateSpec describes a deduplication.
type DeduplicateSpec struct {
	Keys []*types.Type
	// EventTime is the place in the input of the column by which rows are late, or NoEventTime.
	EventTime int
	// Expires says that a key is forgotten when the watermark reaches its first row's event time plus Delay.
	Expires bool
	Delay   int64
	// TTL, if not 0, is how many microseconds after its first row a key that never Expires is forgotten.
	TTL    int64
	Layout state.Layout
}

type deduplicate struct {
	timed
	DeduplicateSpec
	lifetime lifetime
	seen     *state.Table
}

// NewDeduplicate returns an operator that keeps the first row of each key.
func NewDeduplicate(env Env, spec DeduplicateSpec) Keyed {
	return &deduplicate{newTimed(env, spec.EventTime), spec, lifetime{ttl: spec.TTL}, state.NewTable(spec.Layout, state.KeyWidth(spec.Keys))}
}

func (o *deduplicate) Process(b *vec.Batch, keys *state.Keys) error {
	b, keys, err := o.dropLate(b, keys)
	if err != nil {
		return err
	}
	if _, err := o.lifetime.expire(o.seen, o.Clock.Now); err != nil {
		return err
	}
	ids, added := o.seen.Intern(keys)
	if o.Expires {
		expireAfter(o.seen, ids, added, b.Columns[o.EventTime], o.Delay)
	} else if o.TTL > 0 {
		for _, row := range added {
			o.lifetime.renew(o.seen, ids[row], o.Clock.Now)
		}
	}
	columns := b.Columns
	if len(added) < b.Len {
		o.context.Reset()
		columns = gather(&o.context.Pool, columns, added)
	}
	return o.emit(columns, len(added), false)
}

func (o *deduplicate) Advance(watermark int64) (int64, error) {
	if o.watermark = watermark; o.Expires {
		return watermark, o.seen.Evict(watermark, nil)
	}
	_, err := o.lifetime.expire(o.seen, o.Clock.Now)
	return watermark, err
}

func (o *deduplicate) Flush() error           { return nil }
func (o *deduplicate) Tables() []*state.Table { return []*state.Table{o.seen} }
