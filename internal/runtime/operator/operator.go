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

// Spiller is a Keyed operator that holds rows outside its tables, in Env.Space.
type Spiller interface {
	// SpillToFit follows each other call, and any pressure from the memory pool.
	SpillToFit() error
	// Close gives back its memory and files.
	Close()
}

// ChunkBytes is the size at which an operator ends a chunk of wide rows that it reads back.
const ChunkBytes = 1 << 20

// Env is what an operator gets from its task.
type Env struct {
	Input []expr.ColumnID // the columns of the batches that it is given
	Right []expr.ColumnID // those of a Binary operator's right input
	Clock *expr.Clock
	Out   Output
	// Late is told of the rows that were dropped for being late, of a batch as Process or ProcessRight got it.
	Late func(b *vec.Batch, rows []int32) error
	// Space is for a Spiller.
	Space state.Space
	// Isolated says that a chunk on which the operator fails comes again in halves.
	Isolated bool
	// BadPairs, if set, lets a join go on when its residual fails.
	BadPairs BadPairs
}

// Base is the scratch space and output of an operator.
type Base struct {
	Env
	Context expr.Context
	result  vec.Batch
}

// NewBase returns the base of an operator that runs in env.
func NewBase(env Env) Base { return Base{Env: env, Context: expr.Context{Clock: env.Clock}} }

// Begin starts work on a batch, and reuses the scratch space of the one before.
func (o *Base) Begin(b *vec.Batch) *expr.Rows {
	o.Context.Reset()
	return o.Context.Over(o.Input, b)
}

// Send pushes n rows of the given columns.
func (o *Base) Send(columns []*vec.Vector, n int, deletes bool) error {
	if n == 0 {
		return nil
	}
	o.result = vec.Batch{Columns: columns, Len: n, Deletes: deletes}
	return o.Out.Push(&o.result)
}

// EvalAll returns a column for each expression.
func EvalAll(expressions []*expr.Expr, in *expr.Rows) ([]*vec.Vector, error) {
	columns := make([]*vec.Vector, len(expressions))
	for i, e := range expressions {
		var err error
		if columns[i], err = e.Eval(in); err != nil {
			return nil, err
		}
	}
	return columns, nil
}

// Gather returns the given rows of columns, in vectors from pool.
func Gather(pool *vec.Pool, columns []*vec.Vector, rows []int32) []*vec.Vector {
	gathered := make([]*vec.Vector, len(columns), len(columns)+1)
	for i, column := range columns {
		gathered[i] = pool.New(column.Type)
		gathered[i].AppendRows(column, rows)
	}
	return gathered
}

// NewVectors returns empty vectors of the given types, from pool.
func NewVectors(pool *vec.Pool, columns []*types.Type) []*vec.Vector {
	vectors := make([]*vec.Vector, len(columns))
	for i, t := range columns {
		vectors[i] = pool.New(t)
	}
	return vectors
}

// Prompt is a Keyed operator that may be advanced between two Flushes too, as in continuous mode.
// Any other is advanced only at the end of an epoch, so that the watermark does not pass the rows that it holds until then.
type Prompt interface {
	// IsPrompt reports whether all that the operator holds back waits for time, and nothing for Flush.
	IsPrompt() bool
}

// Lingering is a Keyed operator with entries that expire only to free their room, which is no reason to move the watermark.
type Lingering interface {
	// LastDue returns a watermark at which all that waits has been emitted.
	LastDue() int64
}

// BadPairs is told of the pairs for which a residual fails. They do not match.
type BadPairs interface {
	// Count takes the number of pairs that are tested.
	Count(pairs int)
	// Excuses reports whether an error is the fault of a pair's values.
	Excuses(err error) bool
	// Add takes one pair, as the columns of the left side and then those of the right.
	Add(pair *vec.Batch, cause error) error
}

// Untimed is the base of a Keyed operator that runs as one task and ignores the watermark.
type Untimed struct{ Base }

// NewUntimed returns the base of such an operator.
func NewUntimed(env Env) Untimed { return Untimed{NewBase(env)} }

func (Untimed) Advance(watermark int64) (int64, error) { return watermark, nil }

func (Untimed) Flush() error { return nil }

func (Untimed) Tables() []*state.Table { return nil }
