package vec

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/mbatch-engine/mbatch/internal/data/types"
)

// EncodeOrder appends bytes for row i that compare as the row sorts, and of which none is the start of another.
func (v *Vector) EncodeOrder(dst []byte, i int, descending, nullsFirst bool) []byte {
	switch {
	case v.IsNull(i) && nullsFirst:
		return append(dst, 0)
	case v.IsNull(i):
		return append(dst, 2)
	}
	start := len(dst) + 1
	if dst = v.encodeOrder(append(dst, 1), i); descending {
		for at := start; at < len(dst); at++ {
			dst[at] = ^dst[at]
		}
	}
	return dst
}

func (v *Vector) encodeOrder(dst []byte, i int) []byte {
	switch t := v.Type; {
	case t.Kind == types.KindFloat:
		return appendFloatOrder(dst, float64(Values[float32](v)[i]))
	case t.Kind == types.KindDouble:
		return appendFloatOrder(dst, Values[float64](v)[i])
	case t.Width() > 0: // big-endian, with the sign bit flipped
		start := len(dst)
		dst = append(dst, v.Data[i*t.Width():(i+1)*t.Width()]...)
		slices.Reverse(dst[start:])
		dst[start] ^= 0x80
		return dst
	case t.HoldsBytes():
		for _, b := range v.Bytes(i) {
			if dst = append(dst, b); b == 0 {
				dst = append(dst, 0xff)
			}
		}
		return append(dst, 0, 0)
	case t.Kind == types.KindStruct:
		for _, child := range v.Children {
			dst = child.EncodeOrder(dst, i, false, true)
		}
		return dst
	}
	from, to := v.Bounds(i)
	for k := from; k < to; k++ {
		dst = append(dst, 1)
		for _, child := range v.Children {
			dst = child.EncodeOrder(dst, k, false, true)
		}
	}
	return append(dst, 0)
}

func appendFloatOrder(dst []byte, value float64) []byte {
	bits := math.Float64bits(Normalize(value))
	if bits>>63 == 1 {
		return binary.BigEndian.AppendUint64(dst, ^bits)
	}
	return binary.BigEndian.AppendUint64(dst, bits|1<<63)
}

// Encode appends every column of row i to dst.
func (b *Batch) Encode(dst []byte, i int) []byte {
	for _, column := range b.Columns {
		dst = column.Encode(dst, i)
	}
	return dst
}

// AppendEncoded adds the row that Encode left at the start of src, and returns the rest of src.
func (b *Batch) AppendEncoded(src []byte) []byte {
	for _, column := range b.Columns {
		src = column.AppendEncoded(src)
	}
	b.Len++
	return src
}
