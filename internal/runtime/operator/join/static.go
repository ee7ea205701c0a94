package join

import (
	"bytes"

	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator"
	"github.com/mbatch-engine/mbatch/internal/state"
)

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

	// For a table in a file.
	reader       state.HashReader
	fetched      *vec.Batch // a row of NULLs, which pads, and then the candidates
	fetchedBytes int

	// Of the batch at hand.
	table   *Table
	deletes bool
	numbers []int32    // of the rows' keys; for a file, 0 unless a row cannot match
	ranges  [][2]int32 // by row, its candidates in the table's rows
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
	if o.table.file != nil {
		o.resetFetched()
		o.out.columns[1-o.spec.Probe] = o.fetched.Columns
	}
	o.candidates.columns = o.out.columns
	if err := o.lookUp(b); err != nil {
		return err
	}
	if o.table.file != nil {
		return o.probeFile(b.Len)
	}
	// The places are loaded in a loop of their own, so that their cache misses overlap.
	o.ranges = zeroed(o.ranges, b.Len)
	for row, number := range o.numbers {
		if number != noKey {
			o.ranges[row] = [2]int32(o.table.starts[number:])
		}
	}
	for row, places := range o.ranges {
		if places[0] == places[1] {
			continue
		}
		if err := o.probe(int32(row), o.table.rows[places[0]:places[1]]); err != nil {
			return err
		}
	}
	return o.flush(int32(b.Len))
}

// lookUp finds the number of each row's key.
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
	if o.numbers = zeroed(o.numbers, b.Len); o.table.file != nil {
		o.keys.Encode(keys, b.Len)
	} else {
		o.table.index.find(o.numbers, keys, &o.keys)
	}
	dropIneligible(o.numbers, eligible)
	return nil
}

func (o *staticJoin) probe(row int32, candidates []int32) error {
	look := firstLook
	for i, other := range candidates {
		tried := i + 1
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

// probeFile reads each row's candidates from the table's file.
func (o *staticJoin) probeFile(rows int) error {
	for _, row := range o.reader.Likely(o.table.file, o.keys.Hashes) {
		if o.numbers[row] == noKey {
			continue
		}
		hash, tried, look := o.keys.Hashes[row], 0, firstLook
		err := o.reader.Scan(o.table.file, hash, hash, func(record []byte) (_ bool, err error) {
			key, values := state.CutBytes(record[1:])
			if record[0] == 0 || !bytes.Equal(key, o.keys.At(int(row))) {
				return true, nil
			}
			o.candidates.add(o.spec.Probe, row, int32(o.fetched.Len))
			o.fetched.AppendEncoded(values)
			tried, o.fetchedBytes = tried+1, o.fetchedBytes+len(values)
			if o.candidates.len() == vec.ChunkRows || o.fetchedBytes > operator.ChunkBytes || !o.Pairs && tried == look {
				err, look = o.flush(row), 2*tried
				o.resetFetched()
			}
			return o.Pairs || o.Residual != nil && !o.matched[row], err
		})
		if err != nil {
			return err
		}
	}
	return o.flush(int32(rows))
}

func (o *staticJoin) resetFetched() {
	if o.fetched == nil {
		o.fetched = vec.NewBatch(o.table.types)
	}
	o.fetched.Reset()
	for _, column := range o.fetched.Columns {
		column.AppendNull()
	}
	o.fetched.Len, o.fetchedBytes = 1, 0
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
