package operator

import (
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/state"
)

// changes gathers rows to take back and rows to add. Those to take back were emitted in an earlier epoch, so they go first.
type changes struct {
	out              Output
	deletes, inserts *vec.Batch
}

func newChanges(out Output, columns []*types.Type) changes {
	return changes{out, vec.NewBatch(columns), vec.NewBatch(columns)}
}

// flushIfFull flushes once there is a chunk of rows.
func (c *changes) flushIfFull() error {
	if c.deletes.Len+c.inserts.Len < vec.ChunkRows {
		return nil
	}
	return c.flush()
}

func (c *changes) flush() error {
	c.deletes.Deletes = true
	for _, b := range []*vec.Batch{c.deletes, c.inserts} {
		if b.Len > 0 {
			if err := c.out.Push(b); err != nil {
				return err
			}
		}
		b.Reset()
	}
	return nil
}

// signOf is what each row of b adds to a count.
func signOf(b *vec.Batch) int64 {
	if b.Deletes {
		return -1
	}
	return 1
}

type consolidate struct {
	untimed
	changes changes
	rows    *state.Table
	counts  state.Cells[int64]
	exact   state.Keys
	encoded []byte
}

// NewConsolidate returns an operator that emits each epoch's net changes: an insert and a delete of one row cancel out.
// It is keyed by all the columns, and needs them beside only if they hold floating-point numbers,
// of which a key keeps no negative zero.
func NewConsolidate(env Env, columns []*types.Type) Keyed {
	o := &consolidate{untimed: untimed{newBase(env)}, changes: newChanges(env.Out, columns)}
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
		o.counts.At[id] += signOf(b)
	}
	return nil
}

func (o *consolidate) Flush() error {
	for _, to := range []*vec.Batch{o.changes.deletes, o.changes.inserts} {
		err := o.rows.VisitTouched(func(ids []uint32) error {
			for _, id := range ids {
				count := o.counts.At[id]
				if count > 0 && to == o.changes.deletes {
					continue
				}
				for range max(count, -count) {
					to.AppendEncoded(o.rows.Key(id))
					if err := o.changes.flushIfFull(); err != nil {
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
	return o.changes.flush()
}
