package changelog

import (
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator"
	"github.com/mbatch-engine/mbatch/internal/state"
)

type latest struct {
	operator.Untimed
	table    *state.Table
	rows     state.Blobs
	inserted state.Cells[bool]
	changes  operator.Changes
	encoded  []byte
}

// NewLatest returns an operator that emits one row for each key of an epoch: its last insert, or else a delete.
// Its input has no insert and delete of one row, so a delete beside an insert is of the row that was replaced,
// whichever of the two comes first.
func NewLatest(env operator.Env, keys, columns []*types.Type) operator.Keyed {
	o := &latest{Untimed: operator.NewUntimed(env), changes: operator.NewChanges(env.Out, columns)}
	layout := state.Layout{Name: "latest rows", Columns: []string{"row", "inserted"}, Transient: true}
	o.table = state.NewTable(layout, state.KeyWidth(keys), &o.rows, &o.inserted)
	return o
}

func (o *latest) Tables() []*state.Table { return []*state.Table{o.table} }

func (o *latest) Process(b *vec.Batch, keys *state.Keys) error {
	ids, _ := o.table.Intern(keys)
	for row, id := range ids {
		if b.Deletes && o.inserted.At[id] {
			continue
		}
		o.encoded = b.Encode(o.encoded[:0], row)
		o.rows.Set(id, o.encoded)
		o.inserted.At[id] = !b.Deletes
	}
	return nil
}

func (o *latest) Flush() error {
	defer o.rows.Rewind()
	return o.table.Drain(func(ids []uint32) error {
		for _, id := range ids {
			to := o.changes.Deletes
			if o.inserted.At[id] {
				to = o.changes.Inserts
			}
			to.AppendEncoded(o.rows.Get(id))
		}
		return o.changes.Flush()
	})
}
