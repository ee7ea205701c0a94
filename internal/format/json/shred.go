package json

import (
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
)

// shredder reads records of any shape a block at a time. One walk checks them and finds their values, which are then
// read a column at a time. It stops before a record that is bad or unusual, and leaves that to Decode.
type shredder struct {
	*Decoder
	block   *block
	records table
	tables  []*table
	objects []*object

	// A block that is cut short costs more than it saves. So blocks grow only while they are taken whole, and after
	// a short run of them ever more records are left to Decode.
	size, resting, rest int
	run                 int // records since the last that it stopped before
}

// shortShredRun is about how many records it takes to win back the work that a stop wastes.
const shortShredRun = 32

func newShredder(d *Decoder) *shredder {
	s := &shredder{Decoder: d, block: newBlock(), size: 1}
	s.tables = []*table{&s.records}
	s.place(d.root, &s.records)
	return s
}

// place gives a node, and those below it, their cells.
func (s *shredder) place(n *node, t *table) {
	n.cell = t.width
	t.width++
	if n.object != nil {
		s.objects = append(s.objects, n.object)
		for _, field := range n.object.nodes {
			s.place(field, t)
		}
	} else if n.elem != nil {
		if s.tables = append(s.tables, &n.items); n.key != nil {
			n.items.width++
		}
		s.place(n.elem, &n.items)
	}
}

// shred appends the first records, and returns how many, and whether it could go on with the next.
func (s *shredder) shred(records [][]byte, out []*vec.Vector) (n int, more bool) {
	if s.resting > 0 {
		s.resting--
		return 0, false
	}
	s.block.fill(records[:min(len(records), s.size)])
	taken := len(s.block.ends)
	for n = taken; n > 0; {
		good := s.try(n, out)
		if good == n {
			break
		}
		n = good
	}
	if s.run += n; s.run >= shortShredRun {
		s.rest /= 2
	}
	if n == taken {
		s.size = min(2*s.size, blockBytes)
		return n, n > 0
	}
	if s.run < shortShredRun {
		s.resting, s.rest = s.rest, min(2*s.rest+1, longestRest)
	}
	s.size, s.run = n/2+1, 0
	return n, false
}

// try appends the first n records of the block and returns n. Or else it changes nothing, and returns the number of one that it cannot read.
func (s *shredder) try(n int, out []*vec.Vector) int {
	good := s.block.walk(s.root.object, &s.records, n)
	if good == n && len(out) > 0 {
		first := out[0].Len
		if bad := s.readFields(s.root.object, &s.records, out); bad != 0 {
			good = s.block.recordAt(bad)
			for _, column := range out {
				column.Truncate(first)
			}
		}
	}
	for _, t := range s.tables {
		t.reset()
	}
	for _, o := range s.objects {
		for _, k := range o.known {
			if k.met > 0 && good == n {
				if k.seen = true; k.undeclared {
					s.Count(k.tally, k.met)
				}
			}
			k.met = 0
		}
	}
	return good
}

// The methods below append a table's cells to their columns. They return the place of a bad value, or else 0.

func (s *shredder) readFields(o *object, t *table, out []*vec.Vector) (bad int) {
	for column, n := range o.nodes {
		if bad = s.readColumn(n, t, out[column]); bad != 0 {
			break
		}
	}
	return bad
}

func (s *shredder) cursor(t *table, cell int) cursor {
	return cursor{texts: [][]byte{s.block.text[:]}, cells: t.cells[cell:], stride: t.width, rows: t.rows, unchecked: !s.block.ascii}
}

func (s *shredder) readColumn(n *node, t *table, v *vec.Vector) (bad int) {
	if t.rows == 0 {
		return 0
	}
	c := s.cursor(t, n.cell)
	if n.object == nil && n.elem == nil {
		return c.placeOf(s.readCells(n, c, v))
	}
	if bad = c.placeOf(c.appendNested(v)); bad != 0 {
		return bad
	}
	if n.object != nil {
		return s.readFields(n.object, t, v.Children)
	}
	if n.key != nil && n.items.rows > 0 {
		if c = s.cursor(&n.items, 0); n.typ.Key.Kind == types.KindString {
			bad = c.placeOf(s.readCells(stringNode, c, v.Children[0]))
		} else {
			bad = c.placeOf(s.readKeys(n, c, v.Children[0]))
		}
	}
	if bad != 0 {
		return bad
	}
	return s.readColumn(n.elem, &n.items, v.Children[len(v.Children)-1])
}

// stringNode is for the keys of maps. It is never changed.
var stringNode = &node{typ: types.String, plain: types.KindString}

// readKeys is readCells for a map whose keys are not strings.
func (d *Decoder) readKeys(n *node, c cursor, keys *vec.Vector) int {
	for i := range c.rows {
		text, at := c.at(i)
		d.reset(text[at.from : at.to&^odd])
		if d.text, _ = d.unquote(d.text[:0], 0); d.syntax != nil || mapKey(n, keys, d.text) != nil {
			return i
		}
	}
	return c.rows
}
