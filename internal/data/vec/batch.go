package vec

import "github.com/mbatch-engine/mbatch/internal/data/types"

// Batch is a chunk of rows. Whoever is handed one may read it until the call returns, and copies what it keeps.
type Batch struct {
	Columns []*Vector
	Len     int
	Deletes bool // the rows are taken back, not added
}

// NewBatch returns an empty batch that owns its columns.
func NewBatch(columns []*types.Type) *Batch {
	b := &Batch{Columns: make([]*Vector, len(columns))}
	for i, t := range columns {
		b.Columns[i] = New(t)
	}
	return b
}

// Reset empties a batch that owns its columns.
func (b *Batch) Reset() {
	b.Len, b.Deletes = 0, false
	for _, column := range b.Columns {
		column.Reset(column.Type)
	}
}

// Truncate drops the rows from n on, and anything appended toward an unfinished row.
func (b *Batch) Truncate(n int) {
	b.Len = n
	for _, column := range b.Columns {
		column.Truncate(n)
	}
}

// AppendRange adds rows from up to to of src, which has b's types.
func (b *Batch) AppendRange(src *Batch, from, to int) {
	b.Len += to - from
	for i, column := range b.Columns {
		column.AppendRange(src.Columns[i], from, to)
	}
}

// AppendRows adds the given rows of src, which has b's types.
func (b *Batch) AppendRows(src *Batch, rows []int32) {
	b.Len += len(rows)
	for i, column := range b.Columns {
		column.AppendRows(src.Columns[i], rows)
	}
}

// Slice returns a read-only view of rows from up to to.
func (b *Batch) Slice(from, to int) *Batch {
	view := &Batch{Columns: make([]*Vector, len(b.Columns)), Len: to - from, Deletes: b.Deletes}
	for i, column := range b.Columns {
		view.Columns[i] = column.Slice(from, to)
	}
	return view
}

// Size is the number of bytes that b's rows take.
func (b *Batch) Size() int {
	size := 0
	for _, column := range b.Columns {
		size += column.Size()
	}
	return size
}

// Pool lends scratch space until its next Reset. Work on one chunk asks for the same things in the same order
// as on the chunk before, so each request meets a buffer that already fits.
type Pool struct {
	vectors               []*Vector
	rows                  [][]int32
	usedVectors, usedRows int
}

// New lends an empty vector. Fill its own buffers: one that is pointed at another's would overwrite them later.
func (p *Pool) New(t *types.Type) *Vector {
	if p.usedVectors == len(p.vectors) {
		p.vectors = append(p.vectors, &Vector{})
	}
	v := p.vectors[p.usedVectors]
	p.usedVectors++
	v.Reset(t)
	return v
}

// Rows lends an empty list of row numbers with room for n.
func (p *Pool) Rows(n int) []int32 {
	if p.usedRows == len(p.rows) {
		p.rows = append(p.rows, nil)
	}
	rows := &p.rows[p.usedRows]
	p.usedRows++
	if cap(*rows) < n {
		*rows = make([]int32, 0, n+n/4)
	}
	return (*rows)[:0]
}

// Reset takes back all that was lent.
func (p *Pool) Reset() { p.usedVectors, p.usedRows = 0, 0 }
