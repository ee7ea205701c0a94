package join

import (
	"math"
	"slices"

	"github.com/mbatch-engine/mbatch/internal/data/memory"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator"
	"github.com/mbatch-engine/mbatch/internal/state"
)

// Table is the rows of a static table by key. It never changes, so any number of tasks can probe it at once.
type Table struct {
	columns []*vec.Vector // with a last row of NULLs, which pads
	padding int32
	index   keyIndex
	rows    []int32 // those of each key together, and in order
	starts  []int32 // by a key's number, the place of its first in rows

	// A table that does not fit in memory has none of the above. A record of its file is 1 if the row is
	// eligible, its key after a length, and the row.
	file   *state.HashFile
	memory *memory.Reservation
	types  []*types.Type
}

// NewTable indexes the rows for which eligible is true, or all if it is nil. It takes the columns over.
func NewTable(rows *vec.Batch, keys []*vec.Vector, eligible *vec.Vector) *Table {
	numbers := make([]int32, rows.Len)
	dropIneligible(numbers, eligible)
	index, limit := newKeyIndex(numbers, keys)
	starts := make([]int32, limit+1)
	for _, number := range numbers {
		if number != noKey {
			starts[number]++
		}
	}
	for number := range limit { // they are ends, until the rows are put before them
		starts[number+1] += starts[number]
	}
	t := &Table{columns: rows.Columns, padding: int32(rows.Len), index: index, rows: make([]int32, starts[limit]), starts: starts}
	for row, number := range slices.Backward(numbers) {
		if number != noKey {
			starts[number]--
			t.rows[starts[number]] = int32(row)
		}
	}
	for _, column := range t.columns {
		column.AppendNull()
	}
	return t
}

func dropIneligible(numbers []int32, eligible *vec.Vector) {
	for row := 0; eligible != nil && row < len(numbers); row++ {
		if !isTrue(eligible, row) {
			numbers[row] = noKey
		}
	}
}

// Close gives back the table's memory and its file.
func (t *Table) Close() {
	if t.memory.Close(); t.file != nil {
		t.file.Close()
	}
}

// Each shows all the rows, a chunk at a time.
func (t *Table) Each(visit func(*vec.Batch) error) error {
	if t.file == nil {
		all := &vec.Batch{Columns: t.columns}
		for from := 0; from < int(t.padding); from += vec.ChunkRows {
			if err := visit(all.Slice(from, min(from+vec.ChunkRows, int(t.padding)))); err != nil {
				return err
			}
		}
		return nil
	}
	rows := vec.NewBatch(t.types)
	err := new(state.HashReader).Scan(t.file, 0, math.MaxUint64, func(record []byte) (bool, error) {
		_, row := state.CutBytes(record[1:])
		if rows.AppendEncoded(row); rows.Len < vec.ChunkRows && rows.Size() < operator.ChunkBytes {
			return true, nil
		}
		defer rows.Reset()
		return true, visit(rows)
	})
	if err != nil || rows.Len == 0 {
		return err
	}
	return visit(rows)
}
