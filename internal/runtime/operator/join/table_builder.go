package join

import (
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/mbatch-engine/mbatch/internal/data/memory"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/state"
)

// indexBytes is about what a Table holds for a row beside its values and its key.
const indexBytes = 40

// TableBuilder makes a Table: in memory for as long as the pool grants that, and else in a file.
// Its input has the table's columns, then the keys, and then perhaps whether a row is eligible.
type TableBuilder struct {
	types       []*types.Type // of the input
	width, keys int

	memory *memory.Reservation
	chunks []*vec.Batch
	rows   int
	sizes  []int // by column

	sorter  *state.Sorter
	spilled bool
	encoded state.Keys
	record  []byte
}

// NewTableBuilder returns a builder for so many columns and keys. Errors call the table by name.
func NewTableBuilder(pool *memory.Pool, name, folder string, input []*types.Type, width, keys int) *TableBuilder {
	return &TableBuilder{
		types: input, width: width, keys: keys, sizes: make([]int, len(input)), memory: pool.Reserve(name),
		sorter: state.NewSorter(state.Space{Memory: pool.ReserveSpillable(name, nil), Folder: folder}),
	}
}

// Add takes a copy of rows.
func (t *TableBuilder) Add(b *vec.Batch) error {
	if t.spilled {
		return t.spill(b)
	}
	chunk := vec.NewBatch(t.types)
	chunk.AppendRange(b, 0, b.Len)
	t.chunks, t.rows = append(t.chunks, chunk), t.rows+b.Len
	for i, column := range chunk.Columns {
		t.sizes[i] += column.Size()
	}
	// The chunks and the table that is made of them are in memory together.
	if slices.Max(append(t.sizes, t.rows)) < vec.MaxBytes/8*7 && t.memory.TryGrow(int64(2*chunk.Size()+indexBytes*b.Len)) {
		return nil
	}
	t.spilled = true
	t.memory.Resize(t.memory.Size() / 2)
	for i, chunk := range t.chunks {
		if err := t.spill(chunk); err != nil {
			return err
		}
		t.chunks[i] = nil
		t.memory.Shrink(int64(chunk.Size()))
	}
	t.memory.Close()
	return nil
}

func (t *TableBuilder) eligible(b *vec.Batch) *vec.Vector {
	if len(b.Columns) > t.width+t.keys {
		return b.Columns[t.width+t.keys]
	}
	return nil
}

func (t *TableBuilder) spill(b *vec.Batch) error {
	t.encoded.Encode(b.Columns[t.width:][:t.keys], b.Len)
	rows, eligible := vec.Batch{Columns: b.Columns[:t.width]}, t.eligible(b)
	for row, hash := range t.encoded.Hashes {
		t.record = rows.Encode(state.AppendBytes(append(t.record[:0], 1), t.encoded.At(row)), row)
		if eligible != nil && !isTrue(eligible, row) { // such rows often share a NULL key, and would fill one bucket
			t.record[0], hash = 0, xxh3.Hash(t.record)
		}
		if err := t.sorter.AddHashed(hash, t.record); err != nil {
			return err
		}
	}
	return nil
}

// Finish returns the table, which the caller closes.
func (t *TableBuilder) Finish() (table *Table, err error) {
	if t.spilled {
		table = &Table{}
		if table.file, err = state.NewHashFile(t.sorter, max(t.memory.Allowance()/3, 1<<20)); err != nil {
			return nil, err
		}
		t.memory.Resize(table.file.Size())
	} else {
		all := vec.NewBatch(t.types)
		for i, column := range all.Columns {
			if !column.Type.IsNested() {
				column.Reserve(t.sizes[i] + 16)
			}
		}
		for i, chunk := range t.chunks {
			all.AppendRange(chunk, 0, chunk.Len)
			t.chunks[i] = nil
		}
		t.memory.Shrink(int64(all.Size()))
		table = NewTable(&vec.Batch{Columns: slices.Clone(all.Columns[:t.width]), Len: all.Len}, all.Columns[t.width:][:t.keys], t.eligible(all))
	}
	table.types, table.memory, t.memory = t.types[:t.width], t.memory, nil
	return table, nil
}

// Close gives back all that the builder holds.
func (t *TableBuilder) Close() {
	t.memory.Close()
	t.sorter.Close()
}
