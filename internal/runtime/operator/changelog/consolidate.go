package changelog

import (
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator"
	"github.com/mbatch-engine/mbatch/internal/state"
)

type consolidate struct {
	operator.Untimed
	changes operator.Changes
	rows    *state.Table
	counts  state.Cells[int64]
	exact   state.Keys
	encoded []byte
}

// NewConsolidate returns an operator that emits each epoch's net changes: an insert and a delete of one row cancel out.
// It is keyed by all the columns, and needs them beside only if they hold floating-point numbers,
// of which a key keeps no negative zero.
func NewConsolidate(env operator.Env, columns []*types.Type) operator.Keyed {
	o := &consolidate{Untimed: operator.NewUntimed(env), changes: operator.NewChanges(env.Out, columns)}
	layout := state.Layout{Name: "changes", Columns: []string{"count"}, Transient: true}
	o.rows = state.NewTable(layout, state.KeyWidth(columns), &o.counts)
	return o
}

func (o *consolidate) Tables() []*state.Table { return []*state.Table{o.rows} }

func (o *consolidate) Process(b *vec.Batch, keys *state.Keys) error {
	if len(b.Columns) > 0 {
		o.exact.Reset()
		for row, hash := range keys.Hashes {
			o.encoded = b.Encode(o.encoded[:0], row)
			o.exact.AppendUnder(hash, o.encoded)
		}
		keys = &o.exact
	}
	ids, _ := o.rows.Intern(keys)
	for _, id := range ids {
		o.rows.Touch(id)
		o.counts.At[id] += operator.SignOf(b)
	}
	return nil
}

func (o *consolidate) Flush() error {
	for _, to := range []*vec.Batch{o.changes.Deletes, o.changes.Inserts} {
		err := o.rows.VisitTouched(func(ids []uint32) error {
			for _, id := range ids {
				count := o.counts.At[id]
				if count > 0 && to == o.changes.Deletes {
					continue
				}
				for range max(count, -count) {
					to.AppendEncoded(o.rows.Key(id))
					if err := o.changes.FlushIfFull(); err != nil {
						return err
					}
				}
				o.rows.Delete(id)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return o.changes.Flush()
}
