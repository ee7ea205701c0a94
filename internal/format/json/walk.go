package json

import (
	"slices"
	"unsafe"

	"github.com/mbatch-engine/mbatch/internal/data/types"
)

// table has the cells of the records of a block, or of the items of the arrays or maps at one place in the schema.
// The fields of a struct are in the same row as the struct, and a map's key is the first cell of its row.
type table struct {
	cells []cell // zero past the rows
	width int
	rows  int
}

// row is the first cell of one in a table.
type row struct{ first *cell }

func (r row) cell(n *node) *cell {
	return (*cell)(unsafe.Add(unsafe.Pointer(r.first), n.cell*int(unsafe.Sizeof(cell{}))))
}

func (t *table) addRow() row {
	at := t.rows * t.width
	if t.rows++; at+t.width > len(t.cells) {
		t.cells = append(t.cells, make([]cell, t.width)...)
	}
	return row{&t.cells[at]}
}

func (t *table) reset() {
	clear(t.cells[:t.rows*t.width])
	t.rows = 0
}

// walk puts the values of the first n records in cells, and returns how many records it got through.
// If that is less than n, the tables and the keys' counts also have a part of the next.
func (b *block) walk(root *object, t *table, n int) int {
	i, k := blockStart, 0
	for record, end := range b.ends[:n] {
		if b.at(i) != '{' {
			return record
		}
		if i, k = b.object(root, t.addRow(), i, k); i != end {
			return record
		}
		i, k = i+1, k+1
	}
	return n
}

// object is the hot loop. It fails at a key that is new to o, or that gives a column twice.
func (b *block) object(o *object, r row, i, k int) (int, int) {
	if b.at(i+1) == '}' {
		return i + 2, k
	}
	for key := &o.start; ; {
		previous := key
		if key, i = key.next, i+1; key == nil || !key.starts(b.word(i), b.word(i+8)) || len(key.lead) > 16 {
			if key = b.nextKey(o, previous, i, k); key == nil {
				return nowhere, 0
			}
		}
		key.met++
		i, k = i+len(key.lead), k+key.entries
		end := b.entry(k + 1)
		if n := key.node; n == nil {
			if b.at(i) == '"' && b.at(end) == '"' {
				i, k = end+1, k+2
			} else {
				i, k = b.skip(i, k)
			}
		} else if at := r.cell(n); at.from != 0 {
			return nowhere, 0
		} else if b.at(i) == '"' && b.at(end) == '"' {
			*at, i, k = cell{uint32(i), uint32(end + 1)}, end+1, k+2
		} else {
			i, k = b.value(n, r, i, k)
		}
		if b.at(i) != ',' {
			return b.leave('}', i, k)
		}
	}
}

// nextKey returns the key whose lead is at i, or nil. It finds only those that the decoder has met.
func (b *block) nextKey(o *object, previous *key, i, k int) *key {
	text, end := b.text[:], b.entry(k+1)
	if guess := previous.next; guess != nil && guess.leads(text, i) {
		return guess
	}
	recent := &o.recent[hashOfKey(text, i, end)]
	if *recent == nil || !(*recent).leads(text, i) {
		quote := b.entry(k)
		if b.at(quote) != '"' || quote > i+1 || quote > i && b.at(i) != ' ' || !b.endsKey(end) {
			return nil
		}
		found := o.keys[string(text[quote+1:end])]
		if found == nil || found.shunned {
			return nil
		}
		found.learn(text[i:b.space(end+2)])
		*recent = found
	}
	previous.next = *recent
	return *recent
}

func (b *block) leave(closer byte, i, k int) (int, int) {
	if b.at(i) != closer {
		return nowhere, 0
	}
	return i + 1, k
}

// value takes any but a plain string. The cell of one that does not suit the node is left for its column to refuse.
func (b *block) value(n *node, r row, i, k int) (int, int) {
	at, flag := r.cell(n), uint32(odd)
	at.from = uint32(i)
	switch c := b.at(i); {
	case isDigit(c):
		i, flag = skipNumber(b.text[:], i)
	case c == '{' && n.object != nil:
		at.to = nested
		return b.object(n.object, r, i, k)
	case c == '[' && n.plain == types.KindArray, c == '{' && n.plain == types.KindMap:
		i, k = b.collection(n, i, k)
		at.to = nested | uint32(n.items.rows)
		return i, k
	case uint32(b.word(i)) == nullWord && n.plain != types.KindVariant:
		return i + 4, k
	case c == ' ':
		return b.value(n, r, i+1, k)
	default:
		i, k = b.skip(i, k)
	}
	at.to = uint32(i) | flag
	return i, k
}

func (b *block) collection(n *node, i, k int) (int, int) {
	closer := b.at(i) + 2
	if b.at(i+1) == closer {
		return i + 2, k
	}
	for {
		i = b.space(i + 1)
		r := n.items.addRow()
		if closer == '}' {
			r.first.from = uint32(i)
			if end := b.entry(k + 1); b.at(i) == '"' && b.endsKey(end) {
				r.first.to, i, k = uint32(end+1), end+2, k+2
			} else if i, k = b.escapedKey(i, k); i == nowhere {
				return nowhere, 0
			} else {
				r.first.to = uint32(i-1) | odd
			}
			i = b.space(i)
		}
		if end := b.entry(k + 1); b.at(i) == '"' && b.at(end) == '"' {
			*r.cell(n.elem) = cell{uint32(i), uint32(end + 1)}
			i, k = end+1, k+2
		} else {
			i, k = b.value(n.elem, r, i, k)
		}
		if b.at(i) != ',' {
			return b.leave(closer, i, k)
		}
	}
}

// recordAt returns the record that has the place i.
func (b *block) recordAt(i int) int {
	record, _ := slices.BinarySearch(b.ends, i)
	return record
}
