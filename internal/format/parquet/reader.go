package parquet

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/variant"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/fault"
)

// batchSize is about how many bytes a batch of long rows holds.
const batchSize = 8 << 20

// Reader reads one row group after another, in the same buffers. It serves one goroutine, and its zero value is ready.
type Reader struct {
	projection *Projection
	columns    []columnReader
	left, step int64 // rows

	// Of the last Read.
	read   int
	sifted bool
	kept   []int32

	resting int // batches that are not sifted
	marks   []uint8
	whole   vec.Vector
}

// Start moves to a row group of the projection's file, whose bytes are in.
func (r *Reader) Start(in io.ReaderAt, p *Projection, rowGroup int) (err error) {
	defer fault.Recover(&err, "decoding a damaged page")
	group := &p.file.groups[rowGroup]
	r.projection, r.left, r.step = p, group.NumRows, vec.ChunkRows
	if r.left == 0 {
		return nil
	}
	rowSize := int64(1)
	for i := range resize(&r.columns, len(p.sources)) {
		c := &r.columns[i]
		c.source = &p.sources[i]
		if err = c.pages.open(in, p.file, &group.Columns[c.leaf.column]); err == nil {
			err = c.start()
		}
		if err != nil {
			return inColumn(c.leaf, err)
		}
		chunk := c.pages.chunk
		rowSize += chunk.TotalUncompressedSize/r.left + int64(max(c.longest, 8))*(chunk.NumValues/r.left)
	}
	r.step = min(max(batchSize/max(rowSize, 1), 1), vec.ChunkRows)
	return nil
}

func inColumn(n *node, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("column `%s`: %w", n.path, err)
}

// Read fills an empty batch of the projection's types with the next rows. It stays empty at the end of the row group,
// and if all those rows are sifted out.
func (r *Reader) Read(out *vec.Batch) (err error) {
	defer fault.Recover(&err, "decoding a damaged page")
	if r.read = 0; r.left == 0 {
		return nil
	}
	rows, err := r.sift(int(min(r.left, r.step)))
	for i := 0; i < len(r.projection.columns) && err == nil; i++ {
		if b := r.projection.columns[i]; r.sifted {
			err = r.assembleKept(b, out.Columns[i], rows)
		} else {
			err = r.assemble(b, out.Columns[i], rows, rows)
		}
	}
	if err != nil {
		return err
	}
	r.left -= int64(rows)
	for i := range r.columns {
		if c := &r.columns[i]; r.left == 0 && !c.exhausted() {
			return inColumn(c.leaf, errLevels)
		}
	}
	if r.read, out.Len = rows, rows; r.sifted {
		out.Len = len(r.kept)
	}
	return nil
}

// assemble fills v with the values, of which there must be length, that the next rows have at one place.
// It is given -1 for a length that is not yet known.
func (r *Reader) assemble(b *binding, v *vec.Vector, rows, length int) error {
	if b == nil {
		v.AppendNulls(length)
		return nil
	}
	if v.Type.Kind == types.KindVariant {
		parts := vec.New(b.variantParts)
		if err := r.assemble(b, parts, rows, length); err != nil {
			return err
		}
		return inColumn(b.node, variant.AppendParts(v, parts))
	}
	c := &r.columns[b.guide]
	if b.isLeaf() {
		if err := c.read(rows, v); err != nil {
			return inColumn(b.node, err)
		}
		if present := v.Len; present < len(c.defs) {
			shape(b.node, c, v)
			spread(v, present)
		}
	} else if err := r.assembleNested(b, v, rows); err != nil {
		return err
	}
	if length >= 0 && v.Len != length {
		return inColumn(b.node, errLevels)
	}
	return nil
}

func (r *Reader) assembleNested(b *binding, v *vec.Vector, rows int) error {
	// The first part that the file has reads the guide, whose levels then say how long the others must be.
	first, guide := slices.IndexFunc(b.parts, func(part *binding) bool { return part != nil }), &r.columns[b.guide]
	var err error
	if first >= 0 {
		err = r.assemble(b.parts[first], v.Children[first], rows, -1)
	} else {
		err = inColumn(b.node, guide.read(rows, nil))
	}
	if err != nil {
		return err
	}
	items := shape(b.node, guide, v)
	for i, part := range b.parts {
		if i != first {
			err = r.assemble(part, v.Children[i], rows, items)
		} else if v.Children[i].Len != items {
			err = inColumn(b.node, errLevels)
		}
		if err != nil {
			return err
		}
	}
	if b.kind == types.KindMap && v.Children[0].HasNulls() {
		return inColumn(b.node, errors.New("a map has a NULL key"))
	}
	return nil
}

// shape gives v the length and the NULLs that a column's levels give n, and an array or map its offsets.
// It returns the length of the children.
func shape(n *node, c *columnReader, v *vec.Vector) (items int) {
	repeats := n.kind == types.KindArray || n.kind == types.KindMap
	if v.Len = 0; repeats {
		v.Offsets = v.Offsets[:0]
	}
	for i, def := range c.defs {
		rep := uint8(0)
		if len(c.reps) > 0 {
			rep = c.reps[i]
		}
		if rep <= n.rep && def >= n.slot {
			if def < n.def {
				v.Nulls.Set(v.Len)
			}
			if v.Len++; repeats {
				v.Offsets = append(v.Offsets, int32(items))
			}
		}
		if repeats && rep <= n.rep+1 && def > n.def {
			items++
		}
	}
	if !repeats {
		return v.Len
	}
	v.Offsets = append(v.Offsets, int32(items))
	return items
}

// spread moves the first values of v, of which there are present, to the rows that are not NULL.
func spread(v *vec.Vector, present int) {
	if v.Type.IsBytes() {
		extend(&v.Offsets, v.Len-present)
		for row := v.Len; row > present; row-- {
			if v.Offsets[row] = v.Offsets[present]; !v.IsNull(row - 1) {
				present--
			}
		}
		return
	}
	width := v.Type.Width()
	v.Reserve((v.Len - present) * width)
	v.Data = v.Data[:v.Len*width]
	switch width {
	case 1:
		spreadSlots(v.Data, v.Nulls, present)
	case 2:
		spreadSlots(cast[uint16](v.Data), v.Nulls, present)
	case 4:
		spreadSlots(cast[uint32](v.Data), v.Nulls, present)
	case 8:
		spreadSlots(cast[uint64](v.Data), v.Nulls, present)
	default:
		spreadSlots(cast[[2]uint64](v.Data), v.Nulls, present)
	}
}

func spreadSlots[T any](slots []T, nulls vec.Bitmap, present int) {
	for row := len(slots) - 1; row >= present; row-- {
		if nulls.Get(row) {
			slots[row] = *new(T)
		} else {
			present--
			slots[row] = slots[present]
		}
	}
}
