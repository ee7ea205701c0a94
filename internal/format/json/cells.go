package json

import (
	"unicode/utf8"
	"unsafe"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
)

// cell is where a value is in its text. A value is plain if it is a string with no escape or control character,
// or digits with no leading zero. Any other is odd, and not yet known to be valid. A cell that ends at 0 is NULL.
type cell struct{ from, to uint32 }

// Flags in cell.to.
const (
	odd = 1 << 31
	// nested marks a struct, an array or a map. The other bits count the rows in the table of its items, up to its last.
	nested = 1 << 30
)

// cursor is the cells of one column. Each text can be read for slack bytes past its values.
type cursor struct {
	texts        [][]byte
	own          int // all ones if each row has its own text, and 0 if they share one
	cells        []cell
	stride, rows int
	unchecked    bool // a plain string may not be ASCII
}

func (c *cursor) at(i int) ([]byte, cell) { return c.texts[i&c.own], c.cells[i*c.stride] }

// placeOf returns where row i is in its text, or 0 for the row past the last.
func (c *cursor) placeOf(i int) int {
	if i == c.rows {
		return 0
	}
	return int(c.cells[i*c.stride].from)
}

// readCells returns how many of the first rows have a good value, and appends those to v unless that is nil.
func (d *Decoder) readCells(n *node, c cursor, v *vec.Vector) int {
	for i := 0; ; i++ {
		switch {
		case v == nil:
			for i < c.rows && c.cells[i*c.stride].to&odd == 0 {
				i++
			}
		case n.plain == types.KindString:
			i = c.appendStrings(v, i)
		case n.plain == types.KindBigInt:
			i = appendIntegers[int64](&c, v, i, 16)
		case n.plain == types.KindInt:
			i = appendIntegers[int32](&c, v, i, 9)
		case n.minute.known:
			i = c.appendTimes(v, i, &n.minute)
		}
		if i == c.rows {
			return i
		}
		if text, at := c.at(i); !d.readCell(n, v, text, at) {
			return i
		}
	}
}

// readCell reads any one value, into v unless that is nil, and reports whether it is good.
func (d *Decoder) readCell(n *node, v *vec.Vector, record []byte, c cell) bool {
	if c.to == 0 {
		v.AppendNull()
		return true
	}
	from, to := int(c.from), int(c.to&^odd)
	text := record[from:to]
	switch {
	case v == nil:
		if _, end := smallFraction(record, from); end == to || string(text) == "null" || string(text) == "true" || string(text) == "false" {
			return true
		}
	case n.plain == types.KindDouble:
		if f, end := smallFraction(record, from); end == to {
			vec.Append(v, f)
			return true
		}
	case n.plain == types.KindBoolean && (string(text) == "true" || string(text) == "false"):
		vec.Append(v, text[0] == 't')
		return true
	case string(text) == "null" && n.plain != types.KindVariant:
		v.AppendNull()
		return true
	case v.Type.IsTimestamp() && c.to&odd == 0 && text[0] == '"':
		return d.readTime(n, v, text[1:len(text)-1])
	}
	d.reset(text)
	if d.bad = nil; v == nil {
		end, _ := d.skip(0)
		return end == len(text)
	}
	return d.readPlain(n, v, 0) == len(text) || d.value(n, v, 0) == len(text) && d.bad == nil
}

// The functions below append plain values and NULLs from row i on, and return the first row that has another.

func (c *cursor) appendStrings(v *vec.Vector, i int) int {
	data, offsets := v.Data, v.Offsets
	for ; i < c.rows; i++ {
		text, at := c.at(i)
		if at.to == 0 {
			v.Nulls.Set(len(offsets) - 1)
			offsets = append(offsets, int32(len(data)))
			continue
		}
		length := int(at.to) - int(at.from) - 2
		if at.to&odd != 0 || text[at.from] != '"' || cap(data)-len(data) < length+slack || c.unchecked && !utf8.Valid(text[at.from:at.to]) {
			break
		}
		from, to := unsafe.Pointer(&text[at.from+1]), unsafe.Add(unsafe.Pointer(unsafe.SliceData(data)), len(data))
		for done := 0; done < length; done += vec.CopyBlock {
			vec.MoveBlock((*vec.Block)(unsafe.Add(to, done)), (*vec.Block)(unsafe.Add(from, done)))
		}
		data = data[:len(data)+length]
		offsets = append(offsets, int32(len(data)))
	}
	v.Data, v.Offsets, v.Len = data, offsets, len(offsets)-1
	if len(data) > vec.MaxBytes {
		v.EndBytes() // which refuses
	}
	return i
}

func appendIntegers[T int32 | int64](c *cursor, v *vec.Vector, i int, mostDigits uint32) int {
	values := vec.Extend[T](v, c.rows-i)
	for n := range values {
		text, at := c.at(i + n)
		digits, w := at.to-at.from, word(text, int(at.from))
		switch {
		case at.to == 0:
			v.Nulls.Set(v.Len - len(values) + n)
			values[n] = 0
		case byte(w) == '"' || digits > mostDigits: // as has one that is odd
			v.Truncate(v.Len - len(values) + n)
			return i + n
		case digits <= 8:
			values[n] = T(eightDigits(w, int(digits)))
		default:
			values[n] = T(eightDigits(w, int(digits)-8)*1e8 + eightDigits(word(text, int(at.to)-8), 8))
		}
	}
	return c.rows
}

func (c *cursor) appendTimes(v *vec.Vector, i int, m *minute) int {
	values := vec.Extend[int64](v, c.rows-i)
	for n := range values {
		text, at := c.at(i + n)
		ok := false
		if at.to == 0 {
			v.Nulls.Set(v.Len - len(values) + n)
			values[n], ok = 0, true
		} else if at.to&odd == 0 && text[at.from] == '"' {
			values[n], ok = m.read(text[at.from+1 : at.to-1])
		}
		if !ok {
			v.Truncate(v.Len - len(values) + n)
			return i + n
		}
	}
	return c.rows
}

// appendNested adds rows to a struct, an array or a map, whose children are filled after it.
func (c *cursor) appendNested(v *vec.Vector) int {
	var first, end int32
	if len(v.Offsets) > 0 {
		first = v.Offsets[v.Len]
	}
	for i := range c.rows {
		switch to := c.cells[i*c.stride].to; {
		case to == 0:
			v.Nulls.Set(v.Len)
		case to&nested == 0:
			return i
		default:
			end = int32(to &^ nested)
		}
		if v.Len++; len(v.Offsets) > 0 {
			v.Offsets = append(v.Offsets, first+end)
		}
	}
	return c.rows
}
