// Package join joins streams to each other, to versions and to static tables.
package join

import (
	"slices"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator"
)

// The places of a join's sides in its arrays.
const (
	Left = iota
	Right
	// Mark is the side of the output column that says whether a row has a match.
	Mark
)

// Spec says what a join emits. Every kind of join is a choice of pairs, and of rows on their own.
type Spec struct {
	Sides [2]Side
	// Pairs says that each pair of matching rows is emitted.
	Pairs bool
	// Residual, if set, is what a pair with equal keys must also satisfy.
	Residual *expr.Expr
	Output   []Column
}

// Side has the columns that the residual and the output read, which are the first of that side's batches.
type Side struct {
	Columns []expr.ColumnID
	Types   []*types.Type
	// Matched and Unmatched say which rows are emitted once on their own, with NULLs for the other side.
	Matched, Unmatched bool
}

// Column is where an output column comes from.
type Column struct{ Side, Place int }

// pairs is a list of pairs, each a row of one side's columns and a row of the other's.
type pairs struct {
	columns [2][]*vec.Vector
	rows    [2][]int32
	marks   []bool // only if the output has a Mark
}

func (p *pairs) len() int { return len(p.rows[Left]) }

func (p *pairs) add(side int, row, other int32) {
	p.rows[side], p.rows[1-side] = append(p.rows[side], row), append(p.rows[1-side], other)
}

func (p *pairs) clear() {
	p.rows[Left], p.rows[Right], p.marks = p.rows[Left][:0], p.rows[Right][:0], p.marks[:0]
}

// firstLook is how many candidates of a row are tried first, where one match is enough. Each further look doubles it.
const firstLook = 16

// pairing is the base of the joins: it tests candidate pairs and emits rows, both a chunk at a time.
type pairing struct {
	operator.Base
	Spec
	tested  []Column         // what the residual reads
	nulls   [2][]*vec.Vector // one row
	alone   pairs
	passed  []int32
	counted []int32
	emitted []*vec.Vector
}

func newPairing(env operator.Env, spec Spec) pairing {
	o := pairing{Base: operator.NewBase(env), Spec: spec}
	for side, s := range spec.Sides {
		for place, id := range s.Columns {
			o.nulls[side] = append(o.nulls[side], vec.Of(s.Types[place], nil))
			if spec.Residual != nil && slices.Contains(spec.Residual.Columns(), id) {
				o.tested = append(o.tested, Column{side, place})
			}
		}
	}
	return o
}

// passing returns the places of the candidates that satisfy the residual. They are valid until the next call.
func (o *pairing) passing(candidates *pairs, deletes bool) ([]int32, error) {
	if o.Residual == nil || candidates.len() == 0 {
		return o.firstRows(candidates.len()), nil
	}
	if o.passed = o.passed[:0]; o.BadPairs != nil {
		o.BadPairs.Count(candidates.len())
	}
	err := o.test(candidates, 0, candidates.len(), deletes)
	return o.passed, err
}

// test adds the candidates from up to to that pass to o.passed. It finds a bad pair by halving them.
func (o *pairing) test(candidates *pairs, from, to int, deletes bool) error {
	o.Context.Reset()
	in := o.Context.Over(nil, &vec.Batch{Len: to - from})
	for _, c := range o.tested {
		in.Set(o.Sides[c.Side].Columns[c.Place], o.pick(candidates.columns[c.Side][c.Place], candidates.rows[c.Side][from:to]))
	}
	_, rows, err := operator.Where(in, o.Residual)
	for _, row := range rows {
		o.passed = append(o.passed, int32(from)+row)
	}
	if err == nil || o.BadPairs == nil || !o.BadPairs.Excuses(err) {
		return err
	}
	if middle := (from + to) / 2; middle > from {
		if err := o.test(candidates, from, middle, deletes); err != nil {
			return err
		}
		return o.test(candidates, middle, to, deletes)
	}
	pair := &vec.Batch{Len: 1, Deletes: deletes}
	for side, s := range o.Sides {
		pair.Columns = append(pair.Columns, operator.Gather(&o.Context.Pool, candidates.columns[side][:len(s.Columns)], candidates.rows[side][from:to])...)
	}
	return o.BadPairs.Add(pair, err)
}

// firstRows returns the numbers below n.
func (o *pairing) firstRows(n int) []int32 {
	for len(o.counted) < n {
		o.counted = append(o.counted, int32(len(o.counted)))
	}
	return o.counted[:n]
}

// pick returns the given rows of a column, with no copy if those are all of them in order.
func (o *pairing) pick(column *vec.Vector, rows []int32) *vec.Vector {
	whole := len(rows) == column.Len
	for i := 0; whole && i < len(rows); i++ {
		whole = rows[i] == int32(i)
	}
	if whole {
		return column
	}
	picked := o.Context.New(column.Type)
	picked.AppendRows(column, rows)
	return picked
}

// emitPairs emits and clears a list.
func (o *pairing) emitPairs(p *pairs, deletes bool) error {
	defer p.clear()
	for from := 0; from < p.len(); from += vec.ChunkRows {
		to := min(from+vec.ChunkRows, p.len())
		o.Context.Reset()
		o.emitted = o.emitted[:0]
		for _, c := range o.Output {
			if c.Side == Mark {
				marks := o.Context.New(types.Boolean)
				copy(vec.Extend[bool](marks, to-from), p.marks[from:to])
				o.emitted = append(o.emitted, marks)
			} else {
				o.emitted = append(o.emitted, o.pick(p.columns[c.Side][c.Place], p.rows[c.Side][from:to]))
			}
		}
		if err := o.Send(o.emitted, to-from, deletes); err != nil {
			return err
		}
	}
	return nil
}

// emitAlone emits rows of one side, with NULLs for the other.
func (o *pairing) emitAlone(side int, columns []*vec.Vector, rows []int32, matched, deletes bool) error {
	o.alone.columns[side], o.alone.columns[1-side] = columns, o.nulls[1-side]
	for _, row := range rows {
		o.alone.add(side, row, 0)
		o.alone.marks = append(o.alone.marks, matched)
	}
	return o.emitPairs(&o.alone, deletes)
}

func isTrue(column *vec.Vector, row int) bool { return column.Data[row] != 0 && !column.IsNull(row) }

// zeroed returns n zeros in the space of s.
func zeroed[T any](s []T, n int) []T {
	s = slices.Grow(s[:0], n)[:n]
	clear(s)
	return s
}
