package sink

import (
	"bytes"
	"unicode/utf8"

	"github.com/mbatch-engine/mbatch/internal/connectors/delta/deltalog"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
)

// fitLengths returns v with its CHAR and VARCHAR values as Spark stores them: a CHAR is filled up with spaces,
// and spaces past either's length are cut. It may replace v's children, and reports whether any value has changed.
func (r *requirement) fitLengths(v *vec.Vector) (_ *vec.Vector, changed bool) {
	if r == nil {
		return v, false
	}
	for i, child := range r.children {
		if fitted, ok := child.fitLengths(v.Children[i]); ok {
			v.Children[i], changed = fitted, true
		}
	}
	if r.length == nil {
		return v, changed
	}
	for row := 0; row < v.Len && !changed; row++ {
		changed = !v.IsNull(row) && spacesToAdd(v.Bytes(row), r.length) != 0
	}
	if !changed {
		return v, false
	}
	fitted := vec.New(v.Type)
	var value []byte
	for row := range v.Len {
		if v.IsNull(row) {
			fitted.AppendNull()
			continue
		}
		text := v.Bytes(row)
		spaces := spacesToAdd(text, r.length)
		value = append(value[:0], text[:len(text)+min(spaces, 0)]...)
		for range spaces {
			value = append(value, ' ')
		}
		fitted.AppendBytes(value)
	}
	return fitted, true
}

// spacesToAdd is negative for spaces to cut.
func spacesToAdd(text []byte, length *deltalog.Length) int {
	room := length.Most - utf8.RuneCount(text)
	if room < 0 {
		return max(room, len(bytes.TrimRight(text, " "))-len(text))
	}
	if length.Padded {
		return room
	}
	return 0
}
