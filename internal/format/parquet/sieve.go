package parquet

import (
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/format/prune"
)

// Sift lets readers leave out rows whose value in a column fails a test. They test the column's dictionary, and then
// decode only the rows whose numbers pass. Rows that have no such number are kept. It comes before any reader starts.
func (p *Projection) Sift(column int, test prune.Test) {
	if b := p.columns[column]; test != nil && b != nil && b.isFlat() {
		p.sources[b.guide].test = test
	}
}

func (b *binding) isFlat() bool { return b.isLeaf() && b.rep == 0 }

// Sifted returns how many rows the last Read went over. If it left out any, it also returns the places of the others among them.
func (r *Reader) Sifted() (rows int, kept []int32, sifted bool) { return r.read, r.kept, r.sifted }

// siftingRest is how many batches are read whole after one of which too many rows passed for sifting to pay.
const siftingRest = 15

// sift chooses among the next rows, and returns how many it has looked at.
func (r *Reader) sift(rows int) (int, error) {
	if r.sifted = false; r.resting > 0 {
		r.resting--
		return rows, nil
	}
	marks := r.marks[:0]
	for i := range r.columns {
		c := &r.columns[i]
		if c.test == nil {
			continue
		}
		if err := c.nextPage(); err != nil {
			return 0, inColumn(c.leaf, err)
		}
		// A test of an entry costs as much as decoding several rows.
		if !c.numbered || !c.hasDictionary || int64(c.dictionary.Len) > c.pages.chunk.NumValues/8+16 {
			continue
		}
		if rows = min(rows, len(c.pageDefs)); len(marks) == 0 {
			marks = resize(&r.marks, rows)
			fill(marks, 1)
		}
		c.mark(marks[:rows])
	}
	if len(marks) == 0 {
		return rows, nil
	}
	kept, n := resize(&r.kept, rows), 0
	for row, mark := range marks[:rows] {
		kept[n] = int32(row)
		n += int(mark)
	}
	if r.kept, r.sifted = kept[:n], n <= rows/4*3; !r.sifted {
		r.resting = siftingRest
	}
	return rows, nil
}

// mark clears the marks of those of the page's next rows that fail the test, as NULL does.
func (c *columnReader) mark(marks []uint8) {
	if c.passes == nil {
		c.passes = c.test(&c.dictionary)
	}
	passes, numbers, defs := c.passes, c.numbers, c.pageDefs[:len(marks)]
	if c.countPresent(defs) == len(defs) {
		for row, number := range numbers[:len(marks)] {
			marks[row] &= passes[number]
		}
		return
	}
	for row, def := range defs {
		if def != c.leaf.def {
			marks[row] = 0
		} else {
			marks[row], numbers = marks[row]&passes[numbers[0]], numbers[1:]
		}
	}
}

// assembleKept is assemble for the rows that sift has kept.
func (r *Reader) assembleKept(b *binding, v *vec.Vector, rows int) error {
	if b != nil && b.isFlat() {
		c := &r.columns[b.guide]
		if err := c.nextPage(); err != nil {
			return inColumn(b.node, err)
		}
		if len(c.pageDefs) >= rows && c.countPresent(c.pageDefs[:rows]) == rows {
			return inColumn(b.node, c.pick(rows, r.kept, v))
		}
	}
	r.whole.Reset(v.Type)
	err := r.assemble(b, &r.whole, rows, rows)
	if err == nil {
		v.AppendRows(&r.whole, r.kept)
	}
	return err
}

// pick appends some of the page's next rows, of which none is NULL, and passes over the others.
func (c *columnReader) pick(rows int, kept []int32, out *vec.Vector) error {
	if c.pageDefs = c.pageDefs[rows:]; c.numbered {
		for i, row := range kept {
			c.numbers[i] = c.numbers[row]
		}
		out.AppendRows(&c.dictionary, c.numbers[:len(kept)])
		c.numbers = c.numbers[rows:]
		return nil
	}
	all, picked := c.values, &c.picked
	c.values = all.slice(rows, all.len())
	picked.data, picked.offsets, picked.width = picked.data[:0], append(picked.offsets[:0], 0), all.width
	for _, row := range kept {
		if picked.data = append(picked.data, all.at(int(row))...); all.width == 0 {
			picked.offsets = append(picked.offsets, int32(len(picked.data)))
		}
	}
	return c.convertInto(out, *picked)
}
