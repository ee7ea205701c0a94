// Package sort orders and limits rows.
package sort

import (
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator"
	"github.com/mbatch-engine/mbatch/internal/state"
)

type sorter struct {
	operator.Untimed
	*state.Sorter
	keys     []operator.SortKey
	key, row []byte
	rows     *vec.Batch // on their way out
}

// New returns an operator that emits each epoch's rows in order, ties as they came.
// If keep is not negative, only that many are wanted, and it holds little more.
func New(env operator.Env, columns []*types.Type, keys []operator.SortKey, keep int64) operator.Keyed {
	o := &sorter{Untimed: operator.NewUntimed(env), Sorter: state.NewSorter(env.Space), keys: keys, rows: vec.NewBatch(columns)}
	o.Keep = keep
	return o
}

func (o *sorter) Process(b *vec.Batch, _ *state.Keys) error {
	for row := range b.Len {
		o.key = o.key[:0]
		for _, key := range o.keys {
			o.key = b.Columns[key.Column].EncodeOrder(o.key, row, key.Descending, key.NullsFirst)
		}
		if !o.Wants(o.key) {
			continue
		}
		o.row = b.Encode(o.row[:0], row)
		if err := o.Add(o.key, o.row); err != nil {
			return err
		}
	}
	return nil
}

func (o *sorter) Flush() error {
	size := 0
	emit := func() error {
		defer o.rows.Reset()
		size = 0
		return o.Send(o.rows.Columns, o.rows.Len, false)
	}
	err := o.Drain(func(_, row []byte) error {
		o.rows.AppendEncoded(row)
		if size += len(row); o.rows.Len < vec.ChunkRows && size < operator.ChunkBytes {
			return nil
		}
		return emit()
	})
	if err != nil {
		return err
	}
	return emit()
}
