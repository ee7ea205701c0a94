package json

import "github.com/mbatch-engine/mbatch/internal/data/vec"

const (
	// blockRecords is how many records are fitted at once: their text is still cached when their columns are read.
	blockRecords = 96
	// A stencil that fits fewer than shortRun records in a row costs more than it saves. Then ever more records,
	// up to longestRest, are shredded before the next try.
	shortRun    = 16
	longestRest = 4096
)

// bulk is a Decoder's state for DecodeMany.
type bulk struct {
	stencil       *stencil
	cells         []cell
	run           int // records that have fitted since the last that did not
	resting, rest int
	shredder      *shredder
}

// DecodeMany implements format.BulkDecoder.
func (d *Decoder) DecodeMany(records [][]byte, out []*vec.Vector) (n int) {
	for b := &d.bulk; n < len(records); n++ {
		if b.stencil != nil && b.resting == 0 {
			block := records[n:min(n+blockRecords, len(records))]
			fitted := d.decodeFitting(block, out)
			if n, b.run = n+fitted, b.run+fitted; fitted == len(block) {
				n--
				continue
			}
		} else if b.resting > 1 && d.root.converter == nil {
			if b.shredder == nil {
				b.shredder = newShredder(d)
			}
			shredded, more := b.shredder.shred(records[n:min(n+b.resting-1, len(records))], out)
			if n, b.resting = n+shredded, b.resting-shredded; more {
				n--
				continue
			}
		}
		if !d.decodeClean(records[n], out) {
			return n
		}
		d.reconsider(records[n])
	}
	return n
}

func (d *Decoder) decodeClean(record []byte, out []*vec.Vector) bool {
	if d.decode(record, out) == nil && (!d.rescuing || len(d.extras) == 0) {
		d.countExtraKeys()
		return true
	}
	for _, column := range out {
		column.Truncate(column.Len - 1)
	}
	return false
}

// reconsider follows a record that was read on its own. One misfit after a long run leaves the stencil as it is.
func (d *Decoder) reconsider(record []byte) {
	b := &d.bulk
	switch {
	case cap(record)-len(record) < slack: // it could not have fitted
	case b.run >= shortRun:
		b.run, b.rest = 0, 0
	case b.resting == 0 && b.rest > 0:
		b.run, b.resting = 0, b.rest
	case b.resting > 1:
		b.resting--
	default:
		b.stencil, b.run, b.resting, b.rest = d.trace(record), 0, 0, min(max(2*b.rest, 1), longestRest)
	}
}

// decodeFitting appends the first records that fit the stencil and have no bad value, and returns how many.
func (d *Decoder) decodeFitting(records [][]byte, out []*vec.Vector) int {
	s := d.bulk.stencil
	if need := len(records) * len(s.slots); len(d.bulk.cells) < need {
		d.bulk.cells = make([]cell, need)
	}
	fitted := fit(records, s.pieces, d.bulk.cells)
	if fitted == 0 {
		return 0
	}
	first, n := 0, fitted
	if len(out) > 0 {
		first = out[0].Len
	}
	for i := range s.slots {
		c := cursor{texts: records, own: -1, cells: d.bulk.cells[i:], stride: len(s.slots), rows: n}
		n = d.readCells(s.slots[i].node, c, columnAt(out, s.slots[i].path))
	}
	for _, path := range s.absent {
		columnAt(out, path).AppendNulls(n)
	}
	for _, path := range s.nested {
		columnAt(out, path).Len += n
	}
	if n < fitted {
		for _, column := range out {
			column.Truncate(first + n)
		}
	}
	for _, k := range s.keys {
		if k.seen = k.seen || n > 0; k.undeclared {
			d.Count(k.tally, int64(n))
		}
	}
	return n
}

func columnAt(columns []*vec.Vector, path []int) (column *vec.Vector) {
	for _, place := range path {
		column = columns[place]
		columns = column.Children
	}
	return column
}
