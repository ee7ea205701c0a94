package state

import (
	"slices"

	"github.com/zeebo/xxh3"
)

// Recoder appends the new form of a stored value to dst.
type Recoder func(dst, stored []byte) []byte

// Conversion says how the records of a stored table become those of a table with other keys or values.
type Conversion struct {
	// Key, unless it is nil, appends a new key. The first bytes of that, so many, decide its key group.
	Key func(dst, stored []byte) (key []byte, owner int)
	// Values has an item for each stored column. A column to which none leads starts empty.
	Values []Move
	// Clashes, unless it is nil, is shown each key and what it becomes.
	Clashes *Clashes
}

// Move is where the values of a stored column go: to the column at a place, or with -1 nowhere.
type Move struct {
	To     int
	Recode Recoder // or nil
	// Required leaves out the entries whose value is empty.
	Required bool
}

// InPlace returns the moves that keep so many columns where they are.
func InPlace(columns int) []Move {
	moves := make([]Move, columns)
	for place := range moves {
		moves[place].To = place
	}
	return moves
}

func (c Conversion) recodes() bool {
	return c.Key != nil || slices.ContainsFunc(c.Values, func(m Move) bool { return m.Recode != nil || m.Required })
}

// Recode returns a block with its keys and values in their new forms.
func (c Conversion) Recode(block []byte) (out []byte) {
	if !c.recodes() {
		return block
	}
	var scratch []byte
	for len(block) > 0 {
		kind, group := block[0], block[1]
		key, rest := CutBytes(block[recordKey:])
		if c.Key != nil {
			var owner int
			scratch, owner = c.Key(scratch[:0], key)
			if c.Clashes != nil {
				c.Clashes.see(key, scratch, kind == recordDeleted)
			}
			key, group = scratch, byte(xxh3.Hash(scratch[:owner])>>groupShift)
		}
		start, lacks := len(out), false
		out = AppendBytes(append(out, kind, group), key)
		keyEnd := len(out)
		if kind == recordExpiring {
			out, rest = append(out, rest[:8]...), rest[8:]
		}
		for i := 0; i < len(c.Values) && kind != recordDeleted; i++ {
			var value []byte
			if value, rest = CutBytes(rest); c.Values[i].Recode != nil && len(value) > 0 {
				scratch = c.Values[i].Recode(scratch[:0], value)
				value = scratch
			}
			out, lacks = AppendBytes(out, value), lacks || c.Values[i].Required && len(value) == 0
		}
		if lacks { // as a deletion, since an earlier record of the key may have had the value
			out[start], out = recordDeleted, out[:keyEnd]
		}
		block = rest
	}
	return out
}

// Move gives the items of an owner to another, or to itself, as recode makes them if it is not nil. Equal items add up.
func (o *Ordered) Move(from, to Owner, recode Recoder) {
	var items [][]byte
	var counts []int64
	o.Scan(from, func(item []byte, count int64) bool {
		items, counts = append(items, slices.Clone(item)), append(counts, count)
		return true
	})
	for i, item := range items {
		o.Add(from, item, -counts[i])
	}
	for i, item := range items {
		if recode != nil {
			item = recode(nil, item)
		}
		o.Add(to, item, counts[i])
	}
}

// Rewrite replaces each item of an owner by what recode makes of it.
func (o *Ordered) Rewrite(owner Owner, recode Recoder) { o.Move(owner, owner, recode) }

// IsIdentity reports whether each stored value stays as it is, and where it is.
func (c Conversion) IsIdentity() bool {
	return !c.recodes() && slices.EqualFunc(c.Values, InPlace(len(c.Values)), func(a, b Move) bool { return a.To == b.To })
}
