// Package variant reads and builds values in the Parquet project's VARIANT encoding, version 1.
// A vector holds each as its metadata, which is the dictionary of its keys, and then its value.
package variant

import (
	"encoding/binary"
	"math"
	"sort"
	"unsafe"

	"github.com/apache/arrow/go/v17/arrow/decimal128"

	"github.com/mbatch-engine/mbatch/internal/data/decimal"
	"github.com/mbatch-engine/mbatch/internal/data/types"
)

// The limits on one value. The size is Spark's.
const (
	MaxBytes = 128 << 20
	MaxDepth = 1000
)

// The low two bits of a value's first byte.
const (
	primitive = iota
	shortString
	object
	array
)

// The other six bits of a primitive's.
const (
	null = iota
	isTrue
	isFalse
	int1
	int2
	int4
	int8Bytes
	double
	decimal4
	decimal8
	decimal16
	date
	timestamp
	timestampNTZ
	float
	longBinary
	longString
	uuid = 20
)

// primitives gives the SQL type of each, and its size after the first byte. A decimal's type depends on its digits.
var primitives = [64]struct {
	t    *types.Type
	size int
}{
	null: {types.Null, 0}, isTrue: {types.Boolean, 0}, isFalse: {types.Boolean, 0},
	int1: {types.BigInt, 1}, int2: {types.BigInt, 2}, int4: {types.BigInt, 4}, int8Bytes: {types.BigInt, 8},
	double: {types.Double, 8}, float: {types.Float, 4},
	decimal4: {anyDecimal, 5}, decimal8: {anyDecimal, 9}, decimal16: {anyDecimal, 17},
	date: {types.Date, 4}, timestamp: {types.Timestamp, 8}, timestampNTZ: {types.TimestampNTZ, 8},
	longBinary: {types.Binary, 4}, longString: {types.String, 4}, uuid: {types.String, 16},
}

var anyDecimal = types.Decimal(types.MaxPrecision, 0)

// Value is a view of a well-formed value. Data may go on past its end.
type Value struct{ Metadata, Data []byte }

// Of returns the value in a row of a VARIANT vector.
func Of(stored []byte) Value {
	width := int(stored[0]>>6) + 1
	keys := unsigned(stored[1:], width)
	end := 1 + width*(keys+2) + unsigned(stored[1+width*(keys+1):], width)
	return Value{stored[:end], stored[end:]}
}

func unsigned(b []byte, width int) (n int) {
	for i, digit := range b[:width] {
		n |= int(digit) << (8 * i)
	}
	return n
}

// Kind is KindStruct for an object, KindArray, KindNull for JSON's null, or the kind of a scalar. Any integer is a BIGINT.
func (v Value) Kind() types.Kind {
	switch v.Data[0] & 3 {
	case object:
		return types.KindStruct
	case array:
		return types.KindArray
	case shortString:
		return types.KindString
	default:
		return primitives[v.Data[0]>>2].t.Kind
	}
}

// layout is where the parts of an object or array lie.
type layout struct{ n, idWidth, offsetWidth, ids, offsets, values int }

func (v Value) layout() (l layout) {
	bits, countWidth := int(v.Data[0]>>2), 1
	l.offsetWidth = bits&3 + 1
	if bits >>= 2; v.Data[0]&3 == object {
		l.idWidth, bits = bits&3+1, bits>>2
	}
	if bits&1 == 1 {
		countWidth = 4
	}
	if l.ids = 1 + countWidth; l.ids <= len(v.Data) {
		l.n = unsigned(v.Data[1:], countWidth)
	}
	l.offsets = l.ids + l.n*l.idWidth
	l.values = l.offsets + (l.n+1)*l.offsetWidth
	return l
}

// Len returns the number of an object's fields or an array's elements.
func (v Value) Len() int { return v.layout().n }

// At returns item i of an array or an object, whose fields are in the order of their keys.
func (v Value) At(i int) Value {
	l := v.layout()
	return Value{v.Metadata, v.Data[l.values+unsigned(v.Data[l.offsets+i*l.offsetWidth:], l.offsetWidth):]}
}

// Key returns the key of an object's field i.
func (v Value) Key(i int) string {
	l, m := v.layout(), v.Metadata
	id, width := unsigned(v.Data[l.ids+i*l.idWidth:], l.idWidth), int(m[0]>>6)+1
	texts := m[1+width*(unsigned(m[1:], width)+2):]
	return view(texts[unsigned(m[1+width*(id+1):], width):unsigned(m[1+width*(id+2):], width)])
}

func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// Field returns the field of an object that has exactly that key.
func (v Value) Field(key string) (Value, bool) {
	n := v.Len()
	if i := sort.Search(n, func(i int) bool { return v.Key(i) >= key }); i < n && v.Key(i) == key {
		return v.At(i), true
	}
	// Spark orders keys by UTF-16 units and others by bytes, which differ past U+FFFF.
	for i := 0; i < n && !isASCII(key); i++ {
		if v.Key(i) == key {
			return v.At(i), true
		}
	}
	return Value{}, false
}

func isASCII(s string) bool {
	for i := range len(s) {
		if s[i] >= 0x80 {
			return false
		}
	}
	return true
}

// Int returns an integer, or the number that a date or a timestamp is stored as.
func (v Value) Int() int64 {
	width := primitives[v.Data[0]>>2].size
	return signed(v.Data[1:], width)
}

func signed(b []byte, width int) int64 {
	return int64(unsigned(b, width)) << (64 - 8*width) >> (64 - 8*width)
}

// Text returns a string or a binary, without a copy.
func (v Value) Text() string {
	switch bits := v.Data[0] >> 2; {
	case v.Data[0]&3 == shortString:
		return view(v.Data[1 : 1+bits])
	case bits == uuid:
		const digits = "0123456789abcdef"
		text := make([]byte, 0, 36)
		for i, b := range v.Data[1:17] {
			if i == 4 || i == 6 || i == 8 || i == 10 {
				text = append(text, '-')
			}
			text = append(text, digits[b>>4], digits[b&15])
		}
		return view(text)
	default:
		return view(v.Data[5 : 5+unsigned(v.Data[1:], 4)])
	}
}

// unscaled returns a decimal as it is stored.
func (v Value) unscaled() (n decimal.Num, scale int) {
	if width := primitives[v.Data[0]>>2].size - 1; width <= 8 {
		return decimal.FromInt(signed(v.Data[2:], width)), int(v.Data[1])
	}
	return decimal128.New(signed(v.Data[10:], 8), binary.LittleEndian.Uint64(v.Data[2:])), int(v.Data[1])
}

// Scalar returns the type of a value that is no object or array, and the value as vec.Vector.Get boxes it.
// A decimal loses the zeros at the end of its fraction.
func (v Value) Scalar() (*types.Type, any) {
	switch v.Kind() {
	case types.KindNull:
		return types.Null, nil
	case types.KindString:
		return types.String, v.Text()
	case types.KindBinary:
		return types.Binary, []byte(v.Text())
	case types.KindBoolean:
		return types.Boolean, v.Data[0]>>2 == isTrue
	case types.KindDouble:
		return types.Double, math.Float64frombits(uint64(v.Int()))
	case types.KindFloat:
		return types.Float, math.Float32frombits(uint32(v.Int()))
	case types.KindDate:
		return types.Date, int32(v.Int())
	case types.KindDecimal:
		n, scale := v.unscaled()
		for ; scale > 0 && decimal.Rem(n, 0, decimal.FromInt(10), 0).Sign() == 0; scale-- {
			n, _ = decimal.Rescale(n, 1, 0, decimal.Down)
		}
		precision := max(scale, 1)
		for !decimal.Fits(n, precision) {
			precision++
		}
		return types.Decimal(precision, scale), n
	default:
		return primitives[v.Data[0]>>2].t, v.Int()
	}
}

// scalarSize returns the bytes of a value that is no object or array.
func (v Value) scalarSize() int {
	switch bits := int(v.Data[0] >> 2); {
	case v.Data[0]&3 == shortString:
		return 1 + bits
	case (bits == longBinary || bits == longString) && len(v.Data) >= 5:
		return 5 + unsigned(v.Data[1:], 4)
	default:
		return 1 + primitives[bits].size
	}
}
