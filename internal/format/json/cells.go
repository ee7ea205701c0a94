package json

import (
	"slices"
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

// load is at for the hot loops, which keep below rows. It returns where the value starts, with no bounds to check.
func (c *cursor) load(i int) (value unsafe.Pointer, at cell) {
	at = *(*cell)(unsafe.Add(unsafe.Pointer(unsafe.SliceData(c.cells)), i*c.stride*int(unsafe.Sizeof(at))))
	text := *(*[]byte)(unsafe.Add(unsafe.Pointer(unsafe.SliceData(c.texts)), (i&c.own)*int(unsafe.Sizeof([]byte{}))))
	return unsafe.Add(unsafe.Pointer(unsafe.SliceData(text)), at.from), at
}

func wordAt(value unsafe.Pointer, i int) uint64 { return *(*uint64)(unsafe.Add(value, i)) }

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
	first := len(v.Offsets)
	v.Offsets = slices.Grow(v.Offsets, c.rows-i)
	ends, size, room := v.Offsets[first:][:c.rows-i], len(v.Data), cap(v.Data)-slack
	data, n := unsafe.Pointer(unsafe.SliceData(v.Data)), 0
	for ; n < len(ends); n++ {
		value, at := c.load(i + n)
		length := int(at.to) - int(at.from) - 2
		if at.to == 0 {
			v.Nulls.Set(first - 1 + n)
			ends[n] = int32(size)
			continue
		}
		if at.to&odd != 0 || *(*byte)(value) != '"' || size+length > room || c.unchecked && !utf8.Valid(unsafe.Slice((*byte)(value), length+2)) {
			break
		}
		for done := 0; done == 0 || done < length; done += vec.CopyBlock {
			vec.MoveBlock((*vec.Block)(unsafe.Add(data, size+done)), (*vec.Block)(unsafe.Add(value, 1+done)))
		}
		size += length
		ends[n] = int32(size)
	}
	v.Data, v.Offsets, v.Len = v.Data[:size], v.Offsets[:first+n], v.Len+n
	if size > vec.MaxBytes {
		v.EndBytes() // which refuses
	}
	return i + n
}

func appendIntegers[T int32 | int64](c *cursor, v *vec.Vector, i int, mostDigits uint32) int {
	values := vec.Extend[T](v, c.rows-i)
	for n := range values {
		value, at := c.load(i + n)
		switch digits, w := at.to-at.from, wordAt(value, 0); {
		case digits-1 < 8 && byte(w) != '"':
			values[n] = T(eightDigits(w, int(digits)))
		case at.to == 0:
			v.Nulls.Set(v.Len - len(values) + n)
			values[n] = 0
		case byte(w) == '"' || digits > mostDigits: // as has one that is odd
			v.Truncate(v.Len - len(values) + n)
			return i + n
		default:
			values[n] = T(eightDigits(w, int(digits)-8)*1e8 + eightDigits(wordAt(value, int(digits)-8), 8))
		}
	}
	return c.rows
}

func (c *cursor) appendTimes(v *vec.Vector, i int, m *minute) int {
	values := vec.Extend[int64](v, c.rows-i)
	for n := range values {
		value, at := c.load(i + n)
		ok := false
		if at.to == 0 {
			v.Nulls.Set(v.Len - len(values) + n)
			values[n], ok = 0, true
		} else if at.to&odd == 0 && *(*byte)(value) == '"' {
			values[n], ok = m.read(unsafe.Add(value, 1), int(at.to-at.from)-2)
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
