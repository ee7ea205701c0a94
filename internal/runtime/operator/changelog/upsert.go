// Package changelog turns changes into tables, and nets them for sinks.
package changelog

import (
	"bytes"
	"slices"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator"
	"github.com/mbatch-engine/mbatch/internal/state"
)

// UpsertSpec describes a table that changes make. The input is its Columns, and then whether the row is a delete.
type UpsertSpec struct {
	Keys, Columns []*types.Type
	// Counted says that rows of one key add up, and that a delete removes one of them.
	Counted bool
	// KeyPlaces are those of the Keys in Columns.
	KeyPlaces []int
	// AtOnce emits each change as it comes, and not an epoch's net changes at its end.
	AtOnce bool
	// Numbered counts the rows in the last of the Columns, which is a BIGINT.
	Numbered bool
	// Origins, if set, has those of the Columns. The input then ends with the column debezium.Unavailable.
	Origins []Origin
	Layout  state.Layout
}

type upsert struct {
	operator.Untimed
	UpsertSpec
	table   *state.Table
	counts  state.Cells[upsertCounts]
	current state.Blobs
	emitted state.Blobs // in an epoch in which the row changes, what it was
	changes operator.Changes
	encoded []byte

	arrived int64
	pending map[uint32]bool // the entries with a row in changes.inserts, if AtOnce
	unavailable
}

type upsertCounts struct{ current, emitted int64 }

// NewUpsert returns an operator that keeps the last row of each key, and emits each epoch's net changes.
// A delete of a whole primary key that has no row does nothing.
func NewUpsert(env operator.Env, spec UpsertSpec) operator.Keyed {
	o := &upsert{Untimed: operator.NewUntimed(env), UpsertSpec: spec, changes: operator.NewChanges(env.Out, spec.Columns), pending: map[uint32]bool{}}
	spec.Layout.Columns = []string{"counts", "row", "last row"}
	o.table = state.NewTable(spec.Layout, state.KeyWidth(spec.Keys), &o.counts, &o.current, &o.emitted)
	return o
}

func (o *upsert) Tables() []*state.Table { return []*state.Table{o.table} }

func (o *upsert) Process(b *vec.Batch, keys *state.Keys) error {
	ids, _ := o.table.Intern(keys)
	rows, deleted := vec.Batch{Columns: slices.Clip(b.Columns[:len(o.Columns)])}, vec.Values[bool](b.Columns[len(o.Columns)])
	for row, id := range ids {
		if o.arrived++; o.Numbered {
			vec.Values[int64](rows.Columns[len(o.Columns)-1])[row] = o.arrived
		}
		o.table.Touch(id)
		count := &o.counts.At[id].current
		held := *count > 0
		if !o.Counted {
			*count = 0
		}
		if len(o.unknown) > 0 && (deleted[row] || b.Columns[len(o.Columns)+1].IsNull(row)) {
			delete(o.unknown, string(o.table.Key(id)))
		}
		if deleted[row] {
			if !held {
				if err := o.checkMiss(b, row); err != nil {
					return err
				}
			}
			*count = max(*count-1, 0)
		} else {
			if *count++; o.counts.At[id].emitted > 0 && len(o.emitted.Get(id)) == 0 {
				o.emitted.Set(id, o.current.Get(id))
			}
			if o.Origins == nil || b.Columns[len(o.Columns)+1].IsNull(row) {
				o.encoded = rows.Encode(o.encoded[:0], row)
			} else {
				o.encodeWithEarlier(b, row, id, held)
			}
			o.current.Set(id, o.encoded)
		}
		if o.AtOnce {
			if o.pending[id] { // a flush puts deletes first, and this one has to follow its insert
				if err := o.flushPending(); err != nil {
					return err
				}
			}
			o.gather(id)
			o.pending[id] = true
		}
	}
	return o.flushPending()
}

// checkMiss refuses a delete that found no row, if that may be because it does not name its row in full.
// Debezium fills the columns that the database did not log with NULL, a zero or their default, so only the miss shows it.
func (o *upsert) checkMiss(b *vec.Batch, row int) error {
	const class, logAll = "MALFORMED_RECORD_IN_PARSING", "have the database log whole rows (in PostgreSQL, REPLICA IDENTITY FULL)"
	if o.Counted {
		return fault.Data(class, "the 'before' of a delete or an update matches no row of a table with no key, so it is not the whole row, or that row was never read").
			WithHint("Declare the table's PRIMARY KEY, or %s and read it from a new snapshot.", logAll)
	}
	if slices.ContainsFunc(o.KeyPlaces, func(place int) bool { return b.Columns[place].IsNull(row) }) {
		return fault.Data(class, "a delete has NULL for a column of the table's PRIMARY KEY, and matches no row").
			WithHint("Declare the key that the table has in the database, or %s.", logAll)
	}
	return nil
}

func (o *upsert) flushPending() error {
	clear(o.pending)
	return o.changes.Flush()
}

// gather adds what has become of an entry to the changes.
func (o *upsert) gather(id uint32) {
	counts, now, before := o.counts.At[id], o.current.Get(id), o.emitted.Get(id)
	if len(before) == 0 {
		before = now
	}
	kept := int64(0)
	if bytes.Equal(before, now) {
		kept = min(counts.current, counts.emitted)
	}
	for range counts.emitted - kept {
		o.changes.Deletes.AppendEncoded(before)
	}
	for range counts.current - kept {
		o.changes.Inserts.AppendEncoded(now)
	}
	o.emitted.Clear(id)
	o.counts.At[id].emitted = counts.current
}

func (o *upsert) Flush() error {
	for _, err := range o.unknown {
		return err
	}
	return o.table.VisitTouched(func(ids []uint32) error {
		for _, id := range ids {
			if o.gather(id); o.counts.At[id].current == 0 {
				o.table.Delete(id)
			}
		}
		return o.changes.Flush()
	})
}

func (o *upsert) Migrate(m *operator.Migration, tables []operator.Inheritance) {
	values := tables[0].Values
	values[1].Recode, values[2].Recode = operator.Recoder(m.Rows[0]), operator.Recoder(m.Rows[0])
}
