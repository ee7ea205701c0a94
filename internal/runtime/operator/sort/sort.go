// Package sort orders and limits rows.
package sort

import (
	"slices"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator"
	"github.com/mbatch-engine/mbatch/internal/state"
)

type sorter struct {
	operator.Untimed
	keys  []operator.SortKey
	keep  int64
	types []*types.Type
	rows  *vec.Batch
}

// New returns an operator that emits each epoch's rows in order, ties as they came.
// If keep is not negative, only that many are wanted, and it holds little more.
func New(env operator.Env, columns []*types.Type, keys []operator.SortKey, keep int64) operator.Keyed {
	return &sorter{operator.NewUntimed(env), keys, keep, columns, vec.NewBatch(columns)}
}

func (o *sorter) Process(b *vec.Batch, _ *state.Keys) error {
	o.rows.AppendRange(b, 0, b.Len)
	if o.keep >= 0 && int64(o.rows.Len-vec.ChunkRows)/2 > o.keep {
		best := vec.NewBatch(o.types)
		best.AppendRows(o.rows, operator.SortedRows(o.rows, o.keys)[:o.keep])
		o.rows = best
	}
	return nil
}

func (o *sorter) Flush() error {
	for rows := range slices.Chunk(operator.SortedRows(o.rows, o.keys), vec.ChunkRows) {
		o.Context.Reset()
		if err := o.Send(operator.Gather(&o.Context.Pool, o.rows.Columns, rows), len(rows), false); err != nil {
			return err
		}
	}
	o.rows.Reset()
	return nil
}
