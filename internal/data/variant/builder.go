package variant

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"strings"

	"github.com/mbatch-engine/mbatch/internal/data/decimal"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
)

const version = 1

// Builder makes one value after another, in the same buffers. Its zero value is ready.
type Builder struct {
	data   []byte
	items  []item // of the open objects and arrays
	header []byte

	// Keys are remembered between values, because the rows of a column mostly share them.
	known map[string]*key
	used  []*key
}

type key struct {
	text string
	id   int // in the value at hand, or -1
}

type item struct {
	key    *key
	offset int
}

// Mark is the start of an object or array that is being built.
type Mark struct{ data, items int }

// Reset drops what has been built.
func (b *Builder) Reset() {
	const mostKnown = 4096
	for _, k := range b.used {
		k.id = -1
	}
	if b.data, b.items, b.used = b.data[:0], b.items[:0], b.used[:0]; len(b.known) > mostKnown {
		b.known = nil
	}
}

// Finish appends the stored form of the value to dst, and starts the next.
func (b *Builder) Finish(dst []byte) []byte {
	size := 0
	for _, k := range b.used {
		size += len(k.text)
	}
	width, offset := widthOf(max(size, len(b.used))), 0
	dst = appendUnsigned(append(dst, version|byte(width-1)<<6), len(b.used), width)
	for _, k := range b.used {
		dst, offset = appendUnsigned(dst, offset, width), offset+len(k.text)
	}
	dst = appendUnsigned(dst, offset, width)
	for _, k := range b.used {
		dst = append(dst, k.text...)
	}
	dst = append(dst, b.data...)
	b.Reset()
	return dst
}

func widthOf(n int) int { return (bits.Len(uint(n)|1) + 7) / 8 }

func appendUnsigned(dst []byte, n, width int) []byte {
	return binary.LittleEndian.AppendUint64(dst, uint64(n))[:len(dst)+width]
}

func (b *Builder) primitive(id byte, n int64) {
	b.data = appendUnsigned(append(b.data, id<<2), int(n), primitives[id].size)
}

// Null adds JSON's null.
func (b *Builder) Null() { b.primitive(null, 0) }

// Bool adds a boolean.
func (b *Builder) Bool(value bool) {
	if value {
		b.primitive(isTrue, 0)
	} else {
		b.primitive(isFalse, 0)
	}
}

// Int adds an integer in the fewest bytes.
func (b *Builder) Int(n int64) {
	b.primitive(byte(int1+bits.Len(uint(bits.Len64(uint64(n^n>>63))/8))), n)
}

// Double adds a DOUBLE.
func (b *Builder) Double(x float64) { b.primitive(double, int64(math.Float64bits(x))) }

// Decimal adds a decimal.
func (b *Builder) Decimal(n decimal.Num, scale int) {
	id := byte(decimal16)
	if scale <= 9 && decimal.Fits(n, 9) {
		id = decimal4
	} else if scale <= 18 && decimal.Fits(n, 18) {
		id = decimal8
	}
	end := len(b.data) + 1 + primitives[id].size
	b.data = binary.LittleEndian.AppendUint64(append(b.data, id<<2, byte(scale)), n.LowBits())
	b.data = binary.LittleEndian.AppendUint64(b.data, uint64(n.HighBits()))[:end]
}

// Text adds a string.
func (b *Builder) Text(text []byte) {
	if len(text) < 64 {
		b.data = append(b.data, byte(len(text))<<2|shortString)
	} else {
		b.primitive(longString, int64(len(text)))
	}
	b.data = append(b.data, text...)
}

// Begin opens an object or an array. Key or Element comes before each of its items, and End after them.
func (b *Builder) Begin() Mark { return Mark{len(b.data), len(b.items)} }

// Element starts an item of an array.
func (b *Builder) Element() { b.items = append(b.items, item{offset: len(b.data)}) }

// Key starts a field of an object.
func (b *Builder) Key(text string) {
	k := b.known[text]
	if k == nil {
		if b.known == nil {
			b.known = map[string]*key{}
		}
		k = &key{strings.Clone(text), -1}
		b.known[k.text] = k
	}
	if k.id < 0 {
		k.id, b.used = len(b.used), append(b.used, k)
	}
	b.items = append(b.items, item{k, len(b.data)})
}

// End closes an object or an array. It is not ok if the object has a key twice.
func (b *Builder) End(start Mark, isObject bool) (ok bool) {
	items, size := b.items[start.items:], len(b.data)-start.data
	offsetWidth, idWidth, countWidth, first := widthOf(size), 0, 1, byte(array)
	large := 2 + 2
	if ok = true; isObject {
		slices.SortFunc(items, func(a, b item) int { return strings.Compare(a.key.text, b.key.text) })
		highest := 0
		for i, it := range items {
			highest, ok = max(highest, it.key.id), ok && (i == 0 || it.key != items[i-1].key)
		}
		idWidth, large = widthOf(highest), 2+4
		first = object | byte(idWidth-1)<<4
	}
	if len(items) > math.MaxUint8 {
		countWidth, first = 4, first|1<<large
	}
	header := appendUnsigned(append(b.header[:0], first|byte(offsetWidth-1)<<2), len(items), countWidth)
	for i := 0; isObject && i < len(items); i++ {
		header = appendUnsigned(header, items[i].key.id, idWidth)
	}
	for _, it := range items {
		header = appendUnsigned(header, it.offset-start.data, offsetWidth)
	}
	b.header = appendUnsigned(header, size, offsetWidth)
	b.data, b.items = slices.Insert(b.data, start.data, b.header...), b.items[:start.items]
	return ok
}

// Copy adds a value, and only the keys that it uses.
func (b *Builder) Copy(v Value) {
	if v.Data[0]&3 < object {
		b.data = append(b.data, v.Data[:v.scalarSize()]...)
		return
	}
	start, isObject := b.Begin(), v.Data[0]&3 == object
	for i := range v.Len() {
		if isObject {
			b.Key(v.Key(i))
		} else {
			b.Element()
		}
		b.Copy(v.At(i))
	}
	b.End(start, isObject)
}

// Holds reports whether Row takes values of type t. A struct or a map, which becomes an object, needs objects.
func Holds(t *types.Type, objects bool) bool {
	switch t.Kind {
	case types.KindYearMonth, types.KindDayTime, types.KindCalendar:
		return false
	case types.KindMap:
		return objects && t.Key.Kind == types.KindString && Holds(t.Elem, objects)
	default:
		return (objects || t.Kind != types.KindStruct) &&
			!slices.ContainsFunc(t.Children(), func(child *types.Type) bool { return !Holds(child, objects) })
	}
}

// Row adds row i of a vector. It is not ok if an object would have a key twice.
func (b *Builder) Row(v *vec.Vector, i int) (ok bool) {
	if v.IsNull(i) {
		b.Null()
		return true
	}
	switch t := v.Type; t.Kind {
	case types.KindBoolean:
		b.Bool(vec.Values[bool](v)[i])
	case types.KindDecimal:
		b.Decimal(vec.Values[decimal.Num](v)[i], t.Scale)
	case types.KindString:
		b.Text(v.Bytes(i))
	case types.KindBinary:
		b.primitive(longBinary, int64(len(v.Bytes(i))))
		b.data = append(b.data, v.Bytes(i)...)
	case types.KindVariant:
		b.Copy(Of(v.Bytes(i)))
	case types.KindArray, types.KindMap, types.KindStruct:
		return b.nested(v, i)
	default:
		if n := signed(v.Data[i*t.Width():], t.Width()); t.IsIntegral() {
			b.Int(n)
		} else {
			b.primitive(fixedIDs[t.Kind], n)
		}
	}
	return true
}

var fixedIDs = [...]byte{
	types.KindFloat: float, types.KindDouble: double, types.KindDate: date,
	types.KindTimestamp: timestamp, types.KindTimestampNTZ: timestampNTZ,
}

func (b *Builder) nested(v *vec.Vector, i int) (ok bool) {
	start, ok := b.Begin(), true
	if v.Type.Kind == types.KindStruct {
		for f, field := range v.Type.Fields {
			b.Key(field.Name)
			ok = b.Row(v.Children[f], i) && ok
		}
		return b.End(start, true) && ok
	}
	for k, end := v.Bounds(i); k < end; k++ {
		if v.Type.Kind == types.KindMap {
			b.Key(v.Children[0].Text(k))
		} else {
			b.Element()
		}
		ok = b.Row(v.Children[len(v.Children)-1], k) && ok
	}
	return b.End(start, v.Type.Kind == types.KindMap) && ok
}
