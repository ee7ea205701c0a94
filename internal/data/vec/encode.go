package vec

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/mbatch-engine/mbatch/internal/data/types"
)

// The first byte of an encoded value.
const (
	EncodedNull    = 0
	EncodedPresent = 1
)

// Encode appends row i to dst, in the form that checkpoints store: a NULL flag, then a fixed-width value's
// little-endian bytes (zeros under a NULL), a struct's fields, or a length and the bytes or elements.
// So a type of fixed width, or a struct of such, has one length.
func (v *Vector) Encode(dst []byte, i int) []byte { return v.encode(dst, i, false) }

// EncodeKey is Encode with one form for all NaNs, for both zeros and for any order of a map's entries,
// so that equal values have equal bytes.
func (v *Vector) EncodeKey(dst []byte, i int) []byte { return v.encode(dst, i, true) }

func (v *Vector) encode(dst []byte, i int, asKey bool) []byte {
	if v.IsNull(i) {
		return append(dst, make([]byte, max(1, EncodedWidth(v.Type)))...)
	}
	dst = append(dst, EncodedPresent)
	switch t := v.Type; {
	case t.Width() == 8 && t.Kind != types.KindDouble: // the usual case, without a call to copy
		return binary.LittleEndian.AppendUint64(dst, binary.LittleEndian.Uint64(v.Data[8*i:]))
	case asKey && t.Kind == types.KindFloat:
		return binary.LittleEndian.AppendUint32(dst, math.Float32bits(Normalize(Values[float32](v)[i])))
	case asKey && t.Kind == types.KindDouble:
		return binary.LittleEndian.AppendUint64(dst, math.Float64bits(Normalize(Values[float64](v)[i])))
	case t.HoldsBytes():
		value := v.Bytes(i)
		return append(binary.AppendUvarint(dst, uint64(len(value))), value...)
	case !t.IsNested():
		return append(dst, v.Data[i*t.Width():(i+1)*t.Width()]...)
	}
	from, to := i, i+1
	if v.Type.Kind != types.KindStruct {
		from, to = v.Bounds(i)
		dst = binary.AppendUvarint(dst, uint64(to-from))
	}
	if asKey && v.Type.Kind == types.KindMap && to-from > 1 {
		return v.encodeSorted(dst, from, to)
	}
	for k := from; k < to; k++ {
		for _, child := range v.Children {
			dst = child.encode(dst, k, asKey)
		}
	}
	return dst
}

// encodeSorted appends some entries of a map vector in the order of their keys.
func (v *Vector) encodeSorted(dst []byte, from, to int) []byte {
	keys, order := v.Children[0], make([]int, 0, 16)
	for k := from; k < to; k++ {
		order = append(order, k)
	}
	slices.SortFunc(order, func(a, b int) int { return Compare(keys, a, keys, b) })
	for _, k := range order {
		dst = v.Children[1].encode(keys.encode(dst, k, true), k, true)
	}
	return dst
}

// Normalize maps -0.0 to 0.0 and every NaN to Java's.
func Normalize[T float32 | float64](value T) T {
	if math.IsNaN(float64(value)) {
		return T(math.Float64frombits(0x7ff8000000000000))
	}
	if value == 0 {
		return 0
	}
	return value
}

// EncodedWidth is the length of every encoded value of t, or 0 if lengths vary.
func EncodedWidth(t *types.Type) int {
	if t.HoldsBytes() || t.Kind == types.KindArray || t.Kind == types.KindMap {
		return 0
	}
	width := 1 + t.Width()
	for _, field := range t.Fields {
		inner := EncodedWidth(field.Type)
		if inner == 0 {
			return 0
		}
		width += inner
	}
	return width
}

// AppendEncoded adds the value that Encode left at the start of src, and returns the rest of src.
func (v *Vector) AppendEncoded(src []byte) []byte {
	if src[0] == EncodedNull {
		v.AppendNull()
		return src[max(1, EncodedWidth(v.Type)):]
	}
	src = src[1:]
	if width := v.Type.Width(); width > 0 {
		if width == 8 {
			v.Data = binary.LittleEndian.AppendUint64(v.Data, binary.LittleEndian.Uint64(src))
		} else {
			v.Data = append(v.Data, src[:width]...)
		}
		v.Len++
		return src[width:]
	}
	count := uint64(1)
	if v.Type.Kind != types.KindStruct {
		var size int
		count, size = binary.Uvarint(src)
		src = src[size:]
	}
	if v.Type.HoldsBytes() {
		v.AppendBytes(src[:count])
		return src[count:]
	}
	for range count {
		for _, child := range v.Children {
			src = child.AppendEncoded(src)
		}
	}
	v.EndNested()
	return src
}
