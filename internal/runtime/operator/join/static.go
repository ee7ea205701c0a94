package join

import (
	"bytes"
	"math/bits"

	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator"
	"github.com/mbatch-engine/mbatch/internal/state"
)

// Table is the rows of a static table by key. It never changes, so any number of tasks can probe it at once.
type Table struct {
	columns []*vec.Vector // with a last row of NULLs, which pads
	padding int32
	keys    state.Keys // by row
	slots   []joinSlot
	next    []int32 // by row, the next one with its key, or noRow
}

const noRow = -1

type joinSlot struct {
	tag   uint32
	first int32 // plus one, so that 0 is an empty slot
}

// NewTable indexes the rows for which eligible is true, or all if it is nil. It takes the columns over.
func NewTable(rows *vec.Batch, keys []*vec.Vector, eligible *vec.Vector) *Table {
	t := &Table{columns: rows.Columns, padding: int32(rows.Len), next: make([]int32, rows.Len)}
	t.keys.Encode(keys, rows.Len)
	t.slots = make([]joinSlot, 1<<bits.Len(uint(rows.Len+rows.Len/2)))
	for row := rows.Len - 1; row >= 0; row-- { // backwards, so that each key's rows are linked in order
		if eligible == nil || isTrue(eligible, row) {
			hash := t.keys.Hashes[row]
			slot := t.slot(hash, t.keys.At(row))
			t.next[row], *slot = slot.first-1, joinSlot{uint32(hash >> 32), int32(row) + 1}
		}
	}
	for _, column := range t.columns {
		column.AppendNull()
	}
	return t
}

// Rows returns a view of the table's rows.
func (t *Table) Rows() *vec.Batch {
	return (&vec.Batch{Columns: t.columns}).Slice(0, int(t.padding))
}

// slot returns the slot of a key, or the empty one where it belongs.
func (t *Table) slot(hash uint64, key []byte) *joinSlot {
	mask := uint64(len(t.slots) - 1)
	for at := hash & mask; ; at = (at + 1) & mask {
		slot := &t.slots[at]
		if slot.first == 0 || slot.tag == uint32(hash>>32) && bytes.Equal(t.keys.At(int(slot.first-1)), key) {
			return slot
		}
	}
}

// StaticSpec describes a join of an input to a Table.
type StaticSpec struct {
	Spec
	Probe    int // the side of the input
	Keys     []*expr.Expr
	Eligible *expr.Expr // if set, only input rows for which it is true can match
	// Single makes a second match of a row an error, as it is for a scalar subquery.
	Single bool
	// Table is asked for each batch, since the table may be replaced between epochs.
	Table func() *Table
}

type staticJoin struct {
	pairing
	spec            StaticSpec
	keys            state.Keys
	candidates, out pairs

	// Of the batch at hand.
	table   *Table
	deletes bool
	first   []int32 // by row, its first candidate
	matched []bool
	settled int32 // the rows before this have been emitted
}

// NewStatic returns an operator that joins its input to a static table, and keeps its order.
func NewStatic(env operator.Env, spec StaticSpec) operator.Output {
	return &staticJoin{pairing: newPairing(env, spec.Spec), spec: spec}
}

func (o *staticJoin) Push(b *vec.Batch) error {
	o.table, o.deletes, o.settled, o.matched = o.spec.Table(), b.Deletes, 0, zeroed(o.matched, b.Len)
	o.candidates.clear() // a batch that failed may have left some
	o.out.clear()
	o.out.columns[o.spec.Probe], o.out.columns[1-o.spec.Probe] = b.Columns, o.table.columns
	o.candidates.columns = o.out.columns
	if err := o.lookUp(b); err != nil {
		return err
	}
	for row, first := range o.first {
		if err := o.probe(int32(row), first); err != nil {
			return err
		}
	}
	return o.flush(int32(b.Len))
}

// lookUp finds each row's first candidate.
func (o *staticJoin) lookUp(b *vec.Batch) error {
	in := o.Begin(b)
	keys, err := operator.EvalAll(o.spec.Keys, in)
	if err != nil {
		return err
	}
	var eligible *vec.Vector
	if o.spec.Eligible != nil {
		if eligible, err = o.spec.Eligible.Eval(in); err != nil {
			return err
		}
	}
	o.keys.Encode(keys, b.Len)
	o.first = zeroed(o.first, b.Len)
	for row, hash := range o.keys.Hashes {
		if o.first[row] = noRow; eligible == nil || isTrue(eligible, row) {
			o.first[row] = o.table.slot(hash, o.keys.At(row)).first - 1
		}
	}
	return nil
}

func (o *staticJoin) probe(row, first int32) error {
	look := firstLook
	for other, tried := first, 1; other != noRow; other, tried = o.table.next[other], tried+1 {
		o.candidates.add(o.spec.Probe, row, other)
		if o.candidates.len() == vec.ChunkRows || !o.Pairs && tried == look {
			if err := o.flush(row); err != nil {
				return err
			}
			look = 2 * tried
		}
		if !o.Pairs && (o.Residual == nil || o.matched[row]) {
			break
		}
	}
	return nil
}

// flush tests the candidates and emits what follows. The rows before finished have no more of them.
func (o *staticJoin) flush(finished int32) error {
	passed, err := o.passing(&o.candidates, o.deletes)
	if err != nil {
		return err
	}
	probe := o.spec.Probe
	for _, place := range passed {
		row := o.candidates.rows[probe][place]
		if o.spec.Single && o.matched[row] {
			return fault.Data("SCALAR_SUBQUERY_TOO_MANY_ROWS", "a subquery that is used as a value has more than one row").
				WithHint("Aggregate its rows.")
		}
		o.settle(row)
		if o.matched[row] = true; o.Pairs {
			o.out.add(probe, row, o.candidates.rows[1-probe][place])
		}
	}
	o.settle(finished)
	o.candidates.clear()
	return o.emitPairs(&o.out, o.deletes)
}

// settle adds to the output those rows before end that appear on their own.
func (o *staticJoin) settle(end int32) {
	side := &o.Sides[o.spec.Probe]
	for ; o.settled < end; o.settled++ {
		if matched := o.matched[o.settled]; matched && side.Matched || !matched && side.Unmatched {
			o.out.add(o.spec.Probe, o.settled, o.table.padding)
			o.out.marks = append(o.out.marks, matched)
		}
	}
}
