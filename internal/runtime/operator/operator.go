// Package operator has the steps that a plan runs as. An operator serves one task and is pushed its input.
// It knows no connector, clock, goroutine or file.
package operator

import (
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
	"github.com/mbatch-engine/mbatch/internal/state"
)

// Output takes batches. A stateless operator is an Output that pushes to another.
type Output interface {
	// Push is never given an empty batch.
	Push(b *vec.Batch) error
}

// Keyed is an operator that sees all rows of its keys, and may keep state for them.
type Keyed interface {
	// Process takes rows and their keys. A row is late against the watermark of the last Advance.
	Process(b *vec.Batch, keys *state.Keys) error
	// Advance moves the watermark, in microseconds, and returns the watermark of the operator's output.
	// It follows the epoch's last rows. It is also called once after a restore, with the restored watermark
	// and a Clock.Now of 0, and must then emit nothing.
	Advance(watermark int64) (int64, error)
	// Flush ends an epoch.
	Flush() error
	// Tables returns the operator's state. The engine restores and checkpoints it.
	Tables() []*state.Table
}

// Binary is a Keyed operator with two inputs, whose rows come mixed in any order. Process takes the left one.
type Binary interface {
	Keyed
	ProcessRight(b *vec.Batch, keys *state.Keys) error
}

// Env is what an operator gets from its task.
type Env struct {
	Input []expr.ColumnID // the columns of the batches that it is given
	Right []expr.ColumnID // those of a Binary operator's right input
	Clock *expr.Clock
	Out   Output
	// Late is told of the rows that were dropped for being late, of a batch as Process or ProcessRight got it.
	Late func(b *vec.Batch, rows []int32) error
	// BadPairs, if set, lets a join go on when its residual fails.
	BadPairs BadPairs
}

// base is the scratch space and output of an operator.
type base struct {
	Env
	context expr.Context
	result  vec.Batch
}

func newBase(env Env) base { return base{Env: env, context: expr.Context{Clock: env.Clock}} }

// begin starts work on a batch, and reuses the scratch space of the one before.
func (o *base) begin(b *vec.Batch) *expr.Rows {
	o.context.Reset()
	return o.context.Over(o.Input, b)
}

// emit pushes n rows of the given columns.
func (o *base) emit(columns []*vec.Vector, n int, deletes bool) error {
	if n == 0 {
		return nil
	}
	o.result = vec.Batch{Columns: columns, Len: n, Deletes: deletes}
	return o.Out.Push(&o.result)
}

func evalAll(expressions []*expr.Expr, in *expr.Rows) ([]*vec.Vector, error) {
	columns := make([]*vec.Vector, len(expressions))
	for i, e := range expressions {
		var err error
		if columns[i], err = e.Eval(in); err != nil {
			return nil, err
		}
	}
	return columns, nil
}

// gather returns the given rows of columns, in vectors from pool.
func gather(pool *vec.Pool, columns []*vec.Vector, rows []int32) []*vec.Vector {
	gathered := make([]*vec.Vector, len(columns), len(columns)+1)
	for i, column := range columns {
		gathered[i] = pool.New(column.Type)
		gathered[i].AppendRows(column, rows)
	}
	return gathered
}

func newVectors(pool *vec.Pool, columns []*types.Type) []*vec.Vector {
	vectors := make([]*vec.Vector, len(columns))
	for i, t := range columns {
		vectors[i] = pool.New(t)
	}
	return vectors
}
