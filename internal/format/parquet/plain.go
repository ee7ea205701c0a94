package parquet

import (
	"encoding/binary"
	"slices"
	"unsafe"

	meta "github.com/parquet-go/parquet-go/format"

	"github.com/mbatch-engine/mbatch/internal/data/decimal"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
)

// cast sees the memory of a slice as another type. Vectors and Parquet are both little-endian.
func cast[To, From any](from []From) []To {
	size := len(from) * int(unsafe.Sizeof(*new(From))) / int(unsafe.Sizeof(*new(To)))
	if size == 0 {
		return nil
	}
	return unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(from))), size)
}

// resize gives a buffer n elements of arbitrary value.
func resize[T any](buffer *[]T, n int) []T {
	*buffer = slices.Grow((*buffer)[:0], n)[:n]
	return *buffer
}

// extend adds n elements of arbitrary value to a buffer, and returns them.
func extend[T any](buffer *[]T, n int) []T {
	at := len(*buffer)
	*buffer = slices.Grow(*buffer, n)[:at+n]
	return (*buffer)[at:]
}

func fill[T any](out []T, value T) {
	if len(out) == 0 {
		return
	}
	out[0] = value
	for done := 1; done < len(out); done *= 2 {
		copy(out[done:], out[:done])
	}
}

type integer interface {
	int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64
}

func convertAll[To, From integer | float32 | float64](out []To, in []From) {
	for i, value := range in {
		out[i] = To(value)
	}
}

// fixedValues returns the values of a fixed-width vector in the leaf's physical type, in buffer if that differs.
func (l *leaf) fixedValues(v *vec.Vector, buffer *[]byte) []byte {
	switch l.sqlType.Kind {
	case types.KindTinyInt:
		convertAll(cast[int32](resize(buffer, 4*v.Len)), vec.Values[int8](v))
	case types.KindSmallInt:
		convertAll(cast[int32](resize(buffer, 4*v.Len)), vec.Values[int16](v))
	case types.KindDecimal:
		l.packDecimals(resize(buffer, l.width*v.Len), vec.Values[decimal.Num](v))
	default:
		return v.Data[:l.width*v.Len]
	}
	return *buffer
}

func (l *leaf) packDecimals(out []byte, values []decimal.Num) {
	for i, value := range values {
		switch l.physical {
		case meta.Int32:
			binary.LittleEndian.PutUint32(out[4*i:], uint32(value.LowBits()))
		case meta.Int64:
			binary.LittleEndian.PutUint64(out[8*i:], value.LowBits())
		default:
			var whole [16]byte
			binary.BigEndian.PutUint64(whole[:], uint64(value.HighBits()))
			binary.BigEndian.PutUint64(whole[8:], value.LowBits())
			copy(out[l.width*i:], whole[16-l.width:])
		}
	}
}

// appendBits packs booleans of a byte each.
func appendBits(dst, values []byte) []byte {
	out := extend(&dst, (len(values)+7)/8)
	clear(out)
	for i, value := range values {
		out[i>>3] |= value << (i & 7)
	}
	return dst
}
